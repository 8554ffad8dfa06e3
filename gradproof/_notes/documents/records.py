"""A document, reduced to what the checker reads."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from gradproof._notes.hints import Hint


class Line(NamedTuple):
    """A line of a file, counted from 1. In a notebook it is also a line of a cell."""

    file: str
    number: int
    cell: int = 0
    in_cell: int = 0


@dataclass(frozen=True, eq=False)
class Formula:
    """Bare delimiters such as `$$` are left out; an environment such as `align` is kept whole."""

    latex: str  # with the author's macros expanded, and without comments
    source: str  # as the author wrote it
    offsets: tuple[int, ...] = field(repr=False)  # in `source`, of each character of `latex`
    lines: tuple[Line, ...] = field(repr=False)  # of each line of `source`
    display: bool = False
    before: str = ""  # the prose since the previous formula or heading
    after: str = ""  # the prose up to the next formula, within the paragraph
    marks: tuple[Hint, ...] = ()
    problem: str = ""  # why `latex` is empty, such as a macro that never ends

    @property
    def file(self) -> str:
        return self.lines[0].file

    @property
    def line(self) -> int:
        return self.lines[0].number

    @property
    def end_line(self) -> int:
        return self.lines[-1].number

    def line_at(self, offset: int) -> Line:
        """Where a character of `latex` was written."""
        return self.lines[self.source.count("\n", 0, self._in_source(offset))]

    def written(self, start: int, end: int) -> str:
        """What the author wrote for `latex[start:end]`, on one line."""
        last = self._in_source(end - 1)
        while end < len(self.offsets) and self.offsets[end] <= last:  # the rest of a macro
            end += 1
        stop = self.offsets[end] if end < len(self.offsets) else len(self.source)
        return " ".join(self.source[self._in_source(start) : stop].split())

    def _in_source(self, offset: int) -> int:
        return self.offsets[max(0, min(offset, len(self.offsets) - 1))] if self.offsets else 0


@dataclass(frozen=True)
class Heading:
    title: str
    level: int  # 1 is the outermost
    line: Line


@dataclass(frozen=True)
class Remark:
    """Something that the reader of the file had to leave out, such as a missing include."""

    message: str
    line: Line


@dataclass(frozen=True)
class Document:
    path: str
    items: tuple[Formula | Hint | Heading, ...]  # in reading order; marks are in their formulas
    remarks: tuple[Remark, ...] = ()

    @property
    def formulas(self) -> list[Formula]:
        return [item for item in self.items if isinstance(item, Formula)]
