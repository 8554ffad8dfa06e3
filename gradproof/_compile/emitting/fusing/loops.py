"""Which operations a kernel computes, and which of them share a nest of loops."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from gradproof._compile.emitting.code import code, slots
from gradproof._compile.emitting.fusing import scalars
from gradproof._compile.emitting.fusing.primitives import helper_name, is_elementwise
from gradproof._expression.nodes import Expr, node
from gradproof._expression.operations.functions import COMPARISONS, FUNCTIONS, OPERATORS, not_equal
from gradproof._expression.shapes import Shape

_INDICATOR = (code("1.0", ()), code("0.0", ()))
_CHOICES = (*COMPARISONS, "where", "maximum", "minimum", "clip")
_POWERS = range(2, 9)  # which Numba multiplies out


def _scalar_name(part: Expr) -> str | None:
    function = FUNCTIONS.get(part.op)
    name = (function.library or function.name) if function else helper_name(part)
    helper = name and f"_{name.removeprefix('special.')}_of"
    return helper if helper in scalars.NAMES else None


def has_scalar_form(part: Expr) -> bool:
    if part.op == "pow":
        return part.args[1].value in _POWERS
    return part.op in (*OPERATORS, *COMPARISONS, "abs") or bool(_scalar_name(part))


def is_costly(part: Expr) -> bool:
    name = _scalar_name(part)
    return bool(name and scalars.is_costly(name))


def scalar(part: Expr, args: Sequence[Expr], real: str) -> Expr:
    """The code for one entry, from that for its arguments. `real` is the type of the arrays."""
    if part.op in _CHOICES:  # a threshold is rounded as the numbers are that may equal it
        args = [code(f"{real}({{0}})", (), x) if _is_inexact(x) else x for x in args]
    if part.op == "where" and None not in (args[1].value, args[2].value):
        args = [args[0], *map(_as_float, args[1:])]  # integers would overflow unseen
    if part.op == "div" and not part.args[1].shape and part.args[1].value is None:
        return code("$_divided({0}, {1})", (), *args, stem="ratio")
    if part.op in OPERATORS:
        return node(part.op, tuple(args), ())
    if part.op in COMPARISONS:
        return node("where", (node(part.op, tuple(args), ()), *_INDICATOR), ())
    if part.op == "where" and args[1] is args[2]:
        return args[1]
    if part.op == "where":
        test = args[0]
        is_truth = test.op == "where" and test.args[1:] == _INDICATOR
        choice = (test.args[0] if is_truth else not_equal(test, 0), *args[1:])
        if {*choice[0].args} == {*args[1:]}:  # a linter would suggest max, which loses a NaN
            return code(f"$_where_of({slots(choice)})", (), *choice, stem="chosen")
        return node("where", choice, ())
    if part.op == "abs":
        return code("abs({0})", (), *args, stem="magnitude")
    name = _scalar_name(part)
    stem = part.data[1] if part.op == "code" else part.op
    return code(f"${name}({slots(args)})", (), *args, stem=stem)


def _is_inexact(x: Expr) -> bool:
    """Whether it is a number that single precision may not hold."""
    return x.value is not None and bool(
        2**24 % x.value.denominator or abs(x.value.numerator) > 2**24
    )


def _as_float(x: Expr) -> Expr:
    value = x.value or 0
    size = code(f"{abs(value)}.0", ())
    return x if value % 1 else -size if value < 0 else size


def is_product(part: Expr) -> bool:
    """Whether it is a matrix times a vector, on either side."""
    return part.op == "matmul" and part.ndim == 1


def summed_axes(part: Expr) -> tuple[int, ...]:
    """The axes of the arguments that a sum, a maximum or a dot product reduces."""
    if part.op in ("sum", "peak"):
        return tuple(part.data.axes)
    return (0,) if part.op == "matmul" and not part.shape else ()


def has_loop(part: Expr, axes: Mapping[Expr, int]) -> bool:
    """Whether a kernel can compute it. `axes` has the axis of the rows in each array."""
    if any(axes.get(each, 0) for each in (part, *part.args)):
        return False
    if is_product(part):
        return any(arg.ndim == 2 and arg in axes for arg in part.args)
    if reduced := summed_axes(part):
        return reduced[0] == part.ndim or (part.op == "sum" and part not in axes)
    return has_scalar_form(part)


def operands(part: Expr) -> list[Expr]:
    """Its arguments, without the axes that they gained in order to broadcast."""
    return [_unexpanded(arg) for arg in part.args]


def _unexpanded(part: Expr) -> Expr:
    return _unexpanded(part.args[0]) if part.op == "expand" else part


def levels(parts: Sequence[Expr], waits: Callable[[Expr, Expr], bool]) -> dict[Expr, int]:
    """A part is a level above each argument that it `waits` for, and as late as it can be."""
    level: dict[Expr, int] = {}
    for part in parts:
        earlier = (level[arg] + waits(arg, part) for arg in operands(part) if arg in level)
        level[part] = max(earlier, default=0)
    latest: dict[Expr, int] = {}
    for part in reversed(parts):
        level[part] = latest.get(part, level[part])
        for arg in filter(level.__contains__, operands(part)):
            limit = level[part] - waits(arg, part)
            latest[arg] = min(limit, latest.get(arg, limit))
    return level


def loop_shape(part: Expr) -> Shape:
    return part.args[0].shape if summed_axes(part) else part.shape


def is_flat(part: Expr) -> bool:
    """Whether one loop over all entries computes it."""
    whole = loop_shape(part)
    is_total = len(summed_axes(part)) in (0, len(whole))
    return is_total and all(arg.shape in ((), whole) for arg in operands(part))


def nests(parts: Sequence[Expr]) -> list[list[Expr]]:
    """The parts in groups, in order: each a product, or what one nest of loops computes.

    A costly function gets a flat loop, since an inner loop may be too short to be vectorised.
    """

    def is_fusible(arg: Expr, part: Expr) -> bool:
        same_entry = arg in part.args and arg.shape == loop_shape(part)
        return is_elementwise(arg) and same_entry and not is_product(part)

    flat: dict[Expr, bool] = {}
    for part in parts:
        fused = (flat[arg] for arg in part.args if arg in flat and is_fusible(arg, part))
        flat[part] = is_flat(part) and (is_costly(part) or all(fused))
    wanted: dict[Expr, bool] = {}
    for part in reversed(parts):
        if part in wanted and not is_costly(part):
            flat[part] = is_flat(part) and wanted[part]
        for arg in part.args:
            if arg in flat and is_fusible(arg, part):
                wanted[arg] = flat[part] and wanted.get(arg, True)
    split = {part.shape for part in parts if is_costly(part)}
    kind = {part: loop_shape(part) in split and flat[part] for part in parts}
    level = levels(parts, lambda arg, part: not is_fusible(arg, part) or kind[arg] != kind[part])
    found: dict[object, list[Expr]] = {}
    for part in sorted(parts, key=level.__getitem__):
        key = part if is_product(part) else (level[part], loop_shape(part), kind[part])
        found.setdefault(key, []).append(part)
    return list(found.values())
