"""Markdown for Jupyter, in which only our own LaTeX is maths and all else is inert text."""

from __future__ import annotations

import re
from collections.abc import Iterable

from gradproof._printing.phrases import pieces

_ACTIVE = re.compile(r"[^\w ,;()]|_")
_DELIMITERS = "$\\"


def displayed(equations: Iterable[str]) -> str:
    """Lines of LaTeX as one displayed formula."""
    return "$$\\begin{gathered}\n" + " \\\\\n".join(equations) + "\n\\end{gathered}$$"


def prose(words: str) -> str:
    """A sentence, with the formulas that it remembers typeset."""
    return "".join(f"${latex()}$" if latex else _escaped(text) for text, latex in pieces(words))


def formulas(words: str) -> str:
    """Only the formulas that the words remember, displayed."""
    found = [latex() for _, latex in pieces(words) if latex]
    return displayed(found) if found else ""


def code(text: str) -> str:
    return f"<code>{_escaped(text)}</code>"


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def _escaped(text: str) -> str:
    def entity(found: re.Match[str]) -> str:
        written = f"&#{ord(found[0])};" if found[0].isprintable() else " "
        # MathJax reads the finished page, and pairs no delimiters across elements.
        return f"<span>{written}</span>" if found[0] in _DELIMITERS else written

    return _ACTIVE.sub(entity, text)
