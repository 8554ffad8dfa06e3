"""Sums over ranges that differ at an end, rewritten so that they have one range."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gradproof._notes.scope import terms
from gradproof._notes.scope.names import Alphabet
from gradproof._notes.syntax import offsets, tree
from gradproof._notes.syntax.offsets import Offset
from gradproof._notes.syntax.tree import Add, Big, Binary, Name, Node, Product

_PEELED = 2  # terms at each end of a sum


class _Range(NamedTuple):
    letter: Name
    start: Offset
    stop: Offset

    @property
    def kind(self) -> object:
        return self.start.names, self.stop.names


def _range(node: Node) -> _Range | None:
    match node:
        case Big("sum" | "prod", (Name() as index,), _, start, stop, ()):
            first, last = offsets.offset(start), offsets.offset(stop)
            return _Range(index, first, last) if first and last else None
    return None


def with_fixed_indices(trees: Sequence[Node], alphabet: Alphabet) -> list[Node]:
    """A free index that is the limit of a sum is one number, and so a label."""
    nodes = [part for each in trees for part in tree.walk(each) if isinstance(part, Big)]
    limits = terms.names(*(x for each in nodes for x in (each.start, each.stop) if x))
    found = list(trees)
    for index in filter(alphabet.index, dict.fromkeys(limits)):
        found = [terms.with_index(x, index, replace(index, font=terms.FIXED)) for x in found]
    return found


def may_stay_whole(trees: Sequence[Node]) -> bool:
    """A sum from 1 beside one from 0 may only leave out an intercept, which a slice can say."""
    ranges = [x for each in trees for x in map(_range, tree.walk(each)) if x]
    starts, stops = {each.start for each in ranges}, {each.stop for each in ranges}
    is_one_stop = len(stops) == len({each.names for each in stops})
    return starts == {Offset((), 0), Offset((), 1)} and is_one_stop


def in_one_range(trees: Sequence[Node]) -> list[Node]:
    """With the terms that only some sums have written before or after them."""
    trees = [terms.rewritten(each, _telescoped) for each in trees]
    written = {x[1:] for each in trees for x in map(_range, tree.walk(each)) if x}
    if len(written) < 2:
        return list(trees)
    moved = [terms.rewritten(each, _unshifted) for each in trees]
    ranges = [x for each in moved for x in map(_range, tree.walk(each)) if x]
    kinds: dict[object, list[_Range]] = defaultdict(list)
    for each in ranges:
        kinds[each.kind].append(each)
    scripts = [
        offsets.offset(x) for name in terms.names(*moved) for x in (*name.lower, *name.upper)
    ]

    def peeled(node: Node) -> Node:
        if not (own := _range(node)):
            return node
        assert isinstance(node, Big)
        alike = kinds.get(own.kind, [own])
        start, stop = max(x.start.step for x in alike), min(x.stop.step for x in alike)
        if len({each.stop for each in alike}) > 1:  # a term that stands alone is not in the rest
            stop = min(stop, *(x.step - 1 for x in scripts if x and x.names == own.stop.names), 0)
        before, after = range(own.start.step, start), range(stop + 1, own.stop.step + 1)
        is_empty = own.start.names == own.stop.names and stop < start
        if not (before or after) or max(len(before), len(after)) > _PEELED or is_empty:
            return node
        ends = [Offset(own.start.names, step) for step in before]
        ends += [Offset(own.stop.names, step) for step in after]
        rest = replace(
            node, start=own.start._replace(step=start).node, stop=own.stop._replace(step=stop).node
        )
        parts = (rest, *(terms.with_index(node.body, own.letter, each.node) for each in ends))
        return Add(parts) if node.operator == "sum" else Product(parts)

    return [terms.rewritten(each, peeled) for each in moved]


def _telescoped(node: Node) -> Node:
    """A sum of `F(t) - F(t - 1)` or `log(F(t) / F(t - 1))`, or a product of such quotients."""
    if not (own := _range(node)):
        return node
    assert isinstance(node, Big) and node.start and node.stop
    match node.operator, node.body:
        case ("sum", Add((first, tree.Negative(second)))) | ("prod", Binary("/", first, second)):
            pass
        case "sum", tree.Call(Name("log" | "ln"), (Binary("/", first, second),)):
            pass
        case _:
            return node
    for step, (a, b) in ((-1, (node.stop, node.start)), (1, (node.start, node.stop))):
        if (
            terms.with_index(first, own.letter, offsets.shifted(own.letter, step))
            == second
            != first
        ):
            ends = {
                first: terms.with_index(first, own.letter, a),
                second: terms.with_index(second, own.letter, b),
            }
            return terms.replaced(node.body, ends)
    return node


def _unshifted(node: Node) -> Node:
    """The sum of `x_{t+1}` from 0 as that of `x_t` from 1."""
    if not (own := _range(node)):
        return node
    assert isinstance(node, Big) and node.start and node.stop
    scripts = (
        offsets.offset(x) for name in terms.names(node.body) for x in (*name.lower, *name.upper)
    )
    step = max((x.step for x in scripts if x and (own.letter, 1) in x.names), default=0)
    if not step:
        return node
    body = terms.with_index(node.body, own.letter, offsets.shifted(own.letter, -step))
    start, stop = (offsets.shifted(each, step) for each in (node.start, node.stop))
    return replace(node, body=body, start=start, stop=stop)
