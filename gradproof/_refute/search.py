"""The order in which points are tried, and when the search gives up."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Literal

import numpy as np
from flint import ctx

from gradproof import _limits
from gradproof._expression.claims import Claim, Comparison, Curvature, Minimiser
from gradproof._expression.nodes import Expr, walk
from gradproof._expression.shapes import are_comparable
from gradproof._refute import sampling
from gradproof._refute.budget import Budget, OverBudget
from gradproof._refute.counterexample import CLEAR, Counterexample
from gradproof._refute.evaluate import Invalid
from gradproof._refute.points import Point
from gradproof._refute.shrink import shrink
from gradproof._refute.thresholds import Thresholds
from gradproof._refute.trials import ComparisonTrial, CurvatureTrial, MinimiserTrial, Trial

_TAME_STYLES = (sampling.generic,) * 4 + (sampling.positive, sampling.small) * 2
_TAME_POINTS = 3
_ROUNDS = 240
_WALK = 3  # thresholds crossed one after another, to reach a region that needs several
_QUICK_STEPS = _limits.REFUTER_STEPS // 8
_IMPROVING_STEPS = 60_000  # for a clearer counterexample, after a faint one
_SHRINK_STEPS = 300_000  # for the sizes, and again for the values


@dataclass(frozen=True)
class NotRefuted:
    """No counterexample at `points` valid points. That never means that the claim is true."""

    points: int
    reason: str

    def __bool__(self) -> bool:
        return False


def refute(
    claim: Claim, effort: Literal["quick", "thorough"] = "thorough", steps: int | None = None
) -> Counterexample | NotRefuted:
    """Look for a counterexample, and shrink it. The same claim always gets the same answer."""
    is_quick = effort == "quick"
    budget = Budget(steps or (_QUICK_STEPS if is_quick else _limits.REFUTER_STEPS))
    trial = trial_of(claim, budget)
    if trial is None:
        return NotRefuted(0, "The shapes do not fit, so there is nothing to evaluate.")
    search = _Search(trial, budget)
    with working_precision(trial.exprs):
        search.quick()
        if search.found or not is_quick:  # a faint counterexample is worth improving
            search.thorough()
        if search.found is None:
            return search.outcome()
        allowance = min(max(_SHRINK_STEPS, 30 * search.last_cost), _limits.REFUTER_STEPS // 3)
        return shrink(trial, search.found, search.rng, allowance)


def fails_at_once(claim: Claim) -> bool:
    """Whether the claim is false at one of a few generic points. Nothing is shrunk."""
    budget = Budget(_QUICK_STEPS)
    trial = trial_of(claim, budget)
    if trial is None:
        return True
    search = _Search(trial, budget)
    with working_precision(trial.exprs):
        search.quick()
    return search.found is not None


@contextmanager
def working_precision(exprs: Sequence[Expr]) -> Iterator[None]:
    """Enough bits to see the smallest constant, after what a deep expression loses."""
    parts = walk(*exprs)
    ratios = (part.value.as_integer_ratio() for part in parts if part.value is not None)
    longest = max((max(map(int.bit_length, ratio)) for ratio in ratios), default=0)
    with ctx.workprec(128 + 2 * longest + min(len(parts) // 2, 256)), np.errstate(all="ignore"):
        yield


def trial_of(claim: Claim, budget: Budget) -> Trial | None:
    match claim:
        case Comparison(left, _, right) if are_comparable(left.shape, right.shape):
            return ComparisonTrial(claim, budget)
        case Curvature():
            return CurvatureTrial(claim, budget)
        case Minimiser(_, variable, point) if point.shape in (variable.shape, ()):
            return MinimiserTrial(claim, budget)
    return None


class _Search:
    """Ends at the first counterexample that floats can show, or else keeps the clearest."""

    def __init__(self, trial: Trial, budget: Budget) -> None:
        self.found: Counterexample | None = None
        self.rng = np.random.default_rng(0)
        self.last_cost = 0  # of the check that gave `found`
        self._trial, self._budget, self._steps = trial, budget, budget.left
        self._reserve = budget.left // 50  # the search ends when fewer steps are left
        self._points = 0
        self._overruns = 0

    def quick(self) -> None:
        """A few points where nothing special happens."""
        valid = 0
        for sizes, style in zip(sampling.tame_sizes(self._trial.exprs), _TAME_STYLES, strict=False):
            before = self._points
            self._try(self._drawn(sizes, style))
            valid += self._points > before
            is_costly = self._steps - self._budget.left > _limits.REFUTER_STEPS // 100
            if self._is_over() or valid >= _TAME_POINTS - is_costly:
                break

    def thorough(self) -> None:
        if self._is_over():
            return
        exprs, precision = self._trial.exprs, ctx.prec
        thresholds = Thresholds(exprs, self._trial.margins(), self._budget)
        targets, literals = cycle(thresholds.exprs), sampling.literals(exprs)
        for turn, sizes in enumerate(islice(sampling.wide_sizes(exprs, self.rng), _ROUNDS)):
            # Scales far from 1, and differences as small as exp(-200), need more bits.
            ctx.prec = precision + 900 * (turn % 7 == 6)
            is_large = max(sizes.values(), default=1) > 3
            style = sampling.generic if is_large else sampling.random_style(self.rng, literals)
            self._try(self._drawn(sizes, style))
            if thresholds.exprs and turn % 2 == 0 and not self._is_over():
                self._try(self._walk(sizes, thresholds, islice(targets, _WALK)))
            if self._is_over():
                break

    def outcome(self) -> NotRefuted:
        if self._points:
            plural = "s" * (self._points != 1)
            return NotRefuted(self._points, f"No counterexample at {self._points} point{plural}.")
        if self._overruns:
            return NotRefuted(0, "No point was tried: the arrays are too large to evaluate.")
        return NotRefuted(0, "No point was found at which the claim is defined.")

    def _drawn(self, sizes: Mapping[str, int], style: sampling.Style) -> Iterator[Point]:
        yield sampling.draw(self._trial.symbols, sizes, style, self.rng, self._budget)

    def _walk(
        self, sizes: Mapping[str, int], thresholds: Thresholds, targets: Iterable[Expr]
    ) -> Iterator[Point]:
        # From integers, the root of a threshold is often a float, so the point lies exactly on it.
        (point,) = self._drawn(sizes, (sampling.integers, sampling.generic)[self.rng.integers(2)])
        for target in sorted(targets, key=lambda _: self.rng.random()):
            around = thresholds.around(target, point, self.rng)
            yield from around
            point = around[self.rng.integers(len(around))] if around else point

    def _try(self, centres: Iterable[Point]) -> None:
        try:
            for centre in filter(Point.is_in_domain, centres):
                for point in filter(Point.is_in_domain, self._trial.candidates(centre, self.rng)):
                    with suppress(Invalid):
                        self._check(point)
                    if self._is_over():
                        return
        except OverBudget:
            self._overruns += 1

    def _check(self, point: Point) -> None:
        before = self._budget.left
        found = self._trial.check(point)
        self._points += 1
        if found and not self.found:
            self._reserve = max(self._reserve, self._budget.left - _IMPROVING_STEPS)
        if found and (not self.found or found.clarity > self.found.clarity):
            self.found, self.last_cost = found, before - self._budget.left

    def _is_over(self) -> bool:
        is_clear = self.found is not None and self.found.clarity >= CLEAR
        return is_clear or self._budget.left < self._reserve
