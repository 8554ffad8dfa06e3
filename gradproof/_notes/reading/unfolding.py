"""Names and calls: an argument, a definition that is read in place, or a free symbol."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gradproof import _limits
from gradproof._notes.reading import laws
from gradproof._notes.reading.constants import constant
from gradproof._notes.reading.context import Caveat, Frame, Whole
from gradproof._notes.reading.failures import UnclearError
from gradproof._notes.reading.indexing import indexed, opened
from gradproof._notes.reading.instances import for_sample, instance
from gradproof._notes.reading.symbols import free_symbol
from gradproof._notes.reading.tensors import Tensor
from gradproof._notes.reading.unknowns import unknown_call, unknown_name
from gradproof._notes.reading.ways import is_held_fixed, ways_to_read
from gradproof._notes.scope import probability
from gradproof._notes.scope.history import Definition, Standing
from gradproof._notes.scope.names import Use, letter_of
from gradproof._notes.scope.standard import WEIGHTS
from gradproof._notes.syntax.tree import Call, Name

_DATA = ("x", "X", "y", "Y", "t")  # which no weight moves, whatever an earlier section said


def name_value(name: Name, frame: Frame) -> Tensor:
    return indexed(resolve(frame.alphabet.use(name), frame), frame)


def resolve(use: Use, frame: Frame, call: Call | None = None) -> Whole:
    """`call` is given when the name is called."""
    scope = frame.scope
    arguments = frame.alphabet.called(call)[1] if call else None
    if target := scope.renamed(use.family):
        use = replace(use, family=target.family, stem=target.stem, entry=())
    if not arguments and (given := _argument(use, frame)):
        return given
    if use.entry and not scope.definitions(use.family) and _is_entry(use, frame):
        return resolve(use.as_entry(), frame, call)
    use = for_sample(use, frame)
    definitions = scope.definitions(use.family) if call is None else scope.functions(use)
    if not definitions and (stack := _stacked_part(use, frame)):
        use, definitions = replace(use, family=stack), scope.definitions(stack)
    definitions = [each for each in definitions if each is not frame.outline.hidden]
    is_bound = call is None and (frame.variable(use.name) or letter_of(use.name) in frame.indices)
    if definitions and (is_bound or not frame.outline.unfolds(definitions[0].use.family)):
        return _unknown(use, frame, call, scope.reached(definitions[0].mentions))
    if any(each in frame.unfolding for each in definitions):
        raise UnclearError(f"{use.family} is defined in terms of itself", f"forget {use.family}")
    if definitions and is_held_fixed(use, definitions[0], frame):
        return free_symbol(use, frame)
    return _in_one_way(use, definitions, frame, call)


def _in_one_way(
    use: Use, definitions: Sequence[Definition], frame: Frame, call: Call | None
) -> Whole:
    scope = frame.scope
    key = ("definition", use.family, use.depth, use.bold)
    way = frame.choices.choose(key, ways_to_read(use, definitions, frame, call is not None))
    if way.definition is None:
        if definitions and definitions[0].standing is Standing.FIRM and way.is_assumed:
            line = scope.survey.passages[definitions[0].position].line
            words = f"{use.family} is no longer what line {line} defines"
            is_data = use.name.text in _DATA and not frame.outline.variables.keys().isdisjoint(
                WEIGHTS
            )
            caveats = frame.assumed.premises if is_data else frame.assumed.liberties
            caveats.append(Caveat(words, f"forget {use.family}"))
        return _unknown(use, frame, call, is_free=True)
    try:
        return instance(way, use, frame, frame.alphabet.called(call)[1] if call else ())
    except UnclearError as error:
        if frame.choices.work > _limits.STEP_PARTS:
            raise
        words = f"The definition of {use.family} is not understood: {error.reason}"
        frame.symbols.unread.setdefault(use.family, words)
        frame.assumed.doubts.append(Caveat(f"{words}.", error.hint or f"{use.family} = ..."))
        frame.assumed.is_opaque = True
        return _unknown(use, frame, call, scope.reached(way.definition.mentions))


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
    use: Use, frame: Frame, call: Call | None, depends: Sequence[str] = (), is_free: bool = False
) -> Whole:
    """`is_free` says that its definitions, if it has any, are taken not to hold."""
    if call is None:
        if not depends and not frame.variable(use.name) and (known := constant(use, frame)):
            return Whole(known)
        return unknown_name(use, frame, depends, is_free)
    if probability.is_density(call) and (frame.scope.survey.has_densities or call.separators):
        return laws.density(call, frame)
    return unknown_call(call, use, frame)
