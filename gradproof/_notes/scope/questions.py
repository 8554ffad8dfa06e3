"""A step that may be a claim, and the answer to it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from fractions import Fraction
from functools import cached_property

from gradproof._notes.scope.history import Definition
from gradproof._notes.syntax import Reading, Side, tree
from gradproof._notes.syntax.tree import Node


class Stance(Enum):
    """How sure it is that the step is meant to hold for all values."""

    STATED = auto()  # a hint calls it a claim
    CHAINED = auto()  # it carries on a calculation
    ALONE = auto()  # it may as well be an equation to solve
    RESTATED = auto()  # it may as well be a new definition


@dataclass(frozen=True, eq=False)
class Question:
    position: int
    left: Side
    relation: str
    right: Side
    stance: Stance
    start: int  # where the step begins in its formula
    conditions: tuple[Node, ...] = ()  # written with it
    hidden: Definition | None = None  # what it defines, which it must not be checked against

    @property
    def trees(self) -> tuple[Node, Node]:
        return self.left.tree, self.right.tree

    @cached_property
    def nodes(self) -> list[Node]:
        return [part for side in (self.left, self.right) for part in tree.walk(side.tree)]


def side_of(node: Node, at: Side | None = None) -> Side:
    """A side that the document did not write."""
    return Side((Reading(node),), at.start if at else 0, at.end if at else 0)


def side_with(side: Side, change: Callable[[Node], Node]) -> Side:
    readings = tuple(replace(each, tree=change(each.tree)) for each in side.readings)
    return replace(side, readings=readings)


ZERO = side_of(tree.Number(Fraction(0)))  # fits a side of any shape
