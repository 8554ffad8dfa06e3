"""Generated code computes both branches of a `where`, so the one not taken must not raise."""

from __future__ import annotations

from gradproof._expression import arrays
from gradproof._expression.functions import equal, greater, not_equal, where
from gradproof._expression.nodes import Expr, walk, with_args

_INVERTING = ("inv", "solve", "det", "logdet")  # the last two do so in their derivatives


def with_matrices_guarded(expr: Expr) -> Expr:
    """Where no entry takes a branch, the matrices that it inverts are the identity."""
    if not any(part.op in _INVERTING for part in walk(expr)):
        return expr
    done: dict[Expr, Expr] = {}
    for part in walk(expr):
        args = [done[arg] for arg in part.args]
        if part.op == "where":
            for at, test in ((1, not_equal), (2, equal)):
                args[at] = _guarded(args[at], test(args[0], 0))
        done[part] = with_args(part, args)
    return done[expr]


def _guarded(branch: Expr, taken: Expr) -> Expr:
    is_needed = greater(arrays.total(taken), 0) if taken.shape else taken
    done: dict[Expr, Expr] = {}
    for part in walk(branch, into=lambda part: () if part.op == "grad" else part.args):
        args = [done.get(arg, arg) for arg in part.args]
        if part.op in _INVERTING:
            args[0] = where(is_needed, args[0], arrays.eye(args[0].shape[0]))
        done[part] = part if part.op == "grad" else with_args(part, args)
    return done[branch]
