"""The search through the readings of a formula, the most plausible first.

A reading is made by running the reader once. Wherever the notation leaves something open, the
reader asks `Choices.choose`. Each other answer starts another run, which is made only when no
cheaper reading is left.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Generic, TypeVar

from gradproof import _limits

PLAUSIBLE = 1  # a reading may cost this much more than the best, and still be what was meant
PROVABLE = 2  # with old declarations set aside; a costlier reading is not what was written
FAR_FETCHED = 3  # costlier readings are not tried
_RUN = 10  # the work of starting a run

Option = TypeVar("Option")
Outcome = TypeVar("Outcome")


class Choices:
    """The answers of one run. `cost` measures how unusual they are."""

    def __init__(self, given: Mapping[Hashable, int]) -> None:
        self.taken = dict(given)
        self.cost = 0
        self.work = 0  # the parts that the run has read
        self.others: dict[
            Hashable, list[tuple[int, int]]
        ] = {}  # answers not taken, with their costs
        self.log: list[Hashable] = []  # the keys, as often as they were asked
        self.idle: set[Hashable] = set()  # keys whose other answers would not change the outcome
        self._asked: dict[Hashable, int] = {}

    def choose(self, key: Hashable, options: Sequence[tuple[Option, int]]) -> Option:
        """One of the options, each with its cost. One key always gets one answer."""
        self.log.append(key)
        if key not in self._asked:
            if key not in self.taken:
                order = sorted(range(len(options)), key=lambda number: options[number][1])
                self.others[key] = [
                    (number, self.cost + options[number][1]) for number in order[1:]
                ]
                self.taken[key] = order[0]
            self._asked[key] = self.taken[key]
            self.cost += options[self.taken[key] % len(options)][1]
        return options[self._asked[key] % len(options)][0]

    def either(self, key: Hashable, cost: int = 0) -> bool:
        """False in the usual reading, and true in another."""
        return self.choose(key, [(False, 0), (True, cost)])

    def charge(self, key: Hashable, cost: int) -> None:
        """For something unusual that follows from earlier answers."""
        self.choose(key, [(None, cost)])


@dataclass
class Search(Generic[Outcome]):
    """Lower `ceiling` while iterating to end it sooner."""

    run: Callable[[Choices], Outcome]
    fixed: Mapping[Hashable, int] = field(default_factory=dict)  # answers that are not questioned
    ceiling: int = FAR_FETCHED
    work: int = _limits.STEP_WORK  # what is left of it

    def __iter__(self) -> Iterator[tuple[Choices, Outcome]]:
        ticket = count()
        # Among equally costly readings, those with fewer unusual answers come first.
        waiting: list[tuple[int, int, int, dict[Hashable, int], tuple[Choices, Outcome] | None]]
        waiting = [(0, 0, next(ticket), dict(self.fixed), None)]
        while waiting and waiting[0][0] <= self.ceiling:
            _, turns, _, given, made = heapq.heappop(waiting)
            if made:
                yield made
            elif self.work > 0:
                choices = Choices(given)
                made = choices, self.run(choices)
                self.work -= choices.work + _RUN
                if not turns:  # the plainest reading is always looked at
                    self.ceiling = max(self.ceiling, choices.cost)
                heapq.heappush(waiting, (choices.cost, turns, next(ticket), given, made))
                settled = dict(given)  # the runs that change an answer keep the earlier ones
                for key, others in choices.others.items():
                    if key in choices.idle:
                        continue
                    for number, cost in others:
                        other = {**settled, key: number}
                        heapq.heappush(waiting, (cost, turns + 1, next(ticket), other, None))
                    settled[key] = choices.taken[key]
