"""The verdict on one step, from all its plausible readings."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import partial

from gradproof import _limits
from gradproof._checking.check import check_claim, hypotheses
from gradproof._checking.result import Result, Verdict
from gradproof._expression.claims import Claim, Comparison, Curvature, IllShaped, Minimiser
from gradproof._expression.nodes import symbols, walk
from gradproof._kernel import Proof, prove
from gradproof._notes.meaning import wording
from gradproof._notes.meaning.choices import FAR_FETCHED, PLAUSIBLE, PROVABLE, Search
from gradproof._notes.meaning.claims import Read, read_step
from gradproof._notes.meaning.context import Caveat
from gradproof._notes.meaning.doubts import EQUATION, doubts, has_derivative, is_piecewise, rescue
from gradproof._notes.meaning.failures import MisfitError, UnclearError
from gradproof._notes.meaning.questions import Answer, Question, Stance, side_of, skipped
from gradproof._notes.meaning.scope import Scope
from gradproof._notes.syntax import tree
from gradproof._refute import Counterexample, refute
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
        self._doubted: tuple[Read, Caveat] | None = None
        self._unclear: list[Read] = []
        self._misfits: list[Read] = []
        self._best: Read | None = None  # the first that is well-shaped
        self._least = FAR_FETCHED  # the cost of the first that takes no liberty
        self._results: dict[Claim, Result | None] = {}

    def answer(self, fixed: Mapping[Hashable, int]) -> Answer:
        search = Search(partial(read_step, self._question, self._scope), fixed)
        for choices, read in search:
            is_fallback = read.context.is_fallback
            if isinstance(read.failure, MisfitError):
                self._misfits += [read] * (not is_fallback)
                continue
            if is_fallback and self._false:
                continue
            if read.claim and (result := self._unless_false(read.claim)):
                return self._true(read, result[0])
            if is_fallback:
                continue
            self._best = self._best or (read if read.claim else None)
            if read.claim:
                self._note_false(read)
            else:
                self._unclear.append(read)
            if not read.context.liberties:
                self._least = min(self._least, choices.cost)
                is_refutable = self._false and _cost(self._false[0]) <= self._least
                search.ceiling = self._least + PLAUSIBLE * bool(is_refutable)
            if len(self._results) + len(self._unclear) >= _JUDGED:
                break
        return self._not_true()

    def _unless_false(self, claim: Comparison | Curvature | Minimiser) -> tuple[Result] | None:
        if claim not in self._results:
            self._results[claim] = None if fails_at_once(claim) else _unrefuted(claim)
        result = self._results[claim]
        return None if result is None else (result,)

    def _note_false(self, read: Read) -> None:
        doubt = next(doubts(read, self._question, self._scope), None)
        if doubt is None:
            self._false.append(read)
        elif self._doubted is None:
            self._doubted = read, doubt

    def _true(self, read: Read, result: Result) -> Answer:
        """A true reading proves the step only if nothing that is as plausible speaks against it."""
        context, reading = read.context, wording.reading(read)
        is_best = context.choices.cost <= min(self._least, PROVABLE)
        usual = self._best.context if self._best else None
        fresh = [
            each
            for each in (*context.departures, *context.premises)
            if not usual or each not in (*usual.departures, *usual.premises)
        ]
        caveats = [*context.liberties]
        if not is_best:
            caveats += fresh or [wording.shapes(read)]
        elif self._false:
            caveats += [
                each for each in fresh if each in context.premises and " stacks " not in each.words
            ]
        if caveats:
            if self._doubted and self._doubted[1] is EQUATION and not self._false:
                return self._not_true()
            words = f"It holds only if {caveats[0].words}."
            return skipped(Caveat(words, caveats[0].hint), reading, differs=bool(self._false))
        if result.verdict is Verdict.SKIPPED:
            return Answer(result, reading)
        given = [*context.conditions, *(each.words for each in context.premises)]
        given += [
            wording.LAYOUTS[kind] for kind, is_unusual in context.layouts.items() if is_unusual
        ]
        result = replace(result, conditions=tuple(dict.fromkeys([*result.conditions, *given])))
        return Answer(result, reading, layouts=context.layouts)

    def _not_true(self) -> Answer:
        false = self._false[0] if self._false else None
        cost = _cost(false) if false else PROVABLE
        if (
            self._doubted
            and (not false or _cost(self._doubted[0]) < cost)
            and (
                _cost(self._doubted[0]) <= PROVABLE
                and not self._doubted[0].context.liberties
                or not self._misfits
            )
        ):
            read, doubt = self._doubted
            answer = skipped(doubt, wording.reading(read), differs=True)
            return replace(answer, is_equation=doubt is EQUATION)
        if self._unclear and (not false or _cost(self._unclear[0]) < cost):
            failure = self._unclear[0].failure
            assert isinstance(failure, UnclearError)
            return skipped(Caveat(wording.sentence(failure.reason), failure.hint))
        if false and cost < PROVABLE:
            return self._refuted(false)
        return self._ill_shaped(false)

    def _refuted(self, read: Read) -> Answer:
        assert read.claim is not None
        reading = wording.reading(read)
        if self._question.stance is Stance.RESTATED and not has_derivative(*read.claim.exprs):
            return skipped(Caveat("It differs from the definition."), reading, differs=True)
        for each in self._false[:_RESCUED]:
            if caveat := rescue(each, self._scope):
                return skipped(caveat, reading)
        result = _checked(read.claim, read)
        if result.verdict is not Verdict.REFUTED:
            return skipped(Caveat("No counterexample was confirmed."), reading)
        exprs = read.claim.exprs
        return Answer(
            wording.in_own_symbols(result, read),
            reading,
            subject=wording.subject(read),
            differs=True,
            is_derivative=has_derivative(*exprs),
            is_piecewise=is_piecewise(*exprs)
            or not isinstance(read.claim, Comparison)
            or read.claim.relation != "==",
        )

    def _ill_shaped(self, false: Read | None) -> Answer:
        """No plausible reading is well-shaped, and no far-fetched one is true."""
        if not self._misfits:
            return self._refuted(false) if false else skipped(Caveat("It has too many readings."))
        least = min(map(_cost, self._misfits))
        best = max(
            (each for each in self._misfits if _cost(each) == least),
            key=lambda each: each.context.parts,
        )
        failure = best.failure
        assert isinstance(failure, MisfitError)
        if not failure.certain or best.context.doubts or not self._is_surely_a_claim(best):
            words = f"Its shapes do not fit as they are read: {failure.cause}."
            hint = best.context.doubts[0].hint if best.context.doubts else "claim" * failure.certain
            return skipped(Caveat(words, hint), differs=failure.certain)
        truth = self._left_side_alone(best)
        claim = truth and truth.claim
        result = _checked(IllShaped(failure.cause, claim.exprs[0] if claim else None), truth)
        return Answer(
            wording.in_own_symbols(result, truth) if truth else result,
            subject=wording.subject(truth) if truth else Answer.subject,
            differs=True,
            is_derivative=True,
            is_ill_shaped=True,
        )

    def _is_surely_a_claim(self, read: Read) -> bool:
        question = self._question
        if question.stance is Stance.STATED:
            return True
        if question.stance is Stance.RESTATED or question.relation != "=":
            return False
        is_derivative = any(isinstance(node, tree.Derivative) for node in question.nodes)
        is_typed = all(
            array.use.bold
            for array in read.context.arrays.values()
            if array.use.family in read.context.guessed and not array.use.capital
        )
        return is_derivative or is_typed or question.stance is Stance.CHAINED

    def _left_side_alone(self, misfit: Read) -> Read | None:
        """A derivative on the left tells the right formula, if it is well-shaped itself."""
        question = replace(self._question, right=side_of(tree.Number(Fraction(0))))
        search = Search(
            partial(read_step, question, self._scope), ceiling=_cost(misfit) + PLAUSIBLE
        )
        found = next((read for _, read in search if read.claim), None)
        return found if found and found.claim and has_derivative(found.claim.exprs[0]) else None


def _cost(read: Read) -> int:
    return read.context.choices.cost


def _unrefuted(claim: Comparison | Curvature | Minimiser) -> Result | None:
    """The verdict on a claim that a few points did not refute. None if more of them do."""
    proof = prove(claim)
    if isinstance(proof, Proof):
        return Result(Verdict.PROVED, conditions=hypotheses(proof))
    found = refute(claim, steps=_limits.REFUTER_STEPS // 10)
    if isinstance(found, Counterexample):
        return None
    verdict = Verdict.TESTED if found.points else Verdict.SKIPPED
    return Result(verdict, f"Not proved: {proof.reason}. {found.reason}")


def _checked(claim: Claim, read: Read | None) -> Result:
    exprs = read.claim.exprs if read and read.claim else ()
    names = [part for part in walk(*exprs) if part.op == "named"]
    return check_claim(claim, names, [each.name for each in (*symbols(*exprs), *names)])
