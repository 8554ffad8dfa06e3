"""A loss with its corners rounded. Each corner has a width, and at width 0 it is sharp again.

|u| becomes √(u² + μ²), which is convex, and the other corners are written in the same root.
"""

from __future__ import annotations

from collections.abc import Collection

from gradproof._expression.conditions import dependent
from gradproof._expression.domains import Domain
from gradproof._expression.lowering import composite, is_affine, lower, lowered, without_corner
from gradproof._expression.nodes import Expr, elementwise, rewrite, walk
from gradproof._expression.operations.arrays import total
from gradproof._expression.operations.functions import COMPARISONS, sqrt
from gradproof.models._sheet.roles import fresh, names_in

_CORNERS = ("abs", "maximum", "minimum", "clip", "norm", "norm1")
_STEPS = ("sign", "less", "less_equal", "greater", "greater_equal")


def rounded(loss: Expr, variables: tuple[Expr, ...]) -> list[tuple[Expr, tuple[Expr, ...]]]:
    """The losses to try in turn, each with the symbols of its widths.

    The first rounds only the corners that are terms of the loss. One that lies deeper is often
    no corner of the whole, as in the Huber loss or the squared hinge. The last rounds them all.
    """
    loss = smooth_where_possible(loss)
    moving = dependent([loss], variables)
    plain = plain_corners(loss, moving)
    versions = [_rounded(loss, moving, set(parts)) for parts in (walk(*plain), walk(loss))]
    return list(dict.fromkeys(versions))


def smooth_where_possible(loss: Expr) -> Expr:
    """`norm(w)**2` and its kin are written as the smooth functions that they are."""
    return lowered(
        loss,
        lambda part: without_corner(part) or (lower(part) if part.op == "std" else composite(part)),
    )


def plain_corners(loss: Expr, moving: Collection[Expr]) -> list[Expr]:
    """Those that are terms of the loss."""

    def terms(part: Expr) -> tuple[Expr, ...]:
        is_term = part.op != "named" and is_affine(part, moving)
        return tuple(arg for arg in part.args if arg in moving and is_term)

    return [part for part in walk(loss, into=terms) if part.op in _CORNERS and part in moving]


def switches(loss: Expr, variables: tuple[Expr, ...]) -> list[Expr]:
    """Parts, of which one changes sign wherever the loss changes its formula, as in sqrt(u**2)."""
    moving = dependent([loss], variables)
    corners = [part for part in walk(loss) if part.op in (*_CORNERS, *_STEPS, "sqrt", "pow")]
    corners = [part for part in corners if part in moving]
    inner = [part for part in walk(*corners) if part in moving and part not in corners]
    choices = (part for part in corners if part.op != "pow")
    return inner + [part.args[0] - other for part in choices for other in part.args[1:]]


def _rounded(
    loss: Expr, moving: Collection[Expr], chosen: Collection[Expr]
) -> tuple[Expr, tuple[Expr, ...]]:
    widths: list[Expr] = []
    taken = names_in(loss)

    def rule(old: Expr, new: Expr) -> Expr:
        if old not in moving or old not in chosen:
            return new
        if old.op in (*_CORNERS, *_STEPS, "sqrt"):
            widths.append(fresh(f"width{len(widths)}", (), taken, Domain.POSITIVE))
            return _rounded_part(new, widths[-1])
        if old.op == "where" and old.args[0].op in COMPARISONS and old.args[0] in moving:
            share, a, b = new.args
            return b + share * (a - b)
        return new

    return rewrite(loss, rule), tuple(widths)


def _rounded_part(part: Expr, width: Expr) -> Expr:
    def size(u: Expr) -> Expr:
        return sqrt(u**2 + width**2)

    def sign(u: Expr) -> Expr:
        """Times u it is size(u) − width, so a corner that is written with a step stays convex."""
        return u / (size(u) + width)

    def larger(a: Expr, b: Expr, side: int = 1) -> Expr:
        """(a + b ± size(a − b))/2, without the cancellation that would leave a slope of 1e-16."""
        is_first = elementwise("greater", side * (a - b), 0)
        distance = side * (a - b) * (2 * is_first - 1)
        return is_first * a + (1 - is_first) * b + side * width**2 / (2 * (size(a - b) + distance))

    u, *others = part.args
    match part.op:
        case "abs":
            return size(u)
        case "sign":
            return sign(u)
        case "sqrt":
            return sqrt(u + width**2)
        case "norm":
            return sqrt(total(u**2, *part.data) + width**2)
        case "norm1":
            return total(size(u), *part.data)
        case "maximum" | "minimum":
            return larger(u, others[0], 1 if part.op == "maximum" else -1)
        case "clip":
            return larger(larger(u, others[0]), others[1], -1)
    step = sign(u - others[0])
    return (1 + step) / 2 if part.op.startswith("greater") else (1 - step) / 2
