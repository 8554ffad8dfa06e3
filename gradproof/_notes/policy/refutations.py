"""What a trial without a true reading says: a refutation, or why there is none."""

from __future__ import annotations

from dataclasses import replace

from gradproof._checking.result import Verdict
from gradproof._errors import InternalError
from gradproof._notes.policy import guards, wording
from gradproof._notes.policy.answers import Answer, skipped
from gradproof._notes.policy.doubts import EQUATION
from gradproof._notes.policy.misfits import ill_shaped, ill_shaped_side
from gradproof._notes.policy.trials import Trial
from gradproof._notes.reading.choices import FAR_FETCHED, PROVABLE
from gradproof._notes.reading.claims import Read
from gradproof._notes.reading.context import Caveat
from gradproof._notes.reading.failures import UnclearError

_EXCUSED = 4  # false readings for which an excuse is looked for
_TOO_MANY = Caveat("It has too many readings.")


def is_equation(trial: Trial) -> bool:
    return not trial.false and any(doubt is EQUATION for _, doubt in trial.doubted[:1])


def objection(trial: Trial) -> Answer:
    if trial.truth and not is_equation(trial):
        return trial.truth
    false = trial.false[0] if trial.false else None
    for read, doubt in trial.doubted[:1]:
        if not false or read.cost < false.cost or _may_be_meant(read, false):
            answer = skipped(
                doubt, wording.reading(read), differs=not read.context.assumed.is_opaque
            )
            if not answer.differs:
                return _right_side_alone(trial) or answer
            return replace(answer, is_equation=doubt is EQUATION)
    for read, caveat in trial.unclear[:1]:
        if not false or read.cost < false.cost or read.claim:
            return _right_side_alone(trial) or skipped(caveat)
    if false and (false.cost < PROVABLE or not trial.misfits):
        answer = _most_telling(trial, refuted(trial.false), false)
        if answer.is_refuted and trial.is_cut_short:  # a reading that was not reached may be true
            return skipped(_TOO_MANY, wording.reading(false))
        return answer
    least = min((read.cost for read in trial.misfits), default=FAR_FETCHED)
    for read in trial.ignored[:1]:
        if read.cost <= least and isinstance(read.failure, UnclearError):
            return _right_side_alone(trial) or skipped(Caveat.because(read.failure))
    if not trial.misfits:
        return skipped(_TOO_MANY)
    answer = ill_shaped(trial.question, trial.scope, trial.misfits, trial.is_cut_short)
    return answer if answer.is_ill_shaped else _right_side_alone(trial) or answer


def _may_be_meant(doubted: Read, false: Read) -> bool:
    return (
        doubted.cost == false.cost
        and doubted.context.assumed.is_opaque
        and not false.context.symbols.defined
    )


def _most_telling(trial: Trial, answer: Answer, false: Read) -> Answer:
    """Shapes that do not fit as declared say more than values that differ in other shapes."""
    as_declared = [read for read in trial.misfits if read.cost < false.cost]
    if not (answer.is_refuted and as_declared and false.context.assumed.overruled):
        return answer
    by_shape = ill_shaped(trial.question, trial.scope, as_declared, is_cut_short=False)
    return by_shape if by_shape.is_ill_shaped else answer


def _right_side_alone(trial: Trial) -> Answer | None:
    """It may be ill-shaped, whatever the left side means."""
    is_understood = trial.best and not trial.best.context.assumed.is_opaque
    return None if is_understood else ill_shaped_side(trial.question, trial.scope)


def refuted(false: list[Read]) -> Answer:
    """The first of the false readings refutes the step, unless one of them has an excuse."""
    read = false[0]
    claim, reading = read.claim, wording.reading(read)
    assert claim is not None
    for each in false[:_EXCUSED]:
        if caveat := guards.against_alarm(each, guards.Stage.EXCUSE):
            return skipped(caveat, reading, differs=True)
    result = wording.checked(claim, read)
    if result.verdict is Verdict.PROVED:
        raise InternalError(f"the kernel proved what the refuter refutes: {reading}")
    if result.verdict is not Verdict.REFUTED:
        return skipped(Caveat("No counterexample was confirmed."), reading)
    return Answer(result, reading, subject=wording.subject(read), differs=True)
