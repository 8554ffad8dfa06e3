"""What a sheet predicts. A sheet states only a loss, so this is worked out from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from gradproof._calculus.raw import derivative
from gradproof._expression import arrays
from gradproof._expression.conditions import dependent
from gradproof._expression.domains import Domain
from gradproof._expression.functions import exp, sigmoid
from gradproof._expression.nodes import Expr, number, substitute, symbols, walk
from gradproof._kernel import Proof, prove_equal, prove_nonnegative
from gradproof.models._sheet.roles import QUICK_PROOF, Roles, fresh, names_in

_CANDIDATES = 8  # each costs a proof


@dataclass(frozen=True)
class Prediction:
    """A classifier picks its second class where `formula` exceeds `threshold`."""

    formula: Expr
    is_probability: bool = False
    threshold: float = 0.0


@lru_cache(maxsize=64)
def prediction(roles: Roles, given: Expr | None) -> Prediction | None:
    """The formula that the user gave, or else the one that the loss compares with y."""
    parts = _parts(roles)
    formula = given or _subtracted(roles, parts) or _best_target(roles, parts)
    if not roles.is_classifier:
        return Prediction(formula) if formula else None
    estimates_y = formula is not None and _is_best_target(roles, parts, formula)
    formula = formula or next((part for part in parts if _holds_all(roles, part)), None)
    if formula is None:
        return None
    is_probability = _is_probability(formula)
    is_share = is_probability or (estimates_y and roles.y.domain is Domain.BINARY)
    return Prediction(formula, is_probability, 0.5 * is_share)


def _parts(roles: Roles) -> list[Expr]:
    """The fitted parts of the loss that are shaped like y and do not use y, inner ones first."""
    fitted, seeing = (dependent([roles.loss], each) for each in (roles.variables, (roles.y,)))
    fitting = (part for part in walk(roles.loss) if part in fitted and part not in seeing)
    bare = roles.linear.product if roles.linear and roles.linear.intercept else None
    return [part for part in fitting if part.shape == roles.y.shape and part is not bare]


def _best_target(roles: Roles, parts: list[Expr]) -> Expr | None:
    def linked(score: Expr) -> Expr:
        if roles.y.domain.sums_to_one:
            return arrays.along("softmax", score, -1)
        return sigmoid(score) if roles.y.domain in (Domain.BINARY, Domain.UNIT) else exp(score)

    if roles.y.domain is Domain.SIGN:
        return None  # its losses are of the margin y·score, and say nothing of a y between ±1
    inner = parts[:_CANDIDATES]
    links = [linked(each) for each in inner]
    # A softmax loss is also flat at any multiple of the probabilities, such as exp(scores).
    candidates = dict.fromkeys(links + inner if roles.y.domain.sums_to_one else inner + links)
    return next((each for each in candidates if _is_best_target(roles, parts, each)), None)


def _is_best_target(roles: Roles, parts: list[Expr], candidate: Expr) -> bool:
    """Whether the loss is proved to leave the scores alone once y equals the candidate."""
    if not parts:
        return False
    score = fresh("score", parts[0].shape, names_in(roles.loss, candidate))
    loss, candidate = (substitute(each, {parts[0]: score}) for each in (roles.loss, candidate))
    slope = substitute(derivative(loss, score), {roles.y: candidate})
    return isinstance(prove_equal(slope, number(0), QUICK_PROOF), Proof)


def _subtracted(roles: Roles, parts: list[Expr]) -> Expr | None:
    """The g of the one residual y − g, if nothing else is added to that."""
    sums = [part for part in walk(roles.loss) if part.op in ("add", "sub")]
    terms = {arg for part in sums for arg in part.args}
    found = [
        arg
        for part in sums
        if part.op == "sub" and roles.y in part.args and part not in terms
        for arg in part.args
        if arg in parts
    ]
    return found[0] if len(set(found)) == 1 else None


def _holds_all(roles: Roles, part: Expr) -> bool:
    return set(roles.variables) <= set(symbols(part))


def _is_probability(formula: Expr) -> bool:
    proofs = [prove_nonnegative(each, steps=QUICK_PROOF) for each in (formula, 1 - formula)]
    if formula.shape[1:] not in ((), (1,)):
        proofs[1] = prove_equal(arrays.total(formula, -1), number(1), QUICK_PROOF)
    return all(isinstance(proof, Proof) for proof in proofs)
