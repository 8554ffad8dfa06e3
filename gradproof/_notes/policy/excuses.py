"""What an author may have left unsaid. It excuses a false step only if it makes the step true."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from gradproof import _limits
from gradproof._checking.diagnosis import diagnose
from gradproof._checking.verdicts import is_proved
from gradproof._expression import sizes
from gradproof._expression.claims import (
    Comparison,
    Curvature,
    Independence,
    WellShaped,
    assumed,
    bare,
    given,
    substituted,
)
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import (
    Expr,
    grad_variables,
    node,
    number,
    rewrite,
    size,
    symbol,
    symbols,
    walk,
)
from gradproof._expression.operations.arrays import along, eye, inv, ones
from gradproof._expression.operations.moments import expectation, law_of, random_symbol
from gradproof._notes.policy.doubts import LABELS, has_derivative, is_piecewise
from gradproof._notes.reading.claims import Read
from gradproof._notes.reading.context import Array, Caveat
from gradproof._notes.reading.optima import scales
from gradproof._notes.scope import prose
from gradproof._notes.scope.history import Scope
from gradproof._notes.syntax.tree import literal
from gradproof._printing.text import declaration
from gradproof._refute.search import NotRefuted, fails_at_once, refute

_WEIGHTS = (*LABELS[:4], "p", "q", "pi", "alpha", "gamma", "a")
_BASES = ("U", "V", "Q", "R", "P", "O", "W", "E")
_OF_CLASSIFIERS = ("log", "sigmoid", "softmax", "logsumexp", "softplus", "maximum")
_USUAL = (
    Domain.SYMMETRIC,
    Domain.BINARY,
    Domain.SIGN,
    Domain.SIMPLEX,
    Domain.ONE_HOT,
    Domain.POSITIVE,
    Domain.UNIT,
    Domain.POS_DEF,
)
_NARROWER = (
    (Domain.BINARY, Domain.ONE_HOT),
    (Domain.SIMPLEX, Domain.ONE_HOT),
    (Domain.SYMMETRIC, Domain.POS_DEF),
    (Domain.UNIT, Domain.SIMPLEX),
    (Domain.NON_NEGATIVE, Domain.SIMPLEX),
    (Domain.POSITIVE, Domain.SIMPLEX),
)


def one_side_of_a_kink(read: Read) -> Caveat | None:
    claim, scope = read.claim, read.scope
    assert claim is not None
    may_be_a_case = (
        scope.survey.is_introduced(scope.position) and not read.context.assumed.conditions
    )
    if may_be_a_case and any(_may_hold(substituted(claim, each)) for each in _branches(claim)):
        return Caveat("It holds on one side of a kink only, which the prose may say.")
    return None


def usual_domain(read: Read) -> Caveat | None:
    assert read.claim is not None
    for changes in _redeclarations(read, read.scope):
        if _may_hold(substituted(read.claim, changes)):
            declared = [part for each in changes.values() for part in symbols(each)]
            hint = "; ".join(map(declaration, declared))
            return Caveat(f"It is false in general, and may hold given {hint}.", hint)
    return None


def unit_length(read: Read) -> Caveat | None:
    words = next((words for words, narrowed in _normalisations(read) if _may_hold(narrowed)), None)
    return Caveat(f"It is false in general, and may hold if {words}.") if words else None


def independence(read: Read) -> Caveat | None:
    """Random symbols may be independent, and some of them have the mean 0."""
    claim = read.claim
    assert claim is not None
    random = [each for each in symbols(*claim.exprs) if law_of(each)]
    is_algebra = all(each.op == "expectation" for each in read.sides)
    if is_algebra and not prose.NOISE.search(read.scope.survey.words(read.question.position)):
        return None
    stated = (*assumed(claim), Independence(tuple(random))) if random[1:] else assumed(claim)
    groups = [[], *([each] for each in random), random] if random else []
    for group in groups:
        centred = (Comparison(expectation(x), "==", number(0)) for x in group)
        if not fails_at_once(given((*stated, *centred), bare(claim))):
            words = ["its random symbols are independent"] if random[1:] else []
            words += [f"{each.name} has the mean 0" for each in group]
            return Caveat(f"It is false in general, and may hold if {' and '.join(words)}.")
    return None


def special_law(read: Read) -> Caveat | None:
    """A random symbol may be 0 or 1, or as likely to be negative as positive."""
    assert read.claim is not None
    random = [each for each in symbols(*read.sides) if law_of(each)]
    if random and is_piecewise(*read.sides):
        return Caveat("It may rely on a law that is symmetric.")
    for x in random:
        binary = random_symbol(x.name, x.shape, "bernoulli", symbol("chance", x.shape, Domain.UNIT))
        change = partial(rewrite, rule=_averaged_anew, into=_bodies, done={x: binary})
        if _may_hold(read.claim.map(change)):
            return Caveat(f"It is false in general, and may hold if {x.name} is 0 or 1.")
    return None


def _bodies(part: Expr) -> tuple[Expr, ...]:
    return part.args[:1] if part.op == "expectation" else part.args


def _averaged_anew(_: Expr, part: Expr) -> Expr:
    return expectation(part.args[0]) if part.op == "expectation" else part


def may_be_scaled(read: Read) -> bool:
    ends_in_zero = literal(read.scope.survey.passages[read.question.position].trees[-1]) == 0
    is_negated = prose.NEGATING.search(read.scope.survey.passages[read.question.position].lead[-1])
    return ends_in_zero or read.question.relation == "propto" or bool(is_negated)


def dropped_factor(read: Read) -> Caveat | None:
    """A factor may be dropped before = 0, even beside another assumption."""
    claim = read.claim
    if not isinstance(claim, Comparison) or not may_be_scaled(read):
        return None
    if any(_may_hold(replace(claim, right=factor * claim.right)) for factor in scales(claim)):
        return Caveat("It is off by a factor, which may be dropped before = 0.")
    halved = (replace(read, claim=replace(claim, right=n * claim.right)) for n in (2, -2))
    found = (
        usual_domain(each) or unit_length(each) for each in halved if has_derivative(claim.left)
    )
    return next(filter(None, found), None)


def earlier_section(read: Read) -> Caveat | None:
    """A definition from far back counts only if the step is a usual slip away from it."""
    sections, (left, right) = read.context.assumed.sections, read.sides
    assert read.claim is not None
    is_other = sections and _is_algebraic(left) and not _is_algebraic(right)
    lead = read.scope.survey.passages[read.question.position].lead[-1]
    is_changed = sections and prose.CHANGING.search(lead)
    if is_other or is_changed or (sections > 1 and not diagnose(read.claim).reason):
        return Caveat("It may not mean the definitions of earlier sections.")
    return None


def _is_algebraic(side: Expr) -> bool:
    return not any(part.op in ("exp", "log", "sigmoid", "softmax", "tanh") for part in walk(side))


def _may_hold(claim: WellShaped) -> bool:
    if fails_at_once(claim):
        return False
    if not isinstance(bare(claim), Comparison):  # its counterexamples are slow to find
        return is_proved(claim, _limits.KERNEL_STEPS // 4)
    found = refute(claim, steps=_limits.REFUTER_STEPS // 50)
    return isinstance(found, NotRefuted) and (found.has_witness or found.holds_on_a_kink)


def _normalisations(read: Read) -> Iterator[tuple[str, WellShaped]]:
    """The claim for unit vectors or an orthonormal basis, which authors often leave unsaid."""
    claim = read.claim
    assert claim is not None
    if not isinstance(bare(claim), Comparison):
        return
    candidates = set(symbols(*claim.exprs)) - set(grad_variables(*claim.exprs))
    # A length in the result, or in a quotient that is differentiated, is not taken for 1.
    divisors = [
        x.args[1] for x in walk(*read.sides) if x.op == "div" and has_derivative(*read.sides)
    ]
    lengths = [part for part in walk(read.sides[1], *divisors) if _is_length(part)]
    candidates -= {part.args[0] for part in lengths}
    units: dict[Expr, Expr] = {}
    for array in read.context.symbols.arrays.values():
        x, stated = array.symbol(read.context.sizes), array.declaration
        is_settled = x.domain is not Domain.REAL or (stated and stated.hinted) or array.slope
        if x not in candidates or is_settled:
            continue
        if x.ndim - array.use.depth == 1:
            units[x] = x / along("norm", x, -1, keepdims=True)
            yield f"{x.name} has length 1", substituted(claim, {x: units[x]})
        if x.ndim == 2 and array.use.name.text.upper() in _BASES and isinstance(claim, Comparison):
            yield from ((f"{x.name} is orthonormal", each) for each in _orthogonal(claim, x))
    if len(units) > 1:
        yield "its vectors have length 1", substituted(claim, units)


def _is_length(part: Expr) -> bool:
    return part.op == "norm" or (part.op == "matmul" and part.args[0] is part.args[1])


def _orthogonal(claim: Comparison, x: Expr) -> Iterator[WellShaped]:
    """The claim with `x` square, and in Cayley's form."""
    rows, columns = x.shape
    name, *_ = *sizes.names(columns), ""
    if rows != columns and (not name or sizes.names(rows) in ([], [name])):
        return
    equal = {name: sizes.minus(rows, sizes.constant(columns))} if rows != columns else {}

    def resized(data: Any) -> Any:
        """The sizes in a shape, or in the cuts of a slice."""
        if isinstance(data, tuple):
            return tuple.__new__(type(data), map(resized, data))
        return data and sizes.substituted(data, equal)

    square: dict[Expr, Expr] = {}
    for part in walk(*claim.exprs):
        data = resized(part.data) if part.op == "slice" else part.data
        same = node(part.op, tuple(square[arg] for arg in part.args), resized(part.shape), data)
        square[part] = size(resized(data)) if part.op == "size" else same
    skew = square[x] - square[x].T
    rotation = (eye(rows) - skew) @ inv(eye(rows) + skew)
    narrowed = Comparison(square[claim.left], claim.relation, square[claim.right])
    yield substituted(narrowed, {square[x]: rotation})


