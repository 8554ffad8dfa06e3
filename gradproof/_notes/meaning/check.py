"""Checking a whole document."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace

from gradproof._checking.result import Result, Verdict
from gradproof._errors import InputError, InternalError
from gradproof._notes import hints
from gradproof._notes.documents.records import Document, Formula
from gradproof._notes.findings import Findings, Notice, Remark, Role, Step
from gradproof._notes.meaning.arithmetic import literal
from gradproof._notes.meaning.consistency import Constraint, in_one_layout, relied_on
from gradproof._notes.meaning.context import Caveat
from gradproof._notes.meaning.counting import is_counting, judge_counting
from gradproof._notes.meaning.domains import disagreement
from gradproof._notes.meaning.doubts import EQUATION
from gradproof._notes.meaning.judge import judge
from gradproof._notes.meaning.questions import Answer, Question, Stance, skipped
from gradproof._notes.meaning.roles import marks_on, plan
from gradproof._notes.meaning.scope import Scope, Standing
from gradproof._notes.meaning.survey import Survey
from gradproof._notes.meaning.wording import sentence
from gradproof._notes.syntax import tree

_INEXACT = {"approx": "An approximation is not checked.", "propto": "A proportion is not checked."}


def check_document(document: Document) -> Findings:
    """Raises `InputError` for a hint that cannot be applied, and for nothing else."""
    return _Checker(Survey(document)).findings()


class _Checker:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._plan = plan(survey)
        self._equations: set[int] = set()  # the positions of steps that are being solved

    def findings(self) -> Findings:
        answers = {question: self._answer(question) for question in self._plan.questions}
        self._apply_constraints(answers)
        in_one_layout(answers, self._answer)
        found: list[tuple[int, Step | Remark | Notice]] = [*self._unread(), *self._disagreements()]
        previous: Answer | None = None
        for question, answer in answers.items():
            is_echo = previous and previous.is_ill_shaped and answer.is_ill_shaped
            if is_echo and question.stance is Stance.CHAINED:
                answer = skipped(Caveat("It goes on from a step that is ill-shaped."))
            found += [(question.position, each) for each in self._told(question, answer)]
            previous = answer
        ordered = [each for _, each in sorted(found, key=lambda pair: pair[0])]
        return Findings(
            tuple(each for each in ordered if isinstance(each, Step)),
            (*self._plan.remarks, *(each for each in ordered if isinstance(each, Remark))),
            tuple(each for each in ordered if isinstance(each, Notice)),
        )

    def _scope(self, position: int) -> Scope:
        return Scope(self._plan.history, position, self._survey.horizon(position), {})

    def _marks(self, question: Question) -> list[hints.Standing | hints.Mark]:
        passage = self._survey.passages[question.position]
        return [mark.directive for mark in marks_on(passage, question.start, question.right.end)]

    def _answer(self, question: Question, fixed: Mapping[Hashable, int] | None = None) -> Answer:
        for mark in self._marks(question):
            if isinstance(mark, hints.Skip):
                return skipped(Caveat(sentence(mark.reason or "a hint skips it")))
        if question.relation in _INEXACT:
            return skipped(Caveat(_INEXACT[question.relation]))
        scope = self._scope(question.position)
        try:
            if is_counting(question, scope):
                return judge_counting(question, scope)
            return judge(question, scope, fixed)
        except InputError as error:
            return skipped(Caveat(sentence(error.cause)))
        except RecursionError:
            return skipped(Caveat("Its definitions are nested too deeply."))
        except Exception as error:  # a fault in one step must not hide the verdicts on the others
            if __import__("os").environ.get("MEANING_DEBUG"):
                raise
            kind = "disagreement" if isinstance(error, InternalError) else type(error).__name__
            return skipped(
                Caveat(f"An internal error stopped its check ({kind}). Please report it.")
            )

    def _apply_constraints(self, answers: dict[Question, Answer]) -> None:
        """Equations are no claims, and a step that may rely on one is not refuted."""
        constraints = [Constraint(at, sides, False) for at, sides in self._plan.constraints]
        for question, answer in answers.items():
            if self._is_being_solved(question, answer):
                self._equations.add(question.position)
                answers[question] = replace(skipped(EQUATION, answer.reading), is_equation=True)
            elif answer.is_equation:
                answers[question] = replace(answer, is_equation=False)
            passage = self._survey.passages[question.position]
            is_given = question.position in self._equations or not passage.is_display
            is_open = (
                answer.is_equation or (answer.differs and answer.result.verdict is Verdict.SKIPPED)
            ) and question.stance is Stance.ALONE
            if (
                is_open
                and is_given
                and not any(isinstance(node, tree.Derivative) for node in question.nodes)
            ):
                sides = question.left.tree, question.right.tree
                constraints.append(Constraint(question.position, sides, question.relation == "="))
        constraints.sort(key=lambda each: each.position)
        for question, answer in answers.items():
            if answer.result.verdict is Verdict.REFUTED:
                if caveat := relied_on(
                    question, answer, constraints, self._scope(question.position)
                ):
                    answers[question] = skipped(caveat, answer.reading, differs=True)

    def _is_being_solved(self, question: Question, answer: Answer) -> bool:
        if question.stance in (Stance.STATED, Stance.RESTATED) or answer.result.verdict in (
            Verdict.PROVED,
            Verdict.TESTED,
        ):
            return False
        sides = question.left.tree, question.right.tree
        is_constant = any(
            literal(each) is not None or each == tree.Name("I", getattr(each, "font", ""))
            for each in sides
        )
        is_constant &= any(isinstance(node, tree.Name) for node in question.nodes)
        position = question.position
        earlier = self._survey.previous_relation(position)
        is_next = question.stance is Stance.ALONE and earlier in self._equations
        if not answer.is_equation:
            is_plain_refutation = (
                answer.result.verdict is Verdict.REFUTED and not answer.is_derivative
            )
            is_zero = any(literal(each) == 0 for each in sides) and question.relation == "="
            return (
                is_next and is_plain_refutation and self._survey.passages[earlier].is_display
            ) or (is_zero and answer.result.verdict is Verdict.SKIPPED)
        is_balanced = (
            len({frozenset(self._survey.alphabet.families(each)) - {"log", "e"} for each in sides})
            == 1
        )
        is_introduced = question.stance is Stance.ALONE and self._survey.is_introduced_as_equation(
            position
        )
        return (
            is_constant
            or is_next
            or is_introduced
            or (question.relation != "=" and not is_balanced)
        )

    def _told(self, question: Question, answer: Answer) -> Iterator[Step | Remark | Notice]:
        source = self._survey.passages[question.position].source
        start, end = question.start, question.right.end
        is_true = answer.result.verdict in (Verdict.PROVED, Verdict.TESTED)
        is_wrong = hints.Wrong() in self._marks(question)
        if isinstance(source, Formula) and answer.is_equation:
            yield Remark(source, start, end, Role.EQUATION)
            return
        if question.stance is Stance.RESTATED and not is_true and question.hidden:
            family = question.hidden.use.family
            earlier = Scope(self._plan.history, question.position - 1, 0).functions(
                question.hidden.use
            )
            if answer.differs and earlier:
                line = self._survey.passages[earlier[0].position].line
                yield Notice(
                    source,
                    start,
                    f"{family} is restated here, and differs from its definition on line {line}.",
                )
            if question.hidden.standing is Standing.IMPLIED:
                answer = (
                    skipped(Caveat(f"It may define {family} anew.", "claim"), answer.reading)
                    if answer.differs
                    else answer
                )
            elif answer.differs or not answer.hint:
                if isinstance(source, Formula):
                    yield Remark(source, start, end, Role.DEFINITION, f"defines {family}")
                return
        if is_wrong and is_true and len(self._survey.passages[question.position].trees) == 2:
            yield Notice(source, start, "A hint calls this wrong on purpose, but it holds.")
        on_purpose = is_wrong and answer.result.verdict is Verdict.REFUTED
        yield Step(
            source,
            start,
            end,
            answer.result,
            question.left.start,
            answer.reading,
            answer.hint,
            answer.subject,
            on_purpose,
        )

    def _unread(self) -> Iterator[tuple[int, Step]]:
        for position, passage in enumerate(self._survey.passages):
            if isinstance(formula := passage.source, Formula) and formula.problem:
                result = Result(Verdict.SKIPPED, sentence(formula.problem))
                yield position, Step(formula, 0, len(formula.latex), result)

    def _disagreements(self) -> Iterator[tuple[int, Notice]]:
        for definition in self._plan.definitions:
            position = definition.position
            passage = self._survey.passages[position]
            if passage.statement and (message := disagreement(definition, self._scope(position))):
                yield position, Notice(passage.source, passage.statement.sides[0].start, message)
