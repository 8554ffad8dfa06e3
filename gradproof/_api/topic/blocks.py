"""What a chapter is made of, in no particular output format.

A field of type `Prose` may hold `$maths$`, and text from a user enters one only through `escaped`.
Every other string is plain text, or LaTeX from our own printers or through `user_latex`, so a
sheet's text can never become markup.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Prose = str
Kind = Literal["png", "svg", "pdf"]

_NUMBER = re.compile(r"([−-]?[\d,.]+(e[+-]\d+)?)?")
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
    is_plain: bool = True  # it needs no assumption, law or unknown function, so notes can state it
    gloss: Prose = ""  # a few words beside it


class Note(NamedTuple):
    """A piece of evidence. Without a `typeset` form, it is shown as code."""

    label: str
    text: str
    typeset: Prose = ""
    folds: bool = False  # a long argument, which a page may hide until it is asked for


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
    for_all: Formula | None = None  # the symbols that first appear in this formula
    where: Formula | None = None  # the names that only this formula uses
    correct: Formula | None = None  # what a refuted formula should have been
    comment: Prose = ""  # the author's, under the formula
    place: str = ""  # such as a.sheet:7

    @property
    def failed(self) -> bool:
        return (self.standing is Standing.REFUTED) != (self.role is Role.MISTAKE)

    @property
    def remarks(self) -> tuple[Note, ...]:
        """All that is said under the formula."""
        if self.for_all is None:
            return self.notes
        return Note("For all", self.for_all.text, f"${self.for_all.latex}$"), *self.notes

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
    title: Prose
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Code:
    title: str
    text: str


@dataclass(frozen=True)
class Table:
    header: tuple[Prose, ...]
    rows: tuple[tuple[Prose, ...], ...]

    @property
    def is_numeric(self) -> list[bool]:
        """For each column, whether it holds only numbers and blanks, and so aligns right."""
        return [all(map(_NUMBER.fullmatch, column)) for column in zip(*self.rows, strict=True)]


@dataclass(frozen=True)
class Plot:
    caption: Prose
    figure: Figure
    _pictures: dict[Kind, bytes] = field(default_factory=dict)

    def picture(self, kind: Kind) -> bytes:
        """Drawn once, so that the process that made the figure can do it."""
        from gradproof._api.topic.figures import picture  # slow, and derivations draw nothing

        if kind not in self._pictures:
            self._pictures[kind] = picture(self.figure, kind)
        return self._pictures[kind]


Block = Heading | Paragraph | Formulas | Statement | Steps | Code | Table | Plot


@dataclass(frozen=True)
class Chapter:
    title: Prose
    blocks: tuple[Block, ...]
    is_read_back: bool = True  # the checker of notes would take its formulas as they are meant

    @property
    def plots(self) -> list[Plot]:
        return [block for block in self.blocks if isinstance(block, Plot)]

    @property
    def statements(self) -> list[Statement]:
        return [block for block in self.blocks if isinstance(block, Statement)]


def escaped(text: str) -> Prose:
    return re.sub(r"[\\$]", r"\\\g<0>", text)


def plain(prose: Prose) -> str:
    """For where nothing can be typeset."""
    return "".join(run.replace("\\", "") if is_maths else run for run, is_maths in spans(prose))


def spans(prose: Prose) -> Iterator[tuple[str, bool]]:
    """Each run of text or of maths, with whether it is maths."""
    for maths, text in _RUN.findall(" ".join(prose.split())):
        yield maths or re.sub(r"\\([\\$])", r"\1", text), bool(maths)
