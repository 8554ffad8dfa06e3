"""Factorisations that do not depend on the scale of each variable."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from gradproof.models._evidence import Array
from gradproof.models._solvers.matrices import Matrix, Sparse, dense, gram, mixed, row_blocks

_BLOCK_ROWS = 2048
_CLEAR = 1e-4  # an eigenvalue of a scaled Gram matrix that keeps nearly all its digits
_SINGULAR = 1e-14  # below this reciprocal condition number, a Cholesky factor has no good digit
_SINGULAR_ROOT = 1e-13  # the same, for the square root of the matrix


class Factor:
    """Solves with a symmetric matrix, which is made positive definite if it is not.

    `root` gives an A with AᵀA equal to the matrix. It is called only when the matrix has lost
    too many digits, since A keeps twice as many. A variable with a zero row is left unscaled.
    """

    def __init__(self, matrix: Array, root: Callable[[], Array] | None = None) -> None:
        diagonal = matrix.diagonal()
        self.scale = np.sqrt(np.where(diagonal == 0, 1.0, abs(diagonal)))
        unit = matrix / self.scale / self.scale[:, None]
        np.fill_diagonal(unit, np.where(diagonal < 0, -1.0, 1.0))
        self._upper, failed = lapack.dpotrf(unit)
        self.rcond = 0.0 if failed else lapack.dpocon(self._upper, abs(unit).sum(0).max())[0]
        if root and self.rcond < 100 * _SINGULAR:
            damping = np.diag(np.where(diagonal == 0, 1.0, _SINGULAR_ROOT))
            self._upper = triangle(np.vstack([root() / self.scale, damping]))
        elif self.rcond < _SINGULAR:
            values, vectors = linalg.eigh(unit.clip(-1e100, 1e100))
            values = np.maximum(abs(values), _SINGULAR * abs(values).max())
            self._upper = triangle(np.sqrt(values)[:, None] * vectors.T)

    def solve(self, right: Array) -> Array:
        """For a vector, or for each row."""
        return solve_gram(self._upper, (right / self.scale).T).T / self.scale


def solve_gram(upper: Array, right: Array) -> Array:
    """The solution of RᵀR x = right."""
    return np.asarray(lapack.dpotrs(upper, right)[0]) if right.size else right


def triangle(matrix: Matrix) -> Array:
    """The R of a QR factorisation, by blocks of rows that stay in the cache."""
    if isinstance(matrix, Sparse):
        matrix = dense(matrix) if len(matrix) <= matrix.shape[1] else _root(matrix)
    step = max(_BLOCK_ROWS, 8 * matrix.shape[1])
    upper = matrix[:0]
    for start in range(0, len(matrix), step):
        stacked = np.vstack([upper, matrix[start : start + step]])
        upper = np.asarray(np.linalg.qr(stacked, mode="r"))
    return upper


def _root(matrix: Sparse) -> Array:
    """A square A with the same Gram matrix, as accurate as QR in the directions that are small.

    The Gram matrix gives the large directions. Only what they leave of the others is made dense.
    """
    whole = gram(matrix)
    scale = np.sqrt(whole.diagonal())
    live = np.flatnonzero(scale)
    values, vectors = linalg.eigh(whole[np.ix_(live, live)] / scale[live] / scale[live, None])
    is_large, columns = values > _CLEAR * values.max(initial=0), matrix[:, live]
    large, small = (vectors[:, each] / scale[live, None] for each in (is_large, ~is_large))
    roots = np.sqrt(values[is_large])
    shared, upper = np.zeros((len(roots), small.shape[1])), small[:0]
    if small.size:
        rest = mixed(columns, small)
        pulls = sum(dense(rest[at]).T @ columns[at] for at in row_blocks(rest, _BLOCK_ROWS))
        shared = (pulls @ large / roots).T
        rest = mixed(columns, small - large @ (shared / roots[:, None]))
        for at in row_blocks(rest, 8 * small.shape[1]):
            upper = triangle(np.vstack([upper, dense(rest[at])]))
    root = np.zeros_like(whole)
    top = roots[:, None] * vectors[:, is_large].T + shared @ vectors[:, ~is_large].T
    root[: len(live), live] = np.vstack([top, upper @ vectors[:, ~is_large].T]) * scale[live]
    return root


def graded_qr(matrix: Array) -> tuple[Array, Array, Array]:
    """Q, R and the order of the columns, accurate in each row however small it is.

    That takes both sorted rows and pivoted columns (Cox and Higham, 1998).
    """
    rows = np.argsort(-abs(matrix).max(axis=1, initial=0), kind="stable")
    Q, R, columns = linalg.qr(matrix[rows], mode="economic", pivoting=True)
    return Q[np.argsort(rows)], R, columns


def power_of_two(magnitudes: Array) -> Array:
    """A power of two within a factor of two, or 1 for 0. Dividing by it is exact."""
    exponents = np.where(magnitudes == 0, 0, np.frexp(magnitudes)[1] - 1)
    return np.asarray(np.ldexp(1.0, np.maximum(exponents, -1022)))


def sample_rows(count: int, size: int) -> Array:
    """The same rows on every run. A stride could fall in step with a pattern in the data."""
    if count <= size:
        return np.arange(count)
    edges = np.linspace(0, count, size + 1).astype(int)
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])
