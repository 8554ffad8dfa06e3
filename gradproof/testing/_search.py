"""The search for a point where finite differences contradict the claim."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from gradproof._expression.nodes import Expr, size_names
from gradproof._refute.points import Point, settled
from gradproof.testing import _points
from gradproof.testing._calling import Failure
from gradproof.testing._differences import Contradiction, Judge
from gradproof.testing._problem import Problem, WrongShape
from gradproof.testing._strategies import points
from gradproof.testing._survey import as_input_error

_EXAMPLES = 40
_LARGEST_DRAWN = 4
_DRAWN_ENTRIES = 500  # of one point; Hypothesis gives up on much more
_SWEPT_ENTRIES = 2_000_000  # of all points together
_SHRINKS = 150
# How code turns down a point that is extreme, or outside the domain of a function.
_DECLINING = (ArithmeticError, ValueError, AssertionError)


class Search:
    def __init__(self, problem: Problem, judge: Judge) -> None:
        self._problem, self._judge = problem, judge
        self.points = 0  # at which the claim was seen to hold

    def among(self, candidates: Iterable[Point]) -> Contradiction | None:
        """The first contradiction, shrunk. Raises `WrongShape` when a shape is wrong somewhere."""
        for point in filter(Point.is_in_domain, candidates):
            try:
                found = self._judge.examine(point)
            except Failure as failure:
                is_excused = failure.function is self._problem.loss or 1 in point.sizes.values()
                if is_excused or isinstance(failure.error, _DECLINING):
                    continue
                raise as_input_error(failure) from failure.error
            if isinstance(found, Contradiction):
                return self._shrunk(found)
            self.points += found
        return None

    def candidates(self, constants: Sequence[float]) -> Iterator[Point]:
        problem = self._problem
        if problem.weight(dict.fromkeys(problem.sizes, _LARGEST_DRAWN)) <= _DRAWN_ENTRIES:
            # Hypothesis refuses to start inside one of its own tests, unless on another thread.
            with ThreadPoolExecutor(1) as thread:
                drawn = thread.submit(_from_hypothesis, tuple(problem.symbols)).result()
            yield from drawn
        rng, left = np.random.default_rng(0), _SWEPT_ENTRIES
        for sizes, style in _points.wide(problem.sizes, constants, rng):
            if problem.fits(sizes) and problem.weight(sizes) <= left:
                left -= problem.weight(sizes)
                yield _points.drawn(problem.symbols, sizes, style, rng)

    def _shrunk(self, found: Contradiction) -> Contradiction:
        tries = iter(range(_SHRINKS))

        def improved(simpler: Iterable[Point]) -> Contradiction | None:
            for point, _ in zip(filter(Point.is_in_domain, simpler), tries, strict=False):
                with suppress(Failure, WrongShape):
                    if isinstance(smaller := self._judge.examine(point), Contradiction):
                        return smaller
            return None

        for name in self._problem.sizes:
            while smaller := improved(_with_fewer(found.point, name)):
                found = smaller
        for x in self._problem.symbols:
            value = found.point.values[x]
            rounded = [
                np.zeros_like(value),
                np.ones_like(value),
                *(value.round(n) for n in (0, 1, 2, 4)),
            ]
            simpler = (np.asarray(settled(x.domain, each + 0.0)) for each in rounded)
            found = improved([found.point.changed({x: each}) for each in simpler]) or found
        return found


def _with_fewer(point: Point, name: str) -> Iterator[Point]:
    """The point cut down along one size, from either end, boldest first."""
    size = point.sizes[name]
    for count in sorted({1, *(size - size // 2**n for n in range(1, 12))} - {size}):
        for kept in (slice(count), slice(-count, None)):
            values = {
                x: np.array(value[tuple(kept if n == name else slice(None) for n in x.shape)])
                for x, value in point.values.items()
            }
            yield Point({**point.sizes, name: count}, values)


def _from_hypothesis(symbols: tuple[Expr, ...]) -> list[Point]:
    """Drawn first and examined later, so that the user's code never runs inside Hypothesis."""
    import hypothesis
    from hypothesis import strategies as st

    # Into a wider range Hypothesis would mix constants from whichever modules are loaded.
    digits, powers = st.integers(-99, 99), st.sampled_from((-5, -4, -6, -3, -8, 0))
    elements = st.builds(lambda digit, power: digit * 2.0**power, digits, powers)
    found: list[Point] = []

    @hypothesis.settings(
        max_examples=_EXAMPLES,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(
        points(
            symbols, dict.fromkeys(size_names(*symbols), st.integers(1, _LARGEST_DRAWN)), elements
        )
    )
    def collect(point: Point) -> None:
        found.append(point)

    collect()
    return found
