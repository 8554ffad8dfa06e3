"""A definition, read in place with the indices and arguments of one use."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gradproof._indexed.labelled import Label
from gradproof._notes.reading import tensors
from gradproof._notes.reading.context import Argument, Caveat, Frame, Whole
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.reading.indexing import opened
from gradproof._notes.reading.sides import side_value
from gradproof._notes.reading.tensors import Index, Tensor
from gradproof._notes.reading.ways import Way, note_assumptions
from gradproof._notes.scope.history import Definition
from gradproof._notes.scope.names import Use
from gradproof._notes.scope.shapes import MATRIX
from gradproof._notes.syntax.tree import Big, Name, Node, walk

_PARAMETERS = ("w", "W", "b", "theta", "Theta", "beta")  # never belong to one sample


def instance(way: Way, use: Use, frame: Frame, arguments: Sequence[Node]) -> Whole:
    definition, context = way.definition, frame.context
    assert definition is not None
    if use.is_density and not _is_same_density(definition, use, arguments, frame):
        raise UnclearError("it is about other variables")
    note_assumptions(way, use, frame)
    inner, given = _called(definition, arguments, frame)
    inner, own = _with_indices(definition, use, inner)
    value = _body(way, inner)
    bound = [*own, *(index for each in given for index in each.value.indices)]
    is_stray = any(index not in bound for index in value.indices)
    if is_stray and (_picks_entries(definition, frame) if given else _has_sum(definition)):
        words = f"The definition of {use.family} has an index that nothing binds."
        context.assumed.doubts.append(Caveat(words, f"{use.family} = ..."))
    if not all(each.is_used for each in given):
        raise UnclearError(f"it does not show how {use.family} depends on its arguments")
    value = tensors.spread(frame.sizes, value, {index: index.axis for index in own})
    if not inner.arguments:
        context.symbols.defined.setdefault(definition.use.family, definition)
        value = tensors.with_name(frame.sizes, definition.use.family, value, own)
    return _with_slots(value, own, use, definition)


def _is_same_density(
    definition: Definition, use: Use, arguments: Sequence[Node], frame: Frame
) -> bool:
    """The variables of `p(x | z)` are part of its name. Only its parameters may come and go."""

    def variables(listed: Sequence[Node], subjects: int) -> list[Node]:
        return [
            each
            for number, each in enumerate(listed)
            if number < subjects
            or (isinstance(each, Name) and len(each.text) == 1 and each.text not in _PARAMETERS)
        ]

    def fits(own: Node, given: Node) -> bool:
        if not (isinstance(own, Name) and isinstance(given, Name)):
            return True
        first, second = frame.alphabet.use(own), frame.alphabet.use(given)
        return first.family.lower() in (second.family.lower(), second.name.text.lower())

    own = variables(definition.parameters or (), definition.use.subjects)
    given = variables(arguments, use.subjects)
    return not (own and given) or (len(own) == len(given) and all(map(fits, own, given)))


def _with_indices(definition: Definition, use: Use, frame: Frame) -> tuple[Frame, list[Index]]:
    """The frame of the body, and the indices that the definition runs through.

    `p = f(x)` may be used as `p^{(i)}`, and `p^{(i)} = f(x^{(i)})` as `p`.
    """
    own = [Index(str(slot), frame.sizes.axis()) for slot in definition.use.slots]
    unfolding = (*frame.unfolding, definition)
    inner = replace(frame.binding(*own), unfolding=unfolding, sample=None, dropped=None)
    letter = use.slots[0] if use.depth > len(own) else None
    if isinstance(letter, str) and _is_for_sample(use, definition, frame):
        own.insert(0, Index(letter, frame.sizes.axis()))
        return replace(inner.binding(own[0]), sample=(letter, use.upper)), own
    may_be_one = use.depth < len(own) and not use.bold and not use.capital
    if may_be_one and not frame.choices.either(("all samples", use.family, use.depth)):
        return replace(inner, dropped=own[0].letter), own[1:]
    return inner, own


def _with_slots(value: Tensor, own: Sequence[Index], use: Use, definition: Definition) -> Whole:
    """Indices of the definition that the use leaves out become rows and columns."""
    labels: list[Label] = [object() for _ in own]
    value = tensors.relabelled(value, dict(zip(own, labels, strict=True)))
    if use.depth >= len(labels):
        rest = opened(value, use.slots[len(labels) :])
        return Whole(rest.tensor, [*labels, *rest.labels], use.slots, use.stem)
    axes = [*labels[use.depth :], *value.form]
    if len(axes) > 2 or (use.slots and use.upper != definition.use.upper):
        raise UnclearError(f"{use.family} is defined with more indices")
    value = tensors.relabelled(value, dict(zip(axes, MATRIX, strict=False)))
    return Whole(value, labels[: use.depth], use.slots, use.stem)


def _picks_entries(definition: Definition, frame: Frame) -> bool:
    """As `f(x) = x_c^2` does."""
    parameters = [each for each in definition.parameters or () if isinstance(each, Name)]
    whole = {each.text for each in parameters if not frame.alphabet.use(each).slots}
    names = (part for part in walk(definition.forms[0].tree) if isinstance(part, Name))
    return any(name.text in whole and frame.alphabet.use(name).slots for name in names)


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


def for_sample(use: Use, frame: Frame) -> Use:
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


def _body(way: Way, inner: Frame) -> Tensor:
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
