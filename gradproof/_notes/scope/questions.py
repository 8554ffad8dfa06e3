"""A step that may be a claim, and the answer to it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum, auto
from fractions import Fraction
from functools import cached_property

from gradproof._notes.findings import Remark
from gradproof._notes.scope import facts
from gradproof._notes.scope.history import Definition
from gradproof._notes.scope.probability import is_density
from gradproof._notes.syntax import Reading, Side, tree
from gradproof._notes.syntax.tree import Node


class Stance(Enum):
    """How sure it is that the step is meant to hold for all values."""

    STATED = auto()  # a hint calls it a claim
    CHAINED = auto()  # it carries on a calculation
    ALONE = auto()  # it may as well be an equation to solve
    RESTATED = auto()  # it may as well be a new definition
    TENTATIVE = auto()  # it is a definition or an equation, unless it follows from what precedes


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
    head: Node | None = None  # the first side of its chain
    remark: Remark | None = None  # what a tentative step is otherwise

    @property
    def trees(self) -> tuple[Node, Node]:
        return self.left.tree, self.right.tree

    @cached_property
    def nodes(self) -> list[Node]:
        return [part for side in (self.left, self.right) for part in tree.walk(side.tree)]

    @property
    def is_first(self) -> bool:
        """Whether it begins a statement, and does not carry on a chain."""
        return self.start == self.left.start < self.left.end

    def with_side(self, old: Side, new: Side) -> Question:
        return replace(self, right=new) if old is self.right else replace(self, left=new)

    @property
    def has_derivative(self) -> bool:
        primed = (each.function.primes for each in self.nodes if isinstance(each, tree.Call))
        return any(primed) or any(isinstance(each, tree.Derivative) for each in self.nodes)

    @property
    def is_about_densities(self) -> bool:
        leaves = [leaf for each in self.trees for leaf in facts.leaves(each)]
        return bool(leaves[1:]) and all(isinstance(x, tree.Call) and is_density(x) for x in leaves)


def side_of(node: Node, at: Side | None = None) -> Side:
    """A side that the document did not write."""
    return Side((Reading(node),), at.start if at else 0, at.end if at else 0)


ZERO = side_of(tree.Number(Fraction(0)))  # fits a side of any shape
