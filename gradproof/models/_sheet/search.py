"""Minimises a sheet's loss: Newton's method, on ever sharper corners if the loss has any."""

from __future__ import annotations

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Literal

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

from gradproof._expression.claims import Curvature
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr
from gradproof._kernel import Proof, prove, prove_nonnegative
from gradproof.models._evidence import (
    Array,
    Evidence,
    SeparationWarning,
    Solution,
    Stopping,
    shortfall,
)
from gradproof.models._sheet.packed import Layout, Packed
from gradproof.models._sheet.roles import QUICK_PROOF
from gradproof.models._sheet.runaway import is_on_a_tail, is_unbounded, keeps_pace
from gradproof.models._sheet.smoothing import rounded
from gradproof.models._solvers.newton import DENSE, TELLING, Run, minimise

_SHARP = 1e-60  # a width that changes no value, and whose cube does not underflow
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
    return isinstance(prove(Curvature(loss, "convex", variables)), Proof)


@lru_cache(maxsize=64)
def _is_non_negative(loss: Expr) -> bool:
    return isinstance(prove_nonnegative(loss, steps=QUICK_PROOF), Proof)


@dataclass(frozen=True)
class Search:
    loss: Expr
    layout: Layout
    data: Mapping[Expr, Array]
    count: int
    stopping: Stopping

    def packed(self, loss: Expr) -> Packed:
        return Packed(loss, self.layout, self.data, self.count)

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
        versions, most = rounded(self.loss, self.layout.variables), self.stopping.max_iter
        solutions: list[Solution] = []
        for loss, widths in versions:
            is_last = len(solutions) + 1 == len(versions)
            stopping = replace(self.stopping, max_iter=most if is_last else min(most, _PATIENCE))
            if widths:
                solution = self._sharpened(self.packed(loss), widths, start, stopping, floor)
            else:
                solution = self._smooth(self.packed(loss), start, stopping, floor)
            solutions.append(solution)
            if solution.evidence.converged or solution.evidence.optimum == "none":
                return solution
        return min(solutions, key=lambda each: self.packed(self.loss).value(each.theta))

    @property
    def _optimum(self) -> Literal["global", "local"]:
        return "global" if is_convex(self.loss, self.layout.variables) else "local"

    def _smooth(self, f: Packed, start: Array, stopping: Stopping, floor: float) -> Solution:
        run = self._descended(f, start, replace(stopping, tol=min(stopping.tol, TELLING)), floor)
        path = [point.theta for point in run.path]
        theta = self._snapped(path, floor) if self._has_domain(Domain.NON_NEGATIVE) else path[-1]
        solver, steps = "Newton's method", max(run.iterations, 1)
        evidence = Evidence(solver, "gradient norm", run.norm, stopping.tol, self._optimum)
        solution = Solution(theta, evidence, steps, shortfall(evidence, steps >= stopping.max_iter))
        if keeps_pace(f, path, floor):
            return _without_optimum(solution)
        return self._judged(solution, f, f, start, floor)

    def _judged(
        self, solution: Solution, wide: Packed, sharp: Packed, start: Array, floor: float
    ) -> Solution:
        """A slope of nearly 0 also occurs where there is no optimum."""
        exact, theta = self.packed(self.loss), solution.theta
        first, last = exact.value(start), exact.value(theta)
        if is_unbounded(first, last) or is_on_a_tail(exact, wide, sharp, theta, floor):
            return _without_optimum(solution)
        is_stuck = self._optimum == "local" and first == last != 0
        if is_stuck and not exact.hvp(theta, np.cos(np.arange(len(theta)))).any():
            evidence = replace(solution.evidence, value=math.inf)
            return replace(solution, evidence=evidence, warnings=(ConvergenceWarning(_LEVEL),))
        return solution

    def _sharpened(
        self, f: Packed, widths: tuple[Expr, ...], start: Array, stopping: Stopping, floor: float
    ) -> Solution:
        """Follows the minimiser as the widths fall.

        For a convex loss, what rounding adds at that point bounds its distance from the optimum.
        """
        exact = self.packed(self.loss)
        f.data |= {width: _first_width(f, widths, width, start) for width in widths}
        wide = copy(f)
        wide.data = dict(f.data)
        path, steps, gap = [start], 0, 0.1
        best = (math.inf, 1)
        while steps < stopping.max_iter and best[0] > stopping.tol / 100 and len(path) < 100:
            # Near the end the minimiser moves in proportion to the widths.
            guesses = [path[-1], *(new + (new - old) / 10 for old, new in pairwise(path[-2:]))]
            stage = Stopping(math.sqrt(gap) / 100, min(_PATIENCE, stopping.max_iter - steps))
            run = self._descended(f, min(guesses, key=f.value), stage, floor, is_fresh=True)
            path.append(theta := run.last.theta)
            steps += max(run.iterations, 1)
            value = exact.value(theta)
            if value == 0 and _is_non_negative(self.loss):  # as a hinge is on separable data
                best = (0.0, len(path))
                break
            unit = abs(value) + floor or 1.0
            shares = [_added(f, widths, width, f.data[width], theta) / unit for width in widths]
            gap = max(sum(shares), 1e-16)
            stopping.report(len(path) - 1, "optimality gap", gap)
            if not run.norm**2 <= gap:
                break
            best = min(best, (gap + run.norm**2, len(path)))
            for width, share in zip(widths, shares, strict=True):
                if share >= max(shares) / 10:
                    f.data[width] = f.data[width] / 10
        theta = self._snapped(path[: best[1]] if best[0] <= stopping.tol else path, floor)
        solver = "Newton's method on rounded corners"
        evidence = Evidence(solver, "optimality gap", best[0], stopping.tol, self._optimum)
        solution = Solution(theta, evidence, steps, shortfall(evidence, steps >= stopping.max_iter))
        return self._judged(solution, wide, f, start, floor)

    def _descended(
        self, f: Packed, start: Array, stopping: Stopping, floor: float, is_fresh: bool = False
    ) -> Run:
        """Where the function may bend down, a stationary point is left if it is a saddle."""
        may_bend = self._optimum == "local" or self._has_domain(Domain.NON_NEGATIVE)
        is_fresh |= may_bend
        run = minimise(f, start, stopping, floor=floor, is_fresh=is_fresh)
        while (
            may_bend and run.norm <= stopping.tol and (lower := _below(f, run, floor)) is not None
        ):
            left = replace(stopping, max_iter=stopping.max_iter - run.iterations - 1)
            if left.max_iter < 1:
                return Run(run.path, math.inf)
            onward = minimise(f, lower, left, floor=floor, is_fresh=is_fresh)
            run = Run(run.path + onward.path, onward.norm)
        return run

    def _has_domain(self, domain: Domain) -> bool:
        return any(each.domain is domain for each in self.layout.variables)

    def _snapped(self, path: list[Array], floor: float) -> Array:
        """Entries that have dwindled along the path become exactly 0, if that costs nothing."""
        exact, theta = self.packed(self.loss), path[-1]
        value, largest = exact.value(theta), abs(np.array(path)).max(axis=0)
        for ratio in (1e-3, 1e-5, 1e-7):
            snapped = np.where(abs(theta) <= ratio * largest, 0.0, theta)
            if exact.value(snapped) <= value + self.stopping.tol / 100 * (abs(value) + floor):
                return snapped
        return theta


def _without_optimum(solution: Solution) -> Solution:
    evidence = replace(solution.evidence, optimum="none")
    return replace(solution, evidence=evidence, warnings=(SeparationWarning(_NO_OPTIMUM),))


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


def _below(f: Packed, run: Run, floor: float) -> Array | None:
    """A lower point along the direction in which the function bends down most, if there is one."""
    if f.size > DENSE:
        return None
    point, unit = run.last, abs(run.last.value) + floor or 1.0
    hessian = f.hessian(point.theta)
    if not np.isfinite(hessian).all():
        return None
    scale = np.sqrt(abs(hessian).max(axis=0))
    scale[scale == 0] = 1
    values, vectors = linalg.eigh(hessian / scale / scale[:, None], subset_by_index=[0, 0])
    if values[0] > -1e-10:
        return None
    direction = vectors[:, 0] / scale * math.sqrt(unit / -values[0])
    tries = (point.theta + direction * (-0.5) ** halvings for halvings in range(30))
    return next((each for each in tries if f.value(each) < point.value - 1e-12 * unit), None)
