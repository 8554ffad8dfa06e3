"""What a sheet predicts. A sheet states only a loss, so this is worked out from it.

That the loss compares y with g is not enough: the g of a zero-inflated, censored or truncated
likelihood is a parameter of the distribution of y, and not its mean.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain

from gradproof._calculus.rules.raw import derivative
from gradproof._checking.verdicts import are_equal, is_proved
from gradproof._expression.claims import Comparison, Relation
from gradproof._expression.conditions import dependent
from gradproof._expression.domains import Domain
from gradproof._expression.lowering import lower, lowered
from gradproof._expression.nodes import Expr, number, size, substitute, symbol, symbols, walk
from gradproof._expression.operations import POSITIONAL, arrays
from gradproof._expression.operations.functions import exp, sigmoid
from gradproof._expression.operations.signatures import Along
from gradproof._refute import NotRefuted, refute
from gradproof.models._sheet.roles import QUICK_PROOF, Roles, fresh, is_multiclass, names_in

_CANDIDATES = 8  # each costs a proof
_SEARCH = 200_000  # steps, for a counterexample
_SHIFTS, _SCALINGS = ("add", "sub"), ("neg", "mul", "div")


@dataclass(frozen=True)
class Prediction:
    """A classifier picks its second class where `formula` exceeds `threshold`."""

    formula: Expr
    is_probability: bool = False
    threshold: float = 0.0


@lru_cache(maxsize=64)
def prediction(roles: Roles, given: Expr | None) -> Prediction | None:
    """The formula that the user gave, or else the one that the loss leaves no doubt about."""
    found = _prediction(roles, given)
    return found if given or not found or not _joins_rows(found.formula, roles.X) else None


def _joins_rows(formula: Expr, X: Expr) -> bool:
    """Whether a row's prediction would change with the other rows that are predicted with it."""
    rows = X.shape[0]
    if isinstance(rows, int) or rows in X.shape[1:]:
        return False

    def joins(part: Expr) -> bool:
        if part.op == "einsum":
            inputs, output = part.data
            extents = (extent for arg in part.args for extent in arg.shape)
            axes = zip("".join(inputs), extents, strict=True)
            return any(extent == rows and letter not in output for letter, extent in axes)
        if isinstance(part.data, Along):
            return any(part.args[0].shape[axis] == rows for axis in part.data.axes)
        has_rows = any(rows in arg.shape for arg in part.args)
        return part in (size(rows), arrays.arange(rows)) or (
            has_rows and part.shape.count(rows) != 1
        )

    return any(map(joins, walk(lowered(formula, _by_position))))


def _by_position(part: Expr) -> Expr | None:
    return lower(part) if part.op in POSITIONAL else None


def _prediction(roles: Roles, given: Expr | None) -> Prediction | None:
    parts = _parts(roles)
    compared = chain(_subtracted(roles, parts), _flat_targets(roles, parts))
    if not roles.is_classifier:
        found = (each for each in compared if _Candidate(roles, each).is_estimate())
        formula = given or next(found, None)
        return Prediction(formula) if formula else None
    if given:
        estimates_y = given in _subtracted(roles, parts) or _Candidate(roles, given).is_flat()
    else:
        given = next(compared, None)
        estimates_y = given is not None
    formula = given or _class_score(roles, parts)
    if formula is None:
        return None
    is_probability = _is_probability(formula)
    is_share = is_probability or (estimates_y and roles.y.domain is Domain.BINARY)
    return Prediction(formula, is_probability, 0.5 * is_share)


class _Candidate:
    """A formula g and the loss, in terms of a free `score` in place of a fitted part of g."""

    def __init__(self, roles: Roles, formula: Expr, part: Expr | None = None) -> None:
        """`part` is by default the innermost."""
        self._roles, self._y = roles, roles.y
        part = part or next((each for each in _parts(roles) if each in walk(formula)), formula)
        self._others = [each for each in roles.variables if each not in symbols(formula)]
        self._taken = names_in(roles.loss, formula)
        self._score = fresh("score", part.shape, self._taken)
        self._loss, self._g = (substitute(f, {part: self._score}) for f in (roles.loss, formula))

    @cached_property
    def _slope(self) -> Expr:
        return derivative(self._loss, self._score)

    def is_flat(self) -> bool:
        """Whether the loss is proved to leave the scores alone once y equals g."""
        if self._g.shape != self._y.shape or self._score not in symbols(self._loss):
            return False
        return _is_proved(self._at(self._slope, self._g), number(0))

    def is_estimate(self) -> bool:
        """Whether g is the mean of y, its centre of symmetry, or what an error is measured from."""
        slopes = [derivative(self._loss, each) for each in self._others]
        shaping = [each for each in slopes if not self._ignores(each, self._y)]
        # As the chance of a zero is in a hurdle model, when the zeros are marked by another array.
        fits_another_target = any(
            self._roles.is_per_row(used) and used not in (self._y, self._score)
            for each in slopes
            if each not in shaping
            for used in symbols(each)
        )
        if fits_another_target:
            return False
        if self._is_mean():
            return True
        perfect = self._at(self._loss, self._g)
        return self._ignores(perfect, self._score) and (
            self._is_centre() or (not shaping and self._is_least(perfect))
        )

    def _is_mean(self) -> bool:
        """A slope that is a multiple of g − y vanishes on average where g is the mean."""
        a, b = self._twin(self._y), self._y
        ends = self._at(self._slope, a) + self._slope
        return self.is_flat() and _is_proved(2 * self._at(self._slope, (a + b) / 2), ends)

    def _is_centre(self) -> bool:
        error = self._twin(self._score)
        above, below = (self._at(self._loss, y) for y in (self._g + error, self._g - error))
        return _holds(above, "==", below)

    def _is_least(self, perfect: Expr) -> bool:
        """With weights and constants between 0 and 1, which a sheet often leaves unsaid."""
        free = (self._y, self._score, *self._roles.variables)
        usual = {
            each: symbol(each.name, each.shape, Domain.UNIT)
            for each in symbols(self._loss)
            if each not in free
            and each.domain in (Domain.REAL, Domain.POSITIVE, Domain.NON_NEGATIVE)
        }
        return _holds(substitute(self._loss, usual), ">=", substitute(perfect, usual))

    def favours_its_class(self, sign: int) -> bool:
        """Whether a class pulls its own score, times `sign`, up more than the other classes do."""
        other = self._twin(self._y)
        pull = (self._y - other) * (self._at(self._slope, other) - self._slope)
        weights = {
            each: symbol(each.name, each.shape, Domain.UNIT)
            for each in symbols(pull)
            if each is not self._score and not each.domain.is_discrete
        }
        return _holds(sign * arrays.total(substitute(pull, weights)), ">=", number(0))

    def is_balanced_at_zero(self) -> bool:
        """Whether two classes mirror each other about a score of 0, but for their weights."""
        ones = arrays.ones(self._y.shape)
        lower = -ones if self._y.domain is Domain.SIGN else 0 * ones

        def product(up: Expr, down: Expr) -> Expr:
            first = substitute(self._slope, {self._y: ones, self._score: up})
            return first * substitute(self._slope, {self._y: lower, self._score: -down})

        a, b = self._score, self._twin(self._score)
        return _holds(product(a, b), "==", product(b, a))

    def _at(self, f: Expr, y: Expr) -> Expr:
        return substitute(f, {self._y: y})

    def _twin(self, of: Expr) -> Expr:
        return fresh(f"other_{of.name}", of.shape, self._taken, of.domain)

    def _ignores(self, f: Expr, variable: Expr) -> bool:
        return _holds(f, "==", substitute(f, {variable: self._twin(variable)}))


