"""From expressions as written to the ones that are emitted."""

from __future__ import annotations

from collections.abc import Sequence

from gradproof._calculus.jacobian import read_off
from gradproof._calculus.raw import resolved
from gradproof._calculus.sweeps import differential, reverse, symmetrised
from gradproof._expression.nodes import Expr


def without_grads(expr: Expr) -> Expr:
    return resolved(expr)


def derivatives(f: Expr, x: Expr, direction: Expr) -> list[Expr]:
    """The value, the gradient, the Hessian and its product with `direction`."""
    value = without_grads(f)
    gradient = reverse(value, x)
    product = differential(gradient, x, symmetrised(direction, x))
    return [value, gradient, read_off(product, direction), product]


def optimised(roots: Sequence[Expr], named: Sequence[Expr]) -> tuple[list[Expr], dict[Expr, str]]:
    return list(roots), {}
