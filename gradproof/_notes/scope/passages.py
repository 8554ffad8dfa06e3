"""The statements of a document, in order, each with the words around it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gradproof._notes import hints
from gradproof._notes.documents.records import Document, Formula, Heading
from gradproof._notes.hints import Hint
from gradproof._notes.scope import prose
from gradproof._notes.syntax import parse_formula, tree
from gradproof._notes.syntax.statements import Reading, Side, Statement
from gradproof._notes.syntax.tree import Node

_DRESS = re.compile(r"\\(?:text\w*|left|right)|[\s{}]")
_LABEL = re.compile(r"\((?:\*|\\(?:ast|star|dagger))+\)")


@dataclass(frozen=True)
class Passage:
    """A statement, or a hint that stands between statements."""

    source: Formula | Hint
    statement: Statement | None
    section: int
    opens: bool = True  # it is the first of its formula

    @property
    def latex(self) -> str:
        return _latex(self.source)

    @property
    def before(self) -> str:
        return self.source.before if isinstance(self.source, Formula) and self.opens else ""

    @property
    def lead(self) -> list[str]:
        """The sentences before it. A display belongs to the last one, even after a full stop."""
        return prose.sentences(self.before.rstrip(" \n.。" if self.is_display else ""))

    @property
    def after(self) -> str:
        return self.source.after if isinstance(self.source, Formula) else ""

    @property
    def is_hint(self) -> bool:
        return isinstance(self.source, Hint)

    @property
    def is_display(self) -> bool:
        return isinstance(self.source, Formula) and self.source.display

    @property
    def line(self) -> int:
        if isinstance(self.source, Hint):
            return self.source.place.line
        return self.source.line_at(self.statement.sides[0].start if self.statement else 0).number

    @property
    def trees(self) -> list[Node]:
        return [side.tree for side in self.statement.sides] if self.statement else []


def passages_of(document: Document, words: tuple[str, ...]) -> Iterator[Passage]:
    section = 0
    last: Passage | None = None
    labels: dict[str, Side] = {}
    for item in document.items:
        if isinstance(item, Heading):
            section += 1
            continue
        latex = _latex(item)
        statements = parse_formula(latex, words) if latex.strip() else ()
        if not statements:
            yield Passage(item, None, section)
        for number, statement in enumerate(statements):
            sides = tuple(replace(x, latex=latex[x.start : x.end]) for x in statement.sides)
            statement = _without_labels(replace(statement, sides=sides), labels)
            passage = _continued(Passage(item, statement, section, not number), last)
            if statement.links or passage.is_display:
                last = passage
            yield passage


def _without_labels(statement: Statement, labels: dict[str, Side]) -> Statement:
    """A chain that ends in `= (*)` is taken up again by `(*) = ...`."""
    sides, links = statement.sides, statement.links
    first, last = (_LABEL.fullmatch(_DRESS.sub("", x.latex)) for x in (sides[0], sides[-1]))
    if first and links and first[0] in labels:
        sides = (replace(labels[first[0]], start=sides[0].start, end=sides[0].end), *sides[1:])
    if last and links and links[-1].relation in ("=", ":=", "=:"):
        sides, links = sides[:-1], links[:-1]
        labels[last[0]] = sides[-1]
    return replace(statement, sides=sides, links=links)


def _latex(source: Formula | Hint) -> str:
    if isinstance(source, Formula):
        return source.latex
    return source.directive.latex if isinstance(source.directive, hints.Let) else ""


def _continued(passage: Passage, last: Passage | None) -> Passage:
    """A formula that begins with a relation goes on from the one before."""
    if not (passage.statement and last and last.statement):
        return passage
    first, *rest = passage.statement.sides
    if not isinstance(first.tree, tree.Blank) or (
        passage.before.strip() and not passage.is_display
    ):
        return passage
    carried = replace(last.statement.sides[-1], start=first.start, end=first.start)
    remarks = passage.statement.remarks if passage.statement.connective == "text" else ()
    if remarks and not remarks[0].startswith("("):  # as in \text{, and the variance} = ...
        reason = "the words before its relation may be its left side"
        carried = replace(carried, readings=(Reading(tree.Unreadable(reason)),))
    return replace(passage, statement=replace(passage.statement, sides=(carried, *rest)))


def hinted_words(document: Document) -> tuple[str, ...]:
    """Names such as `SSR`, which are one name only because a hint says so."""
    named = [
        item.directive.name
        for item in document.items
        if isinstance(item, Hint)
        and isinstance(item.directive, hints.Declare | hints.Define | hints.Alias)
    ]
    return tuple(dict.fromkeys(name for name in named if re.fullmatch("[A-Za-z]{2,}", name)))
