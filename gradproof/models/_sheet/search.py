"""Minimises a sheet's loss: Newton's method, on ever sharper corners if the loss has any."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import pairwise, takewhile
from typing import Literal

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, lobpcg
from sklearn.exceptions import ConvergenceWarning

from gradproof._checking.verdicts import is_proved
from gradproof._expression.claims import Comparison, Curvature
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, number
from gradproof.models._evidence import (
    Array,
    Evidence,
    SeparationWarning,
    Solution,
    Stopping,
    shortfall,
)
from gradproof.models._sheet.absolute import l1_split
from gradproof.models._sheet.packed import Data, Layout, Packed, evaluate
from gradproof.models._sheet.roles import QUICK_PROOF
from gradproof.models._sheet.runaway import (
    Tethered,
    ends_level,
    flat_directions,
    is_on_a_tail,
    is_unbounded,
    keeps_pace,
)
from gradproof.models._sheet.scored import Scored, packed
from gradproof.models._sheet.smoothing import rounded, switches
from gradproof.models._solvers.linalg import Factor
from gradproof.models._solvers.matrices import DENSE
from gradproof.models._solvers.newton import TELLING, Run, minimise
from gradproof.models._solvers.proximal import minimise_with_l1

_SHARP = 1e-60  # a width that changes no value, and whose cube does not underflow
_TETHER = 1e-3  # its first strength, beside the curvature at the start
_ROUNDING = 1e-15  # the least share of the loss that can be told from 0
_FIRM = 1e-6  # of a weight's curvature or slope: a penalty that rounding cannot hide
_FEW = 30  # weights without a penalty, whose Hessian costs nothing
_PATIENCE = 200  # Newton steps on one version of the loss, when there is another to try
_NO_OPTIMUM = (
    "The loss keeps falling as the fitted values grow, or as they near the edge of their domain, "
    "so no finite optimum exists and their size here means nothing. The usual cause is data that "
    "is separated, wholly or in part. Add a penalty."
)
_LEVEL = (
    "The loss is level all round the start, so the solver could not move and the fit means "
    "nothing. Give a start nearer the answer, or use a loss with a slope."
)


@lru_cache(maxsize=64)
def is_convex(loss: Expr, variables: tuple[Expr, ...]) -> bool:
    return is_proved(Curvature(loss, "convex", variables))


@lru_cache(maxsize=64)
def _is_non_negative(loss: Expr) -> bool:
    return is_proved(Comparison(loss, ">=", number(0)), QUICK_PROOF)


@dataclass(frozen=True)
class Search:
    loss: Expr
    layout: Layout
    data: Data
    count: int
    stopping: Stopping
    X: Expr | None = None
    intercept: Expr | None = None  # of the product with X

    def packed(self, loss: Expr) -> Packed:
        return packed(loss, self.layout, self.data, self.count, self.X, self.intercept)

    @np.errstate(all="ignore")  # a loss with no minimum is followed until it overflows
    def run(self, start: Array) -> Solution:
        """Progress is measured against the loss, plus a floor in case the loss reaches 0."""
        exact = self.packed(self.loss)
        floor = 1e-8 * abs(exact.value(start))
        first = self._solved(start, floor)
        # From a far start, such as 0 for targets with an offset, that floor hides the loss itself.
        value = abs(exact.value(first.theta))
        is_hidden = 1e-14 * floor < 10 * value < floor  # any less, and the fit is exact
        if not first.evidence.converged or not is_hidden:
            return first
        nearby = exact.value(first.theta * (1 + 1e-7 * np.cos(np.arange(len(start)))))
        second = self._solved(first.theta, min(abs(abs(nearby) - value), floor))
        return replace(second, iterations=first.iterations + second.iterations)

    def _solved(self, start: Array, floor: float) -> Solution:
        if found := self._with_exact_zeros(start, floor):
            return found
        versions, most = rounded(self.loss, self.layout.variables), self.stopping.max_iter
        solutions: list[Solution] = []
        for loss, widths in versions:
            is_last = loss is versions[-1][0]
            stopping = replace(self.stopping, max_iter=most if is_last else min(most, _PATIENCE))
            for tether in (_TETHER, 0.0) if widths else (0.0,):
                f = self.packed(loss)
                if widths:
                    solution = self._sharpened(f, widths, tether, start, stopping, floor)
                else:
                    solution = self._smooth(f, start, stopping, floor)
                if solution.evidence.converged or solution.evidence.optimum == "none":
                    return solution
                solutions.append(solution)
        return min(solutions, key=lambda each: self.packed(self.loss).value(each.theta))

    def _with_exact_zeros(self, start: Array, floor: float) -> Solution | None:
        """A convex loss with an ℓ₁ penalty needs no rounding, unless its optimum is in doubt."""
        variables = self.layout.variables
        if any(each.domain is not Domain.REAL for each in variables):
            return None
        rest, penalty = l1_split(self.loss, variables) or (None, None)
        if not (rest and penalty and isinstance(f := self.packed(rest), Scored)):
            return None
        exact, thresholds = self.packed(self.loss), self.packed(penalty).gradient(np.ones(f.size))
        if not (thresholds >= 0).all() or not is_convex(rest, variables):
            return None
        start = min([start, np.where(thresholds > 0, 0.0, start)], key=exact.value)
        tol, most = self.stopping.tol, min(self.stopping.max_iter, _PATIENCE)
        aim = replace(self.stopping, tol=min(tol, TELLING), max_iter=most)
        run = minimise_with_l1(f, thresholds, start, aim, floor)
        path, solver = [point.theta for point in run.path], "proximal Newton steps"
        evidence = Evidence(solver, "optimality gap", run.norm**2, tol, self._optimum)
        theta, free = path[-1], thresholds == 0
        solution = Solution(theta, evidence, max(run.iterations, 1))
        solution = self._judged(solution, (theta, free * theta), start, floor)
        if not (run.norm <= TELLING and solution.evidence.converged):
            return None
        if keeps_pace(exact, path, floor) or ends_level(exact, start, theta, self._piece):
            return None
        return replace(solution, is_pinned=_is_pinned(f, theta, thresholds, run.last.value))

    @property
    def _optimum(self) -> Literal["global", "local"]:
        return "global" if is_convex(self.loss, self.layout.variables) else "local"

    def _smooth(self, f: Packed, start: Array, stopping: Stopping, floor: float) -> Solution:
        run = self._descended(f, start, replace(stopping, tol=min(stopping.tol, TELLING)), floor)
        path = [point.theta for point in run.path]
        has_edge = self._has_domain(Domain.NON_NEGATIVE)
        theta = self._snapped(path, floor, 100 * _ROUNDING) if has_edge else path[-1]
        solver, steps = "Newton's method", max(run.iterations, 1)
        evidence = Evidence(solver, "gradient norm", run.norm, stopping.tol, self._optimum)
        solution = Solution(theta, evidence, steps, shortfall(evidence, steps >= stopping.max_iter))
        if keeps_pace(f, path, floor) or ends_level(f, start, path[-1], self._piece):
            return without_optimum(solution)
        if isinstance(f, Scored) and not has_edge:
            solution = replace(solution, is_pinned=_is_pinned(f, theta, 0 * theta, 0.0))
        return self._judged(solution, flat_directions(f, f, theta), start, floor)

    def _judged(
        self, solution: Solution, directions: Iterable[Array], start: Array, floor: float
    ) -> Solution:
        """A slope of nearly 0 also occurs where there is no optimum."""
        exact, theta = self.packed(self.loss), solution.theta
        first, last = exact.value(start), exact.value(theta)
        if is_unbounded(exact, start, theta) or is_on_a_tail(exact, theta, directions, floor):
            return without_optimum(solution)
        is_stuck = self._optimum == "local" and first == last != 0
        if is_stuck and not exact.hvp(theta, np.cos(np.arange(len(theta)))).any():
            evidence = replace(solution.evidence, value=math.inf)
            return replace(solution, evidence=evidence, warnings=(ConvergenceWarning(_LEVEL),))
        return solution

    def _sharpened(
        self,
        f: Packed,
        widths: tuple[Expr, ...],
        strength: float,
        start: Array,
        stopping: Stopping,
        floor: float,
    ) -> Solution:
        """Newton's method on rounded corners, with a tether of this first strength."""
        f.data |= {width: _first_width(f, widths, width, start) for width in widths}
        wide = f.copy()
        tethered = Tethered(f, start, strength)
        path, gap, steps = self._followed(f, widths, tethered, start, stopping, floor)
        solver = "Newton's method on rounded corners"
        evidence = Evidence(solver, "optimality gap", gap, stopping.tol, self._optimum)
        theta = self._snapped(path, floor, negligible(evidence))
        solution = Solution(theta, evidence, steps, shortfall(evidence, steps >= stopping.max_iter))
        if (drift := tethered.drift) is not None:
            # A drift ends at a minimiser, or where its gain is lost in rounding. Only past a
            # minimiser is the loss higher, and does the solver come back.
            exact, far = self.packed(self.loss), path[-1] + 2 * drift
            value = exact.value(path[-1])
            if exact.value(far) <= value + 10 * _ROUNDING * (abs(value) + floor):
                return without_optimum(solution)
            onward = self._sharpened(f.copy(), widths, 0.0, far, stopping, floor).theta
            if tethered.inner(drift, onward - path[-1] - drift) > 0:
                return without_optimum(solution)
        return self._judged(solution, flat_directions(wide, f, theta), start, floor)

    def _followed(
        self,
        f: Packed,
        widths: tuple[Expr, ...],
        tethered: Tethered,
        start: Array,
        stopping: Stopping,
        floor: float,
    ) -> tuple[list[Array], float, int]:
        """The minimisers as the widths and the tether fall, the last one's gap, and the steps.

        For a convex loss, what rounding adds at that point bounds its distance from the optimum.
        """
        exact, aim = self.packed(self.loss), min(stopping.tol / 100, 100 * TELLING**2)
        path, steps, gap = [start], 0, 0.1
        best, length, kept = math.inf, 1, dict(f.data)
        due: list[Expr] = []  # a width that lagged behind the tether would cause a drift of its own
        while steps < stopping.max_iter and best > _ROUNDING and len(path) < 100:
            # Near the end the minimiser moves in proportion to the widths.
            guesses = [path[-1], *(new + (new - old) / 10 for old, new in pairwise(path[-2:]))]
            # Go on past the aim while that is easy: an outlier can dwarf all that there is to gain.
            patience = _PATIENCE if best > aim else _PATIENCE // 10
            stage = Stopping(math.sqrt(gap) / 100, min(patience, stopping.max_iter - steps))
            guess = min(guesses, key=tethered.value)
            run = self._descended(tethered, guess, stage, floor, is_stage=True)
            path.append(theta := run.last.theta)
            steps += max(run.iterations, 1)
            value = exact.value(theta)
            if abs(value) <= 1e-14 * floor and _is_non_negative(self.loss):
                return path, 0.0, steps  # as a hinge is on separable data
            unit = abs(value) + floor or 1.0
            shares = [_cost(f, width, theta) / unit for width in widths]
            pull = tethered.added(theta) / unit
            gap, large = max(sum(shares) + pull, 1e-16), max(*shares, pull) / 10
            stopping.report(len(path) - 1, "optimality gap", gap)
            if not run.norm**2 <= gap or best <= min(aim, gap):
                break
            left = gap + run.norm**2
            if tethered.strength and left <= stopping.tol < best:  # it may be holding back a gain
                left += minimise(f, theta, Stopping(0, 0), floor=floor).norm ** 2
            if left < best:
                best, length, kept = left, len(path), dict(f.data)
            falling = [width for width, share in zip(widths, shares, strict=True) if share >= large]
            if pull and pull >= large:
                tethered.slacken(theta, abs(value) + 1e7 * floor)
                falling += due
                due = [width for width in widths if width not in falling]
            else:
                due = [width for width in due if width not in falling]
            f.data |= {width: f.data[width] / 10 for width in falling}
        if best > stopping.tol:
            return path, best, steps
        f.data = kept
        return path[:length], best, steps

    def _descended(
        self,
        f: Packed | Tethered,
        start: Array,
        stopping: Stopping,
        floor: float,
        is_stage: bool = False,
    ) -> Run:
        """Where the function may bend down, a stationary point is left if it is a saddle."""
        may_bend = self._optimum == "local" or self._has_domain(Domain.NON_NEGATIVE)
        newton = partial(
            minimise,
            f,
            floor=floor,
            is_fresh=is_stage or may_bend,
            settles=not is_stage,
            is_rough=is_stage,
        )
        run = newton(start, stopping)
        while (
            may_bend and run.norm <= stopping.tol and (lower := _below(f, run, floor)) is not None
        ):
            left = replace(stopping, max_iter=stopping.max_iter - run.iterations - 1)
            if left.max_iter < 1:
                return Run(run.path, math.inf)
            onward = newton(lower, left)
            run = Run(run.path + onward.path, onward.norm)
        return run

    def _piece(self, theta: Array) -> list[bytes]:
        """The side of each corner on which this point lies."""
        parts = switches(self.loss, self.layout.variables)
        found = evaluate(parts, {**self.data, **self.layout.values(theta)}) if parts else []
        return [(np.asarray(each) > 0).tobytes() for each in found]

    def _has_domain(self, domain: Domain) -> bool:
        return any(each.domain is domain for each in self.layout.variables)

    def _snapped(self, path: list[Array], floor: float, slack: float) -> Array:
        """Entries that have dwindled along the path become 0, if that costs only `slack`."""
        exact, theta = self.packed(self.loss), path[-1]
        value, largest = exact.value(theta), abs(np.array(path)).max(axis=0)
        for ratio in (1e-3, 1e-5, 1e-7):
            snapped = np.where(abs(theta) <= ratio * largest, 0.0, theta)
            if exact.value(snapped) <= value + slack * (abs(value) + floor):
                return snapped
        return theta


