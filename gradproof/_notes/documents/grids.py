"""The cells of reStructuredText's grid tables and simple tables."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from gradproof._notes.documents.text import Text

BORDER = r"^[ \t]*\+(?:[-=]+\+)+[ \t]*$"
TABLE = rf"{BORDER}(?:\n[ \t]*[|+].*)*"

SIMPLE_BORDER = r"^[ \t]*=+(?: +=+)+[ \t]*$"
SIMPLE_END = rf"{SIMPLE_BORDER}(?=\n[ \t]*$|\Z)"


def cells(text: Text, start: int, end: int) -> Iterator[Text]:
    """Row by row. Each keeps its lines and columns, with blanks for what stands to its left."""
    top, lines = text.row(start), text.content[start:end].split("\n")
    rules = [row for row, line in enumerate(lines) if re.match(BORDER, line)]
    for above, below in pairwise([*rules, len(lines)]):
        band = lines[above + 1 : below]
        # A bar is a wall only under a corner, and only if it runs through all the lines.
        corners = [found.start() for found in re.finditer(r"\+", lines[above])][:-1]
        walls = [at for at in corners if all(line[at : at + 1] in ("|", "+") for line in band)]
        for column in zip(*(_split(line, walls or [-1]) for line in band), strict=True):
            yield Text("\n".join(column), text.file, text.lines[top + above + 1 : top + below])


def simple_cells(text: Text, start: int, end: int) -> Iterator[Text]:
    """A row goes on until a line has something at the left edge of the table."""
    top, lines = text.row(start), text.content[start:end].split("\n")
    edge, *columns = (found.start() for found in re.finditer("=+", lines[0]))
    rows = [row for row, line in enumerate(lines) if line[edge : edge + 1].strip()]
    for above, below in pairwise([*rows, len(lines)]):
        first = above + (not lines[above].strip("=- "))
        band = lines[first:below]
        # Text that runs through a gap spans two columns.
        walls = [at for at in columns if not any(line[at - 1 : at].strip() for line in band)]
        for left, right in pairwise([0, *walls, None] if band else []):
            cell = (" " * (left or 0) + line[left:right].rstrip() for line in band)
            yield Text("\n".join(cell), text.file, text.lines[top + first : top + below])


def _split(line: str, walls: list[int]) -> list[str]:
    line = line.rstrip().removesuffix("|")
    spans = pairwise([*walls, len(line)])
    return [" " * (left + 1) + line[left + 1 : right].rstrip() for left, right in spans]
