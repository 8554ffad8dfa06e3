"""Checking a whole document."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping

from gradproof._checking.result import Result, Verdict
from gradproof._errors import InputError
from gradproof._notes import hints
from gradproof._notes.documents.records import Document, Formula
from gradproof._notes.findings import Fault, Findings, Notice, Remark, Role, Step
from gradproof._notes.policy.answers import Answer, skipped
from gradproof._notes.policy.constraints import apply_constraints
from gradproof._notes.policy.counting import is_counting, judge_counting
from gradproof._notes.policy.domains import disagreement
from gradproof._notes.policy.judge import judge
from gradproof._notes.policy.layouts import in_one_layout
from gradproof._notes.policy.wording import sentence
from gradproof._notes.reading.context import Caveat
from gradproof._notes.scope.history import Definition, Scope, Standing
from gradproof._notes.scope.questions import Question, Stance
from gradproof._notes.scope.roles import marks_on, plan
from gradproof._notes.scope.survey import Survey

_INEXACT = {"approx": "An approximation is not checked.", "propto": "A proportion is not checked."}


def check_document(document: Document) -> Findings:
    """Raises `InputError` for a hint that cannot be applied, and for nothing else."""
    return _Checker(Survey(document)).findings()


def findings_in(document: Document) -> Iterator[Step | Remark | Notice | Fault]:
    """Each as soon as it is final, which is nearly always in the order of the document."""
    found = check_document(document)
    yield from (*found.steps, *found.remarks, *found.notices, *found.faults)


class _Checker:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._plan = plan(survey)
        self._faults: dict[tuple[int, int], Fault] = {}  # by statement and offset

    def findings(self) -> Findings:
        answers = {question: self._answer(question) for question in self._plan.questions}
        apply_constraints(answers, self._plan.constraints, self._scope)
        in_one_layout(answers, self._answer, self._survey.layouts)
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
            tuple(self._faults[place] for place in sorted(self._faults)),
        )

    def _failed(self, error: Exception, position: int, start: int = 0) -> str:
        """Records a fault, which must not hide the other verdicts, and says why a step has none."""
        if isinstance(error, RecursionError):
            return "Its definitions are nested too deeply."
        self._faults[position, start] = Fault(self._survey.passages[position].source, start, error)
        return f"An internal error stopped its check ({type(error).__name__}). Please report it."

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
        except Exception as error:
            return skipped(Caveat(self._failed(error, question.position, question.start)))

    def _told(self, question: Question, answer: Answer) -> Iterator[Step | Remark | Notice]:
        passage = self._survey.passages[question.position]
        source, start, end = passage.source, question.start, question.right.end
        role = Role.EQUATION if answer.is_equation else None
        if question.stance is Stance.RESTATED and question.hidden and not answer.is_true:
            made = question.hidden
            if answer.differs:
                yield from self._restatement(made, start)
            if made.standing is not Standing.IMPLIED:
                role = Role.DEFINITION if answer.differs else None
            elif answer.differs:
                caveat = Caveat(f"It may define {made.use.family} anew.", "claim")
                answer = skipped(caveat, answer.reading)
        if role and isinstance(source, Formula):
            yield Remark(source, start, end, role)
            return
        is_wrong = hints.Wrong() in self._marks(question)
        if is_wrong and answer.is_true and len(passage.trees) == 2:
            yield Notice(source, start, "A hint calls this wrong on purpose, but it holds.")
        told = answer.reading, answer.hint, answer.subject, is_wrong and answer.is_refuted
        yield Step(source, start, end, answer.result, question.left.start, *told)

    def _restatement(self, made: Definition, start: int) -> Iterator[Notice]:
        passages = self._survey.passages
        for earlier in Scope(self._plan.history, made.position - 1, 0).functions(made.use)[:1]:
            words = f"differs from its definition on line {passages[earlier.position].line}"
            letter = self._survey.alphabet.use(made.use.name).family
            name = letter if letter == made.use.family else f"{letter}(...)"  # as in P(y = 1 | x)
            message = f"{name} is restated here, and {words}."
            yield Notice(passages[made.position].source, start, message)

    def _unread(self) -> Iterator[tuple[int, Step]]:
        passages = self._survey.passages
        problems = [
            (position, sentence(passage.source.problem))
            for position, passage in enumerate(passages)
            if isinstance(passage.source, Formula) and passage.source.problem
        ]
        problems += [(at, self._failed(error, at)) for at, error in self._plan.faults]
        for position, reason in problems:
            passage = passages[position]
            yield (
                position,
                Step(passage.source, 0, len(passage.latex), Result(Verdict.SKIPPED, reason)),
            )

    def _disagreements(self) -> Iterator[tuple[int, Notice]]:
        for definition in self._plan.definitions:
            passage = self._survey.passages[definition.position]
            try:
                message = disagreement(definition, self._scope(definition.position))
            except Exception as error:
                message = self._failed(error, definition.position, definition.forms[0].start)
            if message:
                yield (
                    definition.position,
                    Notice(passage.source, definition.forms[0].start, message),
                )
