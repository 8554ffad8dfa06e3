"""A smooth convex function plus Σ thresholds·|θ|, by proximal Newton steps on a working set.

Each step is a lasso on the quadratic model, in the support and the variables that most want to
join it. So the work follows the size of the support, and the zeros are exact.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from gradproof.models._evidence import EPS, Array, Stopping
from gradproof.models._solvers.linalg import power_of_two
from gradproof.models._solvers.newton import Point, Run, Smooth
from gradproof.models._solvers.quadratic import (
    Formed,
    Implicit,
    Quadratic,
    is_formed,
    violations,
    working_set,
)

_NOISE = 1e-13  # a share of f that may be rounding
_DAMPING = (1e-11, 1e-3)  # of the diagonal, since the support may outnumber the rows on the way
_TRIALS = 60
_MISSES = 25  # steps that overshoot: past these, the loss is too nearly cornered for its model


class Partial(Smooth, Protocol):
    def diagonals(self, theta: Array) -> tuple[Array, Array]: ...

    def leverages(self) -> Array: ...

    def hessian_of(self, theta: Array, chosen: Array) -> Array: ...


def minimise_with_l1(
    f: Partial, thresholds: Array, start: Array, stopping: Stopping, floor: float
) -> Run:
    """The values on the path include the penalty. As in `minimise`, one step follows the last."""

    def point_at(theta: Array) -> Point:
        smooth = Point.at(f, theta)
        return Point(theta, smooth.value + float(thresholds @ abs(theta)), smooth.gradient)

    path, was_met, boost, misses = [point_at(start)], False, 1.0, 0
    leverages = f.leverages()
    while True:
        point = path[-1]
        unit = abs(point.value) + floor or 1.0
        theta, slope, limits = point.theta, point.gradient / unit, thresholds / unit
        unmet = violations(theta, slope, limits)
        # With no curvature there is no scale, so take the one at which a step would gain `unit`.
        diagonal = f.diagonals(theta)[0] / unit
        scale = power_of_two(np.sqrt(diagonal + unmet**2))
        pulls = abs(unmet) / scale
        gain = float(pulls @ pulls)
        at = working_set(theta, pulls, thresholds == 0)
        damping = np.clip(gain, _DAMPING[0] * (thresholds[at] > 0), _DAMPING[1])
        damping += boost * _DAMPING[1] * (_stiffness(unmet, leverages) / scale**2)[at]
        model = _model(f, theta, at, scale[at] * math.sqrt(unit), damping, len(path))
        scaled = theta[at] * scale[at]
        rounding = EPS * (1 + float(np.linalg.norm(scaled)))
        goal = theta.copy()
        found = model.improved(scaled, slope[at] / scale[at], limits[at] / scale[at], rounding)
        goal[at] = found / scale[at]
        descent = float((slope * (goal - theta) + limits * (abs(goal) - abs(theta))).sum())
        norm = math.sqrt(max(-descent, gain))
        stopping.report(len(path) - 1, "optimality gap", norm**2)
        is_met = norm <= stopping.tol
        is_over = len(path) > stopping.max_iter or misses > _MISSES
        if (is_met and (was_met or norm < 1e-14)) or is_over:
            return Run(path, norm)
        new, length = _backtracked(point_at, point, goal, descent * unit, _NOISE * unit)
        if new is None:
            return Run(path, norm)
        was_met, boost = is_met, max(1.0, boost / 10 if length == 1 else boost * 3 / length)
        misses += length < 1
        path.append(new)


def _stiffness(unmet: Array, leverages: Array) -> Array:
    """The curvature at which a step would gain the whole loss, for a loss with none of its own.

    It is the same for every score, or the variables with the least slope would move the furthest.
    """
    is_known = leverages > 0
    common = (unmet[is_known] ** 2 / leverages[is_known]).sum()
    return np.where(is_known, common * leverages, unmet**2)


def _model(
    f: Partial, theta: Array, at: Array, scale: Array, damping: Array, iteration: int
) -> Quadratic:
    """The curvature in these variables, each multiplied by its scale."""
    if is_formed(len(at), iteration):
        return Formed(f.hessian_of(theta, at) / scale / scale[:, None] + np.diag(damping))

    def times(step: Array) -> Array:
        move = np.zeros_like(theta)
        move[at] = step / scale
        return np.asarray(f.hvp(theta, move)[at] / scale + damping * step)

    return Implicit(times, 1 + damping)


def _backtracked(
    point_at: Callable[[Array], Point], start: Point, goal: Array, descent: float, noise: float
) -> tuple[Point | None, float]:
    length = 1.0
    for _ in range(_TRIALS if np.isfinite(descent) and (goal != start.theta).any() else 0):
        point = point_at(goal if length == 1 else start.theta + length * (goal - start.theta))
        if point.value <= start.value + 1e-4 * length * descent + noise:
            return point, length
        length /= 2
    return None, length
