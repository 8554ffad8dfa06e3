"""Conjugate gradients, and preconditioners for a Hessian that is about XᵀSX + D.

S has a curvature for each score, and D one for each weight. With several scores in a row, each
has its own column of S and D, and the preconditioner leaves out what couples them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gradproof.models._evidence import Array
from gradproof.models._solvers.linalg import Factor
from gradproof.models._solvers.matrices import (
    DENSE,
    Matrix,
    Sparse,
    column_squares,
    dense,
    gram,
    gram_work,
    is_mixed,
    transposed,
)

Map = Callable[[Array], Array]

LARGE = 300  # variables from which a Hessian can be worth avoiding

_DAMPING = 1e-10  # of the diagonal, so that a block is never singular
_LOOSE = 1e-6  # of the diagonal: a weight with less curvature of its own rests on the rows
_BLOCK_ENTRIES = 2**25  # in all the factors together


class Solved(NamedTuple):
    x: Array
    left: float  # the share of the residual that remains, or NaN if the matrix bends down


def conjugate_gradients(
    times: Map, right: Array, precondition: Map, accuracy: float, most: int, noise: float = 0.0
) -> Solved:
    """The residual is measured by the preconditioner, so the units of a variable do not matter.

    One under `noise` may be rounding, which a singular matrix would turn into a huge solution.
    """
    x, residual = np.zeros_like(right), right
    best = direction = precondition(residual)
    first = least = size = float(residual @ direction)
    if not 0 < first < math.inf:
        return Solved(direction, 0.0)
    for _ in range(most):
        product = times(direction)
        bend = float(direction @ product)
        if least < noise**2 and not (bend > 0 and size < 10 * least):
            return Solved(best, 0.0)
        if not bend > 0:
            return Solved(x if x.any() else direction, math.nan)
        x, residual = x + size / bend * direction, residual - size / bend * product
        scaled = precondition(residual)
        last, size = size, float(residual @ scaled)
        best, least = (x, size) if size < least else (best, least)
        if least <= accuracy**2 * first:
            break
        direction = scaled + size / last * direction
    return Solved(x, math.sqrt(abs(least) / first))


@dataclass(frozen=True)
class Costs:
    """Of a factor of the blocks and of the whole Hessian, in products with the Hessian."""

    blocks: float
    hessian: float

    @classmethod
    def plain(cls, size: int) -> Costs:
        """For a function of no known structure: a Hessian wherever one can be formed."""
        return cls(math.inf, 0.0 if size <= DENSE else math.inf)

    @classmethod
    def of(cls, matrix: Matrix, scores: int, size: int) -> Costs:
        """For `scores` scores in each row and `size` variables. The unit is one multiplication."""
        if size <= LARGE:
            return cls.plain(size)
        count, width = matrix.shape
        passes = 100 + 50 * scores if isinstance(matrix, Sparse) else 40 + 3 * scores
        product = 3e6 + matrix.size * passes + 600 * count * scores + 100 * size

        def factor(side: int) -> float:
            return 2e6 + side**3 / 2 + 1000 * side**2

        side = count if _is_wide(matrix) else width
        work = gram_work(matrix, _is_wide(matrix)) + 40 * matrix.size
        blocks = scores * (work + factor(side)) / product
        if side > DENSE or scores * side**2 > _BLOCK_ENTRIES:
            blocks = math.inf
        elif is_mixed(matrix):  # its diagonal costs as much
            blocks = 0.0
        if size > DENSE:
            return cls(blocks, math.inf)
        hessian = (scores * (scores + 1) / 2 * gram_work(matrix) + factor(size)) / product
        return cls(blocks if blocks < hessian / 2 else math.inf, hessian)


def by_diagonal(diagonal: Array) -> Map:
    scale = np.where(diagonal > 0, diagonal, 1.0)
    return lambda right: right / scale


def by_block(matrix: Matrix, curvature: Array, own: Array) -> Map:
    """Solves with XᵀSX + D, in as many unknowns as there are rows or columns, whichever is less."""
    if not _is_wide(matrix):
        return _factor(gram(matrix, curvature) + np.diag(own)).solve
    rows = matrix * np.sqrt(curvature)[:, None]
    diagonal = column_squares(rows, np.ones((len(rows), 1)))[:, 0]
    # Woodbury's identity divides by D, so weights that have next to none are eliminated last.
    loose = np.flatnonzero(own < _LOOSE * diagonal)
    loose = loose if len(loose) <= len(rows) + 1 else loose[:0]
    floored = np.maximum(own, _LOOSE * diagonal)
    inverse = 1 / np.where(floored > 0, floored, 1.0)
    inverse[loose] = 0
    kernel = Factor(gram(transposed(rows), inverse) + np.eye(len(rows)))
    resting = dense(rows[:, loose])
    across = kernel.solve(resting.T)
    rest = _factor(across @ resting + np.diag(own[loose])) if len(loose) else None

    def solve(right: Array) -> Array:
        scores = kernel.solve(rows @ (inverse * right))
        part = rest.solve(right[loose] - scores @ resting) if rest else right[loose]
        x = inverse * (right - (scores + part @ across) @ rows)
        x[loose] = part
        return np.asarray(x)

    return solve


def with_common_shift(solve: Map, places: Array, own: Array) -> Map:
    """For a loss that a common shift of a row's scores leaves alone, as a softmax does.

    Only D bends it along such a shift of the weights. Where D is 0, they make no such move.
    """
    totals = own[places].sum(axis=1)
    free, inverse = places[totals == 0], 1 / np.where(totals > 0, totals, np.inf)

    def centred(x: Array) -> Array:
        x = x.copy()
        x[free] -= x[free].mean(axis=1, keepdims=True)
        return x

    def shifted(right: Array) -> Array:
        x = centred(solve(centred(right)))
        x[places] += (right[places].sum(axis=1) * inverse)[:, None]
        return x

    return shifted


def _is_wide(matrix: Matrix) -> bool:
    return 2 * matrix.shape[1] > 3 * len(matrix) and not is_mixed(matrix)


def _factor(matrix: Array) -> Factor:
    return Factor(matrix + np.diag(_DAMPING * matrix.diagonal()))
