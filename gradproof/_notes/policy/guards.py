"""Every reason for which a false reading refutes nothing, or a true one proves nothing.

A new guard is one row here, and one note in `tests/notes/verdicts/guards.md` that needs it.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from gradproof._notes.policy import accidents, doubts, excuses, intents
from gradproof._notes.reading.claims import Read
from gradproof._notes.reading.context import Caveat
from gradproof._notes.scope.questions import Stance


class Stage(Enum):
    READING = auto()  # of each false reading, from how it is written
    EXCUSE = auto()  # before a refutation: the step is evaluated under what may be left unsaid
    PROOF = auto()  # of a true reading


class Guard(NamedTuple):
    test: Callable[[Read], Caveat | None]
    stage: Stage = Stage.READING
    outlasts_hint: bool = False  # it applies though a hint calls the step a claim
    outlasts_sign: bool = False  # it applies though one changed sign makes the step true


GUARDS = (
    Guard(doubts.unsure_text, outlasts_hint=True, outlasts_sign=True),
    Guard(doubts.unsure_notation, outlasts_hint=True),
    Guard(doubts.unknown_term, outlasts_hint=True),
    Guard(doubts.name_left_free, outlasts_hint=True),
    Guard(doubts.set_to_zero),
    Guard(doubts.symbol_on_one_side),
    Guard(doubts.stacked_intercept),
    Guard(doubts.letter_used_again),
    Guard(doubts.other_units),
    Guard(doubts.one_value),
    Guard(doubts.no_identity),
    Guard(doubts.related_names),
    Guard(doubts.mean_of_samples),
    Guard(doubts.independent_samples),
    Guard(doubts.symmetric_variable),
    Guard(doubts.implied_sum),
    Guard(doubts.index_on_one_side),
    Guard(doubts.rounded_decimals),
    Guard(doubts.cross_product),
    Guard(doubts.name_with_d, outlasts_hint=True),
    Guard(doubts.unknown_values),
    Guard(doubts.output_of_a_model),
    Guard(doubts.normaliser),
    Guard(doubts.imaginary_unit, outlasts_sign=True),
    Guard(doubts.called_inexact),
    Guard(doubts.called_false, outlasts_sign=True),
    Guard(doubts.renamed, outlasts_sign=True),
    Guard(doubts.special_matrices),
    Guard(doubts.called_an_equation, outlasts_sign=True),
    Guard(doubts.defined_anew),
    Guard(accidents.vanishing_part, Stage.EXCUSE, outlasts_hint=True),
    Guard(excuses.one_side_of_a_kink, Stage.EXCUSE, outlasts_hint=True),
    Guard(excuses.usual_domain, Stage.EXCUSE, outlasts_hint=True),
    Guard(excuses.unit_length, Stage.EXCUSE),
    Guard(excuses.independence, Stage.EXCUSE),
    Guard(excuses.special_law, Stage.EXCUSE),
    Guard(excuses.dropped_factor, Stage.EXCUSE),
    Guard(excuses.earlier_section, Stage.EXCUSE),
    Guard(accidents.failing_rival, Stage.PROOF),
    Guard(accidents.collapse, Stage.PROOF),
    Guard(accidents.idle_index, Stage.PROOF),
    Guard(accidents.fixed_normaliser, Stage.PROOF),
    Guard(accidents.fixed_prediction, Stage.PROOF),
    Guard(accidents.dropped_term, Stage.PROOF),
    Guard(accidents.penalty_in_words, Stage.PROOF),
    Guard(accidents.distribution_function, Stage.PROOF),
    Guard(accidents.dubious_line, Stage.PROOF),
    Guard(accidents.repetition, Stage.PROOF),
    Guard(accidents.special_solution, Stage.PROOF),
)

# These get the false reading, and the true one with the other sign.
SIGN_GUARDS = (
    intents.variant,
    intents.other_case,
    intents.overall_sign,
    intents.implicit_function,
    intents.symmetry,
    intents.centred_data,
)


def _first(read: Read, applies: Callable[[Guard], bool]) -> Caveat | None:
    return next(filter(None, (each.test(read) for each in GUARDS if applies(each))), None)


def against_alarm(read: Read, stage: Stage) -> Caveat | None:
    is_stated = read.question.stance is Stance.STATED
    return _first(read, lambda each: each.stage is stage and (each.outlasts_hint or not is_stated))


def against_proof(read: Read) -> Caveat | None:
    return _first(read, lambda each: each.stage is Stage.PROOF)


def against_slip(read: Read, mended: Read) -> Caveat | None:
    intended = (test(read, mended) for test in SIGN_GUARDS)
    return _first(read, lambda each: each.outlasts_sign) or next(filter(None, intended), None)
