"""Pieces of LaTeX that know when they need brackets, and products of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

_TALL = (r"\frac", r"\sum", r"\begin", r"\left")
_SHORT = 24  # characters of LaTeX that still look well in a fraction


class Binding(IntEnum):
    SUM = 0
    ENTRYWISE = 1  # a \odot b
    OPEN = 2  # takes in whatever follows it, as \sum and \nabla do
    PRODUCT = 3
    RAISED = 4  # takes no superscript: a power, a fraction or a root
    ATOM = 5


class Piece(NamedTuple):
    text: str
    binding: Binding = Binding.ATOM
    plain: bool = False  # a number or a scalar's name

    def at_least(self, binding: Binding) -> str:
        return self.text if self.binding >= binding else bracket(self.text)

    def raised(self, exponent: str) -> Piece:
        return Piece(f"{self.at_least(Binding.ATOM)}^{{{exponent}}}", Binding.RAISED, self.plain)


def is_tall(text: str) -> bool:
    return any(command in text for command in _TALL)


def bracket(text: str) -> str:
    return rf"\left({text}\right)" if is_tall(text) else f"({text})"


def fraction(above: str, below: str) -> Piece:
    return Piece(rf"\frac{{{above}}}{{{below}}}", Binding.RAISED)


def juxtapose(pieces: Sequence[Piece]) -> Piece:
    """The product of the pieces, in their order."""
    if len(pieces) < 2:
        return pieces[0] if pieces else Piece("1")
    *leading, last = pieces
    texts = [piece.at_least(Binding.PRODUCT) for piece in leading] + [last.at_least(Binding.OPEN)]
    text = texts[0] + "".join(_gap(left, right) + right for left, right in pairwise(texts))
    return Piece(text, Binding.OPEN if last.binding == Binding.OPEN else Binding.PRODUCT)


def _gap(left: str, right: str) -> str:
    if right[0].isdigit() or (left[-1].isdigit() and right.startswith(r"\frac")):
        return r" \cdot "
    return r"\, " if left.startswith(r"\mathrm") or right.startswith(r"\mathrm") else " "


@dataclass(frozen=True)
class Term:
    """A product, kept in parts so that its sign and its scalars come first."""

    negative: bool = False
    above: tuple[Piece, ...] = ()
    below: tuple[Piece, ...] = ()
    array: Piece | None = None

    def __neg__(self) -> Term:
        return replace(self, negative=not self.negative)

    def times(self, other: Term, array: Piece | None = None) -> Term:
        """The product. When both terms hold an array, `array` is what those two make."""
        return Term(
            self.negative != other.negative,
            self.above + other.above,
            self.below + other.below,
            array or self.array or other.array,
        )

    def reciprocal(self) -> Term:
        """One over a scalar."""
        below = (self.magnitude(),) if self.below else self.above
        return Term(self.negative, below=below)

    def piece(self) -> Piece:
        magnitude = self.magnitude()
        if self.negative:
            return Piece(f"-{magnitude.at_least(Binding.ENTRYWISE)}", Binding.SUM)
        return magnitude

    def magnitude(self) -> Piece:
        scalars, array = self._scalars(), self.array
        if array is None or not scalars:
            return array or juxtapose(scalars)
        if array.binding == Binding.ATOM and not all(piece.plain for piece in self.below):
            above = juxtapose([*_ordered(self.above), array])
            return fraction(above.text, juxtapose(_ordered(self.below)).text)
        if array.binding == Binding.ENTRYWISE:  # c (a \odot b) is (c a) \odot b
            return Piece(juxtapose([*scalars, Piece(array.text)]).text, Binding.ENTRYWISE)
        return juxtapose([*scalars, array])

    def _scalars(self) -> list[Piece]:
        above, below = _ordered(self.above), _ordered(self.below)
        if not below:
            return above
        after = []
        if all(piece.plain or len(piece.text) < _SHORT / 2 for piece in below):
            small = all(piece.plain for piece in below)
            after = [piece for piece in above if _stands_apart(piece, small)]
            above = [piece for piece in above if piece not in after]
        return [fraction(juxtapose(above).text, juxtapose(below).text), *after]


def _stands_apart(piece: Piece, small_denominator: bool) -> bool:
    """Whether a factor reads better after a fraction than above it."""
    if piece.plain or piece.binding == Binding.SUM:
        return len(piece.text) > _SHORT
    return small_denominator or piece.binding == Binding.OPEN


def _ordered(scalars: Sequence[Piece]) -> list[Piece]:
    """Numbers first, then roots and sums last."""

    def rank(piece: Piece) -> tuple[bool, ...]:
        is_root = piece.text.startswith(r"\sqrt")
        return piece.binding == Binding.OPEN, is_root, not piece.text[0].isdigit()

    return sorted(scalars, key=rank)
