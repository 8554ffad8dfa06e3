"""What a chapter is made of, in no particular output format.

A field of type `Prose` comes from a script and may hold `$maths$`. Every other string is plain
text, or LaTeX from our own printers, so a user's text can never become markup.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Prose = str


class Standing(StrEnum):
    """How a statement is known."""

    PROVED = "proved"
    REFUTED = "refuted"
    TESTED = "tested"
    MEASURED = "measured"
    CITED = "cited"


class Formula(NamedTuple):
    latex: str
    text: str  # the same for a terminal


class Note(NamedTuple):
    label: str
    text: str = ""
    formula: Formula | None = None


@dataclass(frozen=True)
class Heading:
    text: Prose


@dataclass(frozen=True)
class Paragraph:
    text: Prose


@dataclass(frozen=True)
class Formulas:
    lines: tuple[Formula, ...]


@dataclass(frozen=True)
class Statement:
    standing: Standing
    title: Prose
    formula: Formula | None = None
    notes: tuple[Note, ...] = ()
    is_mistake: bool = False

    @property
    def failed(self) -> bool:
        return (self.standing is Standing.REFUTED) != self.is_mistake


@dataclass(frozen=True)
class Steps:
    title: str
    steps: tuple[Note, ...]


@dataclass(frozen=True)
class Code:
    title: str
    text: str


@dataclass(frozen=True)
class Table:
    header: tuple[Prose, ...]
    rows: tuple[tuple[Prose, ...], ...]


@dataclass(frozen=True)
class Plot:
    caption: Prose
    figure: Figure


Block = Heading | Paragraph | Formulas | Statement | Steps | Code | Table | Plot


@dataclass(frozen=True)
class Chapter:
    title: str
    blocks: tuple[Block, ...]

    @property
    def statements(self) -> list[Statement]:
        return [block for block in self.blocks if isinstance(block, Statement)]


def spans(prose: Prose) -> Iterator[tuple[str, bool]]:
    """Each run of text or of maths, with whether it is maths."""
    for position, run in enumerate(" ".join(prose.split()).split("$")):
        if run:
            yield run, position % 2 == 1