def _branches(claim: WellShaped) -> Iterator[Mapping[Expr, Expr]]:
    """Ways to take one piece of each piecewise part of the left side."""
    pieces: dict[Expr, Sequence[Expr]] = {}
    for part in walk(claim.exprs[0]):
        if part.op in ("abs", "maximum", "minimum", "where"):
            taken = (part.args[0], -part.args[0]) if part.op == "abs" else part.args[-2:]
            pieces[part] = [
                each if each.shape == part.shape else each * ones(part.shape) for each in taken
            ]
    if 0 < len(pieces) <= 2 and not is_piecewise(claim.exprs[-1]):
        for chosen in product(*pieces.values()):
            yield dict(zip(pieces, chosen, strict=True))


def _redeclarations(read: Read, scope: Scope) -> Iterator[Mapping[Expr, Expr]]:
    assert read.claim is not None
    exprs, lengths = read.claim.exprs, read.context.sizes
    present = symbols(*exprs)
    variables = grad_variables(*exprs)
    arrays = {
        a.symbol(lengths): a for a in read.context.symbols.arrays.values() if not a.stacked_in
    }
    if not isinstance(bare(read.claim), Comparison):
        variables += exprs[1:] if isinstance(read.claim, Curvature) else exprs[1:2]
    for domain in _USUAL:
        changes = {
            x: symbol(x.name, x.shape, domain)
            for x, array in arrays.items()
            if x in present
            and _is_usual(domain, x, array, read, scope)
            and not (domain.is_discrete and x in variables)
        }
        yield from ({x: new} for x, new in changes.items())
        if len(changes) > 1 and not domain.is_discrete:
            yield changes
        for x in changes if domain.sums_to_one else ():
            if x.ndim == 2 and x not in variables:  # the classes may be its rows
                yield {x: symbol(f"{x.name}_T", x.shape[::-1], domain).T}


