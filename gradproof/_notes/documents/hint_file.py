"""Hints by line number, for a document that cannot be edited."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gradproof._errors import InputError, Place
from gradproof._files import read_text
from gradproof._notes.documents.directives import Switch, parse_hints
from gradproof._notes.documents.marks import Item, span_of_rows, suits, with_mark
from gradproof._notes.documents.records import Document, Formula, Heading, Line
from gradproof._notes.documents.text import Text
from gradproof._notes.hints import Hint, Mark

_ADDRESS = re.compile(
    r"\s*(?:(?P<file>[^\s:$=][^:$=]*\.[A-Za-z]+)\s*:)?\s*"
    r"(?:(?:cell (?P<cell>\d{1,9})\s*:\s*)?(?P<first>\d{1,9})(?:\s*[-–]\s*(?P<last>\d{1,9}))?"
    r"(?:\s*[:：]|\s))?\s*(?:gradproof\s*:)?"
)


@dataclass(frozen=True)
class PlacedHint:
    hint: Hint
    file: str | None  # a real path; None for the document at hand
    cell: int
    first: int  # 0 for the start of the document
    last: int

    def position(self, line: Line) -> int:
        """Negative before its lines, 0 among them, and positive after them."""
        at = (line.cell, line.in_cell) if self.cell else (0, line.number)
        return (at > (self.cell, self.last)) - (at < (self.cell, self.first))


def read_hint_file(path: str) -> list[PlacedHint]:
    placed = []
    for number, line in enumerate(Text(read_text(path), path).content.split("\n"), 1):
        if line.lstrip().startswith("#") or not (address := _ADDRESS.match(line)):
            continue
        place = Place(path, number, address.end(), len(line) - address.end(), line)
        first = int(address["first"] or 0)
        last = int(address["last"] or first)
        found = parse_hints(place)
        if line.strip() and (not found or last < first):
            raise InputError("write a line or a range and then a hint, as in `12-14: skip`", place)
        for hint in found:
            if isinstance(hint, Switch) or (isinstance(hint.directive, Mark) and not first):
                raise InputError("this hint needs its lines, as in `12-14: skip`", hint.place)
            file = address["file"] and _real_path(address["file"], place)
            placed.append(PlacedHint(hint, file, int(address["cell"] or 0), first, last))
    return placed


def _real_path(name: str, place: Place) -> str:
    for path in (os.path.join(os.path.dirname(place.file), name), name):
        if os.path.isfile(path):
            return os.path.realpath(path)
    raise InputError(f"there is no file {name}", replace(place, column=0, width=len(name)))


def with_hints(document: Document, hints: Sequence[PlacedHint]) -> Document:
    items = list(document.items)
    own = os.path.realpath(document.path)
    files = {line.file for item in items for line in _lines(item)}
    real = {file: os.path.realpath(file) for file in files}
    ahead: dict[int, list[Hint]] = {}
    for placed in hints:
        file = placed.file or own
        if file != own and file not in document.included:
            continue
        reached = [
            index
            for index, item in enumerate(items)
            for line in _lines(item)[-1:]
            if real[line.file] == file and placed.position(line) >= 0
        ]
        if isinstance(placed.hint.directive, Mark):
            if not (marked := dict(_marked(items, reached, placed))):
                raise placed.hint.error(f"no formula with a relation is there in {document.path}")
            items = [marked.get(index, item) for index, item in enumerate(items)]
        elif reached or not placed.first:
            index = reached[0] if reached and (placed.first or file != own) else 0
            ahead.setdefault(index, []).append(placed.hint)
        else:
            raise placed.hint.error(f"no formula comes at or after this line of {document.path}")
    merged = [new for index, item in enumerate(items) for new in (*ahead.get(index, ()), item)]
    return replace(document, items=(*merged, *ahead.get(len(items), ())))


def _marked(
    items: Sequence[Item], reached: Sequence[int], placed: PlacedHint
) -> Iterator[tuple[int, Item]]:
    for index in reached:
        if isinstance(formula := items[index], Formula) and suits(placed.hint, formula):
            rows = [row for row, line in enumerate(formula.lines) if placed.position(line) == 0]
            if rows:
                span = span_of_rows(formula, rows[0], rows[-1])
                yield index, with_mark(formula, replace(placed.hint, span=span))


def _lines(item: Item) -> tuple[Line, ...]:
    if isinstance(item, Hint):
        return ()
    return (item.line,) if isinstance(item, Heading) else item.lines
