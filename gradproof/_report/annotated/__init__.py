"""Notes as one offline page: each formula, how it was read, and its verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from jinja2 import Environment, PackageLoader, StrictUndefined

from gradproof._api.notes import CheckedNotes
from gradproof._api.placed import NoteClaim, NoteRemark, Notice
from gradproof._checking.result import Verdict
from gradproof._notes.documents import Document, Formula, Heading, Line
from gradproof._notes.hints import Hint
from gradproof._report.annotated import typesetting
from gradproof._report.annotated.privacy import Project, bare, public_items, public_part
from gradproof._signatures import signed

_MEANINGS = {
    Verdict.REFUTED: "The shapes differ, or there is a counterexample.",
    Verdict.PROVED: "Holds for all sizes and values, under the conditions shown.",
    Verdict.TESTED: "No proof and no counterexample.",
    Verdict.SKIPPED: "Not checked: not understood, or ambiguous.",
}


@dataclass
class Card:
    """A formula or a hint, with all that was found in it."""

    item: Formula | Hint | None  # None if it is private, which leaves its place and its verdicts
    anchor: str
    line: Line
    marks: list[Hint] = field(default_factory=list)
    relations: list[NoteClaim | NoteRemark] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    @property
    def claims(self) -> list[NoteClaim]:
        return [each for each in self.relations if isinstance(each, NoteClaim)]

    @property
    def is_in_prose(self) -> bool:
        is_inline = isinstance(self.item, Formula) and not self.item.display
        return is_inline and not (self.relations or self.notices)

    @property
    def verdict(self) -> str:
        """The one that most needs attention."""
        found = {claim.verdict for claim in self.claims}
        order = (Verdict.REFUTED, Verdict.SKIPPED, Verdict.TESTED, Verdict.PROVED)
        return next((verdict for verdict in order if verdict in found), "plain")


def annotated_page(notes: Sequence[CheckedNotes], project: Project | None = None) -> str:
    """By default, the project is where the notes are."""
    project = project or Project([checked.document.path for checked in notes])
    environment = Environment(
        loader=PackageLoader(__name__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        inline=typesetting.inline,
        lines=typesetting.lines,
        sentence=typesetting.sentence,
        diagnosis=typesetting.diagnosis,
    )
    environment.tests.update(
        heading=lambda item: isinstance(item, Heading),
        formula=lambda item: isinstance(item, Formula),
        remark=lambda item: isinstance(item, NoteRemark),
        hint=lambda item: isinstance(item, Hint),
    )
    sources = dict.fromkeys(file for checked in notes for file in checked.document.sources)
    private = [file for file in sources if not project.holds(file)]
    parts, notices = [], []
    for number, checked in enumerate(notes, 1):
        public = public_part(checked.document, project)
        parts.append(_parts(checked, public, project, number))
        notices += _notices(checked, public, parts[-1])
    cards = [part for each in parts for part in each if isinstance(part, Card)]
    counts = Counter(claim.verdict for checked in notes for claim in checked.claims)
    page = environment.get_template("page.jinja").render(
        title=notes[0].document.path if len(notes) == 1 else f"{len(notes)} documents",
        counts=[(verdict, counts[verdict], meaning) for verdict, meaning in _MEANINGS.items()],
        roles=Counter(each.role for checked in notes for each in checked.remarks).most_common(),
        refuted=[card for card in cards if card.verdict is Verdict.REFUTED],
        notices=notices,
        private=private,
        documents=[
            (checked.document.path, list(_blocks(each)))
            for checked, each in zip(notes, parts, strict=True)
        ],
    )
    return signed(page, "<!-- ", " -->")


def _parts(
    checked: CheckedNotes, public: Document, project: Project, number: int
) -> list[Heading | Card]:
    """The headings and the cards, in order."""
    parts: list[Heading | Card] = []
    cards: dict[int, Card] = {}  # by the number of each formula and hint
    whole: set[int] = set()  # those of them that owe nothing to a private file
    for index, (item, shown) in enumerate(public_items(checked.document, public, project)):
        if isinstance(item, Heading) or isinstance(shown, Heading):
            parts += [shown] if isinstance(shown, Heading) else []
            continue
        line = Line(item.place.file, item.place.line) if isinstance(item, Hint) else item.line_at(0)
        parts.append(card := Card(shown, f"at-{number}-{len(parts)}", line))
        marks = item.marks if isinstance(item, Formula) else ()
        card.marks = [mark for mark in marks if project.holds(mark.place.file)]
        cards[index] = card
        if shown and _latex(shown) == _latex(item):
            whole.add(index)
    for index, _, found in checked.findings:
        if isinstance(found, NoteClaim):
            cards[index].relations.append(found if index in whole else bare(found))
        elif isinstance(found, NoteRemark) and index in whole:
            cards[index].relations.append(found)
        elif isinstance(found, Notice) and index in whole:
            cards[index].notices.append(found)
    return [part for part in parts if isinstance(part, Heading) or part.item or part.claims]


def _notices(
    checked: CheckedNotes, public: Document, parts: Sequence[Heading | Card]
) -> list[Notice]:
    """Those that owe nothing to a private file."""
    on_cards = (each for part in parts if isinstance(part, Card) for each in part.notices)
    shown = {(each.file, each.message) for each in on_cards}
    shown |= {(each.line.file, each.message) for each in public.remarks}
    return [each for each in checked.notices if (each.file, each.message) in shown]


def _latex(item: Formula | Hint) -> str:
    return item.latex if isinstance(item, Formula) else ""


def _blocks(parts: Sequence[Heading | Card]) -> Iterator[Heading | list[Card]]:
    """Headings, and passages: words with the symbols that they mention, up to a card that shows."""
    passage: list[Card] = []
    for part in parts:
        if isinstance(part, Card):
            passage.append(part)
        if passage and (isinstance(part, Heading) or not passage[-1].is_in_prose):
            yield passage
            passage = []
        if isinstance(part, Heading):
            yield part
    if passage:
        yield passage
