"""How far the sums and functions of a side reach."""

from __future__ import annotations

from gradproof._notes.reading.context import Caveat, Frame
from gradproof._notes.reading.tensors import Tensor
from gradproof._notes.scope.calls import settled
from gradproof._notes.syntax.statements import Side
from gradproof._notes.syntax.tree import Big, Node, walk


def side_value(side: Side, frame: Frame) -> Tensor:
    """The side, in one of the ways that its sums and brackets can be read."""
    trees, costs = frame.scope.remembered(id(side), lambda: _readings(side, frame))[1:]
    chosen = frame.choices.choose(("reach", id(side)), list(enumerate(costs)))
    if costs[chosen]:
        words = " and ".join(side.readings[chosen].choices) or "it"
        frame.context.departures.append(Caveat(f"brackets settle {words} that way"))
    if not side.exhaustive:
        frame.context.doubts.append(Caveat("It can be bracketed in too many ways."))
    return frame.value(trees[chosen])


def _readings(side: Side, frame: Frame) -> tuple[Side, list[Node], list[int]]:
    """The side itself, which keeps its `id` in use, then its trees and their costs."""
    trees = [settled(reading.tree, frame.scope) for reading in side.readings]
    strays = [_strays(each, frame) for each in trees]
    return side, trees, [int(n != strays.index(min(strays))) for n in range(len(trees))]


def _strays(node: Node, frame: Frame) -> int:
    """How many terms are left outside the sum whose index they use."""
    sums = [part for part in walk(node) if isinstance(part, Big)]
    letters = {frame.alphabet.index(each) for part in sums for each in part.variables}

    def uses(part: Node) -> int:
        return sum(frame.alphabet.index(each) in letters - {None} for each in walk(part))

    inner = {id(each) for part in sums for each in walk(part.body)}
    return uses(node) - sum(uses(part) for part in sums if id(part) not in inner)
