"""Random symbols that the words of a step call independent."""

from __future__ import annotations

from gradproof._expression.claims import Assumption, Comparison, Independence
from gradproof._expression.nodes import number
from gradproof._expression.operations.moments import expectation
from gradproof._notes.reading.context import Array, Caveat, Context
from gradproof._notes.scope import prose, terms
from gradproof._notes.syntax.tree import Expectation, Name

_NOISES = ("epsilon", "eta", "nu", "xi")
_NOISES_IN_TIME = ("v", "w")


def independence(context: Context) -> list[Assumption]:
    """Of two random symbols, or of noises and one other. Noise has the mean 0."""
    scope = context.scope
    random = [each for each in context.symbols.arrays.values() if each.is_random]
    if len(random) < 2 or not prose.calls_independent(scope.survey.sentence(scope.position)):
        return []
    is_said = prose.CENTRED_NOISE.search(scope.survey.words(scope.position))
    noises = [each for each in random if is_said and _is_noise(each)]
    if len(random) - len(noises) > (1 if noises else 2) or not _may_be_apart(random, context):
        return []
    if not context.choices.either("independent"):
        return []
    context.assumed.doubts.append(Caveat("Its random symbols may be related in other ways."))
    centred = (Comparison(expectation(x.symbol(context.sizes)), "==", number(0)) for x in noises)
    return [Independence(tuple(each.symbol(context.sizes) for each in random)), *centred]


def _is_noise(array: Array) -> bool:
    name = array.use.name
    return name.text in _NOISES or (name.text in _NOISES_IN_TIME and bool(name.lower))


def _may_be_apart(random: list[Array], context: Context) -> bool:
    """None rests on another, and the result has no mixed term, which would be 0 whatever it is."""
    outline = context.outline
    families = {each.use.family for each in random}
    means = (x for x in terms.values(outline.trees[1]) if isinstance(x, Expectation))
    inside = (
        {outline.use(x).family for x in terms.values(mean) if isinstance(x, Name)} for mean in means
    )
    reached = (outline.reach(each) for each in families)
    is_plain = not any(each.term or each.is_moving or each.stacked_in for each in random)
    is_single = all(len(families.intersection(each)) < 2 for each in (*inside, *reached))
    return is_plain and is_single and len(families) == len(random)
