"""A loss that is smooth but for a sum of the absolute values of its variables."""

from __future__ import annotations

from functools import lru_cache

from gradproof._expression.conditions import dependent
from gradproof._expression.domains import Domain
from gradproof._expression.lowering import is_affine
from gradproof._expression.nodes import Expr, substitute, walk, with_args
from gradproof._expression.operations.arrays import zeros
from gradproof.models._sheet.smoothing import plain_corners, smooth_where_possible

_KEEP_APART = ("neg", "mul", "div", "transpose", "slice", "expand")


@lru_cache(maxsize=64)
def l1_split(loss: Expr, variables: tuple[Expr, ...]) -> tuple[Expr, Expr] | None:
    """The rest and the penalty Σ cⱼ|θⱼ|, if all the corners that are terms of the loss make one."""
    loss = smooth_where_possible(loss)
    moving = dependent([loss], variables)
    corners = plain_corners(loss, moving)

    def scales_a_variable(part: Expr) -> bool:
        while part.op in _KEEP_APART and is_affine(part, moving):
            (part,) = (arg for arg in part.args if arg in moving)
        return part in variables and part.domain is Domain.REAL

    if not corners or not all(
        each.op in ("abs", "norm1") and scales_a_variable(each.args[0]) for each in corners
    ):
        return None
    holding, penalty = dependent([loss], tuple(corners)), {each: each for each in corners}
    for part in walk(loss, into=lambda part: () if part in corners else part.args):
        if part in holding and part not in corners:
            if not is_affine(part, moving):
                return None
            is_sum = part.op in ("add", "sub") or sum(arg in moving for arg in part.args) > 1
            args = (penalty.get(arg, zeros(arg.shape) if is_sum else arg) for arg in part.args)
            penalty[part] = with_args(part, args)
    return substitute(loss, {each: zeros(each.shape) for each in corners}), penalty[loss]
