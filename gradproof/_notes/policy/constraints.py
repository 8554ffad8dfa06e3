"""Relations that are no identities, and the later steps that may rely on them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from gradproof._notes.policy.answers import Answer, skipped
from gradproof._notes.policy.doubts import EQUATION
from gradproof._notes.reading.context import Caveat
from gradproof._notes.scope.history import Scope
from gradproof._notes.scope.questions import Question, Stance
from gradproof._notes.scope.standard import standard_word
from gradproof._notes.scope.survey import Survey
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Name, Node, literal

_REACH = 40  # constraints before a step that it may rely on


class _Constraint(NamedTuple):
    """A relation that is no identity. Later steps may rely on it."""

    position: int
    sides: tuple[Node, ...]
    is_equality: bool


def apply_constraints(
    answers: dict[Question, Answer],
    conditions: Sequence[tuple[int, tuple[Node, ...]]],
    scope_at: Callable[[int], Scope],
) -> None:
    """Settles which steps are equations, and takes back the refutations that may rely on one."""
    constraints = [_Constraint(position, sides, False) for position, sides in conditions]
    solved: set[int] = set()
    for question, answer in answers.items():
        position, survey = question.position, scope_at(question.position).survey
        is_solved = _is_being_solved(question, answer, solved, survey)
        if is_solved:
            solved.add(position)
        told = skipped(EQUATION, answer.reading) if is_solved else answer
        answers[question] = replace(told, is_equation=is_solved)
        is_open = question.stance is Stance.ALONE and answer.differs and not answer.is_refuted
        is_given = is_solved or not survey.passages[position].is_display
        if is_open and is_given and not _derivatives(question):
            constraints.append(_Constraint(position, question.trees, question.relation == "="))
    constraints.sort(key=lambda each: each.position)
    for question, answer in answers.items():
        if answer.is_refuted and (
            caveat := _relied_on(question, answer, constraints, scope_at(question.position))
        ):
            answers[question] = skipped(caveat, answer.reading, differs=True)


def _derivatives(question: Question) -> list[tree.Derivative]:
    return [node for node in question.nodes if isinstance(node, tree.Derivative)]


def _is_being_solved(question: Question, answer: Answer, solved: set[int], survey: Survey) -> bool:
    """Whether a step that is no identity is evidently an equation. If not, it stays a claim."""
    if question.stance in (Stance.STATED, Stance.RESTATED) or answer.is_true:
        return False
    is_alone, earlier = question.stance is Stance.ALONE, survey.previous_relation(question.position)
    is_next = is_alone and earlier in solved
    if answer.is_refuted:
        is_plain = not (answer.is_derivative or answer.is_ill_shaped)
        return is_next and is_plain and survey.passages[earlier].is_display
    if not answer.is_equation:
        return question.relation == "=" and any(literal(each) == 0 for each in question.trees)
    left, right = ({*survey.alphabet.families(each)} - {"log", "e", "I"} for each in question.trees)
    is_fixed = bool(left) != bool(right) or (question.relation != "=" and left != right)
    return is_fixed or is_next or (is_alone and survey.is_introduced_as_equation(question.position))


def _relied_on(
    question: Question, answer: Answer, constraints: Sequence[_Constraint], scope: Scope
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
