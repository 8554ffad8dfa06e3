"""A chapter as plain text, for a script that is run alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from textwrap import fill

from gradproof._api.topic import blocks


def terminal_text(chapter: blocks.Chapter) -> str:
    lines = [chapter.title, "=" * len(chapter.title)]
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
        case blocks.Statement(standing, title, formula, notes, is_mistake):
            heading = f"{'FAILED ' * block.failed}{'Mistake: ' * is_mistake}{title}"
            yield f"{standing:9} {' '.join(heading.split())}"
            details = [formula.text] if formula else []
            said = (
                (note.label, note.formula.text if note.formula else note.text) for note in notes
            )
            details += [f"{label} {text}" for label, text in said if text]
            yield from (f"{'':9}   {detail}" for detail in details)
        case blocks.Table(header, rows):
            yield from _aligned([header, *rows])


def _aligned(rows: Sequence[tuple[str, ...]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "    " + "  ".join(map(str.ljust, row, widths)).rstrip()
