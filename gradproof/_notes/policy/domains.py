"""Whether a definition agrees with what was declared about its name."""

from __future__ import annotations

from functools import partial

from gradproof._expression.claims import Comparison
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, number
from gradproof._notes.reading.choices import PLAUSIBLE, Search
from gradproof._notes.reading.claims import read_step
from gradproof._notes.reading.tensors import Index
from gradproof._notes.scope.history import Definition, Scope, Standing
from gradproof._notes.scope.questions import ZERO, Question, Stance
from gradproof._refute.search import fails_at_once


def disagreement(definition: Definition, scope: Scope) -> str | None:
    use = definition.use
    stated = [
        each for each in scope.declarations(use.family) if each.position < definition.position
    ]
    stated = [
        each
        for each in stated
        if each.hinted
        or (each.use.bold == use.bold and (each.form is not None or scope.is_near(each)))
    ]
    if not stated or definition.parameters is not None or definition.standing is Standing.CASE:
        return None
    declared = stated[0]
    question = Question(
        definition.position, definition.forms[0], "=", ZERO, Stance.STATED, 0, hidden=definition
    )
    search = Search(partial(read_step, question, scope), ceiling=PLAUSIBLE)
    read = next((read for _, read in search if read.claim), None)
    if read is None or read.claim is None or read.context.assumed.doubts:
        return None
    form = [label for label in read.labels if not isinstance(label, Index)]
    is_comparable = (
        declared.form is not None
        and declared.use.depth == use.depth
        and not read.context.symbols.guessed
    )
    is_misshapen = is_comparable and len(form) != len(declared.form or ())
    test = _membership(
        read.claim.exprs[0], declared.domain, is_typed=not read.context.symbols.guessed
    )
    if not is_misshapen and not (test and fails_at_once(test)):
        return None
    line = scope.survey.passages[declared.position].line
    return f"{use.family} is defined here against its declaration on line {line}, {declared}."


def _membership(x: Expr, domain: Domain | None, is_typed: bool) -> Comparison | None:
    """A claim that holds throughout the domain."""
    zero = number(0)
    match domain:
        case Domain.BINARY | Domain.ONE_HOT:
            return Comparison(x * (1 - x), "==", zero)
        case Domain.SIGN:
            return Comparison(x * x * x, "==", x)
        case Domain.UNIT if is_typed:
            return Comparison(x * (1 - x), ">=", zero)
        case Domain.POSITIVE | Domain.NON_NEGATIVE | Domain.SIMPLEX if is_typed:
            return Comparison(x, ">=", zero)
        case Domain.SYMMETRIC | Domain.POS_DEF if is_typed and x.shape == x.shape[::-1]:
            return Comparison(x, "==", x.T)
    return None
