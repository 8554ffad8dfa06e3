"""What people type in formulas and Python lacks, rewritten as Python line by line."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_right

from gradproof import _limits

INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\x1a"))
# What word processors and input methods put in place of ASCII, one character for one.
PLAIN = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},
    **dict.fromkeys(map(ord, "\u00a0\u2007\u2009\u202f\u3000\f"), ord(" ")),
    **dict.fromkeys(map(ord, "\u2212\u2013"), ord("-")),
    **dict.fromkeys(map(ord, "\u201c\u201d"), ord('"')),
    **dict.fromkeys(map(ord, "\u2018\u2019"), ord("'")),
    **INVISIBLE,
}
DOTS, CROSS = "·⋅∙", "×"  # both become %, which binds as * does and means nothing else here
POWER = "superscript_"  # x² is x.superscript_2, which binds as tightly as a superscript does

_SIGNS = {"≥": ">=", "⩾": ">=", "≤": "<=", "⩽": "<=", "≠": "!=", **dict.fromkeys(DOTS + CROSS, "%")}
_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_HEADER = re.compile(r"\s*(def\s+\w+\s*\(|for\b.*[:(\[,]$)")
_TYPED = re.compile(
    rf"""
    (?P<start> ^|; ) [ \t]* (?P<names> \w++ (?: [ \t]*+ , [ \t]*+ \w++ )++ ) (?= [ \t]*: )
    | (?P<indent> ^[ \t]+ )
    | (?P<comment> \#.* )
    | (?P<power> [{_DIGITS}]+ )
    | (?P<transposed> (?<=[)\]{_DIGITS}]) ᵀ | ⊤ )
    | [{"".join(_SIGNS)}]
    """,
    re.VERBOSE,
)


class Line:
    """`code` is what Python parses of the line that was `typed`, within `depth` blocks."""

    def __init__(self, typed: str, depth: int = 0) -> None:
        self.typed = typed
        pieces, end, length = [" " * depth], 0, depth
        self._starts, self._origins = [0, depth], [0, 0]  # of each run in which the two are alike
        for start, stop, new in (
            edit for found in _TYPED.finditer(typed) for edit in _edits(found)
        ):
            pieces += [typed[end:start], new]
            end, length = stop, length + len(pieces[-2]) + len(new)
            self._starts.append(length)
            self._origins.append(end)
        self.code = "".join([*pieces, typed[end:]])

    def column(self, at: int) -> int:
        """The column as typed of one in the code."""
        run = bisect_right(self._starts, at) - 1
        column = self._origins[run] + at - self._starts[run]
        return min([column, *self._origins[run + 1 : run + 2]])


def lines_of(text: str) -> list[Line]:
    """Indentation means nothing, except below a `def` or a `for`."""
    lines = []
    headers: list[int] = []  # the indentation of each open block
    brackets = 0  # that are open, counted only within blocks
    for typed in re.split(r"\r\n|\r|\n", text.translate(PLAIN)):
        code = typed.partition("#")[0].expandtabs().rstrip()
        indent = len(code) - len(code.lstrip())
        if code and brackets <= 0:
            headers, brackets = [each for each in headers if each < indent], 0
        lines.append(Line(typed, len(headers)))
        if brackets <= 0 and _HEADER.match(code) and len(headers) <= _limits.CALL_DEPTH:
            headers.append(indent)
        brackets += sum(map(code.count, "([{")) - sum(map(code.count, ")]}")) if headers else 0
    return lines


def _edits(found: re.Match[str]) -> list[tuple[int, int, str]]:
    """Spans of the line, each with what replaces it."""
    if found["names"]:  # `x, y` cannot be annotated, and `[x, y][0]` can
        start, stop = found.span("names")
        return [(found.end("start"), start, "["), (stop, stop, "][0]")]
    return [(*found.span(), _as_python(found))]


def _as_python(found: re.Match[str]) -> str:
    if found["power"]:
        return f" .{POWER}{unicodedata.normalize('NFKC', found['power'])} "
    if found["transposed"]:
        return " .T "
    return "" if found["indent"] else found["comment"] or _SIGNS[found[0]]
