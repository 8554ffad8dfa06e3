"""Which formula a hint in the prose is about."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from gradproof._notes.documents.directives import Switch
from gradproof._notes.documents.records import Formula, Heading, Line
from gradproof._notes.hints import Declare, Equals, Hint, Mark, Skip

_RELATION = re.compile(
    r"[=<>≤≥≡≈←≔]|\\([lg]eq?(slant|q)?|\w*equal|equiv|approx|(long)?leftarrow|gets|coloneqq?"
    r"|triangleq|doteq|succeq|preceq|neq?|propto)(?![a-z])|convex|concave"
)


@dataclass(frozen=True)
class Comment:
    hints: list[Hint | Switch]
    line: Line
    closes: bool  # it ends a paragraph, and no words stand between it and the last formula
    opens: bool  # a formula follows at once, and words stand between it and the last one


Item = Formula | Hint | Heading
Entry = Item | Comment


def suits(mark: Hint, formula: Formula) -> bool:
    """Most marks pass over the symbols that a sentence mentions."""
    return isinstance(mark.directive, Equals) or _states_something(formula)


def _states_something(formula: Formula) -> bool:
    return bool(formula.display or formula.problem or _RELATION.search(formula.latex))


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
            for hint in entry.hints:
                arranger.hint(hint, entry)
        elif isinstance(entry, Formula):
            arranger.formula(entry)
        else:
            arranger.items.append(entry)
    if arranger.waiting:
        raise arranger.waiting[0].error("no formula with a relation follows this hint")
    return arranger.items


class _Arranger:
    def __init__(self) -> None:
        self.items: list[Item] = []
        self.waiting: list[Hint] = []  # for a later formula
        self._off: list[Hint] = []
        self._last = self._statement = -1  # the last formula, and the last that states something

    def formula(self, formula: Formula) -> None:
        states = _states_something(formula)
        marks = [mark for mark in self.waiting if suits(mark, formula)]
        self.waiting = [mark for mark in self.waiting if not suits(mark, formula)]
        self._statement = len(self.items) if states else self._statement
        self._last = len(self.items)
        self.items.append(replace(formula, marks=(*self._off * states, *marks, *formula.marks)))

    def hint(self, hint: Hint | Switch, comment: Comment) -> None:
        if isinstance(hint, Switch):
            self._off = [] if hint.on else [Hint(Skip("checking is off here"), hint.place)]
            return
        for index in (self._statement, self._last)[isinstance(hint.directive, Equals) :]:
            formula = self.items[index] if index >= 0 else None
            if not isinstance(formula, Formula) or not _trails(comment, formula):
                continue
            if isinstance(hint.directive, Mark):
                self.items[index] = with_mark(formula, hint)
                return
            if isinstance(hint.directive, Declare) and formula.lines[-1] == comment.line:
                self.items.insert(index, hint)
                self._statement += self._statement == index
                self._last += 1
                return
        (self.waiting if isinstance(hint.directive, Mark) else self.items).append(hint)


def _trails(comment: Comment, formula: Formula) -> bool:
    """Whether a comment stands beside a formula, or directly under it."""
    end, line = formula.lines[-1], comment.line
    if end == line:
        return not comment.opens
    distance = (line.in_cell or line.number) - (end.in_cell or end.number)
    return comment.closes and (end.file, end.cell) == (line.file, line.cell) and distance == 1
