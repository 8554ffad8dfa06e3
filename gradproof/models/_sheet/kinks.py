"""The corners of a loss at which its slope may jump, so that a Hessian misses some curvature.

The Huber loss and the squared hinge have corners in their formulas, and no kink.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from gradproof._checking.verdicts import is_proved
from gradproof._errors import InputError
from gradproof._expression.claims import Comparison, Relation
from gradproof._expression.conditions import corners, dependent
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, number, substitute, symbol, symbols
from gradproof.models._evidence import Array
from gradproof.models._sheet.packed import Data, evaluate, gradients
from gradproof.models._sheet.roles import QUICK_PROOF, Roles, fresh, names_in

_ROOTS = ("sqrt", "pow", "norm")
_INVERTIBLE = ("add", "sub", "neg", "mul", "div", "abs")


@dataclass(frozen=True)
class Kink:
    """`part` is not smooth where an entry of `zero` is 0."""

    part: Expr
    zero: Expr
    is_per_row: bool

    def sides(self, values: Data) -> Array:
        """The side that each entry is on: 1, −1, or 0 on the kink."""
        if self.is_per_row and self.part.op in _ROOTS:  # it has one side, so any row may be near
            return np.zeros(1)
        return np.asarray(np.sign(evaluate([self.zero], values)[0]))


def kinks(roles: Roles, values: Data) -> list[Kink]:
    """All corners, but those in the terms of the rows that are shown to be smooth enough."""
    found = []
    for part, zero in corners(roles.loss, *roles.variables):
        is_per_row = roles.X.shape[0] in zero.shape
        if part.op in _ROOTS:
            is_kink = part.op == "norm" or _is_sharp_root(part, zero)
        else:
            is_kink = not is_per_row or not _is_seamless(roles, zero, values)
        if is_kink:
            found.append(Kink(part, zero, is_per_row))
    return found


def _is_sharp_root(part: Expr, base: Expr) -> bool:
    """Whether the base can touch 0 and turn back, as in sqrt(e**2). Any other 0 ends the domain."""
    if part.op == "pow" and (part.args[1].value or 0) >= 2:
        return False
    inside = {
        each: symbol(each.name, each.shape, Domain.POSITIVE)
        for each in symbols(base)
        if each.domain is Domain.NON_NEGATIVE
    }

    def holds(relation: Relation) -> bool:
        return is_proved(Comparison(substitute(base, inside), relation, number(0)), QUICK_PROOF)

    return not holds(">") and holds(">=")


def _is_seamless(roles: Roles, zero: Expr, values: Data) -> bool:
    """Whether the loss and its slope are continuous, as each row in turn crosses this corner.

    All rows are put on the corner at once. A difference across it then shrinks with the distance
    from it, and a jump does not.
    """
    try:
        inner, places = _solved(zero, dependent([zero], roles.variables), values)
        free = fresh("inner", inner.shape, names_in(roles.loss))
        loss, zero = (substitute(each, {inner: free}) for each in (roles.loss, zero))
        (now,) = evaluate([inner], values)

        def across(place: Array, distance: Array) -> list[tuple[Array, Array]]:
            points = (values | {free: place + side * distance} for side in (-1, 1))
            sides = (evaluate([zero, loss], at) + gradients(loss, [free], at) for at in points)
            return list(zip(*sides, strict=True))

        for place in (np.broadcast_to(each, now.shape) for each in places):
            distance = 1e-7 * np.median(abs(now - place)) + 1e-12 * abs(place)
            ((left, right), *near), (_, *far) = (across(place, k * distance) for k in (1, 100))
            if not (np.sign(left) * np.sign(right) < 0).all():
                return False
            for (a, b), (c, d) in zip(near, far, strict=True):
                if not abs(a - b).sum() <= 0.05 * abs(c - d).sum() + 1e-13 * abs(a).sum():
                    return False
    except (InputError, np.linalg.LinAlgError):
        return False
    return True


def _solved(zero: Expr, moving: Container[Expr], values: Data) -> tuple[Expr, list[Array]]:
    """The innermost part that `zero` can be solved for, and its values at which that is 0."""
    part, places = zero, [np.zeros(())]
    while part.op in _INVERTIBLE:
        inner = [
            at for at, arg in enumerate(part.args) if arg in moving and arg.shape == zero.shape
        ]
        if len(inner) != 1:
            break
        (at,) = inner
        if part.op in ("neg", "abs"):
            kept = [each for each in places if part.op == "abs" and each.any()]
            places = [-each for each in places] + kept
        else:
            (other,) = evaluate([part.args[1 - at]], values)
            places = [_undone(part.op, at == 0, each, other) for each in places]
        part = part.args[at]
    return part, places


def _undone(op: str, is_first: bool, result: Array, other: Array) -> Array:
    """The operand that gives this result with the other one."""
    match op:
        case "add":
            return np.asarray(result - other)
        case "sub":
            return np.asarray(result + other if is_first else other - result)
        case "mul":
            return np.asarray(result / other)
    return np.asarray(result * other if is_first else other / result)
