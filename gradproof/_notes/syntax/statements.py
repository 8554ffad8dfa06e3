"""What a formula says: statements, each a chain of sides. Offsets count characters of its text."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from gradproof._notes.syntax.tree import Node


@dataclass(frozen=True)
class Reading:
    """One way to read a side. `choices` says in words where it departs from the first way."""

    tree: Node
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Side:
    r"""The text from `start` up to `end`, between two relations.

    It has several `readings`, the most usual first, when the notation leaves open how far a sum,
    a derivative, `\log` or `/` reaches. When they are too many, not all are listed and the side
    is not `exhaustive`. A side that cannot be parsed has one reading, an `Unreadable`.

    With a `doubt`, the author may mean what no reading says. If that could turn a sign, the side
    is not exhaustive either.
    """

    readings: tuple[Reading, ...]
    start: int
    end: int
    exhaustive: bool = True
    doubt: str = ""
    latex: str = ""

    def changed(self, change: Callable[[Node], Node]) -> Side:
        readings = tuple(replace(each, tree=change(each.tree)) for each in self.readings)
        return replace(self, readings=readings)

    @property
    def tree(self) -> Node:
        """The most usual reading."""
        return self.readings[0].tree


@dataclass(frozen=True)
class Link:
    r"""The relation between two sides.

    `relation` is "=", ":=" (also `\triangleq` and `\overset{def}{=}`), "=:", "equiv", "<-", "->",
    "approx", "propto", "sim", "!=", "<", "<=", ">", ">=", "<<", ">>", "succ", "succeq", "prec",
    "preceq", "in", "notin", "subset", "perp", ":", or "convex" and "concave" for the words in
    `J \text{ is convex in } w`. What is written over or under it, as in `\overset{!}{=}` or
    `\xlongequal{y \in \{0, 1\}}`, is `note` as LaTeX, and also `given` when it is a relation.
    """

    relation: str
    note: str = ""
    given: tuple[Node, ...] = ()


@dataclass(frozen=True)
class Statement:
    r"""A chain: `links[k]` joins `sides[k]` to `sides[k + 1]`. A lone expression has no links.

    `connective` joins it to the statement before: "" (none, a new row, a comma or a wide space),
    "implies", "iff", "where", "subject to", "and", "or", or "text" for other words.
    `conditions` restrict it: `\text{if } y = 1`, `\forall i`, `(j = 1, \dots, n)`, `, i \ne k`.
    Each is a `Relation`, a `Logic`, the names after `\forall`, or an `Unreadable`.
    `remarks` are the words beside it that were not understood, such as "by the chain rule".
    """

    sides: tuple[Side, ...]
    links: tuple[Link, ...] = ()
    connective: str = ""
    conditions: tuple[Node, ...] = ()
    remarks: tuple[str, ...] = ()
