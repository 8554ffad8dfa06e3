"""A sheet's text: parsed with `ast`, never executed, and able to point at its own parts."""

from __future__ import annotations

import ast
import io
import re
import tokenize
import unicodedata
import warnings
from bisect import bisect_right
from collections import Counter
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from textwrap import dedent

from gradproof import _limits
from gradproof._errors import InputError, Place
from gradproof._read.typography import INVISIBLE, Line, lines_of

_BAD_CLAIMS = 20  # with syntax errors, after which the file is refused: each costs a parse
_CLAIM = re.compile(r"assert\b")
_STATEMENT = re.compile(r"assert\b|\w+\s*:|\[[\w, ]+\]\[0\]\s*:|\w+\s+=[^=]")
_BAD_ESCAPE = re.compile(r"(?<=\\)[xuUN]")  # Python would refuse a docstring with \xi
_QUOTED = re.compile(
    r"""(?P<comment> \#[^\n]* )
    | (?P<prefix> \b[A-Za-z]{1,2} )? (?P<quote> "{3} | '{3} | ["'] )
      (?P<body> (?: \\. | [^\\] )*? ) (?P=quote)""",
    re.VERBOSE | re.DOTALL,
)
_NOT_OPERATORS = frozenset("()[],=")

LAMBDA_HINT = "lambda is a Python keyword, so write lam or λ"

_HINTS = {
    r"\blambda\b": LAMBDA_HINT,
    r"^assert\b[^=]*?[\w)\]]\s*=\s[^=]*$|^assert\b[^=(]*\w=[^=]*$": "a claim compares with ==",
    "⁻": "write inv(A) for the inverse of a matrix, and 1/x for that of each entry",
}

Located = ast.expr | ast.stmt | ast.keyword


