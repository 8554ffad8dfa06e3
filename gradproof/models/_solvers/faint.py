"""An ℓ₁ penalty that is too faint for floating point, on dependent or nearly dependent columns.

The penalty alone then decides among weights that fit equally well, while rounding hides it in the
gradient. So those weights are found again, by an active set method in rational arithmetic.
"""

from __future__ import annotations

import numpy as np
from flint import fmpq, fmpq_mat

from gradproof.models._evidence import Array
from gradproof.models._solvers.design import Design
from gradproof.models._solvers.linalg import triangle
from gradproof.models._solvers.matrices import Matrix, is_vast, with_column
from gradproof.models._solvers.rank import Dependence

_MOST_ENTRIES = 100_000  # columns times their rank
_MOST_WORK = 6e6  # in the units of `_active_set`: a few seconds
_TIE_BREAK = 1e-30  # of the ℓ₁ penalty: an ℓ₂ penalty that keeps every system regular


def exact_weights(
    design: Design, matrix: Matrix, y: Array, thresholds: Array, start: Array
) -> Array | None:
    """The minimiser for the weighted `matrix` of this design. None if it is too much work."""
    first, count = design.start, len(matrix)
    if matrix.shape[1] * min(matrix.shape) > 10 * _MOST_ENTRIES or is_vast(matrix):
        return None
    upper = triangle(with_column(matrix, y))
    dependence = Dependence(design, upper[:, :-1])
    basis, rank = dependence.basis, dependence.rank
    if not rank or rank * len(design.scale) > _MOST_ENTRIES:
        return None
    # Columns that are dependent to within their rounding are made exactly so.
    reduced = triangle(upper[first:, [*(first + basis), -1]])[:rank] * np.sqrt(2 / count)
    mixing = dependence.combinations * design.scale[basis, None] / design.scale
    l1 = np.maximum(thresholds[first:], 1e-270)
    w = _active_set(
        _rational(reduced[:, :-1]) * _rational(mixing),
        _rational(reduced[:, -1:]),
        l1,
        design.penalty[first:] + _TIE_BREAK * l1,
        start[first:],
    )
    if w is None:
        return None
    w[abs(w) < 1e-15 * abs(w).sum()] = 0  # these fit only the rounding of y
    intercept = (upper[:first, -1] - upper[:first, first:-1] @ w) / upper[0, 0]
    return np.concatenate([intercept, w])


def _active_set(A: fmpq_mat, z: fmpq_mat, l1: Array, l2: Array, w: Array) -> Array | None:
    """Minimises ‖Aw − z‖²/2 + Σ l1·|w| + Σ l2·w²/2, changing one sign at a time."""
    transposed, signs, work = A.transpose(), np.sign(w), 0
    columns = transposed.tolist()
    while True:
        support = np.flatnonzero(signs)
        work += len(support) ** 3 + len(columns) * (A.nrows() + len(support))
        if work > _MOST_WORK:
            return None
        goal, residual = np.zeros_like(w), -z
        if len(support):
            chosen = fmpq_mat([columns[j] for j in support])
            hessian = chosen * chosen.transpose() + _rational(np.diag(l2[support]))
            solved = hessian.solve(chosen * z - _rational((l1 * signs)[support, None]))
            goal[support], residual = _floats(solved), chosen.transpose() * solved - z
        if len(crossing := np.flatnonzero(goal * signs < 0)):
            reach = w[crossing] / (w - goal)[crossing]
            w = w + reach.min() * (goal - w)
            w[crossing[reach.argmin()]] = signs[crossing[reach.argmin()]] = 0
            continue
        w, pull = goal, -_floats(transposed * residual) / l1 * (signs == 0)
        if abs(pull[best := abs(pull).argmax()]) <= 1 + 1e-12:
            return w
        signs[best] = np.sign(pull[best])


def _rational(matrix: Array) -> fmpq_mat:
    return fmpq_mat(*matrix.shape, [fmpq(*each.as_integer_ratio()) for each in matrix.flat])


def _floats(column: fmpq_mat) -> Array:
    return np.array([int(each.p) / int(each.q) for each in column.entries()])
