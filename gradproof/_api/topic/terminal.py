"""A chapter as plain text, for a script that is run alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from textwrap import fill

from gradproof._api.topic import blocks


def terminal_text(chapter: blocks.Chapter) -> str:
    title = blocks.plain(chapter.title)
    lines = [title, "=" * len(title)]
    for block in chapter.blocks:
        lines += _lines(block)
    return "\n".join(lines)


def _lines(block: blocks.Block) -> Iterator[str]:
    match block:
        case blocks.Heading(text):
            yield f"\n{text}\n{'-' * len(text)}"
        case blocks.Paragraph(text):
            yield fill(" ".join(text.split()), 100)
        case blocks.Formulas(lines):
            yield from (f"    {line.text}" for line in lines)
        case blocks.Statement(standing, title):
            heading = f"{'FAILED' * block.failed} {block.lead} {title}"
            yield f"{standing:9} {' '.join(heading.split())}"
            yield from (f"{'':9}   {detail}" for detail in _details(block))
        case blocks.Table(header, rows):
            yield from _aligned([header, *rows])


def _details(statement: blocks.Statement) -> Iterator[str]:
    if statement.formula:
        yield statement.formula.text
    if statement.where:
        yield f"Where: {statement.where.text}"
    yield from (f"{note.label}: {note.text}" for note in statement.remarks)
    if statement.correct:
        yield f"The right form: {statement.correct.text}"


def _aligned(rows: Sequence[tuple[str, ...]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "    " + "  ".join(map(str.ljust, row, widths)).rstrip()
