"""Steps that no plausible reading makes well-shaped."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from gradproof._expression.claims import IllShaped
from gradproof._notes.policy import wording
from gradproof._notes.policy.answers import Answer, skipped
from gradproof._notes.policy.doubts import has_derivative
from gradproof._notes.reading.choices import PLAUSIBLE, Search
from gradproof._notes.reading.claims import Read, read_step
from gradproof._notes.reading.context import Caveat
from gradproof._notes.reading.failures import MisfitError
from gradproof._notes.scope.history import Scope
from gradproof._notes.scope.questions import ZERO, Question, Stance
from gradproof._notes.scope.terms import BOLD
from gradproof._notes.syntax import tree


def ill_shaped(
    question: Question, scope: Scope, misfits: Sequence[Read], is_cut_short: bool
) -> Answer:
    """Refuted, with the cause from the plausible reading that got furthest, or else skipped."""
    best = max(misfits, key=lambda read: (-read.cost, read.context.choices.work))
    failure, context = best.failure, best.context
    assert isinstance(failure, MisfitError)
    is_unknown = any(x.term or x.is_moving for x in context.symbols.arrays.values())
    doubts = [*context.assumed.unsure, *context.assumed.doubts]
    is_guessed = not all(use.bold for use in context.assumed.soft_shapes)
    is_hasty = is_cut_short and (is_guessed or failure.is_customary)
    if (
        not failure.certain
        or doubts
        or is_unknown
        or is_hasty
        or not _is_surely_a_claim(question, best)
    ):
        words = f"Its shapes do not fit as they are read: {failure.cause}."
        hint = doubts[0].hint if doubts else ""
        return skipped(Caveat(words, hint), differs=failure.certain)
    truth = _left_side(question, scope, best.cost)
    derivative = truth.claim.exprs[0] if truth and truth.claim else None
    result = wording.checked(IllShaped(failure.cause, derivative), truth)
    subject = wording.subject(truth) if truth else Answer.subject
    return Answer(result, subject=subject, differs=True, is_ill_shaped=True)


def ill_shaped_side(question: Question, scope: Scope) -> Answer | None:
    """A refutation, if the right side is ill-shaped by itself in every reading."""
    search = Search(partial(read_step, replace(question, left=ZERO), scope))
    misfits = []
    for _, read in search:
        if not isinstance(read.failure, MisfitError):
            return None
        misfits.append(read)
    if search.work <= 0:  # a reading that was not reached may fit
        return None
    answer = ill_shaped(question, scope, misfits, is_cut_short=False)
    return answer if answer.is_ill_shaped else None


def _is_surely_a_claim(question: Question, read: Read) -> bool:
    if question.stance is Stance.STATED:
        return True
    if question.stance is Stance.RESTATED or question.relation != "=":
        return False
    context = read.context
    guessed = [
        array.use
        for array in context.symbols.arrays.values()
        if array.use.family in context.symbols.guessed
    ]
    is_typed = not context.assumed.soft_shapes and all(use.bold or use.capital for use in guessed)
    if len(guessed) == len(context.symbols.arrays) and not any(
        map(_is_linear_algebra, question.nodes)
    ):
        return False  # bold type is also used in one dimension
    is_derivative = any(isinstance(node, tree.Derivative) for node in question.nodes)
    return is_derivative or is_typed or question.stance is Stance.CHAINED


def _is_linear_algebra(node: tree.Node) -> bool:
    match node:
        case tree.Name(text):
            return text[0].isupper() and node.font in BOLD
        case tree.Derivative(nabla=is_sign) | tree.Bars(double=is_sign):
            return is_sign
    return isinstance(node, tree.Transpose)


def _left_side(question: Question, scope: Scope, cost: int) -> Read | None:
    """A derivative on the left tells the right formula, if it is well-shaped itself."""
    search = Search(
        partial(read_step, replace(question, right=ZERO), scope), ceiling=cost + PLAUSIBLE
    )
    found = next((read for _, read in search if read.claim), None)
    is_sound = found and not (found.context.assumed.doubts or found.context.assumed.is_fallback)
    return (
        found
        if is_sound and found and found.claim and has_derivative(found.claim.exprs[0])
        else None
    )
