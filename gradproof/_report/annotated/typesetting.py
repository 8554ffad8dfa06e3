"""Typesetting other people's LaTeX. What cannot be typeset is shown as it was written."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from markupsafe import Markup

from gradproof._printing.phrases import pieces
from gradproof._report import mathml

_LONGEST = 20_000  # characters
_TOKEN = re.compile(r"\\(?:begin|end)\{[^{}]*\}|\\\\(?:\[[\d. -]+[a-z]{2}\])?|\\[A-Za-z]+|\\.|.")
_LINED = re.compile(r"\\(begin|end)\{((fl)?align|gather|split|multline|eqnarray)\w*\*?\}")
_UNKNOWN = re.compile(r">\\[A-Za-z]")
_QUOTED = re.compile(r"\$([^$]+)\$")
# Spellings that the converter lacks.
_RESPELLED = [
    (r"\\(label|tag\*?)\s*\{[^{}]*\}|\\(nonumber|notag|nolimits|displaystyle)\b", ""),
    (r"(?<=\\begin\{alignat\})\{\d\}|(?<=\\begin\{alignat\*\})\{\d\}", ""),
    (r"\\([RNZ])\1?(?![A-Za-z])", r"\\mathbb{\1}"),
    (r"([_^])([+-])", r"\1{\2}"),
    (r"\\(bm|pmb)(?![A-Za-z])", r"\\boldsymbol"),
    (r"\\(mathbbm|mathds)(?![A-Za-z])", r"\\mathbb"),
    (r"\\arg(min|max)(?![A-Za-z])", r"\\operatorname{arg\1}"),
    (r"\\operatorname\*", r"\\operatorname"),
    (r"\\xlongequal(\[[^\]]*\])?\{((?:[^{}]|\{[^{}]*\})*)\}", r"\\overset{\2}{=}"),
    (r"\\([lg]eq)slant", r"\\\1"),
    (r"\\coloneqq?(?![A-Za-z])", ":="),
]


def inline(latex: str) -> Markup:
    return _typeset(mathml.inline, _respelled(latex))


def lines(latex: str) -> list[Markup]:
    """The rows of an alignment, each of which may wrap on a narrow screen."""
    return [_typeset(mathml.displayed, row) for row in _rows(_respelled(latex)) if row.strip()]


def sentence(words: str) -> Markup:
    return Markup().join(
        inline(part.latex()) if part.latex else part.text for part in pieces(words)
    )


def diagnosis(words: str) -> Markup:
    """It quotes formulas between dollars."""
    parts = enumerate(_QUOTED.split(words))
    return Markup().join(inline(part) if number % 2 else part for number, part in parts)


def _respelled(latex: str) -> str:
    for pattern, spelling in _RESPELLED:
        latex = re.sub(pattern, spelling, latex) if len(latex) < _LONGEST else latex
    return " ".join(latex.split())


def _rows(latex: str) -> Iterator[str]:
    row: list[str] = []
    depth = 0
    for token in _TOKEN.findall(latex):
        if depth == 0 and token.startswith("\\\\"):
            yield "".join(row)
            row = []
        elif depth == 0 and (token == "&" or _LINED.fullmatch(token)):
            row.append(" ")
        else:
            row.append(token)
            depth += token in ("{", r"\left") or token.startswith(r"\begin{")
            depth -= token in ("}", r"\right") or token.startswith(r"\end{")
    yield "".join(row)


def _typeset(convert: Callable[[str], str], latex: str) -> Markup:
    written = Markup("<code>{}</code>").format(latex)
    # The converter would expand a definition without any limit.
    if len(latex) >= _LONGEST or re.search(r"\\(def|(re)?new[a-z]+|Declare\w+)\b", latex):
        return written
    try:
        typeset = convert(latex)
    except Exception:  # its errors have no common base
        return written
    return written if _UNKNOWN.search(typeset) else Markup(typeset)
