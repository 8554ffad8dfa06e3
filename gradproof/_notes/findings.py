"""What checking a document finds."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from gradproof._checking.result import Result
from gradproof._notes.documents.records import Formula
from gradproof._notes.hints import Hint


@dataclass(frozen=True)
class Step:
    """One claim: a link `a = b` of a chain.

    `result.correct_latex` is the right formula in the author's symbols. The reason of a skipped
    step is `result.reason`.
    """

    formula: Formula | Hint  # a hint when the claim is its `assert`
    start: int  # in `formula.latex`; a link after the first starts at its relation
    end: int
    result: Result
    left: int = 0  # where its left side starts, for showing the whole step
    reading: str = ""  # the claim as sheet text, with the shapes that it was given
    hint: str = ""  # what would settle a skip, as it is written after `gradproof:`
    subject: str = "right formula"  # what the correction is, such as "gradient"
    on_purpose: bool = False  # a hint calls it wrong on purpose, so its refutation is no failure


class Role(StrEnum):
    """What a formula, or a part of one, does when it claims nothing."""

    DECLARATION = "declaration"
    DEFINITION = "definition"
    UPDATE = "update rule"
    EQUATION = "equation"  # being solved, or a constraint
    MENTION = "mention"  # no relation that could be true or false


@dataclass(frozen=True)
class Remark:
    """How a formula that claims nothing was read."""

    formula: Formula
    start: int
    end: int
    role: Role
    reading: str = ""
    left: int | None = None  # where its left side starts, if `start` is at its relation


@dataclass(frozen=True)
class Notice:
    """Something that deserves a look, and is no verdict."""

    formula: Formula | Hint
    start: int
    message: str


@dataclass(frozen=True)
class Fault:
    """An error of our own. It costs the one step, and fails the run."""

    formula: Formula | Hint
    start: int
    error: Exception
