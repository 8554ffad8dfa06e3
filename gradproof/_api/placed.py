"""What `check` reports beside a sheet's claims. Nothing here loads the readers of notes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from gradproof._api.verdicts import CheckedClaim
from gradproof._checking.result import Verdict
from gradproof._files import notes_format

_EXCERPT = 70  # characters shown of each end of a long step
_COMMENTS = {"latex": "% gradproof: {}", "rst": ".. gradproof: {}"}


@dataclass(frozen=True, kw_only=True)
class NoteClaim(CheckedClaim):
    """One step of a formula in notes."""

    cell: int | None = None
    cell_line: int | None = None
    latex: str = ""  # the step, with the author's macros expanded
    reading: str = ""  # as a sheet would state it
    hint: str = ""  # what would settle a skip
    on_purpose: bool = False

    @property
    def hint_comment(self) -> str:
        comment = _COMMENTS.get(notes_format(self.file) or "", "<!-- gradproof: {} -->")
        return comment.format(self.hint)

    def details(self) -> list[str]:
        """With the right formula in the author's notation, and the hint ready to paste."""
        evidence = replace(self, correct=self.correct_latex or self.correct)
        lines = CheckedClaim.details(evidence)
        if self.reading and self.verdict is Verdict.REFUTED:
            lines.append(f"Read as: {'; '.join(self.reading.splitlines())}")
        if self.hint:
            lines.append(f"Hint: {self.hint_comment}")
        return lines

    def __str__(self) -> str:
        verdict = f"{self.verdict} (wrong on purpose)" if self.on_purpose else self.verdict
        source = self.source if self.verdict is Verdict.REFUTED else _shortened(self.source)
        heading = f"{self.file}:{self.line}: {verdict}  {_in_cell(self)}{source}"
        return "\n  ".join([heading, *self.details()])


@dataclass(frozen=True, kw_only=True)
class NoteRemark:
    """A relation in notes that is taken as given, and so is not checked."""

    file: str
    line: int
    end_line: int
    source: str
    role: str  # such as "definition"
    reading: str = ""
    latex: str = ""  # with the author's macros expanded
    cell: int | None = None
    cell_line: int | None = None

    @property
    def reason(self) -> str:
        article = "an" if self.role[0] in "aeiou" else "a"
        return f"Not checked: taken as {article} {self.role}."

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.role}  {_in_cell(self)}{_shortened(self.source)}"


@dataclass(frozen=True)
class Notice:
    file: str
    line: int
    message: str
    cell: int | None = None
    cell_line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: notice  {_in_cell(self)}{self.message}"


@dataclass(frozen=True)
class NoteFault:
    """An error of our own, which cost one step."""

    file: str
    line: int
    error: Exception


class Finding(NamedTuple):
    """It names its formula by number, which holds in another process too."""

    item: int  # in `Document.items`; one past the last for a notice about no formula
    start: int  # in that formula
    what: NoteClaim | NoteRemark | Notice | NoteFault


def _shortened(source: str) -> str:
    if len(source) <= 2 * _EXCERPT:
        return source
    return f"{source[:_EXCERPT]} ... {source[-_EXCERPT:]}"


def _in_cell(found: NoteClaim | NoteRemark | Notice) -> str:
    return f"(cell {found.cell}, line {found.cell_line})  " if found.cell else ""
