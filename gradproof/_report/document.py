"""A whole report, ready for any format."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from gradproof._api.topic.blocks import Chapter, Standing

MEANINGS = {
    Standing.PROVED: "Checked by the kernel for all sizes and all values in the stated domains.",
    Standing.REFUTED: "False: the shapes differ, or a counterexample was found.",
    Standing.TESTED: "No proof, and no counterexample at the stated number of points.",
    Standing.MEASURED: "Observed on the data of an experiment, in floating point.",
    Standing.CITED: "A known theorem that is used here without a check.",
}


@dataclass(frozen=True)
class Document:
    title: str
    chapters: tuple[Chapter, ...]

    @property
    def counts(self) -> list[tuple[Standing, int, str]]:
        """Each standing that occurs, how often, and what it means."""
        counted = Counter(each.standing for part in self.chapters for each in part.statements)
        return [(key, counted[key], meaning) for key, meaning in MEANINGS.items() if counted[key]]

    @property
    def failures(self) -> tuple[str, ...]:
        return tuple(
            f"{chapter.title}: {statement.title.replace('$', '')} ({statement.standing})"
            for chapter in self.chapters
            for statement in chapter.statements
            if statement.failed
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
            f"Every formula, number and verdict here was computed by gradproof: {self.summary} "
            "The evidence under a statement is in NumPy's notation."
        )
