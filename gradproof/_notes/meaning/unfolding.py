"""Names and calls: an argument, a definition that is read in place, or a free symbol."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gradproof import _limits
from gradproof._expression.labelled import Label
from gradproof._notes.meaning import tensors
from gradproof._notes.meaning.constants import constant
from gradproof._notes.meaning.context import Argument, Caveat, Frame, Whole
from gradproof._notes.meaning.failures import MisfitError, UnclearError
from gradproof._notes.meaning.functions import settled
from gradproof._notes.meaning.indexing import indexed, opened
from gradproof._notes.meaning.names import Use
from gradproof._notes.meaning.scope import Definition, Standing
from gradproof._notes.meaning.symbols import free_symbol
from gradproof._notes.meaning.tensors import MATRIX, Index, Tensor
from gradproof._notes.syntax.statements import Side
from gradproof._notes.syntax.tree import Big, Name, Node, walk

ANYTHING = "*"  # among the families that an unreadable definition depends on

_PARAMETERS = ("w", "W", "b", "theta", "Theta", "beta")  # never belong to one sample
_LABELS = ("y", "t", "Y")


class _Way(NamedTuple):
    """One way to read a name. Without a definition it is a free symbol."""

    definition: Definition | None = None
    form: int = 0
    is_assumed: bool = False
    is_fallback: bool = False


def side_value(side: Side, frame: Frame) -> Tensor:
    """The side, in one of the ways that its sums and brackets can be read."""
    trees, costs = frame.scope.remembered(id(side), lambda: _readings(side, frame))[1:]
    chosen = frame.choices.choose(("reach", id(side)), list(enumerate(costs)))
    if costs[chosen]:
        words = " and ".join(side.readings[chosen].choices) or "it"
        frame.context.departures.append(Caveat(f"brackets settle {words} that way"))
    if not side.exhaustive:
        frame.context.doubts.append(Caveat("It can be bracketed in too many ways."))
    return frame.value(trees[chosen])


def _readings(side: Side, frame: Frame) -> tuple[Side, list[Node], list[int]]:
    """The side itself, which keeps its `id` in use, then its trees and their costs."""
    trees = [settled(reading.tree, frame.scope) for reading in side.readings]
    strays = [_strays(each, frame) for each in trees]
    return side, trees, [int(n != strays.index(min(strays))) for n in range(len(trees))]


def _strays(node: Node, frame: Frame) -> int:
    """How many terms are left outside the sum whose index they use."""
    sums = [part for part in walk(node) if isinstance(part, Big)]
    letters = {frame.alphabet.index(each) for part in sums for each in part.variables}

    def uses(part: Node) -> int:
        return sum(frame.alphabet.index(each) in letters - {None} for each in walk(part))

    inner = {id(each) for part in sums for each in walk(part.body)}
    return uses(node) - sum(uses(part) for part in sums if id(part) not in inner)


def name_value(name: Name, frame: Frame) -> Tensor:
    return indexed(resolve(frame.alphabet.use(name), frame), frame)


def resolve(use: Use, frame: Frame, arguments: Sequence[Node] | None = None) -> Whole:
    """`arguments` are given when the name is called."""
    scope = frame.scope
    if target := scope.renamed(use.family):
        use = replace(use, family=target.family, stem=target.stem, entry=())
    if any(letter in frame.indices for letter in use.hidden):
        raise UnclearError("arithmetic on an index is not understood")
    if not arguments and (given := _argument(use, frame)):
        return given
    if use.entry and not scope.definitions(use.family) and _is_entry(use, frame):
        return resolve(use.as_entry(), frame, arguments)
    use = _for_sample(use, frame)
    definitions = scope.definitions(use.family) if arguments is None else scope.functions(use)
    if not definitions and (stack := _stacked_part(use, frame)):
        use, definitions = replace(use, family=stack), scope.definitions(stack)
    definitions = [each for each in definitions if each is not frame.context.hidden]
    if any(each in frame.unfolding for each in definitions):
        raise UnclearError(f"{use.family} is defined in terms of itself", f"forget {use.family}")
    if definitions and _is_held_fixed(use, definitions[0], frame):
        return _unknown(use, frame, None)
    key = ("definition", use.family, use.depth, use.bold)
    way = frame.choices.choose(key, _ways(use, definitions, frame))
    if way.definition is None:
        if definitions and definitions[0].standing is Standing.FIRM and way.is_assumed:
            line = scope.survey.passages[definitions[0].position].line
            words = f"{use.family} is no longer what line {line} defines"
            frame.context.liberties.append(Caveat(words, f"forget {use.family}"))
        return _unknown(use, frame, arguments)
    try:
        return _unfolded(way, use, frame, arguments)
    except UnclearError as error:
        if frame.choices.work > _limits.STEP_PARTS:
            raise
        words = f"The definition of {use.family} is not understood: {error.reason}."
        frame.context.doubts.append(Caveat(words, error.hint or f"{use.family} = ..."))
        depends = scope.reached(way.definition.mentions)
        return _unknown(use, frame, arguments, depends)


def _is_held_fixed(use: Use, definition: Definition, frame: Frame) -> bool:
    """A partial derivative may hold the intermediate names of a definition fixed."""
    context = frame.context
    if context.derivatives != "partial" or definition.parameters is not None:
        return False
    is_inner = bool(frame.unfolding) and not frame.scope.survey.variables.isdisjoint(
        frame.unfolding[-1].mentions
    )
    if is_inner and use.family not in context.defined and frame.choices.either("held fixed", 1):
        context.liberties.append(Caveat(f"{use.family} is held fixed", "claim"))
        context.held.add(use.family)
    return use.family in context.held


def _argument(use: Use, frame: Frame) -> Whole | None:
    given = frame.arguments.get(use.family)
    if given is None and use.entry and (given := frame.arguments.get(use.stem)):
        use = use.as_entry()
    if given is None:
        return None
    own = given.parameter.slots
    if use.slots[: len(own)] != own or (use.upper and not own):
        return None
    given.is_used = True
    return opened(given.value, use.slots[len(own) :], use.stem)


def _is_entry(use: Use, frame: Frame) -> bool:
    """Whether `x_1` is read as an entry of `x`, and not as a symbol of its own."""
    scope = frame.scope
    if use.bold or scope.declarations(use.family):
        return False
    lengths = [each.lengths for each in scope.declarations(use.stem)[:1]]
    is_fixed = any(length and not length.name for each in lengths for length in each)
    is_first = any(slot in (0, 1) for slot in use.entry)
    is_array = bool(lengths) or use.stem in scope.survey.transposed
    if is_fixed or (is_first and is_array) or (use.entry[-1] == 0 and use.slots):
        return frame.choices.either(("entry", is_fixed)) != is_fixed
    return False


def _for_sample(use: Use, frame: Frame) -> Use:
    """Inside a definition that is read for sample i, `x` is `x^{(i)}`."""
    if use.slots[:1] == (frame.dropped,):
        return replace(use, slots=use.slots[1:], upper=False)
    if frame.sample is None or use.upper or frame.sample[0] in use.slots:
        return use
    sampled = frame.scope.survey.sampled
    reached = frame.scope.reached([use.family])
    if any(frame.sample in sampled.get(each, ()) and each not in _PARAMETERS for each in reached):
        return replace(use, slots=(frame.sample[0], *use.slots), upper=frame.sample[1])
    return use


def _stacked_part(use: Use, frame: Frame) -> str | None:
    """The defined family whose samples this one stacks, as `P` may stack `p^{(i)}`."""
    part = use.family[0].lower() + use.family[1:]
    stack = frame.scope.stacking(part)
    if stack is None or stack.columns or not use.capital or not frame.scope.definitions(part):
        return None
    return part


def _ways(use: Use, definitions: Sequence[Definition], frame: Frame) -> list[tuple[_Way, int]]:
    scope = frame.scope
    cases = [
        each for each in definitions if each.standing is Standing.CASE and scope.is_beside(each)
    ]
    general = [each for each in definitions if each.standing is not Standing.CASE]
    general = [each for each in general if scope.is_near(each) or _is_lasting(each, use)]
    general.sort(key=lambda each: each.standing is Standing.IMPLIED)
    if general and general[0].use.depth != use.depth:
        general.sort(key=lambda each: each.use.depth != use.depth or not scope.is_near(each))
    ways = [(_Way(case, is_assumed=True), 1) for case in cases[:2] if not frame.context.is_stated]
    if not general:
        return [(_Way(), 0), *ways]
    latest, *older = general
    is_firm = _is_firm(latest, use)
    forms = range(max(1, min(len(latest.forms), 4)))
    # A solved value must not excuse a wrong gradient, nor a model for y a wrong loss.
    is_model = bool(frame.unfolding) and {*latest.mentions} <= {*frame.unfolding[-1].mentions}
    is_solved = latest.standing is Standing.LOOSE and bool(frame.context.derivatives)
    is_idle = not is_firm and (is_solved or is_model)
    ways[:0] = [(_Way(latest, form, form > 0 or not is_firm, is_idle), 0) for form in forms]
    is_near = scope.is_near(latest) or latest.hinted
    for each in [] if latest.hinted else older[:2]:
        is_other = set(each.mentions) != set(latest.mentions)
        is_replaced = is_near and is_other and each.standing is Standing.FIRM
        ways.append((_Way(each, 0, True, is_replaced), 0))
    if not is_firm:
        return [(_Way(), 0), *ways]
    return ways + [(_Way(is_assumed=True), 1)] * (not is_near and latest.parameters is None)


def _is_lasting(definition: Definition, use: Use) -> bool:
    return definition.standing is Standing.IMPLIED or _is_firm(definition, use)


def _is_firm(definition: Definition, use: Use) -> bool:
    if definition.hinted or definition.parameters is not None:
        return definition.standing is Standing.FIRM
    own = definition.use
    is_other_font = own.bold != use.bold and (
        own.depth == use.depth or (use.bold and use.depth > own.depth)
    )
    is_total = use.depth < own.depth and use.capital and not use.bold
    is_label = use.family in _LABELS  # y = w x + b is often a model for the label y
    return definition.standing is Standing.FIRM and not (is_other_font or is_total or is_label)


def _unknown(
    use: Use, frame: Frame, arguments: Sequence[Node] | None, depends: Sequence[str] = ()
) -> Whole:
    if arguments is None:
        known = None if depends else constant(use, frame)
        return Whole(known) if known else free_symbol(use, frame, tuple(depends))
    # A value of an unknown function is a symbol with the indices of its arguments.
    names = [part for each in arguments for part in walk(each) if isinstance(part, Name)]
    uses = [frame.alphabet.use(name) for name in names]
    mentioned = [family for each in arguments for family in frame.alphabet.families(each)]
    if not all(isinstance(each, Name) for each in arguments) or set(mentioned) & set(
        frame.arguments
    ):
        raise UnclearError(
            f"the function {use.family} is not defined", f"let ${use.family}(x) = ...$"
        )
    letters = [slot for each in uses for slot in each.slots]
    family = "_".join([use.family, "of", *mentioned])
    value = replace(use, family=family, slots=(*letters, *use.slots), entry=())
    return free_symbol(value, frame, (*depends, *frame.scope.reached(mentioned)))


def _unfolded(way: _Way, use: Use, frame: Frame, arguments: Sequence[Node] | None) -> Whole:
    definition, context = way.definition, frame.context
    assert definition is not None
    _note(way, use, frame)
    own = [Index(str(slot), frame.sizes.axis()) for slot in definition.use.slots]
    inner, given = _called(definition, arguments or (), frame)
    inner = replace(
        inner.binding(*own), unfolding=(*frame.unfolding, definition), sample=None, dropped=None
    )
    slots = list(use.slots)
    if (
        len(slots) > len(own)
        and isinstance(slots[0], str)
        and _is_for_sample(use, definition, frame)
    ):
        own.insert(0, Index(slots[0], frame.sizes.axis()))
        inner = replace(inner.binding(own[0]), sample=(slots[0], use.upper))
    is_generic = len(slots) < len(own) and not use.bold and not use.capital
    if is_generic and frame.choices.choose(
        ("generic", use.family, use.depth), [(True, 0), (False, 0)]
    ):
        inner = replace(inner, dropped=own.pop(0).letter)
    value = _body(way, inner)
    if any(index not in own for index in value.indices) and not given and _has_sum(definition):
        words = f"The definition of {use.family} has an index that nothing binds."
        context.doubts.append(Caveat(words, f"{use.family} = ..."))
    if any(not each.is_used for each in given):
        raise UnclearError(f"it does not show how {use.family} depends on its arguments")
    labels: list[Label] = [*own]
    value = tensors.spread(frame.sizes, value, {index: index.axis for index in own})
    if not inner.arguments:
        context.defined.setdefault(definition.use.family, definition)
        value = tensors.with_name(frame.sizes, definition.use.family, value, labels)
    fresh: list[Label] = [object() for _ in labels]
    value = tensors.relabelled(value, dict(zip(labels, fresh, strict=True)))
    if len(slots) >= len(fresh):
        rest = opened(value, slots[len(fresh) :])
        return Whole(rest.tensor, [*fresh, *rest.labels], slots, use.stem)
    # Fewer indices than the definition has: the others become rows and columns.
    axes = [*fresh[len(slots) :], *value.form]
    if len(axes) > 2 or (slots and use.upper != definition.use.upper):
        raise UnclearError(f"{use.family} is defined with more indices")
    value = tensors.relabelled(value, dict(zip(axes, MATRIX, strict=False)))
    return Whole(value, fresh[: len(slots)], slots, use.stem)


def _has_sum(definition: Definition) -> bool:
    is_plain = not any(
        isinstance(each, Name) and (each.lower or each.upper)
        for each in definition.parameters or ()
    )
    return is_plain and any(isinstance(part, Big) for part in walk(definition.forms[0].tree))


def _is_for_sample(use: Use, definition: Definition, frame: Frame) -> bool:
    """Whether an extra index picks a sample, as in `p^{(i)}`, or an entry, as in `p_k`."""
    sample = (str(use.slots[0]), use.upper)
    sums = [part for form in definition.forms for part in walk(form.tree) if isinstance(part, Big)]
    if any(Name(sample[0]) in part.variables for part in sums) and not use.upper:
        raise UnclearError(f"it is a sum over {sample[0]}, and has no entry {sample[0]}")
    sampled = frame.scope.survey.sampled
    reached = [each for each in frame.scope.reached(definition.mentions) if each not in _PARAMETERS]
    if not any(sample in sampled.get(each, ()) for each in reached):
        return False
    options = [(use.upper, 0), (not use.upper, 0)]
    return frame.choices.choose(("sample", use.family, use.depth), options)


def _note(way: _Way, use: Use, frame: Frame) -> None:
    assert way.definition is not None
    context = frame.context
    context.is_fallback |= way.is_fallback
    scope = frame.scope
    if not way.definition.hinted and not scope.is_near(way.definition):
        context.sections = max(context.sections, scope.sections_since(way.definition))
        if len({each.mentions for each in scope.definitions(use.family)}) > 2:
            words = f"{use.family} has several definitions, and none is close by."
            context.doubts.append(Caveat(words, f"{use.family} = ..."))
    if way.is_assumed:
        line = frame.scope.survey.passages[way.definition.position].line
        form = f" (side {way.form + 2})" * bool(way.form)
        context.premises.append(
            Caveat(f"{use.family} is as on line {line}{form}", f"{use.family} = ...")
        )
    if way.definition.standing is not Standing.FIRM:
        context.doubts.append(Caveat(f"{use.family} may not be defined so here.", "definition"))


def _body(way: _Way, inner: Frame) -> Tensor:
    assert way.definition is not None
    family = way.definition.use.family
    try:
        return side_value(way.definition.forms[way.form], inner)
    except MisfitError as error:
        cause = (
            error.cause if not error.certain else f"in the definition of {family}, {error.cause}"
        )
        raise MisfitError(cause, certain=False) from None


def _called(
    definition: Definition, arguments: Sequence[Node], frame: Frame
) -> tuple[Frame, list[Argument]]:
    """The frame in which the body is read, and the arguments that it must use."""
    parameters = definition.parameters or ()
    if len(parameters) != len(arguments):
        arguments = [each for each in arguments if each not in parameters]
        uses = [frame.alphabet.use(each) for each in arguments if isinstance(each, Name)]
        known = [family.lower() for family in frame.scope.reached(definition.mentions)]
        if len(uses) < len(arguments) or any(each.family.lower() not in known for each in uses):
            raise UnclearError(f"{definition.use.family} is defined with other arguments")
        by_name = {
            frame.alphabet.use(each).family: each for each in parameters if isinstance(each, Name)
        }
        parameters = tuple(
            by_name.get(
                each.family, replace(each.name, lower=(), upper=()) if each.slots else each.name
            )
            for each in uses
        )
    inner, given = frame, []
    for parameter, argument in zip(parameters, arguments, strict=True):
        if parameter == argument:
            continue
        if not isinstance(parameter, Name):
            raise UnclearError(f"{definition.use.family} is defined with other arguments")
        own = frame.alphabet.use(parameter)
        use = frame.alphabet.use(argument) if isinstance(argument, Name) else None
        if use and use.family.lower() == own.family.lower() and use.slots == own.slots:
            continue
        given.append(Argument(own, frame.value(argument)))
        inner = replace(inner, arguments={**inner.arguments, own.family: given[-1]})
    return inner, given
