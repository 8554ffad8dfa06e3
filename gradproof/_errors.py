"""The errors that gradproof raises on purpose."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass

_EXCERPT = 100  # characters of a long line shown on each side of the caret


@dataclass(frozen=True)
class Place:
    """A span of one line of a file. `line` counts from 1 and `column` from 0."""

    file: str
    line: int
    column: int
    width: int
    text: str

    def excerpt(self) -> str:
        """The line, with carets under the span."""
        start = max(0, self.column - _EXCERPT)
        shown = self.text[start : self.column + _EXCERPT].replace("\t", " ")
        shown = "".join(char if char.isprintable() else "?" for char in shown)
        before, after = shown[: self.column - start], shown[self.column - start :]
        carets = "^" * max(1, _cells(after[: self.width]))
        return f"  {shown}\n  {' ' * _cells(before)}{carets}"


class InputError(ValueError):
    """Input that gradproof cannot accept, with the cause and, when known, the place."""

    def __init__(self, cause: str, place: Place | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.place = place

    def __str__(self) -> str:
        if self.place is None:
            return self.cause
        place = self.place
        heading = f"{place.file}:{place.line}:{place.column + 1}: error: {self.cause}"
        return f"{heading}\n{place.excerpt()}"


class ShapeError(InputError):
    """Operands whose shapes do not fit. In a claim this is a refutation, elsewhere bad input."""


class InternalError(RuntimeError):
    """Two independent parts of gradproof disagree, so no answer can be trusted."""


def _cells(text: str) -> int:
    """The width of `text` in a terminal."""
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)
