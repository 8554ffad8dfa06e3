"""A whole report, ready for any format."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gradproof._api.topic.blocks import (
    Block,
    Chapter,
    Code,
    Heading,
    Plot,
    Prose,
    Standing,
    Statement,
    Steps,
    Table,
    plain,
)
from gradproof._report.parts import Part

_KINDS = {Part.STEPS: Steps, Part.CODE: Code, Part.PLOTS: Plot}

MEANINGS = {
    Standing.PROVED: "Holds exactly, for all sizes and values that meet the stated conditions.",
    Standing.REFUTED: "False: the shapes differ, or a counterexample was found.",
    Standing.TESTED: "No proof, and no counterexample at the stated number of points.",
    Standing.MEASURED: "Observed on the data of an experiment, in floating point.",
    Standing.CITED: "A known theorem that is used here without a check.",
}

NOTATION: Prose = r"""
    Vectors are columns, and a gradient has the shape of its variable. A function of one number
    acts on each entry of an array, as do the product $\odot$, the quotient $\oslash$, a power such
    as $x^{\odot 2}$ and a condition such as $x \ne 0$. The indicator $\mathbb{I}[\,\cdot\,]$ is 1
    if its condition holds and 0 if not, $\mathbf{1}$ is a column of ones, and $\delta_{jk}$ is an
    entry of the identity matrix $I$. An expectation is $\mathbb{E}$, and $M \succeq 0$ says that
    $M$ is symmetric and positive semidefinite."""


@dataclass(frozen=True)
class Document:
    """A handout opens with its author's words, folds nothing away, and leaves numbering to them."""

    title: Prose
    chapters: tuple[Chapter, ...]
    is_handout: bool = False
    omitted: frozenset[Part] = frozenset()

    @property
    def has_legend(self) -> bool:
        return Part.LEGEND not in self.omitted

    @property
    def has_chapter_titles(self) -> bool:
        """Not if the one chapter has given its title to the whole."""
        return not self.is_handout or [each.title for each in self.chapters] != [self.title]

    @property
    def has_contents(self) -> bool:
        return not self.is_handout or len(self.chapters) > 1

    def label(self, number: int | str) -> str:
        """What stands before the title of a chapter or a section."""
        return "" if self.is_handout else f"{number}." if isinstance(number, int) else number

    def without(self, omitted: frozenset[Part]) -> Document:
        """A claim stays, so that leaving it out never hides a failure."""
        kinds = tuple(kind for part, kind in _KINDS.items() if part in omitted)

        def kept(chapter: Chapter) -> Iterator[Block]:
            for block in chapter.blocks:
                if isinstance(block, Statement) and Part.CERTIFICATES in omitted:
                    yield replace(block, notes=tuple(x for x in block.notes if not x.folds))
                elif not isinstance(block, kinds):
                    yield block

        chapters = tuple(replace(each, blocks=tuple(kept(each))) for each in self.chapters)
        return replace(self, chapters=chapters, omitted=omitted)

    @property
    def counts(self) -> list[tuple[Standing, int, str]]:
        """Each standing that occurs, how often, and what it means."""
        counted = Counter(each.standing for part in self.chapters for each in part.statements)
        return [(key, counted[key], meaning) for key, meaning in MEANINGS.items() if counted[key]]

    @property
    def counts_table(self) -> Table:
        rows = tuple(tuple(map(str, row)) for row in self.counts)
        return Table(("Verdict", "Count", "Meaning"), rows)

    @property
    def failures(self) -> tuple[str, ...]:
        return tuple(
            f"{each.place or plain(chapter.title)}: {plain(each.title)} ({each.standing})"
            for chapter in self.chapters
            for each in chapter.statements
            if each.failed
        )

    @property
    def summary(self) -> str:
        counts = ", ".join(f"{count} {standing}" for standing, count, _ in self.counts)
        if self.failures:
            return f"{counts}. Failed checks: {len(self.failures)}."
        if any(standing is Standing.REFUTED for standing, _, _ in self.counts):
            return f"{counts}. Each refuted statement is a common mistake, shown on purpose."
        return f"{counts or 'no claims'}."

    @property
    def preface(self) -> str:
        return (
            "Every derivation, measurement and verdict here comes from one run of gradproof: "
            f"{self.summary} A verdict on a formula is about the formula. The words around it "
            "explain it and join it to the next, and are not themselves checked."
        )


def numbered(chapter: Chapter, number: int) -> Iterator[tuple[Block, str]]:
    """Each block with its number among those of its kind, such as 4.2, or with nothing."""
    seen = Counter[type]()
    for block in chapter.blocks:
        seen[type(block)] += 1
        yield block, f"{number}.{seen[type(block)]}" if isinstance(block, Heading | Plot) else ""
