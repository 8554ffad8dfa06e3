"""Finite differences with an error estimate, and when they contradict a claimed derivative.

A contradiction must survive all that misleads a finite difference: truncation, rounding (measured,
not assumed), a kink at or near the point, and terms too small for floats to hold.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from gradproof._expression.domains import Domain
from gradproof._refute.balls import Floats
from gradproof._refute.points import Index, Point, contains, entry_direction
from gradproof.testing._calling import Failure
from gradproof.testing._points import jittered, scalable, scaled
from gradproof.testing._problem import Problem

_TOLERANCE = 1e-6  # the least error that counts, relative to the largest entry
_ROUGH_TOLERANCE = 1e-3  # the same for code that computes in float32
_ROUGH = 1e-10  # relative noise that float64 does not explain
_SAFETY = 10  # times the estimated error
_ENTRIES = 12  # compared at one point
_UNDECIDED = 3  # entries, after which a point is given up
_STEPS = tuple(2.0**-power for power in range(3, 38, 2))
_FAR, _NEAR, _FINEST = 2.0**-3, 2.0**-15, 2.0**-40  # lengths of a ray, relative to the point


@dataclass(frozen=True)
class Probe:
    """One number of a derivative, and the direction of each differentiation that gives it."""

    entry: Index
    output: Index  # into the value of the loss
    directions: tuple[Floats, ...]
    is_along_simplex: bool

    def claimed(self, derivative: Floats) -> float:
        if not self.is_along_simplex:
            return float(derivative[self.entry])
        part = derivative[self.output]
        for direction in self.directions:
            part = np.tensordot(direction, part, direction.ndim)
        return float(part)


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float

    def rounded(self) -> float:
        """Without the digits that mean nothing."""
        return round(self.value, -int(np.ceil(np.log10(self.error or 1e-300)))) + 0.0


@dataclass(frozen=True)
class Contradiction:
    point: Point
    probe: Probe
    estimate: Estimate
    derivative: Floats  # as the user's function returned it


class Judge:
    """`tame` points, where both functions are finite, tell their usual size and precision."""

    def __init__(self, problem: Problem, tame: Sequence[Point]) -> None:
        self._problem = problem
        values, claims = zip(*map(problem.values, tame), strict=True)
        self._usual_value = float(np.median([_largest(each) for each in values]))
        usual_claim = float(np.median([_largest(each) for each in claims]))
        is_rough = sum(self._is_rough(point, usual_claim) for point in tame[:3]) > len(tame[:3]) / 2
        self._tolerance = _ROUGH_TOLERANCE if is_rough else _TOLERANCE
        self._epsilon = float(np.finfo(np.float32 if is_rough else float).eps)
        self._first_step = self._epsilon ** (1 / (problem.order + 2))
        self._floor = usual_claim * self._tolerance * (0.1 if is_rough else 0.001)

    def _is_rough(self, point: Point, usual_claim: float) -> bool:
        def noise(side: int) -> float:
            return self._noise(point, lambda at: float(self._problem.values(at)[side].sum()), _NEAR)

        return noise(0) > _ROUGH * self._usual_value or noise(1) > _ROUGH * usual_claim

    def examine(self, point: Point) -> Contradiction | bool:
        """A contradiction, or else whether any entry could be seen to agree."""
        value, derivative = self._problem.values(point)
        if not np.isfinite(value).all():
            return False
        outcomes: list[bool] = []
        for probe in self.probes(point, derivative.shape):
            found = self.compare(point, probe, derivative)
            if isinstance(found, Contradiction) and self._persists(found):
                return found
            outcomes.append(found is True)
            if outcomes.count(False) == _UNDECIDED:
                break
        return any(outcomes)

    def _persists(self, found: Contradiction) -> bool:
        """On a kink, a convention such as relu'(0) = 0 is no error. It does not hold nearby."""
        nearby = jittered(found.point, self._problem.variable)
        derivative = self._problem.values(nearby)[1]
        return isinstance(self.compare(nearby, found.probe, derivative), Contradiction)

    def probes(self, point: Point, shape: Index) -> Iterator[Probe]:
        count = prod(shape)
        chosen = list(range(count))
        if count > _ENTRIES:
            inner = np.random.default_rng(
                point.values[self._problem.variable].ravel()[:4].view(np.uint64)
            )
            chosen = [0, count - 1, *inner.integers(count, size=_ENTRIES - 2).tolist()]
        for flat in chosen:
            yield self.probe(point, tuple(map(int, np.unravel_index(flat, shape))))

    def probe(self, point: Point, entry: Index) -> Probe:
        problem, x = self._problem, self._problem.variable
        rest = entry
        indices: list[Index] = []
        for _ in range(1 if problem.diagonal else problem.order):
            rest, index = rest[: len(rest) - x.ndim], rest[len(rest) - x.ndim :]
            indices.insert(0, index)
        directions = [entry_direction(x, point.sizes, index)[..., 0] for index in indices]
        if x.domain.sums_to_one:  # one share grows, and the next gives way
            directions = [each - np.roll(each, 1, axis=-1) for each in directions]
        return Probe(entry, rest, tuple(directions) * (1 + problem.diagonal), x.domain.sums_to_one)

    def compare(self, point: Point, probe: Probe, derivative: Floats) -> Contradiction | bool:
        claimed = probe.claimed(derivative)
        allowed = self._tolerance * _largest(derivative) + self._floor
        first = self._difference(point, probe, self._first_step)
        if abs(first - claimed) <= allowed:
            return True
        slopes = [self._difference(point, probe, step) for step in _STEPS]
        hopeful = self._extrapolated(point, probe, slopes, self._least_noise(point, probe))
        if hopeful and abs(hopeful.value - claimed) <= allowed:
            return True
        noise = self._loss_noise(point, probe)
        estimate = self._extrapolated(point, probe, slopes, noise)
        if estimate is None or not np.isfinite(claimed):
            return False
        gap = abs(estimate.value - claimed)
        if gap <= _SAFETY * estimate.error + allowed:
            return estimate.error <= _ROUGH_TOLERANCE * _largest(derivative)
        is_steady = self._is_steady(point, probe, estimate, claimed, noise)
        return is_steady and Contradiction(point, probe, estimate, derivative)

    def estimate(self, point: Point, probe: Probe) -> Estimate | None:
        slopes = [self._difference(point, probe, step) for step in _STEPS]
        return self._extrapolated(point, probe, slopes, self._loss_noise(point, probe))

    def _units(self, point: Point, probe: Probe) -> list[float]:
        """For each direction, a power of two near the entries that it moves."""
        x = point.values[self._problem.variable]
        return [2.0 ** np.ceil(np.log2(max(_largest(x * each), 1))) for each in probe.directions]

    def _corners(self, point: Point, probe: Probe, step: float) -> list[tuple[int, Point]]:
        """The points of a central difference, with their signs. None if any leaves the domain."""
        x = self._problem.variable
        moves = [
            step * u * d for u, d in zip(self._units(point, probe), probe.directions, strict=True)
        ]
        corners = []
        for signs in product((1, -1), repeat=len(moves)):
            moved = np.asarray(point.values[x] + sum(map(np.multiply, signs, moves)))
            if x.domain is not Domain.REAL and not contains(x.domain, moved):
                return []
            corners.append((prod(signs), point.changed({x: moved})))
        return corners

    def _width(self, point: Point, probe: Probe, step: float) -> float:
        return prod(2 * step * unit for unit in self._units(point, probe))

    def _difference(self, point: Point, probe: Probe, step: float) -> float:
        with suppress(Failure):
            if corners := self._corners(point, probe, step):
                change = sum(
                    sign * float(self._problem.value(at)[probe.output]) for sign, at in corners
                )
                return change / self._width(point, probe, step)
        return np.nan

    def _extrapolated(
        self, point: Point, probe: Probe, slopes: Sequence[float], noise: float
    ) -> Estimate | None:
        """The most accurate Richardson estimate that no smaller step contradicts."""
        differences = np.array(slopes)
        values = (16 * differences[1:] - differences[:-1]) / 15
        rounding = np.array([8 * noise / self._width(point, probe, step) for step in _STEPS[1:]])
        changes = np.abs(np.diff(values))
        errors = np.maximum(changes[:-1], changes[1:]) + rounding[1:-1]
        usable = [
            Estimate(float(values[k]), float(error))
            for k, error in enumerate(errors, 1)
            if (np.abs(values[k:] - values[k]) <= error + rounding[k:]).all()
        ]
        return min(usable, key=lambda each: each.error, default=None)

    def _is_steady(
        self, point: Point, probe: Probe, estimate: Estimate, claimed: float, noise: float
    ) -> bool:
        """A difference is a mean of the derivative over its step. So the claim must be off on all
        sides, at the smallest step that resolves the gap, and by more than its own noise."""
        gap = claimed - estimate.value

        def claim(at: Point) -> float:
            return probe.claimed(self._problem.values(at)[1])

        resolving = (
            s for s in _STEPS[::-1] if _SAFETY * 8 * noise < abs(gap) * self._width(point, probe, s)
        )
        corners = self._corners(point, probe, next(resolving, _STEPS[0]))
        try:
            is_off = all((claim(at) - estimate.value) / gap > 0.5 for _, at in corners)
        except Failure:
            return False
        is_random = abs(claim(point) - claimed) > abs(gap) / 2  # and so not excused as rounding
        return is_off and (is_random or abs(gap) > _SAFETY * self._noise(point, claim, _NEAR))

    def _loss_noise(self, point: Point, probe: Probe) -> float:
        def loss(at: Point) -> float:
            return float(self._problem.value(at)[probe.output])

        measured = (self._noise(point, loss, reach) for reach in (_FAR, _NEAR))
        return max(self._least_noise(point, probe), *measured)

    def _least_noise(self, point: Point, probe: Probe) -> float:
        size = max(abs(float(self._problem.value(point)[probe.output])), self._usual_value)
        return 2 * self._epsilon * size

    def _noise(self, point: Point, function: Callable[[Point], float], reach: float) -> float:
        """The height of a jump of `function` on a ray from the point, as rounding causes.

        Halving towards the largest bend leaves nothing of curves and kinks, but all of a jump.
        It finds the wide stairs of log(1 - p) near p = 1, which look flat to a small step.
        """
        rates = {x: 1 - 0.37 * n % 0.5 for n, x in enumerate(scalable(point))}
        known: dict[float, float] = {}

        def at(t: float) -> float:
            if t not in known:
                known[t] = function(scaled(point, {x: 1 - t * rate for x, rate in rates.items()}))
            return known[t]

        def bend(span: tuple[float, float]) -> float:
            low, high = span
            size = abs(at(low) - 2 * at((low + high) / 2) + at(high))
            return size if np.isfinite(size) else 0

        span, bends = (0.0, 0.93 * reach), []
        with suppress(Failure):
            while span[1] - span[0] > _FINEST:
                middle = sum(span) / 2
                span = max((span[0], middle), (middle, span[1]), key=bend)
                bends.append(bend(span))
        return max(bends[-3:], default=0)


def _largest(array: Floats) -> float:
    return float(np.abs(array[np.isfinite(array)]).max(initial=0))