def _parts(roles: Roles) -> list[Expr]:
    """The fitted parts of the loss that are shaped like y and do not use y, inner ones first."""
    fitted, seeing = (dependent([roles.loss], each) for each in (roles.variables, (roles.y,)))
    fitting = (part for part in walk(roles.loss) if part in fitted and part not in seeing)
    bare = roles.linear.product if roles.linear and roles.linear.intercept else None
    return [part for part in fitting if part.shape == roles.y.shape and part is not bare]


def _flat_targets(roles: Roles, parts: list[Expr]) -> Iterator[Expr]:
    def linked(score: Expr) -> Expr:
        if roles.y.domain.sums_to_one:
            return arrays.along("softmax", score, -1)
        return sigmoid(score) if roles.y.domain in (Domain.BINARY, Domain.UNIT) else exp(score)

    # A loss on signs is of the margin y·score, and says nothing of a y between ±1.
    inner = [] if roles.y.domain is Domain.SIGN else parts[:_CANDIDATES]
    links = [linked(each) for each in inner]
    # A softmax loss is also flat at any multiple of the probabilities, such as exp(scores).
    candidates = dict.fromkeys(links + inner if roles.y.domain.sums_to_one else inner + links)
    return (each for each in candidates if _Candidate(roles, each).is_flat())


def _subtracted(roles: Roles, parts: list[Expr]) -> list[Expr]:
    """The g of the residual y − g, if there is just one, and nothing else is added to it."""
    sums = [part for part in walk(roles.loss) if part.op in _SHIFTS]
    terms = {arg for part in sums for arg in part.args}
    found = {
        arg
        for part in sums
        if part.op == "sub" and roles.y in part.args and part not in terms
        for arg in part.args
        if arg in parts
    }
    return list(found) if len(found) == 1 else []


def _class_score(roles: Roles, parts: list[Expr]) -> Expr | None:
    """The innermost part that holds every fitted symbol, with any offset that it always gets."""
    score = top = next((each for each in parts if set(roles.variables) <= set(symbols(each))), None)
    if score is None:
        return None
    fitted, whole = dependent([roles.loss], roles.variables), walk(roles.loss)
    while len(users := [each for each in whole if top in each.args]) == 1:
        (user,) = users
        is_affine = [arg for arg in user.args if arg in fitted] == [top] and (
            user.op != "div" or user.args[0] is top
        )
        if not (is_affine and user in parts and user.op in (*_SHIFTS, *_SCALINGS)):
            break
        score, top = user if user.op in _SHIFTS else score, user
    candidate = _Candidate(roles, score, score)
    if not is_multiclass(roles.y) and not candidate.is_balanced_at_zero():
        return None
    if candidate.favours_its_class(1):
        return score
    return -score if candidate.favours_its_class(-1) else None


def _is_probability(formula: Expr) -> bool:
    claims = [Comparison(formula, ">=", number(0)), Comparison(formula, "<=", number(1))]
    if formula.shape[1:] not in ((), (1,)):
        claims[1] = Comparison(arrays.total(formula, -1), "==", number(1))
    return all(is_proved(claim, QUICK_PROOF) for claim in claims)


def _is_proved(left: Expr, right: Expr) -> bool:
    return are_equal(left, right, QUICK_PROOF)


def _holds(left: Expr, relation: Relation, right: Expr) -> bool:
    """Whether it is proved, or else withstands the search for a counterexample."""
    if _is_proved(left, right):
        return True
    found = refute(Comparison(left, relation, right), steps=_SEARCH)
    return isinstance(found, NotRefuted) and found.points > 0
