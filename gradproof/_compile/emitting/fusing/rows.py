"""Which axis of each array holds the rows, and how an operation acts on a block of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from gradproof._compile.emitting.fusing.primitives import is_elementwise
from gradproof._expression import sizes
from gradproof._expression.lowering import lower
from gradproof._expression.nodes import Expr, symbols, walk
from gradproof._expression.sizes import Size

VIEWS = ("transpose", "expand")
_FEW_ROWS = 1_024  # of a fixed size, which do not repay compiling
Labels = Sequence[Hashable | None]  # of the axes of an array; None for one that is needed whole


class Cut(NamedTuple):
    """The axis of the rows in each argument that has them, and in a result that keeps them."""

    args: tuple[int | None, ...]
    axis: int | None


def row_size(results: Sequence[Expr]) -> Size | None:
    """By preference one that comes first in every shape that has it, and then the most used."""
    shapes = [each.shape for each in symbols(*results) if each.shape]
    inner = {extent for shape in shapes for extent in shape[1:] if extent != shape[0]}
    uses: Counter[Size] = Counter()
    for part in walk(*results):
        uses.update(part.shape[:1] * part.ndim)
    firsts = (shape[0] for shape in shapes)
    many = (first for first in firsts if not isinstance(first, int) or first > _FEW_ROWS)
    return max(many, key=lambda each: (each not in inner, uses[each]), default=None)


def cut(part: Expr, rows: Size, cuts: Mapping[Expr, Cut]) -> Cut | None:
    """Along the rows of an argument that has a cut already, or else along its own first axis."""
    if not (signature := _signature(part)):
        return None
    inputs, output = signature
    pairs = list(zip(part.args, inputs, strict=True))
    free = [
        label
        for arg, labels in pairs
        for extent, label in zip(arg.shape, labels, strict=True)
        if extent == rows and label is not None
        if all(each.count(label) <= 1 for each in inputs)
    ]
    led = [
        labels[axis]
        for arg, labels in pairs
        if arg in cuts and (axis := cuts[arg].axis) is not None
    ]
    own = [] if part.op in VIEWS else [*output[:1], *(at for at in free if at not in output)]
    label = next((each for each in (*led, *own) if each in free), None)
    if label is None:
        return None
    args = tuple(
        labels.index(label) if label in labels and arg.shape[labels.index(label)] == rows else None
        for arg, labels in pairs
    )
    return Cut(args, output.index(label) if label in output else None)


def _signature(part: Expr) -> tuple[Sequence[Labels], Labels] | None:
    """The labels of the axes of the arguments and of the result, as for `einsum`."""
    axes, unlabelled = list(range(part.ndim)), [None] * part.ndim
    if is_elementwise(part):
        return [axes[part.ndim - arg.ndim :] for arg in part.args], axes
    first = list(range(part.args[0].ndim)) if part.args else []
    match part.op:
        case "transpose":
            return [first], part.data
        case "expand":
            return [[axis for axis in axes if axis not in part.data]], axes
        case "sum" | "peak":
            return [first], [axis for axis in first if axis not in part.data.axes]
        case "matmul" | "einsum":
            inputs, output = (lower(part) or part).data
            return list(map(list, inputs)), list(output)
        case "gram" | "grams":
            return [[0] + [None] * (arg.ndim - 1) for arg in part.args], unlabelled
        case "diag" if part.ndim == 1:
            return [[0, None]], [0]
        case "take":
            others = [None if axis == part.data else axis for axis in axes]
            return [others, axes], axes
        case "lookup":
            return [[None] * len(first), axes[: part.args[1].ndim]], axes
    return None


def width(part: Expr, axis: int) -> Size:
    """How many numbers it has in each row."""
    return sizes.times(1, *part.shape[:axis], *part.shape[axis + 1 :])
