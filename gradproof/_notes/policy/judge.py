"""The verdict on one step, from all its plausible readings."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial

from gradproof import _limits
from gradproof._checking.result import Result, Verdict
from gradproof._checking.verdicts import examine, verdict
from gradproof._errors import InternalError
from gradproof._expression.claims import Comparison, WellShaped
from gradproof._expression.nodes import walk
from gradproof._notes.policy import wording
from gradproof._notes.policy.accidents import collapse, failing_rival
from gradproof._notes.policy.answers import Answer, skipped
from gradproof._notes.policy.doubts import (
    EQUATION,
    STALE,
    doubts,
    has_derivative,
    is_piecewise,
)
from gradproof._notes.policy.misfits import ill_shaped, ill_shaped_side
from gradproof._notes.policy.rescues import rescue
from gradproof._notes.reading.choices import FAR_FETCHED, PLAUSIBLE, PROVABLE, Search
from gradproof._notes.reading.claims import Read, read_step
from gradproof._notes.reading.context import Caveat
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.scope.history import Scope, Standing
from gradproof._notes.scope.questions import Question, Stance
from gradproof._notes.syntax.tree import literal
from gradproof._refute import Counterexample
from gradproof._refute.search import fails_at_once

_JUDGED = 24  # different well-shaped readings of one step
_RESCUED = 4  # false readings that are tried again in other domains


def judge(question: Question, scope: Scope, fixed: Mapping[Hashable, int] | None = None) -> Answer:
    return _Judge(question, scope).answer(fixed or {})


class _Judge:
    """Goes through the readings, the most plausible first, until one is true."""

    def __init__(self, question: Question, scope: Scope) -> None:
        self._question, self._scope = question, scope
        self._false: list[Read] = []  # those that count against the step
        self._doubted: list[tuple[Read, Caveat]] = []
        self._unclear: list[tuple[Read, Caveat]] = []
        self._misfits: list[Read] = []
        self._best: Read | None = None  # the first that is well-shaped
        self._ignored: list[Read] = []  # fallbacks that are well-shaped, but not understood
        self._least = FAR_FETCHED  # the cost of the first that takes no liberty
        self._results: dict[WellShaped, Result | None] = {}

    def answer(self, fixed: Mapping[Hashable, int]) -> Answer:
        search = Search(partial(read_step, self._question, self._scope), fixed)
        if self._question.stance is Stance.RESTATED:  # it is never refuted, so less is at stake
            search.work //= 4
        for choices, read in search:
            if read.context.is_fallback and (self._false or not read.claim):
                self._ignored += [read] * isinstance(read.failure, UnclearError)
                continue
            if isinstance(read.failure, MisfitError):
                self._misfits.append(read)
                continue
            result = self._unless_false(read.claim) if read.claim else None
            if result is not None and result.verdict is not Verdict.SKIPPED:
                return self._true(read, result)
            if read.context.is_fallback:
                continue
            self._note(read, result)
            if not read.context.liberties:
                self._least = min(self._least, choices.cost)
                is_refutable = self._false and self._false[0].cost <= self._least
                search.ceiling = self._least + PLAUSIBLE * bool(is_refutable)
            if len(self._results) + len(self._unclear) >= _JUDGED:
                break
        return self._not_true(is_cut_short=search.work <= 0)

    def _unless_false(self, claim: WellShaped) -> Result | None:
        if claim not in self._results:
            self._results[claim] = None if fails_at_once(claim) else _unrefuted(claim)
        return self._results[claim]

    def _note(self, read: Read, result: Result | None) -> None:
        if read.claim is None:
            self._unclear.append((read, _why_unclear(read)))
            return
        self._best = self._best or read
        if result is not None:
            self._unclear.append((read, Caveat(result.reason)))
        elif doubt := next(doubts(read, self._question, self._scope), None):
            self._doubted.append((read, doubt))
        else:
            self._false.append(read)

    def _true(self, read: Read, result: Result) -> Answer:
        """A true reading proves the step only if nothing as plausible speaks against it."""
        context, reading = read.context, wording.reading(read)
        usual = (*self._best.context.departures, *self._best.context.premises) if self._best else ()
        fresh = [each for each in (*context.departures, *context.premises) if each not in usual]
        caveats = [*context.liberties]
        provable = PROVABLE if context.overruled else PLAUSIBLE
        if read.cost > min(self._least, provable) and (
            self._best or self._misfits or self._unclear
        ):
            caveats += fresh or [wording.shapes(read)]
        elif self._false and not context.is_stacking_guessed:
            caveats += [each for each in fresh if each in context.premises]
        if not caveats and (rival := failing_rival(read, self._question, self._scope)):
            caveats.append(rival)
        if caveats:
            if self._is_equation():
                return self._not_true()
            words = f"It holds only if {caveats[0].words}."
            return skipped(Caveat(words, caveats[0].hint), reading, differs=bool(self._false))
        if collapsed := collapse(read):
            return skipped(collapsed, reading)
        is_loose = any(each.standing is not Standing.FIRM for each in context.defined.values())
        if self._question.stance is Stance.RESTATED and is_loose:  # as x = a is after a = x
            return skipped(Caveat("It repeats a relation that may be no definition."), reading)
        given = [
            *context.conditions,
            *wording.squares(read),
            *wording.scalars(read),
            *(each.words for each in context.premises),
        ]
        given += wording.layouts(read)
        result = replace(result, conditions=tuple(dict.fromkeys([*result.conditions, *given])))
        return Answer(result, reading, layouts=context.layouts)

    def _is_equation(self) -> bool:
        return not self._false and any(doubt is EQUATION for _, doubt in self._doubted[:1])

    def _not_true(self, is_cut_short: bool = False) -> Answer:
        false = self._false[0] if self._false else None
        for read, doubt in self._doubted[:1]:
            if self._is_equation() or not false or read.cost < false.cost:
                answer = skipped(doubt, wording.reading(read), differs=True)
                return replace(answer, is_equation=doubt is EQUATION)
        for read, caveat in self._unclear[:1]:
            if not false or read.cost < false.cost:
                return self._right_side_alone() or skipped(caveat)
        if false and (false.cost < PROVABLE or not self._misfits):
            answer = self._most_telling(self._refuted(false), false)
            if answer.is_refuted and is_cut_short:  # a reading that was not reached may be true
                return skipped(Caveat("It has too many readings."), wording.reading(false))
            return answer
        least = min((read.cost for read in self._misfits), default=FAR_FETCHED)
        for read in self._ignored[:1]:
            if read.cost <= least:
                return self._right_side_alone() or skipped(_why_unclear(read))
        if not self._misfits:
            return skipped(Caveat("It has too many readings."))
        answer = ill_shaped(self._question, self._scope, self._misfits, is_cut_short)
        return answer if answer.is_ill_shaped else self._right_side_alone() or answer

    def _most_telling(self, answer: Answer, false: Read) -> Answer:
        """Shapes that do not fit as declared say more than values that differ in other shapes."""
        as_declared = [read for read in self._misfits if read.cost < false.cost]
        if not (answer.is_refuted and as_declared and false.context.overruled):
            return answer
        by_shape = ill_shaped(self._question, self._scope, as_declared, is_cut_short=False)
        return by_shape if by_shape.is_ill_shaped else answer

    def _right_side_alone(self) -> Answer | None:
        """It may be ill-shaped, whatever the left side means."""
        return None if self._best else ill_shaped_side(self._question, self._scope)

    def _ends_in_zero(self) -> bool:
        return literal(self._scope.survey.passages[self._question.position].trees[-1]) == 0

    def _refuted(self, read: Read) -> Answer:
        claim, reading = read.claim, wording.reading(read)
        assert claim is not None
        if self._question.stance is Stance.RESTATED:
            return skipped(Caveat("It differs from the definition."), reading, differs=True)
        if collapsed := collapse(read):
            return skipped(collapsed, reading)
        is_stated = self._question.stance is Stance.STATED
        may_be_scaled = not is_stated and self._ends_in_zero()
        for each in (*self._false[:_RESCUED], *(_halved(read) if may_be_scaled else ())):
            if caveat := rescue(each, self._scope):
                return skipped(caveat, reading)
        result = wording.checked(claim, read)
        if result.verdict is Verdict.PROVED:
            raise InternalError(f"the kernel proved what the refuter refutes: {reading}")
        if result.verdict is not Verdict.REFUTED:
            return skipped(Caveat("No counterexample was confirmed."), reading)
        if read.context.sections > 1 and result.reason == "The two sides differ." and not is_stated:
            return skipped(STALE, reading, differs=True)
        is_multiple = result.reason.startswith(("The sign is flipped", "It is off by a factor"))
        if is_multiple and may_be_scaled:
            return skipped(
                Caveat("It is off by a factor, which may be dropped before = 0.", "claim"), reading
            )
        is_equality = isinstance(claim, Comparison) and claim.relation == "=="
        return Answer(
            result,
            reading,
            subject=wording.subject(read),
            differs=True,
            is_derivative=has_derivative(*claim.exprs),
            is_piecewise=is_piecewise(*claim.exprs) or not is_equality,
        )


def _halved(read: Read) -> list[Read]:
    """Before = 0, the 2 of a square's derivative may be dropped beside another assumption."""
    claim = read.claim
    if not (isinstance(claim, Comparison) and has_derivative(claim.left)):
        return []
    claims = (replace(claim, right=factor * claim.right) for factor in (2, -2))
    return [replace(read, claim=each) for each in claims if fails_at_once(each)]


def _why_unclear(read: Read) -> Caveat:
    assert isinstance(read.failure, UnclearError)
    return Caveat(wording.sentence(read.failure.reason), read.failure.hint)


def _unrefuted(claim: WellShaped) -> Result | None:
    """The verdict on a claim that a few points did not refute. None if more of them do."""
    steps = _limits.REFUTER_STEPS // (10 if isinstance(claim, Comparison) else 1)
    proof, found = examine(claim, steps=steps)
    if isinstance(found, Counterexample):
        return None
    result = verdict(proof, found)
    # Random points do not meet a condition such as y = 1.
    is_empty = not found.points or any(part.op == "equal" for part in walk(*claim.exprs))
    return Result(Verdict.SKIPPED, result.reason) if is_empty and not result else result
