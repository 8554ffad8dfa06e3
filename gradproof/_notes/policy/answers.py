"""What becomes of a step."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from gradproof._checking.result import Result, Verdict
from gradproof._notes.reading.context import Caveat


@dataclass(frozen=True)
class Answer:
    result: Result
    reading: str = ""
    hint: str = ""
    subject: str = "right formula"
    differs: bool = False  # its likeliest reading is false, whether or not that refutes it
    is_equation: bool = False  # so it is no claim
    is_conditional: bool = False  # it is proved from an earlier equation, and so is no identity
    is_ill_shaped: bool = False
    is_slip: bool = False  # one changed sign makes it true
    layouts: Mapping[str, bool] = field(default_factory=dict)  # as in Context

    @property
    def is_true(self) -> bool:
        return self.result.verdict in (Verdict.PROVED, Verdict.TESTED)

    @property
    def is_unread(self) -> bool:
        """Whether it is not even known that its sides differ."""
        return self.result.verdict is Verdict.SKIPPED and not (self.differs or self.is_equation)

    @property
    def is_refuted(self) -> bool:
        return self.result.verdict is Verdict.REFUTED


def skipped(caveat: Caveat, reading: str = "", differs: bool = False) -> Answer:
    return Answer(Result(Verdict.SKIPPED, caveat.words), reading, caveat.hint, differs=differs)
