"""Checking a whole document."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace

from gradproof._checking.result import Result, Verdict
from gradproof._errors import InputError
from gradproof._notes import hints
from gradproof._notes.documents.records import Document, Formula
from gradproof._notes.findings import Fault, Notice, Remark, Role, Step
from gradproof._notes.policy.answers import Answer, skipped
from gradproof._notes.policy.counting import is_counting, judge_counting
from gradproof._notes.policy.domains import disagreement
from gradproof._notes.policy.doubts import EQUATION
from gradproof._notes.policy.judge import judge
from gradproof._notes.policy.layouts import in_one_layout, is_open
from gradproof._notes.reading.context import Caveat
from gradproof._notes.reading.failures import sentence
from gradproof._notes.scope.facts import Fact
from gradproof._notes.scope.history import Definition, Scope, Standing
from gradproof._notes.scope.questions import Question, Stance
from gradproof._notes.scope.roles import marks_on, plan
from gradproof._notes.scope.standard import standard_word
from gradproof._notes.scope.survey import Survey
from gradproof._notes.syntax.tree import Expectation, Name, literal

_GIVEN = 40  # equations before a step that it may rely on

Finding = Step | Remark | Notice | Fault


def findings_in(document: Document) -> Iterator[Finding]:
    """In the order of the document, but a step that waits for the layout of others comes last.

    Raises `InputError` for a hint that cannot be applied, and for nothing else.
    """
    return _Checker(Survey(document)).findings()


def _is_premise(question: Question, answer: Answer) -> bool:
    """Whether it is no identity, so that a later step may be given it."""
    if answer.is_equation or answer.is_conditional:
        return True
    is_undecided = not (answer.is_true or answer.is_refuted or question.has_derivative)
    is_lone = question.stance in (Stance.ALONE, Stance.TENTATIVE)
    return is_undecided and is_lone and bool(answer.differs or question.hidden)


class _Checker:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._plan = plan(survey)
        self._faults: list[Fault] = []
        self._answers: dict[Question, Answer] = {}
        self._identities: set[tuple[int, int]] = set()  # steps, by statement and offset
        self._equations: set[int] = set()  # statements that are being solved

    def findings(self) -> Iterator[Finding]:
        items: list[tuple[int, Finding | Question]] = [*self._plan.remarks, *self._unread()]
        items += [*self._disagreements(), *((x.position, x) for x in self._plan.questions)]
        items.sort(key=lambda each: (each[0], each[1].start))
        waiting: list[Question] = []
        for _, item in items:
            if not isinstance(item, Question):
                yield item
            elif is_open(self._settle(item)):
                waiting.append(item)
            else:
                yield from self._told(item, self._answers[item])
        in_one_layout(self._answers, self._answer, self._survey.layouts)
        for question in waiting:
            yield from self._told(question, self._answers[question])
        yield from self._faults

    def _settle(self, question: Question) -> Answer:
        """The answer, and what later steps may take from it."""
        answer, position = self._answer(question), question.position
        if answer.is_ill_shaped and self._goes_on_unsettled(question):
            answer = skipped(Caveat("It goes on from a step whose shapes are not settled."))
        if is_solved := self._is_being_solved(question, answer):
            answer = skipped(EQUATION, answer.reading)
        answer = self._bridged(question, replace(answer, is_equation=is_solved))
        if is_solved or (answer.is_conditional and question.stance is not Stance.CHAINED):
            self._equations.add(position)
        if not _is_premise(question, answer):
            self._identities.add((position, question.start))
        history, previous = self._plan.history, next(reversed(self._answers), None)
        if answer.is_refuted:
            history.refuted.add(position)
        if answer.is_refuted or self._seems_wrong(question, answer):
            history.dubious.setdefault(position, question.start)
        if not answer.result:
            history.proved.discard(position)
        elif not previous or previous.position != position:
            history.proved.add(position)
        self._answers[question] = answer
        return answer

    def _seems_wrong(self, question: Question, answer: Answer) -> bool:
        """Whether it is false as read, though its sides have the same symbols."""
        is_averaged = any(isinstance(each, Expectation) for each in question.nodes)
        if not answer.differs or answer.is_equation or question.hidden or is_averaged:
            return False
        scope, families = self._scope(question.position), self._survey.alphabet.families
        left, right = (
            {x for x in scope.reached(families(each)) if not scope.definitions(x)}
            for each in question.trees
        )
        is_known = all(standard_word(Name(x)) for x in left & self._survey.called)
        return left == right and len(left) > 1 and is_known

    def _bridged(self, question: Question, answer: Answer) -> Answer:
        """The sides before and after one that is not understood must still be equal."""
        previous, earlier = next(reversed(self._answers.items()), (None, answer))
        if previous is None or previous.right is not question.left:
            return answer
        for link, its in ((previous, earlier), (question, answer)):
            is_plain = link.stance in (Stance.ALONE, Stance.CHAINED) and link.relation == "="
            if not (is_plain and its.is_unread) or link.hidden or self._marks(link):
                return answer
        conditions = (*previous.conditions, *question.conditions)
        across = self._answer(replace(previous, right=question.right, conditions=conditions))
        if across.is_refuted and not across.is_ill_shaped:
            reason = f"This step or the one before it is wrong. {across.result.reason}"
            return replace(across, result=replace(across.result, reason=reason))
        if across.result and not across.is_conditional:
            reason = f"{answer.result.reason} Its right side equals the side before the last."
            return replace(answer, result=replace(answer.result, reason=reason))
        return answer

    def _goes_on_unsettled(self, question: Question) -> bool:
        if question.stance is not Stance.CHAINED or not self._answers:
            return False
        previous, answer = next(reversed(self._answers.items()))
        is_shaped = answer.is_true or (answer.is_refuted and not answer.is_ill_shaped)
        return previous.right.tree == question.left.tree and not (is_shaped or previous.hidden)

    def _is_being_solved(self, question: Question, answer: Answer) -> bool:
        """Whether a step that is no identity is evidently an equation. If not, it stays a claim."""
        if question.stance not in (Stance.ALONE, Stance.CHAINED) or answer.is_true:
            return False
        survey = self._survey
        is_alone = question.stance is Stance.ALONE
        earlier = survey.previous_relation(question.position)
        is_next = is_alone and earlier in self._equations
        if answer.is_refuted:
            is_plain = not (question.has_derivative or answer.is_ill_shaped or answer.is_slip)
            return is_next and is_plain and survey.passages[earlier].is_display
        if not answer.is_equation:
            return question.relation == "=" and any(literal(each) == 0 for each in question.trees)
        left, right = (
            {*survey.alphabet.families(each)} - {"log", "e", "I"} for each in question.trees
        )
        is_fixed = bool(left) != bool(right) or (question.relation != "=" and left != right)
        return (
            is_fixed
            or is_next
            or (is_alone and survey.is_introduced_as_equation(question.position))
        )

    def _given(self, scope: Scope) -> list[Fact]:
        """The relations that are no identities: those before the step, and those explaining it."""
        relations, position = self._plan.relations, scope.position
        now = bisect_left(relations, position, key=lambda each: each.position)
        before = [
            each
            for each in relations[max(0, now - 4 * _GIVEN) : now][::-1]
            if (each.position, each.start) not in self._identities
        ]
        after = [x for x in relations[now : now + _GIVEN] if position < x.position <= scope.horizon]
        after = [x for x in after if x.start < 0 or self._survey.explains(x.position, position)]
        return [x for x in (*before[:_GIVEN], *after) if scope.holds(x)]

    def _failed(self, error: Exception, position: int, start: int = 0) -> str:
        """Records a fault, which must not hide the other verdicts, and says why a step has none."""
        if isinstance(error, RecursionError):
            return "Its definitions are nested too deeply."
        self._faults.append(Fault(self._survey.passages[position].source, start, error))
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
        if question.relation == "approx":
            return skipped(Caveat("An approximation is not checked."))
        scope = self._scope(question.position)
        try:
            if is_counting(question, scope):
                return judge_counting(question, scope)
            return judge(question, scope, self._given(scope), fixed or {})
        except InputError as error:
            return skipped(Caveat(sentence(error.cause)))
        except Exception as error:
            return skipped(Caveat(self._failed(error, question.position, question.start)))

    def _told(self, question: Question, answer: Answer) -> Iterator[Step | Remark | Notice]:
        passage = self._survey.passages[question.position]
        source, start, end = passage.source, question.start, question.right.end
        role = Role.EQUATION if answer.is_equation else None
        is_decided = answer.is_true or answer.is_refuted
        if not is_decided and (question.remark or question.stance is Stance.TENTATIVE):
            yield from filter(None, [question.remark])
            return
        if question.stance is Stance.RESTATED and question.hidden and not is_decided:
            made = question.hidden
            if answer.differs:
                yield from self._restatement(made, start)
            if made.standing is not Standing.IMPLIED:
                # q(x_t | x_0) is another density than q(x_t | x_{t-1}), and so no restatement.
                role = Role.DEFINITION if answer.differs or made.use.is_density else None
            elif answer.differs:
                caveat = Caveat(f"It may define {made.use.family} anew.")
                answer = skipped(caveat, answer.reading)
        if role and isinstance(source, Formula):
            yield Remark(source, start, end, role, left=question.left.start)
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
            result = Result(Verdict.SKIPPED, reason)
            yield position, Step(passage.source, 0, len(passage.latex), result)

    def _disagreements(self) -> Iterator[tuple[int, Notice]]:
        for definition in self._plan.definitions:
            position, start = definition.position, definition.forms[0].start
            try:
                message = disagreement(definition, self._scope(position))
            except Exception as error:
                message = self._failed(error, position, start)
            if message:
                yield position, Notice(self._survey.passages[position].source, start, message)
