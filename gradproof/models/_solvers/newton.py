"""Newton's method with a line search.

A small problem gets a new Hessian at every step. A large one keeps its Hessian, at first that of a
sample of the rows, and corrects it by L-BFGS until a new one would pay for itself. Where a Hessian
costs as much as many products with it, each step is found by conjugate gradients.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from gradproof.models._evidence import Array, Stopping
from gradproof.models._solvers.conjugate import Costs, Map, conjugate_gradients
from gradproof.models._solvers.linalg import Factor

TELLING = 1e-6  # at any looser tolerance, a missing optimum can pass for a found one

_CHEAP = 2e7  # multiplications in a Hessian that is not worth keeping
_DEAR = 30  # products that a Hessian must cost for conjugate gradients to be tried
_FLAT = 1e8  # times |f|: a gain that only a lack of curvature can promise
_FREE = 15  # products: blocks that cost no more are used from the start
_PRODUCTS = 1000  # the most for one step
_NEAR = 0.2  # a gradient norm from which a full step seldom fails
_NOISE = 1e-10  # a share of f that may be rounding
_ROUNDING = 1e-13  # a gradient norm that may be nothing else
_SETTLED = 0.1  # a gradient norm from which the blocks of the Hessian hardly change
_SETTLING = 30  # the most steps past the tolerance
_TRIALS = 80  # in one line search


class Smooth(Protocol):
    """A function of a flat vector, from `count` rows. Outside its domain it is not finite."""

    count: int
    size: int

    def value_and_gradient(self, theta: Array) -> tuple[float, Array]: ...

    def gradient(self, theta: Array) -> Array: ...

    def hessian(self, theta: Array) -> Array: ...

    def hvp(self, theta: Array, direction: Array) -> Array: ...

    def costs(self) -> Costs: ...

    def preconditioner(self, theta: Array, by_blocks: bool) -> Map:
        """Solves with about the Hessian: with its diagonal, or else with blocks of it."""


@dataclass(frozen=True)
class Point:
    theta: Array
    value: float
    gradient: Array
    is_estimate: bool = False  # whether the value was only inferred from the slopes

    @classmethod
    def at(cls, f: Smooth, theta: Array) -> Point:
        with np.errstate(all="ignore"):
            value, gradient = f.value_and_gradient(theta)
        is_finite = math.isfinite(value) and np.isfinite(gradient).all()
        return cls(theta, value if is_finite else math.inf, gradient)


@dataclass(frozen=True)
class Run:
    """`norm` is √(gᵀH⁻¹g / |f|): its square is twice the share of f that is still to be gained."""

    path: list[Point]
    norm: float

    @property
    def last(self) -> Point:
        return self.path[-1]

    @property
    def iterations(self) -> int:
        return len(self.path) - 1


@np.errstate(all="ignore")  # a trial point may overflow, and is then rejected
def minimise(
    f: Smooth,
    start: Array,
    stopping: Stopping,
    *,
    floor: float = 0.0,
    sample: Smooth | None = None,
    is_fresh: bool = False,
    settles: bool = False,
    is_rough: bool = False,
) -> Run:
    """`floor` is added to |f| as the unit of progress, for a function that may reach 0.

    `sample` is a convex f on fewer rows. `is_fresh` asks for a new Hessian at every step.
    `settles` goes on past the tolerance while the steps are long and still flatten the slope, since
    a large part of f that is already at its least can dwarf all that there is to gain. `is_rough`
    accepts a norm that conjugate gradients estimate, even if a Hessian could confirm it.
    """
    path = [Point.at(f, start)]
    curvature = _Curvature(f, sample, is_fresh, is_rough)
    finishing, last = 0, math.inf  # the steps since the tolerance was met, and the last norm
    while True:
        point = path[-1]
        unit = abs(point.value) + floor or 1.0
        step = curvature.step(point, unit, stopping.tol, finishing > 0)
        norm = curvature.doubt * math.sqrt(abs(point.gradient @ step) / unit)
        stopping.report(len(path) - 1, "gradient norm", norm)
        is_met = norm <= stopping.tol
        if finishing > 1 and not is_met and point.value > path[-2].value - _NOISE * unit:
            return Run(path[:-1], last)  # settling has reached the rounding of the slope
        # One more step squares the error, and only on very many rows is its cost felt.
        is_done = is_met and (finishing > 0 or sample is not None or norm < 1e-14)
        if is_done and settles and finishing < _SETTLING and 0 < norm < 0.9 * last:
            is_done = bool(np.linalg.norm(step) <= TELLING * np.linalg.norm(point.theta))
        if is_done or len(path) > stopping.max_iter or not math.isfinite(norm):
            return Run(path, norm)
        finishing, last = (finishing + 1) * is_met, norm
        found = _full_step(f, point, step) if sample and norm < _NEAR else None
        if found is None:
            point = Point.at(f, point.theta) if point.is_estimate else point
            found = _line_search(f, point, step, _NOISE * unit, 1 if is_met else _TRIALS)
        if found:
            curvature.learn(point, found)
            path.append(found)
        elif is_met or not curvature.discard():
            return Run(path, norm)


class _Curvature:
    """The solver's current stand-in for the inverse Hessian."""

    def __init__(self, f: Smooth, sample: Smooth | None, is_fresh: bool, is_rough: bool) -> None:
        self._f, self._source = f, sample or f
        self._keeps = f.count * f.size**2 >= _CHEAP and not is_fresh
        self._factor: Factor | None = None
        self._pairs: list[tuple[Array, Array]] = []
        self._norms: list[float] = []
        self._is_exact, self._is_rough, self._costs = False, is_rough, f.costs()
        self._must_iterate = self._costs.hessian == math.inf
        self._iterates = self._must_iterate or (self._costs.hessian > _DEAR and sample is None)
        self._by_blocks = self._costs.blocks <= _FREE
        self._precondition: Map | None = None
        self._is_fresh, self._finest = is_fresh, 0.03 if is_fresh and is_rough else 1e-4
        self.doubt = 1.0  # how many times too small the last step may be

    def step(self, point: Point, unit: float, tol: float, is_last: bool) -> Array:
        if self._iterates:
            step = self._by_conjugate_gradients(point, unit, is_last)
            is_met = abs(point.gradient @ step) <= tol**2 * unit
            if self._must_iterate or (self.doubt == 1 and (self._is_rough or not is_met)):
                self._is_exact = self._must_iterate
                return step
            self._iterates, self.doubt = False, 1.0
        if self._factor and self._keeps:
            step = self._corrected(self._factor, point.gradient)
            self._norms.append(math.sqrt(abs(point.gradient @ step) / unit))
            if not self._is_stale(tol):
                self._is_exact = False
                return step
        hessian = self._source.hessian(point.theta)
        # With no curvature there is no scale, so take the one at which a step would gain `unit`.
        flat = point.gradient**2 / unit
        flat[abs(hessian.diagonal()) > 1e-30 * flat] = 0
        if not np.isfinite(hessian := hessian + np.diag(flat)).all():
            return np.full(self._f.size, np.nan)
        self._factor, self._is_exact = Factor(hessian), self._source is self._f
        step = -self._factor.solve(point.gradient)
        self._source, self._pairs = self._f, []
        self._norms = [math.sqrt(abs(point.gradient @ step) / unit)]
        return step

    def learn(self, old: Point, new: Point) -> None:
        move, change = new.theta - old.theta, new.gradient - old.gradient
        if move @ change > 0:
            self._pairs = [*self._pairs[-30:], (move, change)]

    def discard(self) -> bool:
        """Asks for the true Hessian next. False if the last step already used it."""
        self._factor, self._iterates = None, self._must_iterate
        return not self._is_exact

    def _is_stale(self, tol: float) -> bool:
        """Whether, at the recent rate, more steps remain than a new Hessian would cost."""
        cost = 3 + self._f.size / 15  # in gradients, with the few steps that follow it
        recent = self._norms[-3:]
        if recent[-1] <= tol or len(self._norms) <= cost / 2:
            return False
        rate = (recent[-1] / recent[0]) ** (1 / (len(recent) - 1))
        return bool(recent[-1] * min(rate, 1) ** cost > tol)

    def _corrected(self, factor: Factor, gradient: Array) -> Array:
        """The two-loop recursion of L-BFGS, around the kept Hessian."""
        shares = []
        for move, change in reversed(self._pairs):
            shares.append(move @ gradient / (move @ change))
            gradient = gradient - shares[-1] * change
        step = factor.solve(gradient)
        for (move, change), share in zip(self._pairs, reversed(shares), strict=True):
            step = step + (share - change @ step / (move @ change)) * move
        return -step

    def _by_conjugate_gradients(self, point: Point, unit: float, is_last: bool) -> Array:
        """A solve that takes more products than a better preconditioner costs moves on to that."""
        f, gradient, costs = self._f, point.gradient, self._costs
        while True:
            if self._precondition is None:
                self._precondition = f.preconditioner(point.theta, self._by_blocks)
            precondition = self._precondition
            norm = math.sqrt(abs(gradient @ precondition(gradient)) / unit)
            accuracy = np.clip(math.sqrt(norm), self._finest, 0.3)
            accuracy = 0.1 if is_last or not norm > 1e-14 else accuracy
            has_blocks = not self._by_blocks and costs.blocks < math.inf
            most = min(3 * costs.blocks if has_blocks else costs.hessian, _PRODUCTS)
            times = partial(f.hvp, point.theta)
            step, left = conjugate_gradients(
                times, -gradient, precondition, accuracy, int(most), _ROUNDING * math.sqrt(unit)
            )
            if has_blocks and left > accuracy:
                self._by_blocks, self._precondition = True, None
            elif self._is_fresh or not (self._by_blocks and norm < _SETTLED and left <= accuracy):
                self._precondition = None
            if not (has_blocks and left > 0.3):
                break
        if self._must_iterate and not abs(gradient @ step) <= _FLAT * unit:
            self.doubt = 1.0  # no curvature sets a scale, so take the step that would gain `unit`
            return np.asarray(-unit * gradient / (gradient @ gradient))
        # Where the function bends down, the step is the best that there is without a Hessian.
        is_short = left > 0.3 if self._must_iterate else not left <= accuracy
        self.doubt = 100.0 if is_short and (not has_blocks or math.isnan(left)) else 1.0
        return step


