"""Assumptions that the prose may state, under which a false reading would hold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from gradproof import _limits
from gradproof._checking.verdicts import is_proved
from gradproof._expression import sizes
from gradproof._expression.claims import Comparison, Curvature, WellShaped, substituted
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, grad_variables, node, size, symbol, symbols, walk
from gradproof._expression.operations.arrays import along, eye, inv, ones
from gradproof._notes.policy.doubts import LABELS, is_piecewise
from gradproof._notes.reading.claims import Read
from gradproof._notes.reading.context import Array, Caveat
from gradproof._notes.scope import prose
from gradproof._notes.scope.history import Scope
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


def rescue(read: Read, scope: Scope) -> Caveat | None:
    """A usual domain, which the prose may state, in which the claim is not false."""
    claim = read.claim
    assert claim is not None
    may_be_a_case = scope.survey.is_introduced(scope.position) and not read.context.conditions
    if may_be_a_case and any(_may_hold(substituted(claim, each)) for each in _branches(claim)):
        return Caveat("It holds on one side of a kink only, which the prose may say.", "claim")
    for changes in _redeclarations(read, scope):
        if _may_hold(substituted(claim, changes)):
            declared = [part for each in changes.values() for part in symbols(each)]
            hint = "; ".join(map(declaration, declared))
            return Caveat(f"It is false in general, and may hold given {hint}.", hint)
    for words, narrowed in () if read.context.is_stated else _normalisations(read):
        if _may_hold(narrowed):
            return Caveat(f"It is false in general, and may hold if {words}.", "claim")
    return None


def _may_hold(claim: WellShaped) -> bool:
    if fails_at_once(claim):
        return False
    if not isinstance(claim, Comparison):  # its counterexamples are slow to find
        return is_proved(claim, _limits.KERNEL_STEPS // 4)
    found = refute(claim, steps=_limits.REFUTER_STEPS // 50)
    return isinstance(found, NotRefuted) and found.points > 0


def _normalisations(read: Read) -> Iterator[tuple[str, WellShaped]]:
    """The claim for unit vectors or an orthonormal basis, which authors often leave unsaid."""
    claim = read.claim
    if not isinstance(claim, Comparison):
        return
    candidates = set(symbols(*claim.exprs)) - set(grad_variables(*claim.exprs))
    # Whoever divides by a length, or writes it in the result, does not take it for 1.
    divisors = [part.args[1] for part in walk(*claim.exprs) if part.op == "div"]
    lengths = [part for part in walk(claim.right, *divisors) if _is_length(part)]
    candidates -= {part.args[0] for part in lengths}
    units: dict[Expr, Expr] = {}
    for array in read.context.arrays.values():
        x, stated = array.symbol(read.context.sizes), array.declaration
        if x not in candidates or x.domain is not Domain.REAL or (stated and stated.hinted):
            continue
        if x.ndim - array.use.depth == 1:
            units[x] = x / along("norm", x, -1, keepdims=True)
            yield f"{x.name} has length 1", substituted(claim, {x: units[x]})
        if x.ndim == 2 and array.use.name.text.upper() in _BASES:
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
    arrays = {a.symbol(lengths): a for a in read.context.arrays.values() if not a.stacked_in}
    if not isinstance(read.claim, Comparison):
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
    if domain is x.domain or (domain.sums_to_one and not x.shape):
        return False
    if domain.is_symmetric and (x.ndim != 2 or x.shape[0] != x.shape[1]):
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
