"""A sheet as its author would have it read: its statements in order, between its prose."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from gradproof._errors import InputError
from gradproof._read.sheet import Made, ParsedSheet, Statement
from gradproof._read.source import Source

_FOR_TOOLS = re.compile(
    r"""(?i: noqa | nosec ) \b | (?i: true | false ) \s* ( $ | [:(] )
    | (type | fmt | ruff | flake8 | pylint | pyright | mypy | isort | pragma | vim | gradproof) :
    | (en)?coding [:=] | -\*- | %% | SPDX- | \S+ \.sheet $
    | the\ [\w ]+ :\ (proved | tested) \b | .* \( (proved | tested) \) $  # from `derive`""",
    re.VERBOSE,
)
_TO_SELF = re.compile(r"!|(TODO|FIXME|XXX)\b")
_RULE = re.compile(r"[-=#*~_ ]{3,}")
_HEADING = re.compile(r"#+ +(.*?)[ #]*|[-=]{2,} +(.*?) +[-=]{2,}")
_ITEM = re.compile(r"([-*•]|\d+[.)]|\(?[a-z]\)) ")
_CODE = re.compile(
    r"""assert\ [^$]*[=<>(] | (assume | latex | print) \( | def\ \w+\(
    | for\ [\w, ]+\ in\ (range)? [(\[] .* :$
    | (from\ [\w.]+\ )? import\ [\w.*]+ (\ as\ \w+ | (,\ \w+)*) $
    | \w+ (,\ *\w+)* :\ * ( [A-Z]\w+ [\[(] | (Real | Positive | NonNegative | Unit) $ )
    | \w+ \ *=\ * [^$]* [(\[] $""",
    re.VERBOSE,
)
_LONGEST_TITLE = 120  # characters


@dataclass(frozen=True)
class Text:
    """As it was typed, with any maths still between its dollar signs."""

    kind: Literal["title", "heading", "paragraph", "code"]
    text: str
    line: int


@dataclass(frozen=True)
class Formal:
    """The statements of one line, with the `message` of an assert and the `comment` beside them."""

    made: tuple[Made, ...]
    line: int
    message: str = ""
    comment: str = ""


def outline(sheet: ParsedSheet) -> list[Text | Formal]:
    if (source := sheet.source) is None:
        return []
    comments = source.comments()
    found: list[Text | Formal] = []
    has_begun = False  # a string is the docstring if only imports and comments are before it
    for _, group in groupby(sheet.statements, lambda each: each.syntax.lineno):
        statements = list(group)
        found += _on_one_line(statements, source, comments, has_begun)
        has_begun |= not isinstance(statements[0].syntax, ast.Import | ast.ImportFrom)
    for _, run in groupby(enumerate(comments), lambda each: each[1] - each[0]):
        lines = [line for _, line in run]
        found += _prose(_for_readers([comments[line][1:] for line in lines]), lines[0])
    return sorted(found, key=lambda each: each.line)


def _on_one_line(
    statements: Sequence[Statement], source: Source, comments: dict[int, str], has_begun: bool
) -> Iterator[Text | Formal]:
    """It takes the comments on its lines out of `comments`."""
    first = statements[0].syntax.lineno
    last = statements[-1].syntax.end_lineno or first
    beside = [comments.pop(line) for line in range(first, last + 1) if line in comments]
    comment = " ".join(filter(None, map(_remark, beside)))
    for is_claim, group in groupby(statements, lambda each: isinstance(each.syntax, ast.Assert)):
        together = list(group)
        for each in together:
            match each.syntax:
                case ast.Expr(ast.Constant(str()) as string) if has_begun:
                    yield from _prose(_for_readers(source.string(string).split("\n")), first)
                case ast.Expr(ast.Constant(str()) as string):
                    yield from _docstring(source.string(string).split("\n"), first)
                case ast.FunctionDef():
                    yield Text("code", source.excerpt(first, last), first)
                case ast.Assert(_, message):
                    is_text = isinstance(message, ast.Constant)  # an f-string is never filled in
                    title = source.string(message) if message and is_text else ""
                    yield Formal(each.made, first, title, comment if each is statements[-1] else "")
        if not is_claim and (made := tuple(x for each in together for x in each.made)):
            is_own = together[-1] is statements[-1] and not isinstance(together[-1].syntax, ast.For)
            yield Formal(made, first, comment=comment if is_own else "")


