"""Verdicts that depend on the rest of the document: its layout, and its constraints."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from gradproof._checking.result import Verdict
from gradproof._notes.meaning.context import Caveat
from gradproof._notes.meaning.derivatives import GRADIENT, JACOBIAN, MATRIX_GRADIENT
from gradproof._notes.meaning.functions import standard_word
from gradproof._notes.meaning.questions import Answer, Question, Stance, skipped
from gradproof._notes.meaning.scope import Scope
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Name, Node

Judge = Callable[[Question, Mapping[Hashable, int]], Answer]

_REACH = 40  # constraints before a step that it may rely on
_TRUE = (Verdict.PROVED, Verdict.TESTED)


def in_one_layout(answers: dict[Question, Answer], judge: Judge) -> None:
    """Takes back each proof that needs a layout which the other steps speak against."""
    if not any(any(answer.layouts.values()) for answer in answers.values()):
        return
    otherwise: dict[tuple[Question, str], Answer] = {}
    for question, answer in answers.items():
        for kind, is_unusual in answer.layouts.items():
            other = judge(question, {("layout", kind): int(not is_unusual)})
            if other.result.verdict not in _TRUE:
                otherwise[question, kind] = other
    needs = {(question, kind): answers[question].layouts[kind] for question, kind in otherwise}
    votes = Counter((kind, is_unusual) for (_, kind), is_unusual in needs.items())
    usual_sides = {
        question.left.tree for (question, _), is_unusual in needs.items() if not is_unusual
    }
    for (question, kind), is_unusual in needs.items():
        kinds = (JACOBIAN,) if kind == JACOBIAN else (GRADIENT, MATRIX_GRADIENT)
        alike = sum(votes[each, is_unusual] for each in kinds)
        against = sum(votes[each, not is_unusual] for each in kinds)
        is_lone = is_unusual and kind == MATRIX_GRADIENT and alike == 1
        if (
            (alike > against and not is_lone)
            or (not is_unusual and kind != JACOBIAN)
            or (not is_unusual and alike == against)
        ):
            continue
        is_contradicted = kind == MATRIX_GRADIENT or (
            kind == GRADIENT and question.left.tree in usual_sides
        )
        layout = "numerator" if is_unusual != (kind == JACOBIAN) else "denominator"
        words = f"It holds only in the {layout} layout, which the other steps do not use."
        other = otherwise[question, kind]
        is_refuted = against and is_contradicted and other.result.verdict is Verdict.REFUTED
        answers[question] = (
            other
            if is_refuted
            else skipped(Caveat(words, f"layout {layout}"), answers[question].reading)
        )


class Constraint(NamedTuple):
    """A relation that is no identity. Later steps may rely on it."""

    position: int
    sides: tuple[Node, ...]
    is_equality: bool


def relied_on(
    question: Question, answer: Answer, constraints: Sequence[Constraint], scope: Scope
) -> Caveat | None:
    """A constraint among the step's own symbols, which could make it true."""
    if question.stance is Stance.STATED or answer.is_ill_shaped or " sign" in answer.result.reason:
        return None
    survey = scope.survey
    if any(isinstance(node, tree.Big) and "arg" in node.operator for node in question.nodes):
        return None
    own = _families((question.left.tree, question.right.tree), scope)
    variables = _families(
        [v for n in question.nodes if isinstance(n, tree.Derivative) for v in n.variables], scope
    )
    if any(isinstance(n, tree.Derivative) and not n.variables for n in question.nodes):
        variables = own
    end = bisect_left(constraints, scope.horizon + 1, key=lambda each: each.position)
    for constraint in reversed(constraints[max(0, end - _REACH) : end]):
        families = _families(constraint.sides, scope)
        if constraint.position == question.position or not families or not families <= own:
            continue
        if constraint.is_equality:
            is_relevant = (
                not answer.is_derivative
                or not families & variables
                or constraint.position in survey.companions(question.position)
            )
        else:
            is_relevant = answer.is_piecewise and survey.is_near(
                constraint.position, question.position
            )
        if is_relevant:
            line = survey.passages[constraint.position].line
            return Caveat(f"It is false in general, and may rely on line {line}.", "claim")
    return None


def _families(nodes: Sequence[Node], scope: Scope) -> set[str]:
    """The free symbols, with a matrix and its samples taken as one."""
    survey = scope.survey
    reached = scope.reached(family for node in nodes for family in survey.alphabet.families(node))
    return {
        family.lower()
        for family in reached
        if not scope.definitions(family) or family in survey.variables
        if family not in (*survey.sizes, *survey.alphabet.indices, "I", "e")
        and not standard_word(Name(family.partition("_")[0]))
    }
