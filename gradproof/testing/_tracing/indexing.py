"""Reading and writing parts of an array.

`x[mask]` and `x[1:]` have an axis whose size no shape can state. It gets a size of its own, a
`Selected`, and `without_selections` later turns each sum over it into a masked sum over the whole.
"""

from __future__ import annotations

from functools import reduce
from operator import mul
from typing import Any

import numpy as np

from gradproof._expression import arrays
from gradproof._expression.functions import FUNCTIONS, where
from gradproof._expression.nodes import Expr, node, number, size, walk
from gradproof._expression.shapes import Shape, Size, broadcast
from gradproof._read.calls import Value, array
from gradproof._read.formulas import subscript
from gradproof.testing._tracing.terms import BOOL, Term, Unsupported

_WHOLE = slice(None)
_SUMS = ("sum", "norm", "norm1")
_ENTRY_BY_ENTRY = (*FUNCTIONS, "transpose", "expand", "outer", "matmul", "ones", "zeros", *_SUMS)


class Selected(str):
    """The number of entries that a mask selects. Two are equal when their masks are."""

    mask: Expr

    def __new__(cls, mask: Expr) -> Selected:
        if isinstance(mask.shape[0], Selected):
            raise Unsupported("selects from a selection")
        count = super().__new__(cls, f"a part of {mask.shape[0]}")
        count.mask = mask
        return count

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Selected) and other.mask is self.mask

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.mask)


def is_copy(key: Any) -> bool:
    """Whether NumPy copies the entries at `key`, rather than giving a view of them."""
    return any(isinstance(entry, Term) for entry in parts(key))


def read(x: Expr, key: Any) -> Expr:
    entries = _entries(x, key)
    axes = [entry for entry in entries if entry is not None]
    shape = tuple(_extent(entry) or extent for entry, extent in zip(axes, x.shape, strict=True))
    plain: list[Value] = [
        number(entry) if isinstance(entry, int) else entry and _WHOLE for entry in entries
    ]
    return array(subscript(_retyped(x, shape), tuple(plain)))


def written(x: Expr, key: Any, value: Expr) -> Expr:
    """`x` after `x[key] = value`."""
    if (
        isinstance(key, Term)
        and key.dtype == BOOL
        and key.expr.shape == x.shape
        and not value.shape
    ):
        return where(key.expr, value, x)
    entries, shape = _entries(x, key), read(x, key).shape
    if None in entries or broadcast(shape, value.shape) != shape:
        raise Unsupported("assigns an array of another shape")
    masks = [
        arrays.expand(mask, tuple(range(1, x.ndim - axis)))
        for axis, (entry, extent) in enumerate(zip(entries, x.shape, strict=True))
        if (mask := arrays.basis(extent, entry) if isinstance(entry, int) else _mask(entry))
    ]
    if value.shape:
        value = arrays.expand(value, tuple(range(len(shape) - value.ndim)))
        value = arrays.expand(value, tuple(n for n, e in enumerate(entries) if isinstance(e, int)))
        sides = zip(entries, value.shape, strict=True)
        value = _retyped(value, tuple(_whole(n) if _mask(entry) else n for entry, n in sides))
    return where(reduce(mul, masks), value, x) if masks else value * arrays.ones(x.shape)


def parts(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def _entries(x: Expr, key: Any) -> list[Any]:
    """None for each new axis, and for each old one a position, a `Selected`, or the whole."""
    given = list(parts(key))
    if is_copy(key) and sum(isinstance(each, Term) or _is_position(each) for each in given) > 1:
        raise Unsupported("indexes with several arrays")
    gap = next((n for n, each in enumerate(given) if each is Ellipsis), len(given))
    missing = x.ndim - sum(each is not None and each is not Ellipsis for each in given)
    given[gap : gap + 1] = [_WHOLE] * missing
    extents = iter(x.shape)
    return [None if each is None else _entry(each, next(extents)) for each in given]


def _is_position(entry: Any) -> bool:
    return type(entry) is int or isinstance(entry, np.integer)


def _entry(entry: Any, extent: Size) -> int | slice | Selected:
    if isinstance(entry, Term) and entry.dtype == BOOL and entry.expr.shape == (extent,):
        return Selected(entry.expr)
    if isinstance(entry, slice) and entry in (_WHOLE, slice(0, None)):
        return _WHOLE
    if isinstance(entry, slice) and entry == slice(1, None):
        return Selected(1 - arrays.basis(extent, 0))
    if _is_position(entry) and (entry == 0 or isinstance(extent, int)):
        return int(entry + extent if entry < 0 else entry)
    if isinstance(entry, slice):
        raise Unsupported("takes a slice other than [:] and [1:]")
    raise Unsupported("picks entries by their positions, or by a mask with several axes")


def _mask(entry: Any) -> Expr | None:
    return entry.mask if isinstance(entry, Selected) else None


def _extent(entry: Any) -> Size | None:
    return entry if isinstance(entry, Selected) else None


def _whole(extent: Size) -> Size:
    return extent.mask.shape[0] if isinstance(extent, Selected) else extent


def _retyped(x: Expr, shape: Shape) -> Expr:
    return x if shape == x.shape else node("retyped", (x,), shape)


def _selections(part: Expr) -> list[Selected]:
    extents = (part.data,) if part.op == "size" else part.shape
    return [extent for extent in extents if isinstance(extent, Selected)]


def without_selections(root: Expr) -> Expr:
    """The same value, computed on whole axes."""
    if any(map(_mask, root.shape)):
        raise Unsupported("returns a selection")
    done: dict[Expr, Expr] = {}

    def masked(x: Expr, axes: tuple[int, ...]) -> Expr:
        result = done[x]
        for axis in axes:
            if mask := _mask(x.shape[axis]):
                result = where(arrays.expand(done[mask], tuple(range(1, x.ndim - axis))), result, 0)
        return result

    for part in walk(root, into=lambda each: [*(s.mask for s in _selections(each)), *each.args]):
        args, shape = tuple(done[arg] for arg in part.args), tuple(map(_whole, part.shape))
        if not _selections(part) and not any(_mask(n) for x in part.args for n in x.shape):
            done[part] = node(part.op, args, shape, part.data)
        elif part.op == "retyped":
            done[part] = args[0]
        elif part.op == "size":
            done[part] = _count(part.data, done)
        elif part.op == "mean":
            x, (axes, keepdims) = part.args[0], part.data
            count = reduce(mul, (_count(x.shape[axis], done) for axis in axes), number(1))
            done[part] = arrays.total(masked(x, axes), axes, keepdims) / count
        elif part.op in _ENTRY_BY_ENTRY:
            if part.op in _SUMS:
                args = (masked(part.args[0], part.data.axes),)
            elif part.op == "matmul":
                left, right = part.args
                args = masked(left, (left.ndim - 1,)), masked(right, (max(right.ndim - 2, 0),))
            done[part] = node(part.op, args, shape, part.data)
        else:
            raise Unsupported(f"applies {part.op} to a selection")
    return done[root]


def _count(extent: Size, done: dict[Expr, Expr]) -> Expr:
    return arrays.total(done[extent.mask]) if isinstance(extent, Selected) else size(extent)
