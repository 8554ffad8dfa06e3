"""Names and calls: an argument, a definition that is read in place, or a free symbol."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gradproof import _limits
from gradproof._notes.reading.constants import constant
from gradproof._notes.reading.context import Caveat, Frame, Whole
from gradproof._notes.reading.failures import UnclearError
from gradproof._notes.reading.indexing import indexed, opened
from gradproof._notes.reading.instances import for_sample, instance
from gradproof._notes.reading.symbols import free_symbol
from gradproof._notes.reading.tensors import Tensor
from gradproof._notes.reading.ways import is_held_fixed, ways_to_read
from gradproof._notes.scope.history import Definition, Standing
from gradproof._notes.scope.names import Use, spelling
from gradproof._notes.syntax.tree import Name, Node, walk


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
    use = for_sample(use, frame)
    definitions = scope.definitions(use.family) if arguments is None else scope.functions(use)
    if not definitions and (stack := _stacked_part(use, frame)):
        use, definitions = replace(use, family=stack), scope.definitions(stack)
    definitions = [each for each in definitions if each is not frame.context.hidden]
    if any(each in frame.unfolding for each in definitions):
        raise UnclearError(f"{use.family} is defined in terms of itself", f"forget {use.family}")
    if definitions and is_held_fixed(use, definitions[0], frame):
        return _unknown(use, frame, None)
    return _in_one_way(use, definitions, frame, arguments)


def _in_one_way(
    use: Use, definitions: Sequence[Definition], frame: Frame, arguments: Sequence[Node] | None
) -> Whole:
    scope = frame.scope
    key = ("definition", use.family, use.depth, use.bold)
    way = frame.choices.choose(key, ways_to_read(use, definitions, frame, arguments is not None))
    if way.definition is None:
        if definitions and definitions[0].standing is Standing.FIRM and way.is_assumed:
            line = scope.survey.passages[definitions[0].position].line
            words = f"{use.family} is no longer what line {line} defines"
            frame.context.liberties.append(Caveat(words, f"forget {use.family}"))
        return _unknown(use, frame, arguments)
    try:
        return instance(way, use, frame, arguments or ())
    except UnclearError as error:
        if frame.choices.work > _limits.STEP_PARTS:
            raise
        words = f"The definition of {use.family} is not understood: {error.reason}."
        frame.context.doubts.append(Caveat(words, error.hint or f"{use.family} = ..."))
        depends = scope.reached(way.definition.mentions)
        return _unknown(use, frame, arguments, depends)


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
    is_fixed = any(isinstance(length, int) for each in lengths for length in each)
    is_first = any(slot in (0, 1) for slot in use.entry)
    is_array = bool(lengths) or use.stem in scope.survey.transposed
    if is_fixed or (is_first and is_array) or (use.entry[-1] == 0 and use.slots):
        return frame.choices.either(("entry", is_fixed)) != is_fixed
    return False


def _stacked_part(use: Use, frame: Frame) -> str | None:
    """The defined family whose samples this one stacks, as `P` may stack `p^{(i)}`."""
    part = use.family[0].lower() + use.family[1:]
    stack = frame.scope.stacking(part)
    if stack is None or stack.columns or not use.capital or not frame.scope.definitions(part):
        return None
    return part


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
    is_plain = all(isinstance(each, Name) for each in arguments)
    if not is_plain or any(family in frame.arguments for family in mentioned):
        hint = f"let ${spelling(use)}(x) = ...$"
        raise UnclearError(f"the function {use.family} is not defined", hint)
    letters = [slot for each in uses for slot in each.slots]
    letters += [each for each in use.events if each not in letters]
    words = [use.family, "of", *mentioned[: use.subjects]]
    words += ["given", *mentioned[use.subjects :]] if use.subjects < len(mentioned) else []
    depths = [str(frame.alphabet.use(each).depth) for each in arguments if isinstance(each, Name)]
    family = "_".join([*words, *depths] if len(set(depths)) > 1 else words)
    value = replace(use, family=family, slots=(*letters, *use.slots), entry=())
    return free_symbol(value, frame, (*depends, *frame.scope.reached(mentioned)))
