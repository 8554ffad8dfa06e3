"""The residual of the normal equation in about twice the working precision.

Each factor is cut into slices of so few bits that BLAS multiplies and adds them without rounding
(Ozaki, Ogita, Oishi and Rump, 2012).
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gradproof.models._evidence import Array
from gradproof.models._solvers.linalg import power_of_two
from gradproof.models._solvers.matrices import Matrix, Sparse, less

_BLOCK_ROWS = 1024


def exact_centre(X: Matrix, centre: Array) -> Array:
    """The centre of each column from which it is subtracted without rounding, and 0 elsewhere."""
    if isinstance(X, Sparse):
        ends = np.vstack([end(axis=0).toarray() for end in (X.stored.min, X.stored.max)])
    else:
        ends = np.array([X.min(axis=0), X.max(axis=0)])
    ends = np.sign(centre) * ends
    is_near = (ends >= abs(centre) / 2) & (ends <= abs(centre) * 2)  # Sterbenz's lemma
    return np.where(is_near.all(axis=0), centre, 0)


def correlations(X: Matrix, y: Array, theta: Array, weights: Array, centre: Array) -> Array:
    """(X − centre)ᵀ diag(weights) (y − Xθ), rounded only at the end."""
    bits = (51 - max(_BLOCK_ROWS, X.shape[1]).bit_length()) // 2
    terms = []
    for start in range(0, len(X), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        slices, largest, scale = _scaled_slices(X[rows], bits)
        factors = np.array(_slices(np.where(largest > 0, theta * scale, 0), bits))
        fitted = [term for part in slices for term in (part @ factors.T).T]
        high, low = _sum([-y[rows], *fitted])
        if centre.any():
            slices, _, scale = _scaled_slices(less(X[rows], centre), bits)
        factors = np.array([*_slices(high * weights[rows], bits), low * weights[rows]])
        terms += [term * scale for part in slices for term in factors @ part]
    return -_sum(terms)[0]


def _scaled_slices(block: Matrix, bits: int) -> tuple[Sequence[Matrix], Array, Array]:
    """The slices of the scaled columns, the largest entry of each column, and its scale."""
    largest = block.largest() if isinstance(block, Sparse) else abs(block).max(axis=0)
    scale = power_of_two(largest)
    if isinstance(block, Sparse):
        entries = block.stored.data / scale[block.stored.indices]
        return list(map(block.holding, _slices(entries, bits))), largest, scale
    return _slices(block / scale, bits), largest, scale


def _slices(array: Array, bits: int) -> list[Array]:
    """Three arrays with this sum. The first two hold `bits` bits each, on a common grid."""
    slices, grid = [], power_of_two(abs(array).max(initial=0))
    for _ in range(2):
        grid = grid * 2.0**-bits
        shift = grid * (3 * 2.0**51)
        slices.append((array + shift) - shift)
        array = array - slices[-1]
    return [*slices, array]


def _sum(terms: list[Array]) -> tuple[Array, Array]:
    """The rounded sum, and what the rounding lost."""
    high, low = terms[0], np.zeros_like(terms[0])
    for term in terms[1:]:
        high, error = _two_sum(high, term)
        low = low + error
    return _two_sum(high, low)


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)