def _full_step(f: Smooth, start: Point, step: Array) -> Point | None:
    """Saves computing the value: on a convex function, a flattened slope shows the gain."""
    gradient = f.gradient(start.theta + step)
    descent, slope = float(start.gradient @ step), float(gradient @ step)
    if not abs(slope) <= -0.3 * descent:
        return None
    return Point(start.theta + step, start.value + (descent + slope) / 2, gradient, True)


def _line_search(f: Smooth, start: Point, step: Array, noise: float, trials: int) -> Point | None:
    """A lower point where the slope has flattened, by bracketing.

    Near the optimum a change of value is lost in `noise`, and the slope alone decides.
    """
    descent = float(start.gradient @ step)
    low, low_slope, high, high_slope = 0.0, descent, math.inf, math.inf
    length, best = 1.0, None
    for _ in range(trials):
        point = Point.at(f, start.theta + length * step)
        is_lower = point.value <= start.value + 1e-4 * length * descent + noise
        slope = float(point.gradient @ step) if is_lower else math.inf
        if abs(slope) <= -0.7 * descent:
            return point
        if point.value < (best or start).value - noise:
            best = point
        if slope < 0:
            low, low_slope = length, slope
        else:
            high, high_slope = length, slope
        if high == math.inf:
            length *= 4
        elif high_slope == math.inf:
            length = low + (high - low) / (2 if low else 8)
        else:
            length = low + (high - low) * np.clip(low_slope / (low_slope - high_slope), 0.2, 0.8)
    return best
