"""The end of a reading: stacking samples into matrices, and fixing every length and name."""

from __future__ import annotations

from gradproof._expression.sizes import constant, names, plus
from gradproof._notes.reading.context import Array, Caveat, Context
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.reading.sizes import Axis, run_along
from gradproof._notes.reading.tensors import Index
from gradproof._notes.scope import probability, terms
from gradproof._notes.scope.names import capitalised
from gradproof._notes.syntax.tree import Call, Derivative, Expectation, Name

_SUFFIXES = ("scalar", "vector", "matrix")


def close(context: Context) -> None:
    found = context.symbols
    numbers = [*found.counts, *(letter for letter in found.free if (letter, 0) in found.arrays)]
    if letters := [letter for letter in numbers if letter in found.free]:
        raise UnclearError(f"the index {letters[0]} is used as a number")
    for array in list(context.symbols.arrays.values()):
        _stack(array, context)
    _run_indices(context)
    _note_laws(context)
    _match_counts(context)
    _name(context)


def _stack(part: Array, context: Context) -> None:
    """The samples x_i are the rows of X, or its columns, and so are its entries x_ij."""
    family = part.use.family
    stated = context.scope.stacking(family)
    base = family.partition("_of_")[0]
    wholes = [stated.whole] if stated else [capitalised(base), capitalised(part.use.name.text)]
    found = (context.symbols.arrays.get((name, len(part.axes))) for name in wholes)
    whole = next((each for each in found if each and each is not part), None)
    if (
        whole is None
        or not (part.use.slots or part.term)
        or whole.stacked_in
        or part.is_moving
        or whole.is_moving
    ):
        return
    if stated:
        as_columns = stated.columns
    else:
        as_columns = len(part.axes) == 2 and context.choices.either(("stacked as columns", family))
        hint = f"{whole.use.family} stacks {base}" + " as columns" * as_columns
        context.assumed.premises.append(Caveat(hint, hint))
        context.assumed.is_stacking_guessed = True
    axes = part.axes[::-1] if as_columns else part.axes
    if not all(mine.match(its) for mine, its in zip(axes, whole.axes, strict=True)):
        raise MisfitError(f"{whole.use.family} cannot stack {family}", certain=False)
    part.stacked_in, part.as_columns = whole, as_columns
    if part.declaration and (whole.declaration is None or part.domain.is_discrete):
        whole.declaration = (
            whole.declaration if as_columns and part.domain.sums_to_one else part.declaration
        )


def _run_indices(context: Context) -> None:
    """Shorter axes come first, so that an index of n entries may then skip one of n + 1."""
    sizes = context.sizes

    def is_first(axis: Axis) -> bool:
        return any(each.root is axis.root for each in context.symbols.firsts)

    def order(access: tuple[Index, Axis, str]) -> tuple[bool, int]:
        length = access[1].root.length
        return length is None, constant(length or 0)

    for index, axis, stem in sorted(context.symbols.accesses, key=order):
        length = index.axis.root.length
        may_skip = (
            index.start == 1 and not axis.root.length and stem in context.scope.survey.from_zero
        )
        if (
            may_skip
            and length
            and names(length)
            and (is_first(axis) or context.choices.either(("has an entry 0", stem)))
        ):
            axis.match(sizes.axis(plus(length, 1), declared=False))
        run_along(index.axis, axis)
    if any(index.start == 1 and is_first(index.axis) for index, _, _ in context.symbols.accesses):
        raise MisfitError("an entry 0 is picked from entries that start at 1", certain=False)


def _note_laws(context: Context) -> None:
    outline, arrays, assumed = context.outline, context.symbols.arrays.values(), context.assumed
    totals = [*context.symbols.totals, *(x.axes[-1] for x in arrays if x.domain.sums_to_one)]
    if any(constant(each.root.length or 0) < 0 for each in totals):
        assumed.liberties.append(Caveat("its sums leave no value out"))
    _note_moving_laws(context)
    if not any(isinstance(each, Expectation) for each in outline.nodes):
        return
    names = [(outline.use(x).family, under) for x, under in outline.places if isinstance(x, Name)]
    inside = {family for family, under in names if under}
    if not outline.has_one_law:
        outside = {family for family, under in names if not under} - {*outline.variables}
        fixed = [x.use.family for x in arrays if x.use.family in inside & outside and not x.term]
    elif any(each.is_random for each in arrays):
        fixed = [x.use.family for x in arrays if x.use.family in inside and not x.is_random]
    else:
        assumed.liberties.append(Caveat("nothing in it is random"))
        return
    survey = outline.scope.survey
    drawn = survey.drawn[survey.passages[outline.scope.position].section]
    if fixed:
        is_denied = outline.has_one_law and not drawn.isdisjoint(fixed)
        caveats = assumed.liberties if is_denied else assumed.premises
        caveats += [Caveat(f"{family} is not random") for family in fixed]


def _note_moving_laws(context: Context) -> None:
    """A law that does not show a variable is taken not to depend on it."""
    outline, known = context.outline, context.scope.survey.parameters
    operands = (x.operand for x in outline.nodes if isinstance(x, Derivative))
    inside = {id(part) for each in operands for part in terms.values(each)}
    for node in outline.nodes:
        if not isinstance(node, Expectation) or id(node) not in inside:
            continue
        shown = {outline.use(each).family for each in terms.names(*node.under)}
        drawn, law = probability.law_of(node)
        letters = [x.text for x in (terms.names(*drawn) or terms.names(node.body))]
        letters += [law.text] if isinstance(law, Name) else []
        for variable in (each for each in outline.variables if each not in shown):
            is_moved = not isinstance(law, Call) and any(
                variable in known.get(x, ()) for x in letters
            )
            is_moved |= isinstance(law, Name) and law.text in ("pi", "q") and not law.lower
            caveats = context.assumed.liberties if is_moved else context.assumed.premises
            caveats.append(Caveat(f"the law does not depend on {variable}"))
            context.assumed.doubts.append(Caveat(f"The law may depend on {variable}."))


def _match_counts(context: Context) -> None:
    """The m of a factor 1/m may be the length of an axis that nothing else names."""
    sizes = context.sizes
    plain = [
        family
        for family, rank in context.symbols.arrays
        if not rank and family in ("m", "n", "N", "d", "D")
    ]
    for name in dict.fromkeys([*context.symbols.counts, *plain]):
        if not sizes.has(name) and sizes.loose():
            options = [(None, 0), *((axis, 0) for axis in sizes.loose())]
            if axis := context.choices.choose(("length", name), options):
                axis.match(sizes.axis(name, declared=False))
                hint = f"x: Real[{name}]"
                context.assumed.premises.append(Caveat(f"{name} is the length of an array", hint))
                context.assumed.doubts.append(Caveat(f"{name} may count something else.", hint))


def _name(context: Context) -> None:
    """Names in sheet syntax, all different."""
    taken = {*context.symbols.defined, *context.symbols.counts}
    families = [family for family, _ in context.symbols.arrays]
    for (family, rank), array in context.symbols.arrays.items():
        if array.stacked_in:
            continue
        name = family.replace("lambda", "lam")
        if array.is_moving:
            name += "_0"
        elif rank == 2 and array.use.slots and capitalised(family) not in (*families, *taken):
            name = capitalised(name)
        while name in taken or context.sizes.has(name):
            name += f"_{_SUFFIXES[min(rank, 2)]}"
        array.name = name
        taken.add(name)
    context.sizes.name_all(taken)
