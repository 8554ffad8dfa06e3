"""Substitution in syntax trees, with the arithmetic of indices such as `t - 1`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Add, Big, Call, Name, Negative, Node, Number

BOLD = ("bold", "arrow")
MARKED = "marked"  # the font of a variable of a density, once its index is set apart
FIXED = "fixed"  # the font of an index that has one value throughout a step, and so is a label


class Offset(NamedTuple):
    """A sum of names and an integer."""

    names: tuple[tuple[Name, int], ...]  # each with its coefficient
    step: int

    def plus(self, other: Offset, sign: int = 1) -> Offset:
        counts = Counter(dict(self.names))
        counts.update({name: sign * count for name, count in other.names})
        names = sorted(counts.items(), key=lambda each: (-each[1], each[0].text, each[0].primes))
        return Offset(tuple(each for each in names if each[1]), self.step + sign * other.step)

    @property
    def node(self) -> Node:
        terms: list[Node] = [
            name if count > 0 else Negative(name)
            for name, count in self.names
            for _ in range(abs(count))
        ]
        if self.step or not terms:
            size = Number(Fraction(abs(self.step)))
            terms.append(Negative(size) if self.step < 0 else size)
        return Add(tuple(terms)) if terms[1:] else terms[0]


def offset(node: Node | None) -> Offset | None:
    match node:
        case Name():
            return Offset(((node, 1),), 0)
        case Number(value) if value.denominator == 1:
            return Offset((), int(value))
        case Negative(operand) if inner := offset(operand):
            return Offset((), 0).plus(inner, -1)
        case Add(terms) if all(parts := list(map(offset, terms))):
            total = Offset((), 0)
            for part in filter(None, parts):
                total = total.plus(part)
            return total
    return None


def shifted(node: Node, step: int) -> Node:
    found = offset(node)
    if found is None or node == Name("infty"):
        return node
    return found.plus(Offset((), step)).node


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
