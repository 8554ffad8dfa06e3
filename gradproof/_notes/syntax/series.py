r"""The rule behind an ellipsis, as in `a_1 x_1 + a_2 x_2 + \cdots + a_n x_n`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from gradproof._notes.syntax.tree import (
    Add,
    Big,
    Dots,
    Name,
    Negative,
    Node,
    Number,
    children,
    map_children,
    walk,
)


@dataclass(frozen=True)
class Progression:
    """The items are `before`, then `general` for `index` from `start` to `stop`, then `after`."""

    general: Node
    index: Name
    start: Node
    stop: Node
    before: tuple[Node, ...] = ()
    after: tuple[Node, ...] = ()


def progression(items: Sequence[Node]) -> Progression | None:
    """The rule of items with one ellipsis, if those on each side of it differ only in a counter."""
    gaps = [position for position, item in enumerate(items) if item == Dots()]
    if len(gaps) != 1 or not 0 < gaps[0] < len(items) - 1:
        return None
    before, (last, *after) = list(items[: gaps[0]]), items[gaps[0] + 1 :]
    used = {part.text for item in items for part in walk(item) if isinstance(part, Name)}
    index = Name(next((letter for letter in "ijklrs" if letter not in used), "index"))
    differences: list[tuple[Node, Node]] = []
    general = _generalised(before.pop(), last, index, differences)
    if len(set(differences)) != 1:
        return None
    start, stop = differences[0]
    if not isinstance(start, Number) or start.value.denominator != 1 or not _ends(start, stop):
        return None
    while before and before[-1] == _at(general, index, earlier := Number(start.value - 1)):
        start = earlier
        before.pop()
    # An item of the same form that is left over shows another step, as in x_1, x_3, ..., x_n.
    if any(_has_form(item, general, index) for item in (*before[-1:], *after[:1])):
        return None
    return Progression(general, index, start, stop, tuple(before), tuple(after))


def gathered(operator: str, items: Sequence[Node]) -> list[Node]:
    """Terms or factors, with those that an ellipsis continues made one "sum" or "prod"."""
    rule = progression(items)
    if rule is None or isinstance(rule.general, Negative):  # the signs may alternate
        return list(items)
    total = Big(operator, (rule.index,), rule.general, rule.start, rule.stop)
    return [*rule.before, total, *rule.after]


def _ends(start: Number, stop: Node) -> bool:
    r"""Whether counting up by one ends here. `1 + \dots + 2^n` may have another rule."""
    return stop.value > start.value if isinstance(stop, Number) else isinstance(stop, Name | Add)


def _generalised(first: Node, last: Node, index: Name, found: list[tuple[Node, Node]]) -> Node:
    if first == last:
        return first
    if isinstance(first, Number) or _outline(first) != _outline(last):
        found.append((first, last))
        return index
    others = children(last)
    return map_children(first, lambda child: _generalised(child, next(others), index, found))


def _outline(node: Node) -> Node:
    return map_children(node, lambda child: Node())


def _at(general: Node, index: Name, value: Node) -> Node:
    return value if general == index else map_children(general, lambda c: _at(c, index, value))


def _has_form(item: Node, general: Node, index: Name) -> bool:
    differences: list[tuple[Node, Node]] = []
    _generalised(general, item, index, differences)
    return all(first == index for first, _ in differences)
