r"""The rule behind an ellipsis, as in `a_1 x_1 + a_2 x_2 + \cdots + a_n x_n`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from gradproof._notes.syntax.offsets import Offset, offset, shifted
from gradproof._notes.syntax.tree import (
    Big,
    Blank,
    Derivative,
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
    first = before.pop()
    pairs = _differences(first, last)
    if not (ends := _ends(pairs)):
        return None
    start: Node
    start, stop = ends
    general = _generalised(first, last, index, start)
    while before and before[-1] == _at(general, index, earlier := shifted(start, -1)):
        start = earlier
        before.pop()
    while after and after[0] == _at(general, index, later := shifted(stop, 1)):
        stop = later
        after.pop(0)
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
    if Dots() not in items:
        return list(items)
    may_turn = operator == "sum" or not any(_may_be_a_matrix(x) for y in items for x in walk(y))
    for way in (1, -1) if may_turn else (1,):  # they may count down
        rule = progression(items[::way])
        if rule and not isinstance(rule.general, Negative):  # the signs may alternate
            total = Big(operator, (rule.index,), rule.general, rule.start, rule.stop)
            return [*rule.before, total, *rule.after][::way]
    return list(items)


def _may_be_a_matrix(node: Node) -> bool:
    is_capital = (
        isinstance(node, Name) and node.text[0].isupper() and bool(node.lower or node.upper)
    )
    return is_capital or isinstance(node, Derivative)


def _ends(pairs: Sequence[tuple[Node, Node]]) -> tuple[Number, Node] | None:
    r"""Of one counter that all the pairs follow. `1 + \dots + 2^n` may have another rule."""
    spans: dict[Offset, list[tuple[Number, Node]]] = defaultdict(list)
    for start, stop in pairs:
        first, last = offset(start), offset(stop)
        if not (isinstance(start, Number) and first and last):
            return None
        spans[last.plus(first, -1)].append((start, stop))
    if len(spans) != 1:
        return None
    ((span, alike),) = spans.items()
    is_rising = span.names[0][1] > 0 if span.names else span.step > 0
    return max(alike, key=lambda each: each[0].value) if is_rising else None


def _differs_whole(first: Node, last: Node) -> bool:
    return isinstance(first, Number) or _outline(first) != _outline(last)


def _differences(first: Node, last: Node) -> list[tuple[Node, Node]]:
    if first == last:
        return []
    if _differs_whole(first, last):
        return [(first, last)]
    return [
        x for pair in zip(children(first), children(last), strict=True) for x in _differences(*pair)
    ]


def _generalised(first: Node, last: Node, index: Name, start: Node) -> Node:
    if first == last:
        return first
    if isinstance(first, Number) and isinstance(start, Number):
        return shifted(index, int(first.value - start.value))
    others = children(last)
    return map_children(first, lambda child: _generalised(child, next(others), index, start))


def _outline(node: Node) -> Node:
    return map_children(node, lambda child: Node())


def _step(node: Node, index: Name) -> int | None:
    """The 1 of `i + 1`."""
    found = offset(node)
    return found.step if found and found.names == ((index, 1),) else None


def _at(general: Node, index: Name, value: Node) -> Node:
    if (step := _step(general, index)) is not None:
        return shifted(value, step)
    return map_children(general, lambda child: _at(child, index, value))


def _has_form(item: Node, general: Node, index: Name) -> bool:
    if _step(general, index) is not None or general == item:
        return True
    pairs = zip(children(general), children(item), strict=False)
    return not _differs_whole(general, item) and all(_has_form(b, a, index) for a, b in pairs)
