"""Why a reading that is true may still prove nothing."""

from __future__ import annotations

from collections.abc import Sequence

from gradproof import _limits
from gradproof._checking.verdicts import is_proved
from gradproof._expression.claims import Assumption, Comparison, assumed, bare, given
from gradproof._expression.nodes import Expr, definitions, number, walk
from gradproof._notes.policy import doubts
from gradproof._notes.reading.choices import Choices
from gradproof._notes.reading.claims import Read, read_step
from gradproof._notes.reading.context import Caveat
from gradproof._notes.reading.optima import Change
from gradproof._notes.scope import facts, prose, terms
from gradproof._notes.scope.calls import likeliest
from gradproof._notes.scope.history import Standing
from gradproof._notes.scope.questions import Stance
from gradproof._notes.scope.standard import WEIGHTS
from gradproof._notes.syntax import tree
from gradproof._refute import Counterexample, refute
from gradproof._refute.search import fails_at_once

_SUMS = ("add", "sub")
_SAID = 6  # statements before a step whose words may be about it
_RIVAL_STEPS = _limits.REFUTER_STEPS // 10


def failing_rival(read: Read) -> Caveat | None:
    """What the reading assumed, if the step is false without it. See `Context.rival`."""
    for key, caveat in read.context.assumed.rivals.items():
        choices = Choices({**read.context.choices.taken, key: 1})
        rival = read_step(read.question, read.scope, choices, read.route)
        is_strained = len(rival.context.assumed.liberties) > len(read.context.assumed.liberties)
        if not rival.claim or is_strained:
            continue
        if isinstance(refute(rival.claim, steps=_RIVAL_STEPS), Counterexample):
            return Caveat(f"It holds only if {caveat.words}.")
    return None


def collapse(read: Read) -> Caveat | None:
    """Nobody calculates with a factor that is always 0, so a definition in it no longer holds.

    With `m = g` from a special case, `(1 + h) (m - g)` equals `(1 - h) (m - g)`.
    """
    if not read.claim or not isinstance(bare(read.claim), Comparison) or read.route.solves:
        return None
    sides, defined = read.sides, read.context.symbols.defined
    factors = {
        arg: None
        for part in walk(*sides)
        if part.op not in (*_SUMS, "named", "sum")
        for arg in part.args
        if arg.op in _SUMS
    }
    is_zero = any(each.value == 0 or each.op == "zeros" for each in sides)
    for parts in (*([each] for each in factors), sides):
        names = [[x.name for x in definitions(part) if x.name in defined] for part in parts]
        is_suspect = all(names) or (read.route.facts and not is_zero)
        is_suspect = is_suspect or (
            parts is sides and read.context.assumed.has_constants and not is_zero
        )
        if is_suspect and all(_vanishes(each, assumed(read.claim)) for each in parts):
            if not all(names):
                return Caveat("As it is read, a part of the step is always 0.")
            oldest = min(names[0], key=lambda name: defined[name].position)
            if not defined[oldest].hinted:
                words = f"With {oldest} as it is defined, a part of the step is always 0."
                return Caveat(words, f"forget {oldest}")
    return None


def vanishing_part(read: Read) -> Caveat | None:
    """Such a definition refutes nothing either."""
    return collapse(read)


def idle_index(read: Read) -> Caveat | None:
    """Any two sides are proportional as functions of an index that neither depends on."""
    if read.context.assumed.varies_by_index and not all(read.indices):
        return Caveat("It does not say in what its constant is constant.")
    return None


def fixed_normaliser(read: Read) -> Caveat | None:
    """What may hide the variable proves nothing either."""
    return doubts.normaliser(read)


def fixed_prediction(read: Read) -> Caveat | None:
    """A prediction that does not show its weights would drop out as a constant."""
    outline = read.context.outline
    if not isinstance(outline.trees[0], Change) or outline.variables.keys().isdisjoint(WEIGHTS):
        return None
    for array in read.arrays:
        is_model = array.use.family == "y_hat" or (array.term and array.use.name.text in ("f", "h"))
        if is_model and not (array.is_moving or array.slope):
            return Caveat(f"{array.use.name.text} may depend on {min(outline.variables)}.")
    return None


