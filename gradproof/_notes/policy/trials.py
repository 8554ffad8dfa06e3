"""The readings of one step along one route, the most plausible first, until one is true."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from gradproof import _limits
from gradproof._checking.check import check_claim
from gradproof._checking.result import Result, Verdict
from gradproof._checking.verdicts import examine, verdict
from gradproof._expression.claims import Comparison, Given, Optimum, WellShaped
from gradproof._expression.nodes import walk
from gradproof._notes.policy import guards, wording
from gradproof._notes.policy.answers import Answer, skipped
from gradproof._notes.reading.choices import FAR_FETCHED, PLAUSIBLE, PROVABLE, Search
from gradproof._notes.reading.claims import Read, read_step
from gradproof._notes.reading.context import Caveat
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.reading.routes import Route
from gradproof._notes.scope.history import Scope, Standing
from gradproof._notes.scope.questions import Question, Stance
from gradproof._refute import Counterexample
from gradproof._refute.search import fails_at_once
from gradproof._tactics import prove

Results = dict[WellShaped, Result | None]  # None for a false claim


class Effort(NamedTuple):
    work: int  # parts that may be read
    claims: int  # well-shaped readings that may be judged


THOROUGH = Effort(_limits.STEP_WORK, 24)
UTMOST = Effort(_limits.STEP_WORK * 4, 24)  # for a step that would be refuted
BRIEF = Effort(_limits.STEP_WORK // 6, 5)


@dataclass
class Trial:
    question: Question
    scope: Scope
    route: Route
    results: Results  # shared by all the routes of a step
    truth: Answer | None = None  # a proof, or why a true reading is none
    false: list[Read] = field(default_factory=list)  # those that count against the step
    untrue: list[Read] = field(default_factory=list)  # all that are false
    doubted: list[tuple[Read, Caveat]] = field(default_factory=list)
    unclear: list[tuple[Read, Caveat]] = field(default_factory=list)
    misfits: list[Read] = field(default_factory=list)
    ignored: list[Read] = field(default_factory=list)  # fallbacks that are not understood
    best: Read | None = None  # the first that is well-shaped
    least: int = FAR_FETCHED  # the cost of the first that is understood, and takes no liberty
    is_cut_short: bool = False
    is_tentative: bool = False  # as in Assumed, of the true reading

    @property
    def is_proved(self) -> bool:
        return self.truth is not None and bool(self.truth.result)

    def run(self, effort: Effort, fixed: Mapping[Hashable, int]) -> Trial:
        reader = partial(read_step, self.question, self.scope, route=self.route)
        search, seen = Search(reader, fixed, work=effort.work), set()
        for choices, read in search:
            assumed = read.context.assumed
            if assumed.is_fallback and (self.false or not read.claim):
                self.ignored += [read] * isinstance(read.failure, UnclearError)
                continue
            if isinstance(read.failure, MisfitError):
                self.misfits.append(read)
                continue
            result = self.result(read) if read.claim else None
            if result is not None and result.verdict is not Verdict.SKIPPED:
                self.truth, self.is_tentative = self.true(read, result), assumed.is_tentative
                break
            if assumed.is_fallback or (read.claim in seen and assumed.doubts):
                continue
            seen.add(read.claim or read.failure)
            self._note(read, result)
            if not (assumed.liberties or assumed.is_customary):
                if read.claim and not assumed.is_opaque:
                    self.least = min(self.least, choices.cost)
                is_refutable = self.false and self.false[0].cost <= self.least
                slack = is_refutable or self.least > choices.cost
                search.ceiling = min(
                    search.ceiling, min(self.least, choices.cost) + PLAUSIBLE * bool(slack)
                )
            if len(seen) >= (effort.claims if self.false else BRIEF.claims):
                break
            if self.doubted and not self.false:  # nothing will be refuted, so less is at stake
                search.work = min(search.work, BRIEF.work)
        self.is_cut_short = search.work <= 0
        return self

    def result(self, read: Read) -> Result | None:
        claim = read.claim
        assert claim is not None
        if claim not in self.results:
            is_exact = (
                not any(x.term or x.is_moving for x in read.arrays)
                and not read.route.facts
                and wording.is_plain(read)
            )
            self.results[claim] = None if fails_at_once(claim) else _unrefuted(claim, is_exact)
        return self.results[claim]

    def _note(self, read: Read, result: Result | None) -> None:
        if isinstance(read.failure, UnclearError):
            self.unclear.append((read, Caveat.because(read.failure)))
            return
        self.best = self.best or read
        self.untrue += [read] * (result is None)
        if result is not None:
            self.unclear.append((read, Caveat(result.reason)))
        elif doubt := guards.against_alarm(read, guards.Stage.READING):
            self.doubted.append((read, doubt))
        else:
            self.false.append(read)

    def true(self, read: Read, result: Result) -> Answer:
        """A true reading proves the step only if nothing as plausible speaks against it."""
        assumed, reading = read.context.assumed, wording.reading(read)
        first = self.best.context.assumed if self.best else None
        usual = (*first.departures, *first.premises) if first else ()
        fresh = [each for each in (*assumed.departures, *assumed.premises) if each not in usual]
        caveats = [*assumed.liberties]
        provable = PROVABLE if assumed.overruled or assumed.is_customary else PLAUSIBLE
        if read.cost > min(self.least, provable) and (self.best or self.misfits or self.unclear):
            caveats += fresh or [wording.shapes(read)]
        elif self.false and not assumed.is_stacking_guessed:
            caveats += [each for each in fresh if each in assumed.premises and each.hint]
        if caveats:
            only = Caveat(f"It holds only if {caveats[0].words}.", caveats[0].hint)
            return skipped(only, reading, differs=bool(self.false))
        if caveat := guards.against_proof(read):
            return skipped(caveat, reading)
        if read.question is self.question:
            self.scope.history.forms.update(read.context.symbols.forms)
            if self.question.stance is Stance.RESTATED:
                self.scope.history.brackets.update(assumed.brackets)
        conditions = wording.conditions(read, result)
        return Answer(
            replace(result, conditions=conditions),
            reading,
            layouts=assumed.layouts,
            is_conditional=any(not each.defines for each in read.route.facts)
            or any(
                each.standing is Standing.LOOSE for each in read.context.symbols.defined.values()
            ),
        )


def _unrefuted(claim: WellShaped, is_exact: bool) -> Result | None:
    """The verdict on a claim that a few points did not refute. None if more of them do.

    Points say little about a claim that has stand-ins or assumptions, so it is proved or skipped.
    """
    if isinstance(claim, Optimum):  # no point shows that a least value is too low
        result = check_claim(claim)
        return None if result.verdict is Verdict.REFUTED else result
    known = None if is_exact else prove(claim, _limits.KERNEL_STEPS // 4)
    if known is not None and not known:
        return Result(Verdict.SKIPPED, "No proof was found.")
    steps = _limits.REFUTER_STEPS // (10 if isinstance(claim, Comparison | Given) else 1)
    proof, found = examine(claim, known, steps)
    if isinstance(found, Counterexample):
        return None
    result = verdict(proof, found)
    # Random points do not meet a condition such as y = 1.
    is_empty = (
        not is_exact or not found.points or any(part.op == "equal" for part in walk(*claim.exprs))
    )
    return Result(Verdict.SKIPPED, result.reason) if is_empty and not result else result