def _is_usual(domain: Domain, x: Expr, array: Array, read: Read, scope: Scope) -> bool:
    is_unknown = array.is_random or array.is_moving or array.slope
    if is_unknown or domain is x.domain or (domain.sums_to_one and not x.shape):
        return False
    if domain.is_symmetric and (x.ndim < 2 or x.shape[-2] != x.shape[-1]):
        return False
    survey, declared = scope.survey, array.declaration
    is_said = prose.may_state(domain, survey.words(scope.position))
    if declared and declared.semidefinite and domain is Domain.POS_DEF:
        return True
    if declared and declared.hinted:
        return False
    if declared:
        is_narrower = x.domain is Domain.REAL or (x.domain, domain) in _NARROWER
        others = {each.domain for each in scope.declarations(array.use.family)}
        is_stale = not scope.is_near(declared) and domain in others
        is_said |= prose.may_state(domain, survey.words(declared.position, reach=2))
        return is_stale or (is_narrower and is_said)
    letter = array.use.name.text.lower()
    if domain.is_symmetric:
        return is_said or array in read.square or letter in ("s", "sigma", "k", "h", "lambda")
    is_target = len(letter) == 1 and letter not in "xw" and _is_about_a_classifier(read.claim)
    if domain.is_discrete:
        return letter in LABELS or is_target or (is_said and letter not in ("w", "theta"))
    return letter in _WEIGHTS or is_target or is_said or not domain.sums_to_one


def _is_about_a_classifier(claim: WellShaped | None) -> bool:
    return any(part.op in _OF_CLASSIFIERS for part in walk(*claim.exprs if claim else ()))
