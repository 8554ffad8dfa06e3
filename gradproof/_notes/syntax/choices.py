"""Every reading of ambiguous notation, found by parsing it again with other choices."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from gradproof import _limits
from gradproof._notes.syntax.statements import Reading
from gradproof._notes.syntax.tokens import TOO_DEEP, Malformed
from gradproof._notes.syntax.tree import Node, Unreadable, children

Option = TypeVar("Option")
UNCLOSED, UNOPENED = "where a bracket closes", "where a bracket opens"  # if it has no partner


class Choices:
    """Takes the first option at each fork, but for the `departures`: an option by fork number."""

    def __init__(self, departures: Mapping[int, int], may_repair: bool = True) -> None:
        self._departures = departures
        self.forks: list[int] = []
        self.taken: list[str] = []
        self.may_repair = may_repair

    def pick(self, question: str, options: Sequence[Option]) -> Option:
        """One of `options`, of which the first is the usual one."""
        distinct = list(dict.fromkeys(options))
        choice = self._departures.get(len(self.forks), 0)
        self.forks.append(len(distinct))
        if choice:
            self.taken.append(question)
        return distinct[choice]


def all_readings(parse: Callable[[Choices], Node]) -> tuple[tuple[Reading, ...], bool]:
    """The readings, those with fewer departures first, and whether these are all."""
    found: dict[Node, Reading] = {}
    pending: deque[dict[int, int]] = deque([{}])
    for _ in range(_limits.READINGS):
        choices = Choices(departures := pending.popleft())
        try:
            tree = shallow(parse(choices))
            found.setdefault(tree, Reading(tree, tuple(dict.fromkeys(choices.taken))))
        except Malformed as fault:
            if not departures:
                return (Reading(Unreadable(str(fault))),), True
        for fork in range(max(departures, default=-1) + 1, len(choices.forks)):
            pending += (departures | {fork: option} for option in range(1, choices.forks[fork]))
        if not pending:
            break
    return tuple(found.values()), not pending


def shallow(tree: Node) -> Node:
    """`tree`, if recursion over it is safe."""
    level = [tree]
    for _ in range(_limits.FORMULA_DEPTH):
        if not (level := [child for node in level for child in children(node)]):
            return tree
    raise Malformed(TOO_DEEP)
