"""How far the sums and functions of a side reach."""

from __future__ import annotations

from gradproof._notes.reading.choices import Choices
from gradproof._notes.reading.context import Assumed, Caveat, Frame
from gradproof._notes.reading.tensors import Tensor
from gradproof._notes.scope.calls import bracketings, settled
from gradproof._notes.scope.history import Scope
from gradproof._notes.syntax.statements import Side
from gradproof._notes.syntax.tree import Node


def side_value(side: Side, frame: Frame) -> Tensor:
    """A definition keeps the brackets with which it was proved."""
    if (known := frame.scope.history.brackets.get(id(side))) is not None:
        return frame.value(settled(known, frame.scope))
    return frame.value(side_tree(side, frame.scope, frame.choices, frame.assumed))


def side_tree(side: Side, scope: Scope, choices: Choices, assumed: Assumed) -> Node:
    """The side, in one of the ways that its sums and brackets can be read."""
    trees, costs = bracketings(side, scope)
    if side.doubt or not side.exhaustive:
        caveats = assumed.doubts if side.exhaustive else assumed.unsure
        caveats.append(Caveat(side.doubt or "It can be bracketed in too many ways."))
    if len(trees) == 1:
        return trees[0]
    chosen = choices.choose(("reach", side.start, len(trees)), list(enumerate(costs)))
    assumed.brackets[id(side)] = side.readings[chosen].tree
    if costs[chosen]:
        words = " and ".join(side.readings[chosen].choices) or "it"
        assumed.departures.append(Caveat(f"brackets settle {words} that way"))
    return trees[chosen]
