"""Substitution in syntax trees."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from gradproof._notes.syntax import tree
from gradproof._notes.syntax.offsets import offset
from gradproof._notes.syntax.tree import Add, Big, Call, Name, Node

BOLD = ("bold", "arrow")
MARKED = "marked"  # the font of a variable of a density, once its index is set apart
FIXED = "fixed"  # the font of an index that has one value throughout a step, and so is a label


def rewritten(node: Node, change: Callable[[Node], Node]) -> Node:
    """`change` gets each part after its children."""
    return change(tree.map_children(node, lambda child: rewritten(child, change)))


def with_index(node: Node, letter: Name, value: Node) -> Node:
    """With `value` for each free `letter`: `x_{t-1}` at `t + 1` is `x_t`."""
    if node == letter:
        return value
    if letter not in tree.walk(node):
        return node
    if isinstance(node, Big):
        if letter in node.variables:  # only its limits are outside it
            start, stop = (x and with_index(x, letter, value) for x in (node.start, node.stop))
            return replace(node, start=start, stop=stop)
        for own in [x for x in node.variables if isinstance(x, Name) and x in tree.walk(value)]:
            node = _renamed(node, own, replace(own, primes=own.primes + 2))
    changed = tree.map_children(node, lambda child: with_index(child, letter, value))
    if isinstance(changed, Call) and not isinstance(changed.function, Name):
        return replace(changed, function=letter)
    found = offset(changed) if isinstance(changed, Add) else None
    is_of_indices = found and not any(name.lower or name.upper for name, _ in found.names)
    return found.node if found and is_of_indices else changed


def _renamed(node: Big, old: Name, new: Name) -> Big:
    return replace(
        node,
        variables=tuple(new if each == old else each for each in node.variables),
        body=with_index(node.body, old, new),
        conditions=tuple(with_index(each, old, new) for each in node.conditions),
    )


def plain(node: Node) -> Node:
    """Without what two spellings of one thing may differ in: bold type, and kinds of brackets."""
    return node.cached(_plain)


def _plain(node: Node) -> Node:
    part = tree.map_children(node, plain)
    if isinstance(part, Name) and part.font in BOLD:
        return replace(part, font="")
    return replace(part, opening="(", certain=True) if isinstance(part, Call) else part


def values(node: Node) -> list[Node]:
    """`node` and its parts, parents first, without subscripts, limits and names of functions."""
    return node.cached(_values)


def _values(node: Node) -> list[Node]:
    return [node, *(each for part in operands(node) for each in values(part))]


def operands(node: Node) -> tuple[Node, ...]:
    match node:
        case Name():
            return ()
        case Call():
            return node.arguments
        case Big() | tree.Expectation():
            return (node.body,)
        case tree.Derivative() | tree.Bars() | tree.Evaluated():
            return (node.operand,)
        case tree.Entry():
            return (node.base,)
    return tuple(tree.children(node))


def map_operands(node: Node, change: Callable[[Node], Node]) -> Node:
    """`node` with each of its `operands` changed."""
    match node:
        case Name():
            return node
        case Call():
            return replace(node, arguments=tuple(map(change, node.arguments)))
        case Big() | tree.Expectation():
            return replace(node, body=change(node.body))
        case tree.Derivative() | tree.Bars() | tree.Evaluated():
            return replace(node, operand=change(node.operand))
        case tree.Entry():
            return replace(node, base=change(node.base))
    return tree.map_children(node, change)


def names(*nodes: Node) -> list[Name]:
    """All of them, in subscripts too."""
    return [part for node in nodes for part in tree.walk(node) if isinstance(part, Name)]


def replaced(node: Node, parts: Mapping[Node, Node]) -> Node:
    """Whole operands only, so not in subscripts or limits."""
    return parts.get(node) or map_operands(node, lambda each: replaced(each, parts))


def only_difference(left: Node, right: Node) -> tuple[Node, Node] | None:
    """The one pair of operands that differ, if the two are alike otherwise."""
    if len({plain(map_operands(each, lambda _: Node())) for each in (left, right)}) > 1:
        return None
    pairs = zip(operands(left), operands(right), strict=True)
    differing = [(a, b) for a, b in pairs if plain(a) != plain(b)]
    return differing[0] if len(differing) == 1 else None
