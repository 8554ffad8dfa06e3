"""The outcome of checking one claim."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Verdict(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    TESTED = "tested"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Result:
    """A verdict with its evidence. Only a proved result is true in a condition."""

    verdict: Verdict
    reason: str = ""
    conditions: tuple[str, ...] = ()  # the conditions and declared domains that a proof used
    certificate: tuple[str, ...] = ()  # why a convexity or minimiser claim holds, in sentences
    correct: str | None = None  # the right formula, in sheet syntax
    correct_latex: str | None = None
    counterexample: dict[str, Any] | None = field(default=None, hash=False)  # plain JSON data
    example: str = ""  # the counterexample as a sentence

    def __bool__(self) -> bool:
        return self.verdict is Verdict.PROVED
