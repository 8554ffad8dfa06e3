"""Notes as one offline page: each formula, how it was read, and its verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from jinja2 import Environment, PackageLoader, StrictUndefined

from gradproof._api.notes import CheckedNotes
from gradproof._api.placed import NoteClaim, Notice
from gradproof._checking.result import Verdict
from gradproof._notes.documents import Formula, Heading
from gradproof._notes.findings import Remark, Role
from gradproof._notes.hints import Hint
from gradproof._report.annotated import typesetting

_MEANINGS = {
    Verdict.REFUTED: "The shapes differ, or there is a counterexample.",
    Verdict.PROVED: "Holds for all sizes and values, under the conditions shown.",
    Verdict.TESTED: "No proof and no counterexample.",
    Verdict.SKIPPED: "Not checked: not understood, or ambiguous.",
}


@dataclass
class Card:
    """A formula or a hint, with all that was found in it."""

    item: Formula | Hint
    anchor: str
    claims: list[NoteClaim] = field(default_factory=list)
    roles: list[Remark] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    @property
    def is_in_prose(self) -> bool:
        is_inline = isinstance(self.item, Formula) and not self.item.display
        return is_inline and not (self.claims or self.roles or self.notices)

    @property
    def verdict(self) -> str:
        """The one that most needs attention."""
        found = {claim.verdict for claim in self.claims}
        order = (Verdict.REFUTED, Verdict.SKIPPED, Verdict.TESTED, Verdict.PROVED)
        return next((verdict for verdict in order if verdict in found), "plain")


def annotated_page(notes: Sequence[CheckedNotes]) -> str:
    environment = Environment(
        loader=PackageLoader(__name__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        inline=typesetting.inline, lines=typesetting.lines, sentence=typesetting.sentence
    )
    environment.tests.update(
        heading=lambda item: isinstance(item, Heading), hint=lambda item: isinstance(item, Hint)
    )
    cards = [_cards(checked, number) for number, checked in enumerate(notes, 1)]
    counts = Counter(claim.verdict for checked in notes for claim in checked.claims)
    return environment.get_template("page.jinja").render(
        title=notes[0].document.path if len(notes) == 1 else f"{len(notes)} documents",
        counts=[(verdict, counts[verdict], meaning) for verdict, meaning in _MEANINGS.items()],
        refuted=[card for each in cards for card in each if card.verdict is Verdict.REFUTED],
        notices=[notice for checked in notes for notice in checked.notices],
        documents=[
            (checked.document.path, list(_blocks(checked, each)))
            for checked, each in zip(notes, cards, strict=True)
        ],
    )


def _cards(checked: CheckedNotes, number: int) -> list[Card]:
    items = [item for item in checked.document.items if not isinstance(item, Heading)]
    cards = {id(item): Card(item, f"at-{number}-{index}") for index, item in enumerate(items)}
    marks = {id(mark): id(each) for each in checked.document.formulas for mark in each.marks}

    def card(item: Formula | Hint) -> Card:
        return cards[marks.get(id(item), id(item))]

    for step, claim in zip(checked.findings.steps, checked.claims, strict=True):
        card(step.formula).claims.append(claim)
    for remark in checked.findings.remarks:
        if remark.role is not Role.MENTION:
            card(remark.formula).roles.append(remark)
    for found, notice in zip(checked.findings.notices, checked.notices, strict=False):
        card(found.formula).notices.append(notice)
    return list(cards.values())


def _blocks(checked: CheckedNotes, cards: list[Card]) -> Iterator[Heading | list[Card]]:
    """Headings, and passages: words with the symbols that they mention, up to a card that shows."""
    remaining = iter(cards)
    passage: list[Card] = []
    for item in checked.document.items:
        if not isinstance(item, Heading):
            passage.append(next(remaining))
        if passage and (isinstance(item, Heading) or not passage[-1].is_in_prose):
            yield passage
            passage = []
        if isinstance(item, Heading):
            yield item
    if passage:
        yield passage