def dropped_term(read: Read) -> Caveat | None:
    """A term that is dropped as a constant may depend on the variable without showing it."""
    outline, survey = read.context.outline, read.scope.survey
    if not isinstance(outline.trees[0], Change):
        return None
    left, right = ({x.text for x in terms.names(side)} for side in read.question.trees)
    words = survey.words(read.question.position, reach=2)
    is_said = prose.DEPENDING.search(words) and not prose.CONSTANT.search(words)
    for array in read.arrays:
        name, is_total = array.use.name, array.use.capital and not array.axes
        is_kept = (name.text in left) == (name.text in right) or array.is_moving or array.slope
        if is_kept or array.use.is_density or array.declaration:
            continue
        for variable in outline.variables:
            if variable in survey.arguments[name.text] or (is_said and is_total):
                return Caveat(f"{name.text} may depend on {variable}.", f"{name.text} = ...")
    return None


def penalty_in_words(read: Read) -> Caveat | None:
    """The formula of a cost no longer holds once the words have added a penalty to it."""
    scope, position = read.scope, read.question.position
    for family in _differentiated(read):
        for known in scope.definitions(family)[:1]:
            between = scope.survey.passages[
                max(known.position + 1, position - _SAID) : position + 1
            ]
            is_added = any(prose.PENALISING.search(each.before) for each in between)
            is_written = any(each.is_display for each in between[:-1]) or known.hinted
            if is_added and not is_written and "lambda" not in scope.reached([family]):
                return Caveat(f"The words may have added a penalty to {family}.", f"{family} = ...")
    return None


def _differentiated(read: Read) -> list[str]:
    operands = (x.operand for x in read.question.nodes if isinstance(x, tree.Derivative))
    return [x for each in operands for x in read.scope.survey.alphabet.families(each)]


def distribution_function(read: Read) -> Caveat | None:
    """It has the letter of a density, but not its rules."""
    for call in read.context.outline.densities:
        if call.function.text in read.scope.survey.cumulative:
            return Caveat(f"{call.function.text} may be a distribution function, and no density.")
    return None


def dubious_line(read: Read) -> Caveat | None:
    """What follows from a mistake is likely another."""
    for fact in filter(read.scope.history.is_dubious, read.route.facts):
        line = read.scope.survey.passages[fact.position].line
        return Caveat(f"It follows from line {line}, which is false as it is read.")
    return None


def repetition(read: Read) -> Caveat | None:
    """A step that only repeats a relation is no more sure than that relation."""
    is_restated = read.question.stance is Stance.RESTATED
    defined = read.context.symbols.defined.values()
    if is_restated and any(each.standing is not Standing.FIRM for each in defined):
        return Caveat("It repeats a relation that may be no definition.")
    left, right, *assumed_sides = map(terms.plain, read.context.outline.trees)
    if read.question.hidden and right in assumed_sides:
        equation = read.route.assumptions[assumed_sides.index(right) // 2]
        return Caveat(f"It repeats line {read.scope.survey.passages[equation.position].line}.")
    alphabet, made = read.scope.survey.alphabet, read.route.substitutions
    sides = [
        facts.pattern(likeliest(x, read.scope), alphabet)
        for x in (read.question.left, read.question.right)
    ]
    if left == right and len(made) == 1 and made[0].pattern in sides:
        fact = made[0].fact
        is_sure = fact.position in read.scope.history.proved or (fact.defines and not is_restated)
        if not is_sure:
            return Caveat(f"It repeats line {read.scope.survey.passages[fact.position].line}.")
    return None


def special_solution(read: Read) -> Caveat | None:
    """A value may satisfy an equation without being its solution."""
    if not read.route.solves:
        return None
    left, right = read.indices
    is_data_square = any(
        x.use.family == "X" and len({a.root for a in x.axes}) < len(x.axes) for x in read.arrays
    )
    is_zero = tree.literal(read.question.right.tree) == 0
    if is_zero or is_data_square or any(each not in left for each in right):
        return Caveat("It satisfies an equation, of which it may be a special solution.")
    return None


def _vanishes(part: Expr, assumptions: Sequence[Assumption]) -> bool:
    claim = given(assumptions, Comparison(part, "==", number(0)))
    return not fails_at_once(claim) and is_proved(claim, _limits.KERNEL_STEPS // 4)
