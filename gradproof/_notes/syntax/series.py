r"""The rule behind an ellipsis, as in `a_1 x_1 + a_2 x_2 + \cdots + a_n x_n`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from gradproof._notes.syntax.tree import (
    Add,
    Big,
    Blank,
    Dots,
    Matrix,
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
    items = _with_digits_apart(items)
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


def grid(matrix: Matrix) -> tuple[Progression, Progression] | None:
    """The rules down and across a matrix with dots in both directions. The first has the entry."""
    written = [row for row in matrix.rows if any(x not in (Dots(), Blank()) for x in row)]
    entries = _with_digits_apart([each for row in written for each in row])
    rows = iter(entries)
    rules = {row: progression([next(rows) for _ in row]) for row in written}
    across = [each for each in rules.values() if each and not (each.before or each.after)]
    if len(across) < len(rules) or len({(x.index, x.start, x.stop) for x in across}) != 1:
        return None
    down = progression(
        [rule.general if (rule := rules.get(row)) else Dots() for row in matrix.rows]
    )
    return (down, across[0]) if down and not (down.before or down.after) else None


def _with_digits_apart(items: Sequence[Node]) -> list[Node]:
    """Beside `a_{1n}`, the 11 of `a_{11}` is two subscripts."""
    paired = {x.text for item in items for x in walk(item) if isinstance(x, Name) and x.lower[1:]}

    def apart(node: Node) -> Node:
        match node:
            case Name(text, lower=(Number(value),)) if text in paired and value in range(11, 100):
                return replace(node, lower=tuple(Number(Fraction(x)) for x in divmod(value, 10)))
        return map_children(node, apart)

    return [*map(apart, items)] if paired else list(items)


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
