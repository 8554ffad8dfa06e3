"""The method of multipliers for the SVM, which needs only products with a sparse X.

Each round maximises the dual less a pull towards the last multipliers. In the weights that is a
smooth problem, whose Hessian holds only the rows on the margin.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gradproof.models._evidence import Array, Stopping
from gradproof.models._solvers.conjugate import Costs, Map, by_block, by_diagonal
from gradproof.models._solvers.design import root_mean_square
from gradproof.models._solvers.hinge import Fit, Hinge
from gradproof.models._solvers.matrices import Matrix, column_squares, gram, row_squares
from gradproof.models._solvers.newton import minimise

_NARROWEST = 1e-5  # of the spread of the columns: a hard margin that can still be found

_FEW = 100  # columns that may be far larger than the rest
_GROWTH = 4  # of the step in the multipliers, from one round to the next
_LONGEST = 1e12  # times the first
_STEPS = 40  # of Newton's method in one round


def solve(problem: Hinge, stopping: Stopping) -> tuple[Fit, int]:
    """The best fit found, and the number of steps taken."""
    best, idle = None, 0
    for theta, alpha, steps in _rounds(problem, stopping.max_iter):
        fit = problem.certified(theta, alpha)
        stopping.report(steps, "duality gap", fit.gap)
        idle = idle + 1 if best and fit.gap > best.gap / 2 else 0
        best = best if best and best.gap <= fit.gap else fit
        if best.gap <= stopping.tol / 100 or (best.gap <= stopping.tol and idle):
            break
        if idle > 5 and best.gap < 1e-6:
            break
    assert best is not None
    return best, steps


def separating(problem: Hinge) -> Array | None:
    """Weights whose least margin is 1, unless the multipliers rule out a margin."""
    for theta, alpha, _ in _rounds(problem, 500):
        if (least := (problem.rows @ theta).min()) > 1e-3:
            return np.asarray(theta / least)
        if np.linalg.norm(alpha @ problem.rows) < _NARROWEST * alpha.sum():
            break
    return None


def _rounds(problem: Hinge, most: int) -> Iterator[tuple[Array, Array, int]]:
    """θ, the multipliers, and the steps so far."""
    theta, alpha = np.zeros(problem.rows.shape[1]), np.zeros(len(problem.y))
    squares = row_squares(_evened(problem.X))
    first = 1 / (squares + (squares.mean() or 1.0))
    length, steps, tol = 1.0, 0, 0.03
    while steps < most:
        f = _Round(problem, theta, alpha, length * first)
        run = minimise(f, 0 * theta, Stopping(tol, min(_STEPS, most - steps)), is_rough=True)
        theta, steps = theta + run.last.theta, steps + max(run.iterations, 1)
        alpha, last = f.multipliers(run.last.theta), alpha
        yield theta, alpha, steps
        gain = ((alpha - last) ** 2 / (length * first)).sum() / (abs(run.last.value) or 1.0)
        tol = max(min(tol, np.sqrt(gain) / 100), 1e-14)
        length = min(length * _GROWTH, _LONGEST) if run.iterations < _STEPS / 4 else length


def _evened(X: Matrix) -> Matrix:
    """Without the excess of a few large columns, whose weights are as free as an intercept."""
    sizes = root_mean_square(X)
    most = 10 * np.sort(sizes)[::-1][min(_FEW, int(np.count_nonzero(sizes)) // 2)] or 1.0
    return X * (most / np.maximum(sizes, most))


class _Round:
    """The largest value over α of the Lagrangian less Σ (α − last)²/(2·length).

    Its variable is the move from `start`, since a long step would magnify the rounding of θ itself.
    """

    def __init__(self, problem: Hinge, start: Array, last: Array, lengths: Array) -> None:
        self._problem, self._last, self._lengths = problem, last, lengths
        self._start, self._aim = start, last - lengths * (problem.rows @ start - 1)
        self.count, self.size = problem.rows.shape
        self._margin: tuple[Array, Matrix, Array] | None = None

    @cached_property
    def _penalty(self) -> Array:
        return np.repeat([0.0, 1.0], [self._problem.start, self.size - self._problem.start])

    def multipliers(self, theta: Array) -> Array:
        alpha = self._aim - self._lengths * (self._problem.rows @ theta)
        return np.asarray(alpha.clip(0, self._problem.costs))

    def value_and_gradient(self, theta: Array) -> tuple[float, Array]:
        alpha, theta = self.multipliers(theta), self._start + theta
        pull = float(((alpha - self._last) ** 2 / self._lengths).sum()) / 2
        slope = self._problem.residuals(theta, alpha, np.zeros_like(alpha))[0]
        return self._problem.lagrangian(theta, alpha) - pull, slope

    def gradient(self, theta: Array) -> Array:
        return self.value_and_gradient(theta)[1]

    def hessian(self, theta: Array) -> Array:
        return np.asarray(gram(*self._on_margin(theta)) + np.diag(self._own(theta)))

    def hvp(self, theta: Array, direction: Array) -> Array:
        rows, lengths = self._on_margin(theta)
        return np.asarray(self._own(theta) * direction + (lengths * (rows @ direction)) @ rows)

    def costs(self) -> Costs:
        return Costs.of(self._problem.rows, 1, self.size)

    def preconditioner(self, theta: Array, by_blocks: bool) -> Map:
        rows, lengths = self._on_margin(theta)
        if by_blocks and len(rows):
            return by_block(rows, lengths, self._own(theta))
        return by_diagonal(column_squares(rows, lengths[:, None])[:, 0] + self._own(theta))

    def _own(self, theta: Array) -> Array:
        """With no row on the margin, the intercept gets the curvature that one would give it."""
        is_bare = not len(self._on_margin(theta)[1])
        return np.where(self._penalty, 1.0, self._lengths.mean()) if is_bare else self._penalty

    def _on_margin(self, theta: Array) -> tuple[Matrix, Array]:
        if self._margin is None or self._margin[0] is not theta:
            alpha = self.multipliers(theta)
            at = np.flatnonzero((alpha > 0) & (alpha < self._problem.costs))
            self._margin = theta, self._problem.rows[at], self._lengths[at]
        return self._margin[1:]
