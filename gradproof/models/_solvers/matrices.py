"""A sparse matrix that the solvers can use as they use an array, and what they ask of either.

SciPy's has no length, and turns dense when its columns are mixed. This one keeps the two factors.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from gradproof.models._evidence import Array

DENSE = 2000  # the most variables for which a Hessian is formed

_BLOCK = 2**18  # entries that are made dense at a time
_CANCELS = 1e-6  # a sum that is so small a share of its terms has too few digits
_BLAS = 100  # how many multiplications in BLAS take as long as one in a sparse product


@dataclass(frozen=True, eq=False)
class Sparse:
    """`stored @ mixing`, or `stored` alone. That is a `csr_array` of floats with no duplicates."""

    stored: Any
    mixing: Array | None = None

    __array_ufunc__ = None  # so that `array @ self` comes here

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), (self.stored if self.mixing is None else self.mixing).shape[1]

    @property
    def size(self) -> int:
        """The numbers that it holds."""
        return int(self.stored.nnz + (0 if self.mixing is None else self.mixing.size))

    @cached_property
    def transposed(self) -> Any:
        """Of `stored`. SciPy takes longer to make this view than to use a small one."""
        return self.stored.T

    def __len__(self) -> int:
        return int(self.stored.shape[0])

    def __matmul__(self, right: Array) -> Array:
        return np.asarray(self.stored @ (right if self.mixing is None else self.mixing @ right))

    def __rmatmul__(self, left: Array) -> Array:
        product = (self.transposed @ left.T).T
        return np.asarray(product if self.mixing is None else product @ self.mixing)

    def __getitem__(self, at: Any) -> Sparse:
        """`[rows]` or `[:, columns]`."""
        if not isinstance(at, tuple):
            return Sparse(self.stored[at], self.mixing)
        if self.mixing is None:
            return Sparse(self.stored[at])
        return Sparse(self.stored, self.mixing[at])

    def __mul__(self, factors: Array) -> Sparse:
        """By a factor for each column, or by a column of factors."""
        if factors.ndim > 1:
            return self.holding(self.stored.data * self.by_entry(factors[:, 0]))
        if self.mixing is None:
            return self.holding(self.stored.data * factors[self.stored.indices])
        return Sparse(self.stored, self.mixing * factors)

    def __abs__(self) -> Sparse:
        """If the columns are mixed, a bound."""
        mixing = None if self.mixing is None else abs(self.mixing)
        return Sparse(self.holding(abs(self.stored.data)).stored, mixing)

    def holding(self, entries: Array) -> Sparse:
        """With these in place of the stored entries."""
        old = self.stored
        return Sparse(sparse.csr_array((entries, old.indices, old.indptr), old.shape), self.mixing)

    def by_entry(self, by_row: Array) -> Array:
        return np.repeat(by_row, np.diff(self.stored.indptr))

    def largest(self) -> Array:
        """The largest magnitude in each stored column."""
        largest = np.zeros(self.stored.shape[1])
        np.maximum.at(largest, self.stored.indices, abs(self.stored.data))
        return largest


Matrix = Array | Sparse


def as_matrix(stored: Any) -> Matrix:
    """An array, if that is a single block or takes little more memory than the stored entries."""
    if stored.shape[0] * stored.shape[1] <= max(_BLOCK, 2 * stored.nnz):
        return np.asarray(stored.toarray())
    return Sparse(stored)


def is_vast(matrix: Matrix, more: int = 0) -> bool:
    """Whether it is sparse and has too many columns for a Gram matrix, with `more` of them."""
    return isinstance(matrix, Sparse) and matrix.shape[1] + more > DENSE


def is_mixed(matrix: Matrix) -> bool:
    return isinstance(matrix, Sparse) and matrix.mixing is not None


def dense(matrix: Matrix) -> Array:
    """Only for a few rows or columns."""
    if not isinstance(matrix, Sparse):
        return matrix
    return np.asarray(
        matrix.stored.toarray() if matrix.mixing is None else matrix.stored @ matrix.mixing
    )


def row_blocks(matrix: Matrix, least: int = 1) -> Iterator[slice]:
    step = max(_BLOCK // max(matrix.shape[1], 1), least)
    return (slice(start, start + step) for start in range(0, len(matrix), step))


def mixed(matrix: Matrix, mixing: Array) -> Matrix:
    """`matrix @ mixing`."""
    if not isinstance(matrix, Sparse):
        return matrix @ mixing
    return Sparse(matrix.stored, mixing if matrix.mixing is None else matrix.mixing @ mixing)


def with_ones(matrix: Matrix) -> Matrix:
    """After a column of ones."""
    if not isinstance(matrix, Sparse):
        return np.insert(matrix, 0, 1.0, axis=1)
    ones = sparse.csr_array(np.ones((len(matrix), 1)))
    mixing = None if matrix.mixing is None else linalg.block_diag(1.0, matrix.mixing)
    return Sparse(sparse.hstack([ones, matrix.stored], format="csr"), mixing)


def less(matrix: Matrix, centre: Array) -> Matrix:
    """Each row less `centre`. A sparse matrix fills only the columns where that is not 0."""
    if not isinstance(matrix, Sparse):
        return matrix - centre
    if not centre.any():
        return matrix
    ones = sparse.csr_array(np.ones((len(matrix), 1)))
    return Sparse(matrix.stored - ones @ sparse.csr_array(centre[None]))


def with_column(matrix: Matrix, last: Array) -> Matrix:
    if not isinstance(matrix, Sparse):
        return np.column_stack([matrix, last])
    return Sparse(sparse.hstack([matrix.stored, sparse.csr_array(last[:, None])], format="csr"))


def transposed(matrix: Matrix) -> Matrix:
    """Of a matrix that is not mixed."""
    return Sparse(matrix.transposed.tocsr()) if isinstance(matrix, Sparse) else matrix.T


def row_squares(matrix: Matrix) -> Array:
    """The sum of the squares in each row, of a matrix that is not mixed."""
    if isinstance(matrix, Sparse):
        return matrix.holding(matrix.stored.data**2) @ np.ones(matrix.shape[1])
    return np.asarray(np.einsum("ij,ij->i", matrix, matrix))


def column_squares(matrix: Matrix, weights: Array) -> Array:
    """`(matrix**2).T @ weights`, which has a column for each column of weights."""
    if not isinstance(matrix, Sparse):
        return np.asarray(sum(weights[at].T @ matrix[at] ** 2 for at in row_blocks(matrix))).T
    if matrix.mixing is None:
        return np.asarray(weights.T @ matrix.holding(matrix.stored.data**2)).T
    return np.column_stack([gram(matrix, each).diagonal() for each in weights.T])


def gram(matrix: Matrix, weights: Array | None = None, other: Matrix | None = None) -> Array:
    """`matrix.T @ diag(weights) @ other`, where `other` is by default the matrix itself."""
    if isinstance(matrix, Sparse):
        return _sparse_gram(matrix, weights, other)
    if other is None and (weights is None or (weights >= 0).all()):
        root = matrix if weights is None else matrix * np.sqrt(weights)[:, None]
        return np.asarray(root.T @ root)  # BLAS does half the work on this form
    left = matrix.T if weights is None else matrix.T * weights
    return np.asarray(left @ (matrix if other is None else other))


def gram_work(matrix: Matrix, is_of_rows: bool = False) -> float:
    """Roughly the time that `gram` takes, of it or of its transpose, in multiplications by BLAS."""
    count, width = matrix.shape[::-1] if is_of_rows else matrix.shape
    if not isinstance(matrix, Sparse):
        return float(count * width**2)
    filled = np.bincount(matrix.stored.indices) if is_of_rows else np.diff(matrix.stored.indptr)
    return min(float(count * width**2), _BLAS * float(np.square(filled, dtype=float).sum()))


def _sparse_gram(left: Sparse, weights: Array | None, other: Matrix | None) -> Array:
    right = other if isinstance(other, Sparse) else left
    weights = np.ones(len(left)) if weights is None else weights
    if gram_work(plain := Sparse(left.stored)) < len(left) * plain.shape[1] ** 2:
        whole = (left.transposed @ (right * weights[:, None]).stored).toarray()
        if left.mixing is None or right.mixing is None:
            return np.asarray(whole)
        found = left.mixing.T @ (whole @ right.mixing)
        terms = np.sqrt(abs(whole.diagonal())) @ abs(left.mixing)
        if other is not None or (abs(found.diagonal()) >= _CANCELS * terms**2).all():
            return np.asarray(found)
    found = np.zeros((left.shape[1], right.shape[1]))
    for at in row_blocks(left, 1024):
        found += gram(dense(left[at]), weights[at], None if other is None else dense(right[at]))
    return found
