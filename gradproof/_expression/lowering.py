"""What each array operation means, in terms of a few primitive ones.

The primitives are the leaves, the elementwise functions, einsum, expand, inv, det and grad.
"""

from __future__ import annotations

from string import ascii_letters

from gradproof._expression import arrays
from gradproof._expression.arrays import along, einsum, total
from gradproof._expression.functions import absolute, exp, log, sqrt
from gradproof._expression.nodes import Expr


def lower(expr: Expr) -> Expr | None:
    """One step towards the primitives, or None for a primitive or a definition."""
    if not expr.args:
        return None
    x = expr.args[0]
    letters = ascii_letters[: x.ndim]
    match expr.op:
        case "matmul":
            return _matmul(x, expr.args[1], expr.ndim)
        case "transpose":
            return einsum(f"{letters}->{''.join(letters[axis] for axis in expr.data)}", x)
        case "sum":
            kept = "".join(c for axis, c in enumerate(letters) if axis not in expr.data.axes)
            summed = einsum(f"{letters}->{kept}", x)
            return arrays.expand(summed, expr.data.axes) if expr.data.keepdims else summed
        case "mean":
            extents = tuple(x.shape[axis] for axis in expr.data.axes)
            return total(x, *expr.data) / arrays.count(extents)
        case "logsumexp":
            return log(total(exp(x), *expr.data))
        case "softmax":
            return exp(x) / total(exp(x), *expr.data)
        case "log_softmax":
            return x - along("logsumexp", x, *expr.data)
        case "norm":
            return sqrt(total(x**2, *expr.data))
        case "norm1":
            return total(absolute(x), *expr.data)
        case "trace":
            return einsum("ii->", x)
        case "diag" if x.ndim == 1:
            return einsum("i,ij->ij", x, arrays.eye(x.shape[0]))
        case "diag":
            return einsum("ii->i", x)
        case "outer":
            return einsum("i,j->ij", *expr.args)
        case "solve":
            return arrays.inv(x) @ expr.args[1]
        case "logdet":
            return log(arrays.det(x))
    return None


def without_corner(expr: Expr) -> Expr | None:
    """An even power of a norm or an absolute value, written so that it is smooth at 0 too."""
    exponent = expr.args[1].value if expr.op == "pow" else None
    if exponent is None or exponent % 2 or expr.args[0].op not in ("norm", "abs"):
        return None
    [x], base = expr.args[0].args, expr.args[0]
    return x**exponent if base.op == "abs" else total(x**2, *base.data) ** (exponent / 2)


def _matmul(left: Expr, right: Expr, ndim: int) -> Expr:
    row, column = "X" * (left.ndim > 1), "Z" * (right.ndim > 1)
    batch = ascii_letters[: ndim - len(row + column)]
    spare = iter(ascii_letters[26:])

    def stack(operand: Expr, other: Expr) -> str:
        """Letters for the leading axes. One that is broadcast gets a letter of its own."""
        own, others = operand.shape[-3::-1], other.shape[-3::-1]
        return "".join(
            next(spare) if extent == 1 and others[back : back + 1] not in ((), (1,)) else letter
            for back, (extent, letter) in enumerate(zip(own, batch[::-1], strict=False))
        )[::-1]

    inputs = f"{stack(left, right)}{row}Y,{stack(right, left)}Y{column}"
    return einsum(f"{inputs}->{batch}{row}{column}", left, right)
