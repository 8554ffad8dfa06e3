"""Which formula a hint in the prose is about."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from gradproof._notes.documents.directives import Switch
from gradproof._notes.documents.records import Formula, Heading, Line
from gradproof._notes.hints import Declare, Hint, Mark, Skip

_RELATION = re.compile(
    r"[=<>≤≥≡≈←≔]|\\([lg]eq?(slant|q)?|\w*equal|equiv|approx|(long)?leftarrow|gets|coloneqq?"
    r"|triangleq|doteq|succeq|preceq)(?![a-z])"
)


@dataclass(frozen=True)
class Comment:
    hints: list[Hint | Switch]
    line: Line
    closes: bool  # it ends a paragraph, and no words stand between it and the last formula
    opens: bool  # a formula follows at once, and words stand between it and the last one


Item = Formula | Hint | Heading
Entry = Item | Comment


def states_something(formula: Formula) -> bool:
    return bool(formula.problem or _RELATION.search(formula.latex))


def with_mark(formula: Formula, mark: Hint) -> Formula:
    return replace(formula, marks=(*formula.marks, mark))


def span_of_rows(formula: Formula, first: int, last: int) -> tuple[int, int] | None:
    """The LaTeX on some lines of a formula; None, for all of it, if they only open or close it."""
    inside = [offset for offset, row in enumerate(formula.rows) if first <= row <= last]
    latex = "".join(formula.latex[offset] for offset in inside)
    if len(inside) == len(formula.latex) or re.fullmatch(
        r"(\s|\\(begin|end|label)\{.*?\})*", latex
    ):
        return None
    return inside[0], inside[-1] + 1


def arranged(entries: Iterable[Entry]) -> list[Item]:
    """The entries with each comment's marks moved into their formulas."""
    arranger = _Arranger()
    for entry in entries:
        if isinstance(entry, Comment):
            arranger.comment(entry)
        elif isinstance(entry, Formula) and states_something(entry):
            arranger.statement(entry)
        else:
            arranger.items.append(entry)
    if arranger.waiting:
        raise arranger.waiting[0].error("no formula with a relation follows this hint")
    return arranger.items


class _Arranger:
    def __init__(self) -> None:
        self.items: list[Item] = []
        self.waiting: list[Hint] = []  # for the next statement
        self._off: list[Hint] = []
        self._last: int | None = None  # the last statement

    def statement(self, formula: Formula) -> None:
        self._last = len(self.items)
        self.items.append(replace(formula, marks=(*self._off, *self.waiting, *formula.marks)))
        self.waiting.clear()

    def comment(self, comment: Comment) -> None:
        for hint in comment.hints:
            trailed = self._trailed(comment)
            if isinstance(hint, Switch):
                self._off = [] if hint.on else [Hint(Skip("checking is off here"), hint.place)]
            elif self._last is None or trailed is None:
                (self.waiting if isinstance(hint.directive, Mark) else self.items).append(hint)
            elif isinstance(hint.directive, Mark):
                self.items[self._last] = with_mark(trailed, hint)
            elif isinstance(hint.directive, Declare) and trailed.lines[-1] == comment.line:
                self.items.insert(self._last, hint)
                self._last += 1
            else:
                self.items.append(hint)

    def _trailed(self, comment: Comment) -> Formula | None:
        """The statement that a comment stands beside, or directly under."""
        if self._last is None or not isinstance(formula := self.items[self._last], Formula):
            return None
        end, line = formula.lines[-1], comment.line
        if end == line and not comment.opens:
            return formula
        distance = (line.in_cell or line.number) - (end.in_cell or end.number)
        is_under = (end.file, end.cell) == (line.file, line.cell) and distance == 1
        return formula if comment.closes and is_under else None
