"""LaTeX and Unicode as a flat list of commands and characters."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from gradproof._notes.syntax.vocabulary import ACCENTS, SYMBOLS

_LEXEME = re.compile(
    r"\\[A-Za-z]+|\\.|\s+|<=>|:=|=:|==|=>|<=|>=|<<|>>|\.\.\.?|&(?:lt|gt|amp);"
    r"|(?<=\s)!=|(?<=[ijk])!=(?=\s*[ijkl]\s*(?:$|[},)\\]))"  # n!= is a factorial
    r"|(?P<thousands>(?<=\d)(?<!\D0)(?<!^0)(?:,|\{,\}|\\,)(?=000(?!\d)))|.",
    re.DOTALL,
)
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&amp;": "&"}
_STYLES = {"BOLD": r"\mathbf", "DOUBLE-STRUCK": r"\mathbb", "SCRIPT": r"\mathcal"}
_SCRIPTS = {"<super>": "^", "<sub>": "_"}


class Lexeme(NamedTuple):
    text: str
    start: int
    end: int


def lex(latex: str) -> list[Lexeme]:
    """Unicode mathematics comes out as the LaTeX that it stands for: `x²` as `x^{2}`."""
    lexemes: list[Lexeme] = []
    script = ""
    for match in _LEXEME.finditer(latex):
        if match["thousands"]:
            continue
        text = " " if match[0].isspace() else _ENTITIES.get(match[0], match[0])
        previous, script = script, _script(text)
        spelled = list(_spelled(text))
        if script and script == previous:
            lexemes.pop()
            spelled = [*spelled, "}"]
        elif script:
            spelled = [script, "{", *spelled, "}"]
        elif accent := _accent(spelled[-1]):
            base = spelled[:-1] or [lexemes.pop().text if lexemes else " "]
            spelled = [accent, *base]
        lexemes += (Lexeme(each, *match.span()) for each in spelled)
    return lexemes


def _script(text: str) -> str:
    if len(text) > 1 or text.isascii():
        return ""
    return _SCRIPTS.get(unicodedata.decomposition(text).partition(" ")[0], "")


def _accent(char: str) -> str:
    if char == "\u20d7":
        return r"\vec"
    return f"\\{ACCENTS[char]}" if len(char) == 1 and char in ACCENTS else ""


def _spelled(text: str) -> Iterator[str]:
    if len(text) > 1 or text.isascii() or text in SYMBOLS:
        yield text
        return
    plain = unicodedata.normalize("NFKD", text)
    if unicodedata.decomposition(text).startswith("<font>"):
        name = unicodedata.name(text)
        yield from [command for style, command in _STYLES.items() if style in name][:1]
    elif "\u2044" in plain:
        above, below = plain.split("\u2044")
        yield from (r"\frac", "{", *above, "}", "{", *below, "}")
        return
    elif len(plain) > 1 and not _accent(plain[1:]):
        plain = text
    yield from plain