def _remark(comment: str) -> str:
    """Of a comment beside a statement, which may be several, as in `# the data  # noqa`."""
    parts = (part.strip() for part in re.split(r"(?:^|\s)#+(?!\d)", comment))
    hidden = (_FOR_TOOLS.match, _TO_SELF.match, _is_code)
    return " ".join(part for part in parts if part and not any(test(part) for test in hidden))


def _docstring(lines: list[str], line: int) -> Iterator[Text]:
    """The title is its first line or, if that runs on, its first sentence."""
    while lines and not lines[0].strip():
        lines, line = lines[1:], line + 1
    if not lines:
        return
    title, rest = lines[0].strip(), lines[1:]
    if rest and rest[0].strip()[:1].islower():
        whole = re.match(r"(.*?[.?!])(?:\s|$)(.*)", "\n".join(lines), re.DOTALL)
        title, rest = (whole[1], whole[2].split("\n")) if whole else ("", lines)
    if not title or len(title := " ".join(title.split())) > _LONGEST_TITLE:
        yield from _prose(lines, line)
        return
    yield Text("title", re.sub(r"^#+ |(?<!\.)\.$", "", title), line)
    yield from _prose(rest, line + len(lines) - len(rest))


def _prose(lines: Sequence[str], first: int) -> Iterator[Text]:
    """Paragraphs and headings. A blank line or an item of a list starts a paragraph."""
    paragraph: list[str] = []
    start = first
    for number, text in enumerate([*map(str.strip, lines), ""], first):
        if text and " ".join(paragraph).count("$$") % 2:  # a displayed formula goes on
            paragraph.append(text)
            continue
        is_rule = bool(_RULE.fullmatch(text))
        heading = None if is_rule else _HEADING.fullmatch(text)
        is_words = bool(text) and not (heading or is_rule)
        if paragraph and (not is_words or _ITEM.match(text)):
            is_underlined = is_rule and len(paragraph) == 1 and not paragraph[0].endswith(".")
            yield Text("heading" if is_underlined else "paragraph", " ".join(paragraph), start)
            paragraph = []
        if heading:
            yield Text("heading", heading[1] or heading[2] or "", number)
        elif is_words:
            start = start if paragraph else number
            paragraph.append(text)


def _for_readers(lines: Sequence[str]) -> list[str]:
    """With a blank in place of code, of words for a tool, and of a note to the author."""
    kept: list[str] = []
    code_indent, brackets, is_private, is_maths = None, 0, False, False
    for line in lines:
        text, indent = line.strip(), len(line) - len(line.lstrip())
        is_for_tools = bool(_FOR_TOOLS.match(text))
        goes_on = code_indent is not None and (brackets > 0 or indent > code_indent)
        if text and not is_maths and (goes_on or is_for_tools or _is_code(text.lstrip("# "))):
            code_indent = code_indent if goes_on else indent
            brackets += sum(map(text.count, "([")) - sum(map(text.count, ")]"))
        else:
            code_indent, brackets = None, 0
        is_private = bool(_TO_SELF.match(text)) or (is_private and text[:1].islower())
        kept.append("" if code_indent is not None or is_private else text)
        is_maths ^= kept[-1].count("$$") % 2 == 1
    return kept


def _is_code(text: str) -> bool:
    """Whether a comment is a line of a sheet. "Part (a)" and "Note: convex" parse, and are not."""
    if _CODE.match(text):
        return True
    if "=" not in text or text.endswith((".", ",")):
        return False
    try:
        statements = Source(text, "").statements()
    except InputError:
        return False
    match statements:
        case [ast.Assign() | ast.AugAssign() | ast.Expr(ast.Compare(ops=[ast.Eq()])), *_]:
            return True
    return False
