"""Why a reading that is true may still prove nothing."""

from __future__ import annotations

from gradproof import _limits
from gradproof._checking.verdicts import is_proved
from gradproof._expression.claims import Comparison
from gradproof._expression.nodes import Expr, definitions, number, walk
from gradproof._notes.reading.choices import Choices
from gradproof._notes.reading.claims import Read, read_step
from gradproof._notes.reading.context import Caveat
from gradproof._notes.scope.history import Scope
from gradproof._notes.scope.questions import Question
from gradproof._refute import Counterexample, refute
from gradproof._refute.search import fails_at_once

_SUMS = ("add", "sub")
_RIVAL_STEPS = _limits.REFUTER_STEPS // 10


def failing_rival(read: Read, question: Question, scope: Scope) -> Caveat | None:
    """What the reading assumed, if the step is false without it. See `Context.rival`."""
    for key, caveat in read.context.rivals.items():
        rival = read_step(question, scope, Choices({**read.context.choices.taken, key: 1}))
        if rival.claim and isinstance(refute(rival.claim, steps=_RIVAL_STEPS), Counterexample):
            return caveat
    return None


def collapse(read: Read) -> Caveat | None:
    """Nobody calculates with a factor that is always 0, so a definition in it no longer holds.

    With `m = g` from a special case, `(1 + h) (m - g)` equals `(1 - h) (m - g)`.
    """
    if not isinstance(read.claim, Comparison):
        return None
    sides, defined = read.claim.exprs, read.context.defined
    factors = {
        arg: None
        for part in walk(*sides)
        if part.op not in (*_SUMS, "named", "sum")
        for arg in part.args
        if arg.op in _SUMS
    }
    for parts in (*([each] for each in factors), sides):
        names = [[x.name for x in definitions(part) if x.name in defined] for part in parts]
        if all(names) and all(map(_vanishes, parts)):
            oldest = min(names[0], key=lambda name: defined[name].position)
            if not defined[oldest].hinted:
                words = f"With {oldest} as it is defined, a part of the step is always 0."
                return Caveat(words, f"forget {oldest}")
    return None


def _vanishes(part: Expr) -> bool:
    claim = Comparison(part, "==", number(0))
    return not fails_at_once(claim) and is_proved(claim, _limits.KERNEL_STEPS // 4)
