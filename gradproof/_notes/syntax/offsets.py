"""The arithmetic of indices such as `t - 1`."""

from __future__ import annotations

from collections import Counter
from fractions import Fraction
from typing import NamedTuple

from gradproof._notes.syntax.tree import Add, Name, Negative, Node, Number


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
