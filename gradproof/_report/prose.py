"""The words of a sheet as prose. Only what is valid maths between dollar signs is typeset."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from gradproof._api.topic import blocks
from gradproof._errors import InputError
from gradproof._printing import user_latex

Warn = Callable[[str], None]

# As in Pandoc, so that "$5 or $6" is no formula.
_INLINE = re.compile(r"\\\$|\$(?![\s$])((?:\\.|[^\\$])+)(?<!\s)\$(?!\d)")
_DISPLAYED = re.compile(r"(?<!\\)\$\$([^$]+)\$\$")


def sentence(typed: str, warn: Warn) -> blocks.Prose:
    prose, end = "", 0
    typed = _DISPLAYED.sub(lambda found: f"${found[1].strip()}$", " ".join(typed.split()))
    for found in _INLINE.finditer(typed):
        prose += blocks.escaped(typed[end : found.start()]) + _inline(found, warn)
        end = found.end()
    return prose + blocks.escaped(typed[end:])


def _inline(found: re.Match[str], warn: Warn) -> blocks.Prose:
    if found[1] is None:
        return blocks.escaped("$")
    try:
        latex = user_latex.maths(found[1])
    except InputError as error:
        warn(_shown_as_text(found[0], error))
        return blocks.escaped(found[0])
    return f"${latex}$" if latex else ""


def paragraphs(typed: str, warn: Warn) -> Iterator[blocks.Block]:
    """A formula between double dollar signs gets a line of its own."""
    for position, part in enumerate(_DISPLAYED.split(typed)):
        if position % 2:
            yield _displayed(part, warn)
        elif part.strip():
            yield blocks.Paragraph(sentence(part, warn))


def _displayed(typed: str, warn: Warn) -> blocks.Block:
    try:
        rows = user_latex.rows(typed)
    except InputError as error:
        warn(_shown_as_text(f"$${typed}$$", error))
        return blocks.Paragraph(blocks.escaped(f"$${typed}$$"))
    return blocks.Formulas(tuple(blocks.Formula(row, row, is_plain=False) for row in rows))


def _shown_as_text(typed: str, error: InputError) -> str:
    excerpt = typed if len(typed) <= 60 else f"{typed[:57]}..."
    return f"{excerpt} is shown as text, since {error.cause}"
