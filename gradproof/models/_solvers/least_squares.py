"""Direct solvers for MSE + l2·‖w‖²/2: the normal equation, the pseudo-inverse and refined QR."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gradproof.models._evidence import EPS, Array, Evidence, Solution, shortfall
from gradproof.models._losses import Loss, squared_error
from gradproof.models._solvers.design import Design, Samples, middle, root_mean_square
from gradproof.models._solvers.exact import correlations
from gradproof.models._solvers.linalg import Factor, power_of_two, solve_gram, triangle
from gradproof.models._solvers.rank import Dependence, rank_warning

METHODS = {"normal": "the normal equation", "pinv": "the pseudo-inverse", "qr": "refined QR"}

_TOLERANCE = 1e-11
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
        return np.r_[np.full(design.start, self.centre), np.zeros(len(design.centre))]


class LeastSquares:
    """Factors the columns once, for any number of targets."""

    def __init__(self, samples: Samples, l2: float, method: str) -> None:
        self._samples = samples
        self._design = design = Design.of(samples, l2).narrowed()
        self._matrix = samples.weighted(design.matrix)
        count, width = self._matrix.shape
        self._dependence: Dependence | None = None
        self._columns = np.arange(width)
        self.rank = int(design.live.sum())

        self._gram = None
        if method in ("auto", "normal") and (l2 or width <= count):
            gram = Factor(self._loss(np.zeros(count)).hessian(np.zeros(width)))
            self._gram = gram if design.is_resolved_by(gram) else None
        self._method = "normal" if self._gram else "pinv" if method == "pinv" else "qr"
        self._refines = self._method == "qr"
        if self._gram:
            is_worthwhile = self._matrix.size <= _SMALL or self._gram.rcond < 1e-6
            self._refines = method == "auto" and is_worthwhile
        else:
            self._factor_by_qr()

    def _factor_by_qr(self) -> None:
        design = self._design
        self._full = triangle(self._matrix)
        if design.l2:
            self._full = triangle(np.vstack([self._full, self._penalty_rows]))
        self._dependence = Dependence.of(design, self._full)
        self.rank = self._dependence.rank
        self._columns = np.r_[: design.start, design.start + self._dependence.basis]
        self._upper = triangle(self._full[:, self._columns]) * np.sqrt(2 / len(self._matrix))

    @property
    def _penalty_rows(self) -> Array:
        """Ridge is least squares with these rows added."""
        return np.diag(np.sqrt(len(self._matrix) / 2 * self._design.penalty))

    @cached_property
    def _pseudo_inverse(self) -> Array:
        rows = [self._matrix, self._penalty_rows] if self._design.l2 else [self._matrix]
        return np.linalg.pinv(np.vstack(rows)[:, self._columns], 0)[:, : len(self._matrix)]

    def solve(self, y: Array) -> Solution:
        design, target = self._design, Target.of(y, self._samples)
        loss, shift = self._loss(target.values), target.shift(design)
        theta = np.zeros(loss.size)
        if self._method == "pinv":
            theta[self._columns] = self._pseudo_inverse @ target.values
        else:
            for _ in range(1 if self._refines else 2):
                theta -= self._newton_step(loss.gradient(theta))
        theta, steps = design.restore(theta) + shift, 1
        if self._refines:
            theta, steps = self._refined(theta, y / target.unit)
        theta, is_shortest = self._shortest(theta)

        new = design.express(theta - shift)
        cancelling = abs(theta[design.start :]) @ abs(design.centre) + abs(target.centre)
        tolerance = _TOLERANCE + 64 * EPS * (abs(new).sum() + cancelling)
        if self._dependence:  # a dropped column differs from its combination by its rounding
            tolerance += 16 * design.noise.max() * (1 + abs(new).sum())
        norm = abs(loss.gradient(new)).max()
        evidence = Evidence(METHODS[self._method], "gradient norm", float(norm), float(tolerance))
        warning = shortfall(evidence, False) or rank_warning(design, self.rank, is_shortest)
        return Solution(theta * target.unit, evidence, steps, warning)

    def _loss(self, values: Array) -> Loss:
        return squared_error(self._matrix, values, self._design.penalty)

    def _newton_step(self, gradient: Array) -> Array:
        if self._gram:
            return self._gram.solve(gradient)
        step = np.zeros_like(gradient)
        step[self._columns] = solve_gram(self._upper, gradient[self._columns])
        return step

    def _refined(self, theta: Array, y: Array) -> tuple[Array, int]:
        """Corrects θ by exact residuals of the data as given, while the corrections fall."""
        samples, design = self._samples, self._design
        X, penalty = samples.with_ones(), samples.penalty(design.l2)
        last, steps = np.inf, 1
        while steps < _REFINEMENTS:
            pull = 2 / len(X) * correlations(X, y, theta, samples.weights) - penalty * theta
            step = design.restore(self._newton_step(design.pull(pull)))
            theta, steps = theta + step, steps + 1
            size = abs(design.express(step)).max()
            if size > last / 2 or (abs(step) <= 1e-14 * abs(theta)).all():
                break
            last = size
        return theta, steps

    def _shortest(self, theta: Array) -> tuple[Array, bool]:
        """The solution of least norm, unless its terms cancel so much that it would fit worse."""
        design, start = self._design, self._design.start
        if self._dependence is None or self.rank == len(design.scale):
            return theta, True
        new = design.express(theta)
        change = design.padded(self._dependence.shortest(new[start:] / design.scale))
        change = change * design.padded(design.scale) - design.padded(new[start:])
        if start:  # a column may equal a combination of the others only up to a constant
            change[0] = -(self._full[0] @ change) / self._full[0, 0]
        drift = np.linalg.norm(self._full @ change) / np.sqrt(len(self._matrix))
        if not drift <= 1e-9 + 64 * (EPS + design.noise.max()) * abs(new[start:]).sum():
            return theta, False
        w = (new + change)[start:] / design.scale
        shortest = theta + design.restore(change)
        # Adding the change would cancel in the weights that become small.
        return np.r_[shortest[:start], w if design.rotation is None else shortest[start:]], True