class Source:
    def __init__(self, text: str, file: str) -> None:
        if len(text) > _limits.FILE_BYTES:
            raise InputError(f"{file}: larger than the limit of {_limits.FILE_BYTES:,} bytes")
        self.file = file
        self._lines = lines_of(text)
        self._code = [_BAD_ESCAPE.sub("q", line.code) for line in self._lines]
        self._text = text

    def statements(self, bad_claims: list[InputError] | None = None) -> list[ast.stmt]:
        """Given `bad_claims`, an assert that does not parse is left out, and its error is added."""
        self._check_characters()
        lines = list(self._code)
        longest = self._check_size("\n".join(lines))
        while bad_claims is not None and len(bad_claims) < _BAD_CLAIMS:
            try:
                return self._parsed(lines, longest)
            except InputError as error:
                if not error.place or not (span := _claim_around(lines, error.place.line - 1)):
                    raise
                lines[span] = [""] * len(lines[span])
                bad_claims.append(error)
        return self._parsed(lines, longest)

    def _parsed(self, lines: list[str], longest: int) -> list[ast.stmt]:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return [s for each in ast.parse("\n".join(lines)).body for s in _one_by_one(each)]
        except SyntaxError as error:
            line = min(error.lineno or 1, len(self._lines))
            cause = error.msg.split(";")[0]
            code = self._code[line - 1].partition("#")[0]
            cause += "".join(f"; {hint}" for sign, hint in _HINTS.items() if re.search(sign, code))
            if isinstance(error, IndentationError):
                cause = "the only blocks are def and for, whose lines are indented"
            column = max((error.offset or 1) - 1, 0)
            raise InputError(f"syntax error: {cause}", self._place(line, column, 1)) from None
        except (RecursionError, MemoryError):
            cause = "this statement is nested too deeply; split it into definitions"
            raise InputError(cause, self._place(longest, 0, 1)) from None

    def place(self, part: Located) -> Place:
        line = self._lines[part.lineno - 1]
        end = part.end_col_offset if part.end_lineno == part.lineno else None
        column = _column(line, part.col_offset)
        return Place(self.file, part.lineno, column, _column(line, end) - column, line.typed)

    def error(self, part: Located, cause: str) -> InputError:
        return InputError(cause, self.place(part))

    def segment(self, first: ast.expr, last: ast.expr) -> str:
        """The text from one node to another, as typed, on one line and without comments."""
        start, end = (first.lineno, first.col_offset), (last.end_lineno, last.end_col_offset)
        return self._between(start, end)

    def string(self, part: ast.expr) -> str:
        """The text of a string as it was typed. A backslash is itself, unless all are doubled."""
        ends = (part.lineno, part.col_offset), (part.end_lineno or 0, part.end_col_offset)
        start, end = (self._starts[n - 1] + _column(self._lines[n - 1], at) for n, at in ends)
        written = ""
        for found in _QUOTED.finditer(self._plain, start, end):
            body = self._original[slice(*found.span("body"))]
            if "r" not in (found["prefix"] or "").lower():
                has_command = re.search(r"(?<!\\)\\[A-Za-z]", body)  # so its author doubles none
                escape = (
                    r"""\\(?:(["'])|(?<!\\\\)\n)""" if has_command else r"""\\(?:([\\"'])|\n)"""
                )
                body = re.sub(escape, r"\1", body)
            written += body
        return written

    def comments(self) -> dict[int, str]:
        """By line, each as it was typed, with its #."""
        found = (x for x in _QUOTED.finditer(self._plain) if x["comment"])
        return {
            bisect_right(self._starts, x.start()): self._original[slice(*x.span())] for x in found
        }

    def excerpt(self, first: int, last: int) -> str:
        return dedent("\n".join(line.typed for line in self._lines[first - 1 : last]))

    @cached_property
    def _original(self) -> str:
        """With the dashes and quotation marks that the lines have lost, at the same columns."""
        return re.sub(r"\r\n?", "\n", self._text.translate(INVISIBLE))

    @cached_property
    def _plain(self) -> str:
        return "\n".join(line.typed for line in self._lines)

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((len(line.typed) + 1 for line in self._lines), initial=0))

    def operator(self, part: ast.BinOp) -> str:
        """As it was typed."""
        start = part.left.end_lineno or 0, part.left.end_col_offset or 0
        return self._between(start, (part.right.lineno, part.right.col_offset)).strip("() \t")

    def _between(self, start: tuple[int, int], end: tuple[int | None, int | None]) -> str:
        lines = self._lines[start[0] - 1 : end[0]]
        texts = [line.typed for line in lines]
        texts[-1] = texts[-1][: _column(lines[-1], end[1])]
        texts[0] = texts[0][_column(lines[0], start[1]) :]
        return " ".join(text.partition("#")[0].strip("\\ \t") for text in texts)

    def _place(self, number: int, column: int, width: int) -> Place:
        line = self._lines[number - 1]
        return Place(self.file, number, line.column(column), width, line.typed)

    def _check_characters(self) -> None:
        for number, line in enumerate(self._code, 1):
            if found := re.search("[\0\ud800-\udfff]", line):
                place = self._place(number, found.start(), 1)
                raise InputError("this is not a text file: it holds a null or broken byte", place)

    def _check_size(self, code: str) -> int:
        """Refuse what would exhaust the parser. Gives the first line of the longest statement."""
        brackets = operators = first_line = 0
        lengths: Counter[int] = Counter()
        with suppress(tokenize.TokenError, SyntaxError):  # the parser words these better
            for token in tokenize.generate_tokens(io.StringIO(code).readline):
                if token.type == tokenize.NEWLINE:
                    operators = first_line = 0
                if token.type not in (tokenize.OP, tokenize.NAME):
                    continue
                first_line = first_line or token.start[0]
                lengths[first_line] += 1
                brackets += (token.string in ("(", "[", "{")) - (token.string in (")", "]", "}"))
                operators += token.type == tokenize.OP and token.string not in _NOT_OPERATORS
                if brackets > _limits.BRACKET_DEPTH:
                    cause = f"brackets nest past the limit of {_limits.BRACKET_DEPTH}"
                elif operators > _limits.OPERATORS:
                    cause = f"this statement is past the limit of {_limits.OPERATORS:,} operators"
                else:
                    continue
                raise InputError(cause, self._place(*token.start, 1))
        return max(lengths, key=lengths.__getitem__, default=1)


def _column(line: Line, offset: int | None) -> int:
    """As typed, given the parser's offset in bytes of the code. None is the end of the line."""
    return line.column(len(line.code.encode()[:offset].decode()))


def _one_by_one(statement: ast.stmt) -> list[ast.stmt]:
    """A declaration for each name of `x, y: Real[n]`."""
    match statement:
        case ast.AnnAssign(ast.Subscript(ast.List(names)), domain, None):
            targets = [name for name in names if isinstance(name, ast.Name)]
            if targets == names:
                declarations = (ast.AnnAssign(name, domain, None, 1) for name in targets)
                return [ast.copy_location(each, statement) for each in declarations]
    return [statement]


def _claim_around(lines: list[str], at: int) -> slice | None:
    """The lines of the assert that holds this one: those that its brackets keep open."""
    start = next((k for k in range(at, -1, -1) if _STATEMENT.match(lines[k])), None)
    if start is None or not _CLAIM.match(lines[start]):
        return None
    end, depth = start, 0
    while end == start or (end < len(lines) and not _STATEMENT.match(lines[end])):
        code = lines[end].partition("#")[0].rstrip()
        depth += sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
        end += 1
        if depth <= 0 and not code.endswith("\\"):
            break
    # An open bracket must not swallow a definition, nor the rest of a line after a semicolon.
    inside = "\n".join(line.partition("#")[0] for line in lines[start:end])
    is_cut_off = depth > 0 and re.search(r"\n\w+\s*=[^=]", inside)
    return slice(start, end) if at < end and ";" not in inside and not is_cut_off else None


def identifier(name: str) -> str:
    """A name given outside a sheet, spelled as the parser spells it."""
    return unicodedata.normalize("NFKC", name)
