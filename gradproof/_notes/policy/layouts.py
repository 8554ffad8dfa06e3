"""A step may use either layout of a derivative, as long as the document keeps to it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import NamedTuple

from gradproof._notes.policy.answers import Answer, skipped
from gradproof._notes.reading.context import Caveat
from gradproof._notes.reading.derivatives import GRADIENT, JACOBIAN, MATRIX_GRADIENT, NABLA
from gradproof._notes.scope.questions import Question

Judge = Callable[[Question, Mapping[Hashable, int]], Answer]


class _Need(NamedTuple):
    """A step that holds in one layout only, and its answer in the other."""

    question: Question
    kind: str
    is_unusual: bool
    otherwise: Answer


def is_open(answer: Answer) -> bool:
    """Whether the other steps of the document may take it back."""
    return JACOBIAN in answer.layouts or any(answer.layouts.values())


def in_one_layout(answers: dict[Question, Answer], judge: Judge, spoken: Collection[str]) -> None:
    """Takes back each proof that needs a layout which the words or the other steps speak against.

    `spoken` are the layouts that the words name.
    """
    if not any(any(answer.layouts.values()) for answer in answers.values()):
        return
    needs = [
        _Need(question, kind, is_unusual, other)
        for question, answer in answers.items()
        for kind, is_unusual in (answer.layouts.items() if answer.is_true else ())
        if not (other := judge(question, {("layout", kind): int(not is_unusual)})).is_true
    ]
    # Books in the numerator layout still write nabla as a column.
    voters = [need for need in needs if need.kind != NABLA or need.is_unusual]
    votes = Counter((need.kind == JACOBIAN, need.is_unusual) for need in voters)
    columns = sum(need.kind == NABLA and not need.is_unusual for need in needs)
    usual = {need.question.left.tree for need in needs if not need.is_unusual}
    has_rows = any(need.is_unusual and need.kind == GRADIENT for need in needs)
    for question, kind, is_unusual, other in needs:
        layout = "numerator" if is_unusual != (kind == JACOBIAN) else "denominator"
        alike, against = (votes[kind == JACOBIAN, way] for way in (is_unusual, not is_unusual))
        against += columns * (kind == NABLA or (kind == MATRIX_GRADIENT and alike == 1))
        # The same transpose can be lost in any number of derivatives by a matrix.
        is_echo = kind == MATRIX_GRADIENT and not has_rows
        is_unconfirmed = is_unusual and layout not in spoken and (is_echo or bool(spoken))
        if _is_kept(kind, is_unusual, alike, against) and not is_unconfirmed:
            continue
        # A row for a column is common and harmless, unless the same derivative is also a column.
        is_slip = kind == MATRIX_GRADIENT or (kind != JACOBIAN and question.left.tree in usual)
        words = f"It holds only in the {layout} layout, which nothing else confirms."
        unsettled = skipped(Caveat(words, f"layout {layout}"), answers[question].reading)
        answers[question] = other if against and is_slip and other.is_refuted else unsettled


def _is_kept(kind: str, is_unusual: bool, alike: int, against: int) -> bool:
    if not is_unusual:
        return kind != JACOBIAN or alike >= against
    # A lone transpose is as likely a slip.
    return alike > max(against, kind in (MATRIX_GRADIENT, NABLA))
