"""Derivatives as the rules give them: tidy, but neither shortened nor checked."""

from __future__ import annotations

from collections.abc import Callable

from gradproof._calculus.jacobian import read_off
from gradproof._calculus.sweeps import differential, reverse, symmetrised
from gradproof._expression.nodes import Expr, symbol, walk, with_args


def derivative(f: Expr, x: Expr) -> Expr:
    """`grad(f, x)` for an `f` that holds no `grad`."""
    if not f.shape:
        return reverse(f, x)
    direction = direction_of(f, x)
    return read_off(differential(f, x, symmetrised(direction, x)), direction)


def direction_of(f: Expr, x: Expr) -> Expr:
    """A symbol of the shape of `x` that `f` does not hold."""
    parts = set(walk(f))
    direction = symbol(f"d{x.name}", x.shape)
    while direction in parts:
        direction = symbol(f"{direction.name}_", x.shape)
    return direction


def resolved(expr: Expr, differentiate: Callable[[Expr, Expr], Expr] = derivative) -> Expr:
    """The expression with each `grad` carried out, inner ones first.

    A definition that holds one keeps its name, with the new body.
    """
    done: dict[Expr, Expr] = {}
    for part in walk(expr):
        args = [done[arg] for arg in part.args]
        done[part] = differentiate(*args) if part.op == "grad" else with_args(part, args)
    return done[expr]
