"""Sums over the samples in blocks of rows, so that a Hessian's memory does not grow with them.

| `op`   | `args`                   | Meaning                                                |
|--------|--------------------------|--------------------------------------------------------|
| rows   |                          | the slice of the current block                         |
| slice  | array, rows              | those rows, along the axis `data`                      |
| blocks | summand, count, width    | its sum over the blocks of `count` rows of that width  |
| gram   | A, weights               | `einsum("i,ia,ib->ab", weights, A, A)`                 |
| grams  | A, weights               | the same for weights with further axes, which go first |
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from gradproof._calculus.build import Powers, add, factors, product
from gradproof._compile.tensors.entries import Index, atom_of, indices_of, renamed
from gradproof._compile.tensors.products import Tensor
from gradproof._expression import arrays
from gradproof._expression.nodes import Expr, node, size, walk
from gradproof._expression.shapes import Size

_ROWS = node("rows", (), ())


def sliced(tensor: Tensor, rows: Index) -> Tensor:
    if rows not in tensor.indices:
        return tensor
    array = node("slice", (tensor.array, _ROWS), tensor.array.shape, tensor.indices.index(rows))
    return Tensor(array, tensor.indices)


def summed(summand: Tensor, rows: Index) -> Tensor:
    """The sum over the blocks. Their height follows from the widest array inside."""
    inside = walk(summand.array, into=lambda part: () if part.op == "slice" else part.args)
    tall = [list(part.shape) for part in inside if rows.size in part.shape]
    widest = max(([extent for extent in shape if extent != 1] for shape in tall), key=len)
    widest.remove(rows.size)
    args = (summand.array, size(rows.size), arrays.count(tuple(widest)))
    return Tensor(node("blocks", args, summand.array.shape), summand.indices)


def is_large(array: Expr, samples: Size) -> bool:
    """Whether a step of this product has three axes, or is a scaled copy of the data."""

    def steps(part: Expr) -> Sequence[Expr]:
        linear = part.op in ("matmul", "einsum", "mul", "transpose", "expand")
        return part.args if part is array or linear else ()

    for part in walk(array, into=steps):
        if samples in part.shape and samples not in array.shape and part.op != "symbol":
            wide = [extent for extent in part.shape if extent != 1]
            data = [arg for arg in part.args if arg.op == "symbol" and arg.shape == part.shape]
            scaled = part.op == "mul" and data and any(1 in arg.shape for arg in part.args)
            if len(wide) > 2 or scaled:
                return True
    return False


def twins(powers: Powers, out: Sequence[Index], rows: Index) -> list[Expr] | None:
    """Two factors `A[rows, a]` and `A[rows, b]`, when no other factor has `a` or `b`."""
    matrices = [base for base, k in powers.items() if k == 1 and len(indices_of(base)) == 2]
    matrices.sort(key=lambda base: not atom_of(base, "symbol"))
    for first, second in combinations(matrices, 2):
        columns = [index for index in indices_of(first, second) if index != rows]
        if len(columns) != 2 or not set(columns) <= set(out):
            continue
        others = indices_of(*(base for base in powers if base not in (first, second)))
        free = not set(columns) & set(others) and (rows in others or len(powers) == 2)
        if free and renamed(first, {columns[0]: columns[1]}) is second:
            return [first, second]
    return None


def gram(
    matrix: Expr, weights: Expr, rows: Index, out: tuple[Index, ...], mirrored: bool
) -> Tensor:
    """`weights` is already sliced if it has more than one axis."""
    shape = tuple(index.size for index in out)
    if weights.ndim == 1:
        return Tensor(node("gram", (matrix, weights), shape), out)
    block = sliced(Tensor(matrix, (rows, out[-1])), rows).array
    return summed(Tensor(node("grams", (block, weights), shape, mirrored), out), rows)


def is_mirrored(powers: Powers, first: Index, second: Index) -> bool:
    """Whether the product is plainly symmetric in the two indices."""

    def same(left: Expr, right: Expr) -> bool:
        if left.op == "where" and atom_of(left.args[0], "eye") and left.args[0] is right.args[0]:
            on_diagonal = set(left.args[0].data) == {first, second}
            if on_diagonal:
                return same(left.args[2], right.args[2])
        return not factors(add(left, -right)).coefficient

    if first.size != second.size:
        return False
    swap = {first: second, second: first}
    crossing = [base for base in powers if base.op == "where"]
    plain = product(factors().coefficient, {b: k for b, k in powers.items() if b not in crossing})
    return all(same(each, renamed(each, swap)) for each in (plain, *crossing))
