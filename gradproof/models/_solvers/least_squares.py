"""Direct solvers for MSE + l2·‖w‖²/2: the normal equation, the pseudo-inverse and refined QR."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gradproof.models._evidence import EPS, Array, Evidence, Solution, Stopping, shortfall
from gradproof.models._losses import Loss, squared_error
from gradproof.models._solvers.design import Design, Samples, middle, root_mean_square
from gradproof.models._solvers.exact import correlations, exact_centre
from gradproof.models._solvers.linalg import Factor, power_of_two, solve_gram, triangle
from gradproof.models._solvers.matrices import Sparse, dense
from gradproof.models._solvers.newton import minimise
from gradproof.models._solvers.rank import (
    SHORTEST,
    Dependence,
    decorrelated,
    determined,
    rank_warning,
    shortened,
)

METHODS = {"normal": "the normal equation", "pinv": "the pseudo-inverse", "qr": "refined QR"}

_TOLERANCE = 1e-11
_MOST_ROUNDING = 1e-2  # weights that cancel more than this do not count as a solution
_SMALL = 2**17  # with this many entries, exact refinement takes no time
_REFINEMENTS = 10


@dataclass(frozen=True)
class Target:
    """`y / unit - centre` is centred and of unit size."""

    unit: float
    centre: float
    values: Array

    @classmethod
    def of(cls, y: Array, samples: Samples) -> Target:
        centre = float(middle(y)) if samples.fit_intercept else 0.0
        unit = float(power_of_two(root_mean_square((y - centre)[:, None]))[0])
        return cls(unit, centre / unit, samples.weighted((y - centre) / unit))

    def shift(self, design: Design) -> Array:
        """What centring took from θ."""
        return np.repeat([self.centre, 0.0], [design.start, len(design.centre)])


def by_conjugate_gradients(samples: Samples, l2: float, targets: Array) -> list[Solution]:
    """For a sparse X with too many columns to factor."""
    design = decorrelated(Design.of(samples, l2))[0]
    matrix, solutions = samples.weighted(design.matrix), []
    for target in (Target.of(y, samples) for y in targets):
        loss = squared_error(matrix, target.values, design.penalty)
        run = minimise(loss, np.zeros(loss.size), Stopping(_TOLERANCE, 50), floor=1e-4)
        # Along a flat valley the gradient is small too soon, and Newton's measure is not.
        norm = max(float(abs(run.last.gradient).max()), run.norm**2)
        rounding = min(64 * EPS * float(1 + abs(run.last.theta).max()), _MOST_ROUNDING)
        evidence = Evidence("conjugate gradients", "gradient norm", norm, _TOLERANCE + rounding)
        with np.errstate(over="ignore"):
            theta = (design.restore(run.last.theta) + target.shift(design)) * target.unit
        solution = Solution(theta, evidence, max(run.iterations, 1), shortfall(evidence, False))
        solutions.append(shortened(design, solution))
    return solutions


class LeastSquares:
    """Factors the columns once, for any number of targets."""

    def __init__(self, samples: Samples, l2: float, method: str) -> None:
        self._samples = samples
        design = Design.of(samples, l2)
        self._design = design = determined(design.narrowed()) if l2 else design
        self._matrix = samples.weighted(design.matrix)
        count, width = self._matrix.shape
        self._dependence: Dependence | None = None  # set if some columns are left out
        self._columns = np.arange(width)
        self.rank = int(design.live.sum())

        self._gram = None
        if method in ("auto", "normal") and (l2 or width <= count):
            gram = Factor(self._loss(np.zeros(count)).hessian(np.zeros(width)))
            self._gram = gram if design.is_resolved_by(gram) else None
        inverts = method == "pinv" and not isinstance(self._matrix, Sparse)  # the inverse is dense
        self._method = "normal" if self._gram else "pinv" if inverts else "qr"
        self._refines = self._method == "qr"
        if self._gram:
            is_worthwhile = count * width <= _SMALL or self._gram.rcond < 1e-6
            self._refines = method == "auto" and is_worthwhile
        else:
            self._factor_by_qr()

    def _factor_by_qr(self) -> None:
        design = self._design
        upper = triangle(self._matrix)
        if design.l2:
            upper = triangle(np.vstack([upper, self._penalty_rows]))
        dependence = Dependence(design, upper)
        self.rank = dependence.rank
        self._dependence = dependence if self.rank < len(design.scale) else None
        self._columns = np.r_[: design.start, design.start + dependence.basis]
        self._upper = triangle(upper[:, self._columns]) * np.sqrt(2 / len(self._matrix))

    @property
    def _penalty_rows(self) -> Array:
        """Ridge is least squares with these rows added."""
        return np.diag(np.sqrt(len(self._matrix) / 2 * self._design.penalty))

    @cached_property
    def _pseudo_inverse(self) -> Array:
        rows = [dense(self._matrix), *([self._penalty_rows] if self._design.l2 else [])]
        return np.linalg.pinv(np.vstack(rows)[:, self._columns], 0)[:, : len(self._matrix)]

    def solve(self, y: Array) -> Solution:
        design, target = self._design, Target.of(y, self._samples)
        loss, shift = self._loss(target.values), target.shift(design)
        theta, steps = self._minimiser(loss, target, y, None)
        new = design.express(theta - shift)
        if design.rotation is not None:  # orthogonal only to rounding, which a scale magnifies
            new += design.express(theta - shift - design.restore(new))
        value, gradient = loss.value_and_gradient(new)
        is_shortest = True
        if self._dependence:
            other, _ = self._minimiser(loss, target, y, self._dependence)
            other_new = design.express(other - shift)
            other_value, other_gradient = loss.value_and_gradient(other_new)
            # On columns of wildly different scales, the shortest weights may cancel too much.
            if is_shortest := other_value <= value + 1e-9 + self._rounding(theta, new, target):
                theta, new, gradient = other, other_new, other_gradient

        if self._dependence:  # what sets the columns that were left out apart is only noise
            is_left_out = ~np.isin(np.arange(len(gradient)), self._columns)
            gradient = (abs(gradient) - 16 * is_left_out * design.padded(design.noise)).clip(0)
        norm = float(abs(gradient).max())
        tolerance = _TOLERANCE + self._rounding(theta, new, target)
        evidence = Evidence(METHODS[self._method], "gradient norm", norm, tolerance)
        chosen = SHORTEST if is_shortest else f"use {self.rank} of the columns"
        warnings = shortfall(evidence, False) + rank_warning(design, self.rank, chosen)
        rank = None if design.l2 else self.rank
        with np.errstate(over="ignore"):
            return Solution(theta * target.unit, evidence, steps, warnings, rank=rank)

    def _loss(self, values: Array) -> Loss:
        return squared_error(self._matrix, values, self._design.penalty)

    def _rounding(self, theta: Array, new: Array, target: Target) -> float:
        """How far the rounding of θ, and of columns that were merged, can move a prediction."""
        design = self._design
        offsets = abs(theta[design.start :]) @ abs(design.centre) + abs(target.centre)
        merged = design.noise[design.live].max(initial=0) * (len(self._columns) < len(theta))
        rounding = 64 * EPS * offsets + (64 * EPS + 16 * merged) * (1 + abs(new).sum())
        return min(float(rounding), _MOST_ROUNDING)

    def _minimiser(
        self, loss: Loss, target: Target, y: Array, spreading: Dependence | None
    ) -> tuple[Array, int]:
        """With `spreading`, the shortest one. Without, one that uses only independent columns."""
        design, theta = self._design, np.zeros(loss.size)

        def spread(step: Array) -> Array:
            return spreading.shortest(step) if spreading else step

        def newton_step(gradient: Array) -> Array:
            if self._gram:
                return -self._gram.solve(gradient)
            step = np.zeros_like(gradient)
            step[self._columns] = -solve_gram(self._upper, gradient[self._columns])
            return spread(step)

        if self._method == "pinv":
            theta[self._columns] = self._pseudo_inverse @ target.values
            theta = spread(theta)
        else:
            is_accurate = self._refines or (self._gram and self._gram.rcond > 1e-3)
            for _ in range(1 if is_accurate else 2):
                theta += newton_step(loss.gradient(theta))
        theta = design.restore(theta) + target.shift(design)
        return self._refined(theta, y / target.unit, newton_step) if self._refines else (theta, 1)

    def _refined(
        self, theta: Array, y: Array, newton_step: Callable[[Array], Array]
    ) -> tuple[Array, int]:
        """Corrects θ by exact residuals of the data as given, while the corrections fall."""
        samples, design = self._samples, self._design
        X, penalty = samples.with_ones(), samples.penalty(design.l2)
        # An offset that is left in the gradient would magnify the rounding of the intercept.
        centre = exact_centre(samples.X, design.centre)
        remaining = replace(design, centre=design.centre - centre)
        last, steps = np.inf, 1
        while steps < _REFINEMENTS:
            sums = correlations(X, y, theta, samples.weights, design.padded(centre))
            new_step = newton_step(remaining.pull(penalty * theta - 2 / len(X) * sums))
            step, size = design.restore(new_step), abs(new_step).max()
            theta, steps = theta + step, steps + 1
            if size >= last / 2 or (abs(step) <= 1e-14 * abs(theta)).all():
                break
            last = size
        return theta, steps
