"""What a chapter is made of, in no particular output format.

A field of type `Prose` may hold `$maths$`, and text from a user enters one only through `escaped`.
Every other string is plain text, or LaTeX from our own printers, so a user's text can never become
markup.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Prose = str

_RUN = re.compile(r"\$((?:\\.|[^\\$])+)\$|((?:\\.|[^$])+|\$)")


class Standing(StrEnum):
    """How a statement is known."""

    PROVED = "proved"
    REFUTED = "refuted"
    TESTED = "tested"
    MEASURED = "measured"
    CITED = "cited"


class Role(StrEnum):
    """The part that a statement plays in its chapter."""

    CLAIM = "claim"
    RESULT = "result"
    MISTAKE = "mistake"


class Formula(NamedTuple):
    latex: str
    text: str  # the same as a sheet would have it


class Note(NamedTuple):
    """A piece of evidence. Without a `typeset` form, it is shown as code."""

    label: str
    text: str
    typeset: Prose = ""


@dataclass(frozen=True)
class Heading:
    text: Prose


@dataclass(frozen=True)
class Paragraph:
    text: Prose


@dataclass(frozen=True)
class Formulas:
    """Declarations and definitions."""

    lines: tuple[Formula, ...]


@dataclass(frozen=True)
class Statement:
    standing: Standing
    title: Prose
    formula: Formula | None = None
    notes: tuple[Note, ...] = ()
    role: Role = Role.CLAIM
    where: Formula | None = None  # the names that only this formula uses
    correct: Formula | None = None  # what a refuted formula should have been

    @property
    def failed(self) -> bool:
        return (self.standing is Standing.REFUTED) != (self.role is Role.MISTAKE)

    @property
    def lead(self) -> str:
        """The word that goes before the title."""
        return "" if self.role is Role.CLAIM else f"{self.role.capitalize()}:"


class Step(NamedTuple):
    rule: Prose
    formula: Formula
    standing: Standing | None = None  # None when it only restates the step before
    where: Formula | None = None


@dataclass(frozen=True)
class Steps:
    title: str
    steps: tuple[Step, ...]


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


def escaped(text: str) -> Prose:
    return re.sub(r"[\\$]", r"\\\g<0>", text)


def spans(prose: Prose) -> Iterator[tuple[str, bool]]:
    """Each run of text or of maths, with whether it is maths."""
    for maths, text in _RUN.findall(" ".join(prose.split())):
        yield maths or re.sub(r"\\([\\$])", r"\1", text), bool(maths)
