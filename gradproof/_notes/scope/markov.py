"""The Markov property, as the past that a density may be given without changing."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from gradproof._notes.scope import probability, terms
from gradproof._notes.syntax import offsets
from gradproof._notes.syntax.offsets import Offset
from gradproof._notes.syntax.tree import Call, Name, Node, Relation, walk


def _time(node: Node) -> Offset | None:
    """The t of `x_t` and of `x_{1:t}`."""
    if not isinstance(node, Name) or len(node.lower) != 1 or node.upper:
        return None
    (script,) = node.lower
    is_range = isinstance(script, Relation) and script.relations == (":",)
    return offsets.offset(
        script.operands[-1] if isinstance(script, Relation) and is_range else script
    )


def _lag(later: Node, earlier: Node) -> int | None:
    first, second = _time(later), _time(earlier)
    gap = first and second and first.plus(second, -1)
    return gap.step if gap and not gap.names else None


def _pair(node: Node) -> tuple[Name, Name] | None:
    """The a and b of `p(a | b)`, if each is about one time."""
    if not (isinstance(node, Call) and probability.is_density(node)) or probability.is_normal(node):
        return None
    own = probability.density(node)
    match own.subjects, own.given:
        case (Name(lower=(first,)) as subject,), (Name(lower=(second,)) as given,):
            return (subject, given) if offsets.offset(first) and offsets.offset(second) else None
    return None


def states(nodes: Iterable[Node]) -> set[str]:
    """The letters x of which a document has `p(x_t | x_{t-1})`."""
    pairs = filter(None, map(_pair, nodes))
    return {a.text for a, b in pairs if a.text == b.text and _lag(a, b) == 1}


def with_past(trees: Sequence[Node], letters: Collection[str]) -> list[Node]:
    """With `p(x_t | x_{t-1})` and `p(y_t | x_t)` given the past that other densities are given."""
    calls = [x for each in trees for x in walk(each) if isinstance(x, Call)]
    given = (
        x for call in filter(probability.is_density, calls) for x in probability.density(call).given
    )
    known = {terms.plain(x): x for x in given if isinstance(x, Name)}

    def is_past(node: Name, subject: Name, state: Name) -> bool:
        if node.text in letters:  # only the start is surely earlier, and no range
            is_start = node.lower == (Offset((), 0).node,) and _time(state) != Offset((), 0)
            return is_start and node.text == state.text == subject.text
        return _lag(subject, node) == 1 and isinstance(node.lower[0], Relation)

    def widened(node: Node) -> Node:
        if not (pair := _pair(node)) or not isinstance(node, Call):
            return node
        subject, state = pair
        is_step = subject.text == state.text and _lag(subject, state) == 1
        is_seen = subject.text not in letters and _lag(subject, state) == 0
        past = [x for x in known.values() if is_past(x, subject, state)]
        if state.text not in letters or not (is_step or is_seen) or len(past) != 1:
            return node
        arguments = (*node.arguments[:2], *past, *node.arguments[2:])
        return replace(node, arguments=arguments, separators=("|", ",", *node.separators[1:]))

    return [terms.rewritten(each, widened) for each in trees]
