"""Constructors for the operations that are not elementwise. Each checks its shapes."""

from __future__ import annotations

from collections import Counter
from functools import reduce
from operator import mul
from typing import NamedTuple

from gradproof import _limits
from gradproof._errors import InputError, ShapeError
from gradproof._expression.nodes import Expr, node, number, size, walk
from gradproof._expression.shapes import Shape, Size, describe

Axes = int | tuple[int, ...] | None

REDUCTIONS = ("sum", "mean", "logsumexp", "norm", "norm1")
NORMALISATIONS = ("softmax", "log_softmax")


class Along(NamedTuple):
    """The axes of an operation, sorted and counted from 0."""

    axes: tuple[int, ...]
    keepdims: bool


def eye(extent: Size) -> Expr:
    return node("eye", (), (extent, extent))


def ones(shape: Shape) -> Expr:
    return node("ones", (), shape) if shape else number(1)


def zeros(shape: Shape) -> Expr:
    return node("zeros", (), shape) if shape else number(0)


def basis(extent: Size, position: int) -> Expr:
    """The vector with a 1 at `position`. Only entry 0 exists at every symbolic size."""
    if not 0 <= position < (extent if isinstance(extent, int) else 1):
        raise InputError(f"an axis of size {extent} need not have an entry {position}")
    return node("basis", (), (extent,), position)


def count(shape: Shape) -> Expr:
    """The number of entries."""
    return reduce(mul, map(size, shape)) if shape else number(1)


def expand(x: Expr, positions: tuple[int, ...]) -> Expr:
    """New axes of size 1 at these positions of the result, as `x[:, None]` gives."""
    if not positions:
        return x
    extents = iter(x.shape)
    axes = range(x.ndim + len(positions))
    shape = tuple(1 if axis in positions else next(extents) for axis in axes)
    return node("expand", (x,), shape, tuple(sorted(positions)))


def along(op: str, x: Expr, axis: Axes = None, keepdims: bool = False) -> Expr:
    """One of REDUCTIONS or NORMALISATIONS. No axis means all of them."""
    given = range(x.ndim) if axis is None else (axis,) if isinstance(axis, int) else axis
    for each in given:
        if not -x.ndim <= each < x.ndim:
            raise ShapeError(f"{describe(x.shape)} has no axis {each}")
    axes = tuple(sorted(each % x.ndim for each in given))
    if len(set(axes)) < len(axes):
        raise InputError("an axis is given twice")
    if op in NORMALISATIONS:
        return node(op, (x,), x.shape, Along(axes, True))
    shape = tuple(
        1 if each in axes else extent
        for each, extent in enumerate(x.shape)
        if keepdims or each not in axes
    )
    return node(op, (x,), shape, Along(axes, keepdims))


def total(x: Expr, axis: Axes = None, keepdims: bool = False) -> Expr:
    return along("sum", x, axis, keepdims)


def einsum(subscripts: str, *operands: Expr) -> Expr:
    """NumPy's einsum, without ellipses or broadcasting."""
    given, arrow, output = subscripts.replace(" ", "").partition("->")
    inputs = tuple(given.split(","))
    if not all(char.isascii() and char.isalpha() for char in "".join((*inputs, output))):
        raise InputError("einsum subscripts are letters, commas and one ->")
    if len(inputs) != len(operands):
        raise InputError(f"the subscripts name {len(inputs)} operands, but {len(operands)} follow")
    extents: dict[str, Size] = {}
    for letters, operand in zip(inputs, operands, strict=True):
        if len(letters) != operand.ndim:
            raise ShapeError(f"subscripts '{letters}' do not fit {describe(operand.shape)}")
        for letter, extent in zip(letters, operand.shape, strict=True):
            if extents.setdefault(letter, extent) != extent:
                raise ShapeError(f"subscript {letter} is both {extents[letter]} and {extent}")
    if not arrow:
        uses = Counter("".join(inputs))
        output = "".join(sorted(letter for letter in uses if uses[letter] == 1))
    if len(set(output)) < len(output) or not set(output) <= set(extents):
        raise InputError("each output subscript must appear once, and in some operand")
    return node("einsum", operands, tuple(extents[letter] for letter in output), (inputs, output))


def outer(left: Expr, right: Expr) -> Expr:
    if left.ndim != 1 or right.ndim != 1:
        shapes = f"{describe(left.shape)} and {describe(right.shape)}"
        raise ShapeError(f"outer needs two vectors, not {shapes}")
    return node("outer", (left, right), left.shape + right.shape)


def diag(x: Expr) -> Expr:
    """The diagonal matrix of a vector, or the diagonal of a square matrix."""
    if x.ndim == 1:
        return node("diag", (x,), x.shape * 2)
    return node("diag", (x,), (_side("diag", x),))


def trace(x: Expr) -> Expr:
    _side("trace", x)
    return node("trace", (x,), ())


def inv(x: Expr) -> Expr:
    _side("inv", x)
    return node("inv", (x,), x.shape)


def det(x: Expr) -> Expr:
    _side("det", x)
    return node("det", (x,), ())


def logdet(x: Expr) -> Expr:
    """log(det(x)), defined where the determinant is positive."""
    _side("logdet", x)
    return node("logdet", (x,), ())


def solve(matrix: Expr, right: Expr) -> Expr:
    if right.ndim not in (1, 2) or right.shape[0] != _side("solve", matrix):
        raise ShapeError(f"cannot solve {describe(matrix.shape)} against {describe(right.shape)}")
    return node("solve", (matrix, right), right.shape)


def grad(f: Expr, x: Expr) -> Expr:
    """The derivative, of shape `f.shape + x.shape`.

    By a symmetric symbol it is the symmetric one. By a definition it is the partial derivative
    that treats the definition as a free variable.
    """
    if x.op not in ("symbol", "named"):
        raise InputError("a derivative is taken by a declared symbol or a defined name")
    if x.value is not None:
        raise InputError(f"{x.name} is a constant; to differentiate by it, declare it as a symbol")
    order: dict[Expr, int] = {}
    for part in walk(f):
        order[part] = max((order[arg] for arg in part.args), default=0) + (part.op == "grad")
    if order[f] >= _limits.DERIVATIVE_ORDER:
        raise InputError(f"derivatives nest past the limit of {_limits.DERIVATIVE_ORDER}")
    return node("grad", (f, x), f.shape + x.shape)


def _side(op: str, x: Expr) -> Size:
    if x.ndim != 2 or x.shape[0] != x.shape[1]:
        raise ShapeError(f"{op} needs a square matrix, not {describe(x.shape)}")
    return x.shape[0]
