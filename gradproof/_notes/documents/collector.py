"""What the reader of each format hands its finds to, in reading order."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from gradproof._errors import InputError
from gradproof._notes.documents.directives import Switch, parse_hints
from gradproof._notes.documents.files import Files
from gradproof._notes.documents.macros import Macros
from gradproof._notes.documents.marks import Comment, Entry, arranged, span_of_rows
from gradproof._notes.documents.records import Document, Formula, Heading, Line, Remark
from gradproof._notes.documents.text import BLANK_LINE, Text
from gradproof._notes.documents.tokens import Stream, Token, joined, nesting, spelled
from gradproof._notes.hints import Forget, Hint, Mark
from gradproof._read.typography import PLAIN

_PREFIX = re.compile(r"[\s%-]*gradproof\s*[:：]:?", re.IGNORECASE)
_HINT_LINE = re.compile(r"(?=[^\s>])(?:gradproof *[:：])?(.*)")
_MARKUP = re.compile(r"(?<=\n)[ >]+|\*\*")
_CONTEXT = 500  # characters of prose that are kept on each side of a formula
_IN_MATHS = PLAIN | {ord("。"): ".", ord("、"): ","}
# These only say that maths starts and ends.
_WRAPPER = re.compile(r"\\(begin|end)\{(equation|displaymath|math|dmath)\*?\}")

_LAYOUT = r"(?:\s|&|\\[\\,;: ]|\\q?quad|\\nonumber|\\(?:begin|end|hspace)\{[\w.*]+\})*+"
_OPERATOR = r"\+|\\(?:times|cdot|odot)\b"
_SIGN_FIRST = re.compile(rf"{_LAYOUT}(?:{_OPERATOR}|(?P<minus>-))")
_OPEN_END = re.compile(rf"(?<![_^])(?:{_OPERATOR}|[-=]){_LAYOUT}\Z")
_RELATION = re.compile(r"=(?!\s*\w+\})|[<>≤≥]|\\[lg]eq?(?![a-z])")  # but not in _{i=1}
_NEW_ROW = r" \\ "
_LONGEST_CONTINUED = 4_000  # characters


class Collector:
    def __init__(self, is_allowed: Callable[[str], bool] = lambda file: True) -> None:
        self.macros = Macros()
        self.remarks: list[Remark] = []
        self.files = Files(self.remarks.append, is_allowed)
        self._entries: list[Entry] = []
        self._prose: list[str] = []
        self._last_formula: int | None = None  # the entry that awaits the prose after it
        self._last_place: tuple[Text | None, int] = None, 0  # where its source starts

    def document(self, path: str) -> Document:
        self._take_prose()
        items = tuple(arranged(self._entries))
        files = tuple(self.files.included), tuple(self.files.sources)
        return Document(path, items, tuple(self.remarks), *files)

    def prose(self, words: str) -> None:
        self._prose.append(words)

    def remark(self, message: str, line: Line) -> None:
        self.remarks.append(Remark(message, line))

    def heading(self, title: str, level: int, line: Line) -> None:
        self._take_prose()
        self._entries.append(Heading(" ".join(title.split()), level, line))

    def comment(self, text: Text, start: int, end: int) -> None:
        """A comment in the prose, without its delimiters. It may hold hints."""
        if not (found := _hints_in(text, start, end)):
            return
        recent = next((words for words in reversed(self._prose) if words.strip()), "")
        ends_paragraph = re.compile(r"[^\n]{0,4}\n[^\S\n]*(\n|\Z)|.{0,4}\Z").match(
            text.content, end
        )
        leads_formula = re.compile(r"--> *(\$|\\[(\[])").match(text.content, end)
        self._entries.append(
            Comment(
                found,
                text.line(start),
                closes=bool(ends_paragraph) and not re.search(r"\w", recent),
                opens=bool(leads_formula) and bool(re.search(r"\w", recent)),
            )
        )

    def maths(self, text: Text, start: int, source: str, content: str, display: bool) -> None:
        """A formula whose end is known before its macros are expanded.

        `content` is `source` without the format's escapes, padded to keep each character in place.
        """
        # Outside LaTeX, whoever writes 50% means no comment.
        content = re.sub(r"(?<=\d)%(?! *gradproof)", "％", content)
        comments: list[tuple[int, int]] = []
        stream = Stream(content, lambda first, last: comments.append((start + first, start + last)))
        self.macros.earn(len(content))
        self.macros.start(in_maths=True)
        tokens = []
        while not self.macros.problem and (token := self.macros.next(stream)):
            tokens.append(token)
        self.formula(text, start, source, tokens, display, comments, self.macros.problem)

    def formula(
        self,
        text: Text,
        start: int,
        source: str,
        tokens: Sequence[Token],
        display: bool,
        comments: Sequence[tuple[int, int]],
        problem: str,
    ) -> None:
        """Tokens are placed within `source`, and comments within the text."""
        if tokens and _WRAPPER.fullmatch(tokens[-1].text) and not tokens[-1].depth:
            source = source[: tokens[-1].at]
        tokens = [_plain(token) for token in tokens if not _WRAPPER.fullmatch(token.text)]
        tokens = [token for token in tokens if token.text]
        if not problem and not joined(tokens):  # it only defines macros
            for comment in comments:
                self.comment(text, *comment)
            return
        if not problem and sum(map(nesting, tokens)) > 0:
            problem = "A brace in it is never closed"
        if self.files.is_guessed(text.file) and not source.isascii():
            problem = "Its characters depend on the file's encoding; save the file as UTF-8"
        latex, offsets = spelled(() if problem else tokens)
        left, right = len(latex) - len(latex.lstrip()), len(latex.rstrip())
        offsets = tuple(max(0, min(at, len(source))) for at in offsets[left:right])
        row = text.row(start)
        lines = tuple(text.lines[row : row + source.count("\n") + 1])
        follows = self._last_formula == len(self._entries) - 1 and self._last_place[0] is text
        before = self._take_prose()
        formula = Formula(
            latex[left:right], source, offsets, lines, display, before, problem=problem
        )
        last, earlier = self._entries[-1] if follows else None, self._last_place[1]
        if isinstance(last, Formula) and earlier < start and _goes_on(last, formula):
            self._entries.pop()
            formula = _continued(last, formula, text, earlier, start)
            start, row = earlier, text.row(earlier)
        self._last_place = text, start
        self._add(formula, text, row, comments)

    def _add(
        self, formula: Formula, text: Text, top: int, comments: Sequence[tuple[int, int]]
    ) -> None:
        """A mark among the lines of a formula is about its own line, or else the next one."""
        marks: list[Hint] = []
        later: list[Entry] = []
        for start, end in comments:
            if not (found := _hints_in(text, start, end)):
                continue
            row = text.row(start) - top
            if not text.content[text.starts[top + row] : start].strip(" \t>"):
                filled = zip(formula.rows, formula.latex, strict=True)
                row = next((at for at, char in filled if at > row and char.strip()), row)
            for hint in found:
                if isinstance(hint, Switch):
                    raise InputError("off and on stand between formulas; use skip", hint.place)
                if isinstance(hint.directive, Mark):
                    marks.append(replace(hint, span=span_of_rows(formula, row, row)))
                else:
                    (later if isinstance(hint.directive, Forget) else self._entries).append(hint)
        self._last_formula = len(self._entries)
        self._entries += [replace(formula, marks=tuple(marks)), *later]

    def _take_prose(self) -> str:
        """The prose since the last formula or heading, which that formula gets too."""
        prose = _MARKUP.sub("", "".join(self._prose))
        self._prose.clear()
        if self._last_formula is not None:
            formula = self._entries[self._last_formula]
            assert isinstance(formula, Formula)
            after = " ".join(re.split(BLANK_LINE, prose, maxsplit=1)[0].split())
            self._entries[self._last_formula] = replace(formula, after=after[:_CONTEXT])
            self._last_formula = None
        return " ".join(prose.split())[-_CONTEXT:]


def _goes_on(last: Formula, formula: Formula) -> bool:
    """Whether two formulas, with no words between them, break one expression."""
    if not (last.latex and formula.latex) or last.marks or len(last.latex) > _LONGEST_CONTINUED:
        return False
    if re.search(r"\w" if last.display and formula.display else ".", formula.before):
        return False
    if _OPEN_END.search(last.latex[-80:]):
        return True
    sign = _SIGN_FIRST.match(formula.latex)
    return sign is not None and not (sign["minus"] and _RELATION.search(formula.latex))


def _continued(last: Formula, formula: Formula, text: Text, start: int, later: int) -> Formula:
    """Both as one formula, whose source runs over the delimiters between them."""
    between = (min(len(last.source), later - start),) * len(_NEW_ROW)
    offsets = (*last.offsets, *between, *(at + later - start for at in formula.offsets))
    source = last.source + text.content[start + len(last.source) : later] + formula.source
    row = text.row(start)
    lines = tuple(text.lines[row : row + source.count("\n") + 1])
    latex = last.latex + _NEW_ROW + formula.latex
    return replace(last, latex=latex, source=source, offsets=offsets, lines=lines)


def _hints_in(text: Text, start: int, end: int) -> list[Hint | Switch]:
    if not (prefix := _PREFIX.match(text.content, start, end)):
        return []
    lines = _HINT_LINE.finditer(text.content, prefix.end(), end)
    places = (text.place(*line.span(1)) for line in lines)
    if not (found := [hint for place in places for hint in parse_hints(place)]):
        raise InputError("this hint is empty", text.place(start, prefix.end()))
    return found


def _plain(token: Token) -> Token:
    if token.text == "％":
        return token._replace(text=r"\%", depth=1)
    return token if token.text.isascii() else token._replace(text=token.text.translate(_IN_MATHS))