def negligible(evidence: Evidence) -> float:
    """The share of the loss that may be given up for exact zeros."""
    return min(evidence.tolerance / 100, 30 * max(evidence.value, _ROUNDING))


def without_optimum(solution: Solution) -> Solution:
    evidence = replace(solution.evidence, optimum="none")
    return replace(solution, evidence=evidence, warnings=(SeparationWarning(_NO_OPTIMUM),))


def _is_pinned(f: Scored, theta: Array, thresholds: Array, value: float) -> bool:
    """Whether the penalty clearly holds each weight, but for a few that the data does."""
    if f.weights is None:
        return False
    diagonal, own = f.diagonals(theta)
    is_held = (own > _FIRM * diagonal) | (thresholds > _FIRM * np.sqrt(diagonal * abs(value)))
    loose = f.weights[~is_held[f.weights]]
    if not len(loose) or len(loose) > _FEW:
        return not len(loose)
    others = np.setdiff1d(np.arange(f.size), f.weights)
    return bool(Factor(f.hessian_of(theta, np.r_[others, loose])).rcond > _FIRM)


def _cost(f: Packed, width: Expr, theta: Array) -> float:
    """How much the loss changes when this width doubles, which bounds what the width adds.

    Sharpening it would not show how an inner corner, as in max(|e| − 1, 0), moves the outer one.
    """
    wider = f.copy()
    wider.data[width] = 2 * f.data[width]
    change = abs(wider.value(theta) - f.value(theta))
    return change if math.isfinite(change) else math.inf


