"""MSE + l2·‖w‖²/2 + l1·‖w‖₁, by coordinate descent with exact solves on the support."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from gradproof.models._evidence import (
    EPS,
    Array,
    Evidence,
    Solution,
    Stopping,
    shortfall,
    undecided,
)
from gradproof.models._losses import Loss, squared_error
from gradproof.models._solvers.design import Design, Samples
from gradproof.models._solvers.faint import exact_weights
from gradproof.models._solvers.least_squares import Target
from gradproof.models._solvers.linalg import Factor, triangle
from gradproof.models._solvers.matrices import Matrix, Sparse
from gradproof.models._solvers.quadratic import (
    Formed,
    Implicit,
    Quadratic,
    is_formed,
    violations,
    working_set,
)
from gradproof.models._solvers.rank import is_well_conditioned

_MOST_ROUNDING = 1e-6  # weights that cancel more than this do not count as a solution
_FEW = 30  # columns that can all be solved exactly in a moment
_VISIBLE = 1e-8  # a threshold that stands well clear of rounding
_FAINT = 1e6  # times the rounding error: a penalty below it leaves the weights few digits


def is_lost(design: Design, thresholds: Array, gradient: Array, residual: float) -> bool:
    """Whether weights that fit equally well differ by a penalty that this KKT residual can hide."""
    faint = _faint(design, thresholds, gradient, 1000 * residual)
    return bool(faint.any()) and not is_well_conditioned(design.only(faint))


def _faint(design: Design, thresholds: Array, gradient: Array, level: float) -> Array:
    """The features whose penalty is below this level.

    Where the ℓ₁ penalty ties, as on equal columns, any ℓ₂ penalty has to decide.
    """
    margin = thresholds - abs(gradient) if design.l2 else thresholds
    return np.asarray(design.live & (np.maximum(margin, design.penalty)[design.start :] < level))


def _rounding(theta: Array) -> float:
    return min(16 * EPS * float(1 + abs(theta).sum()), _MOST_ROUNDING)


class _Columns(Formed):
    """The curvature of the smooth part, in some of the columns."""

    def __init__(self, matrix: Matrix, penalty: Array) -> None:
        self._matrix, self._penalty = matrix, penalty
        loss = squared_error(matrix, np.zeros(len(matrix)), penalty)
        super().__init__(loss.hessian(np.zeros(loss.size)))
        self._root: Array | None = None

    def solve(self, chosen: Array, right: Array) -> Array:
        hessian = self.hessian[np.ix_(chosen, chosen)]
        return Factor(hessian, lambda: self._rooted()[:, chosen]).solve(right)

    def times(self, step: Array) -> Array:
        """By the root, once the Hessian has been found to lack digits."""
        return self.hessian @ step if self._root is None else (self._root @ step) @ self._root

    def _rooted(self) -> Array:
        if self._root is None:
            upper = triangle(self._matrix) * np.sqrt(2 / len(self._matrix))
            self._root = triangle(np.vstack([upper, np.diag(np.sqrt(self._penalty))]))
        return self._root


class CoordinateDescent:
    """Keeps the Hessian of the working columns, for any number of targets."""

    def __init__(self, samples: Samples, l1: float, l2: float, stopping: Stopping) -> None:
        self._samples, self._l1, self._stopping = samples, l1, stopping
        self._design = Design.of(samples, l2)
        self._matrix = samples.weighted(self._design.matrix)
        self._working: tuple[Array, Quadratic] | None = None

    def solve(self, y: Array) -> Solution:
        design, target = self._design, Target.of(y, self._samples)
        loss = squared_error(self._matrix, target.values, design.penalty)
        thresholds, tol = self._thresholds(target), self._stopping.tol
        theta, gradient, iterations = self._descended(target)
        worst = float(abs(violations(theta, gradient, thresholds)).max())
        is_exact = False
        if (exact := self._exact(theta, gradient, target)) is not None:
            residual = float(abs(violations(exact, loss.gradient(exact), thresholds)).max())
            if is_exact := residual <= max(worst, tol + _rounding(exact)):
                theta, worst = exact, residual
        rounding = _rounding(theta)
        evidence = Evidence("coordinate descent", "KKT residual", worst, tol + rounding)
        theta = (design.restore(theta) + target.shift(design)) * target.unit
        solution = Solution(theta, evidence, max(iterations, 1), shortfall(evidence, True))
        unseen = min(max(worst, rounding / 16), rounding)
        if evidence.converged and not is_exact and is_lost(design, thresholds, gradient, unseen):
            return undecided(solution)
        return solution

    def _thresholds(self, target: Target) -> Array:
        with np.errstate(over="ignore"):
            return self._design.padded(
                np.minimum(self._l1 / target.unit / self._design.scale, 1e100)
            )

    def _descended(self, target: Target) -> tuple[Array, Array, int]:
        """θ, the gradient of the smooth part there, and the number of iterations."""
        stopping, thresholds = self._stopping, self._thresholds(target)
        loss = squared_error(self._matrix, target.values, self._design.penalty)
        theta, last = self._start(target, loss, thresholds), np.inf
        for iteration in range(stopping.max_iter + 1):
            gradient, rounding = loss.gradient(theta), _rounding(theta)
            unmet = abs(violations(theta, gradient, thresholds))
            worst = float(unmet.max())
            stopping.report(iteration, "KKT residual", worst)
            # A small residual can hide a long, flat valley, so go on while it still falls.
            is_settled = worst <= stopping.tol and (worst >= last or not theta[unmet > 0].size)
            if worst <= rounding or is_settled or iteration == stopping.max_iter:
                break
            at, working = self._working_set(theta, unmet, iteration)
            theta[at] = working.improved(theta[at], gradient[at], thresholds[at], rounding)
            last = worst
        return theta, gradient, iteration

    def _start(self, target: Target, loss: Loss, thresholds: Array) -> Array:
        """Zeros, unless the penalty is too faint to keep the support independent.

        One that shows has nearly the same signs, so its solution is then the start.
        """
        design, theta = self._design, np.zeros(loss.size)
        largest = thresholds[design.start :][design.live].max(initial=0)
        boost = _VISIBLE / max(largest, 1e-300)
        if not 100 < boost < 1e250 or is_well_conditioned(design):
            return theta
        quiet = replace(self._stopping, verbose=False)
        stronger = CoordinateDescent(self._samples, boost * self._l1, boost * design.l2, quiet)
        theta = design.express(stronger._design.restore(stronger._descended(target)[0]))
        at, working = self._working_set(theta, np.zeros_like(theta), self._stopping.max_iter)
        theta[at] = working.solved(theta[at], loss.gradient(theta)[at], thresholds[at])[0]
        return theta

    def _exact(self, theta: Array, gradient: Array, target: Target) -> Array | None:
        """θ once the weights that only a faint penalty determines are solved again, if any are."""
        design, thresholds, level = (
            self._design,
            self._thresholds(target),
            _FAINT * _rounding(theta),
        )
        faint = _faint(design, thresholds, gradient, level)
        chosen = design.live if design.live.sum() <= _FEW else faint
        if not faint.any() or is_well_conditioned(design.only(chosen)):
            return None
        at = np.r_[np.ones(design.start, dtype=bool), chosen]
        rest = target.values - self._matrix @ np.where(at, 0, theta)
        part = exact_weights(
            design.only(chosen), self._matrix[:, at], rest, thresholds[at], theta[at]
        )
        if part is None:
            return None
        theta = theta.copy()
        theta[at] = part
        return theta

    def _working_set(self, theta: Array, unmet: Array, iteration: int) -> tuple[Array, Quadratic]:
        """Some columns and their curvature, which is kept while they hold all that is wanted."""
        is_free = np.arange(len(theta)) < self._design.start
        at = working_set(theta, unmet, is_free)
        wanted = at[(is_free | (theta != 0) | (unmet > 0))[at]]
        if self._working and np.isin(wanted, self._working[0]).all():
            return self._working
        matrix = self._matrix if len(at) == len(theta) else self._matrix[:, at]
        penalty, zeros = self._design.penalty[at], np.zeros(len(at))
        if isinstance(matrix, Sparse) and not is_formed(len(at), iteration):
            loss = squared_error(matrix, np.zeros(len(matrix)), penalty)
            return at, Implicit(partial(loss.hvp, zeros), loss.diagonal(zeros))
        self._working = at, _Columns(matrix, penalty)
        return self._working