def _added(f: Packed, widths: tuple[Expr, ...], width: Expr, size: Array, theta: Array) -> float:
    """How much the loss changes when this corner alone has this size of width."""
    kept, values = f.data, []
    for each in (size, np.array(_SHARP)):
        f.data = kept | dict.fromkeys(widths, np.array(_SHARP)) | {width: each}
        values.append(f.value(theta))
    f.data = kept
    return abs(values[0] - values[1]) if np.isfinite(values).all() else math.inf


def _first_width(f: Packed, widths: tuple[Expr, ...], width: Expr, theta: Array) -> Array:
    """One that changes the loss by about a tenth, whatever the units of its corner."""
    f.data |= dict.fromkeys(widths, np.array(_SHARP))
    low, high = -50.0, 50.0
    most = _added(f, widths, width, np.array(10**high), theta)
    wanted = min(abs(f.value(theta)) / 10 or 1.0, most / 4)
    if not wanted:
        return np.array(1.0)
    while high - low > 0.5:
        middle = (low + high) / 2
        is_small = _added(f, widths, width, np.array(10**middle), theta) < wanted
        low, high = (middle, high) if is_small else (low, middle)
    return np.array(10**high)


def _below(f: Packed | Tethered, run: Run, floor: float) -> Array | None:
    """A lower point where the function bends down most, or else just past an inflection."""
    point, unit = run.last, abs(run.last.value) + floor or 1.0
    curvature, direction = _least_curvature(f, point.theta)
    tries: Iterator[Array]
    if curvature > -1e-10:
        step, way = (point.theta - each.theta for each in (run.path[-2:][0], run.path[0]))
        step *= np.linalg.norm(way) / (np.linalg.norm(step) or 1.0)
        tries = (point.theta + step * 4.0**power for power in range(-12, -1))
        tries = takewhile(lambda each: f.value(each) <= point.value + 1e-12 * unit, tries)
    else:
        direction = direction * math.sqrt(unit / -curvature)
        tries = (point.theta + direction * (-0.5) ** halvings for halvings in range(30))
    return next((each for each in tries if f.value(each) < point.value - 1e-12 * unit), None)


def _least_curvature(f: Packed | Tethered, theta: Array) -> tuple[float, Array]:
    """The least eigenvalue of the scaled Hessian and its direction, estimated if it is large."""
    if f.size > DENSE:
        probe = np.cos(np.arange(f.size))
        size = float(np.linalg.norm(f.hvp(theta, probe)) / np.linalg.norm(probe))
        if not 0 < size < math.inf:
            return 0.0, probe
        hessian = LinearOperator(
            (f.size,) * 2, lambda v: f.hvp(theta, v.ravel()) / size, dtype=float
        )
        with warnings.catch_warnings(action="ignore"):  # any direction that bends down will do
            values, vectors = lobpcg(hessian, probe[:, None], largest=False, maxiter=200)
        return float(values[0]), vectors[:, 0] / math.sqrt(size)
    hessian = f.hessian(theta)
    if not np.isfinite(hessian).all():
        return 0.0, theta
    scale = np.sqrt(abs(hessian).max(axis=0))
    scale[scale == 0] = 1
    values, vectors = linalg.eigh(hessian / scale / scale[:, None], subset_by_index=[0, 0])
    return float(values[0]), vectors[:, 0] / scale
