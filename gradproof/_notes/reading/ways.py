"""Which definition of a name a reading uses, if any."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gradproof._notes.reading.context import Caveat, Frame
from gradproof._notes.scope.history import Definition, Scope, Standing
from gradproof._notes.scope.names import Use
from gradproof._notes.scope.standard import standard_word
from gradproof._notes.syntax.tree import Name

_OLDER = 2  # earlier definitions that are tried as well
_FORMS = 4  # sides of a defining chain that are tried
_LABELS = ("y", "t", "Y")


class Way(NamedTuple):
    """One way to read a name. Without a definition it is a free symbol."""

    definition: Definition | None = None
    form: int = 0
    is_assumed: bool = False
    is_fallback: bool = False  # as in Context
    is_older: bool = False  # a later definition has replaced it


def ways_to_read(
    use: Use, definitions: Sequence[Definition], frame: Frame, is_called: bool
) -> list[tuple[Way, int]]:
    """Each with its cost. Among equally costly ones the first is the likeliest."""
    scope = frame.scope
    cases = [
        (Way(each, is_assumed=True), 1)
        for each in definitions
        if each.standing is Standing.CASE and scope.is_beside(each) and not frame.outline.is_stated
    ]
    general = _general(use, definitions, frame)
    if not general:
        return [(Way(), 0), *cases]
    latest, *older = general
    is_near = scope.is_near(latest) or latest.hinted
    ways = [(way, 0) for way in _forms(use, latest, frame)] + cases
    for each in [] if latest.hinted else older[:_OLDER]:
        is_other = _symbols(each, scope) != _symbols(latest, scope)
        is_replaced = is_near and is_other and each.standing is Standing.FIRM
        ways.append((Way(each, 0, True, is_replaced, is_older=True), 0))
    if not _is_firm(latest, use, frame):
        return [(Way(), 0), *ways]
    if is_near or (is_called and latest.parameters is not None):
        return ways
    # The letter of an old function, without its brackets, is as likely a new symbol.
    return [*ways, (Way(is_assumed=True), int(latest.parameters is None))]


def _symbols(definition: Definition, scope: Scope) -> set[str]:
    """The free symbols that it rests on. With the same ones, a restatement may be the slip."""
    return {
        family
        for family in scope.reached(definition.mentions)
        if not (scope.definitions(family) or family == "e" or standard_word(Name(family)))
    }


def _general(use: Use, definitions: Sequence[Definition], frame: Frame) -> list[Definition]:
    """The definitions that are about more than one case, and may still hold."""
    scope = frame.scope
    found = [
        each
        for each in definitions
        if each.standing is not Standing.CASE
        and (scope.is_near(each) or each.standing is Standing.IMPLIED or _is_firm(each, use, frame))
    ]
    found.sort(key=lambda each: each.standing is Standing.IMPLIED)
    if found and found[0].use.depth != use.depth:
        found.sort(key=lambda each: each.use.depth != use.depth or not scope.is_near(each))
    return found


def _forms(use: Use, definition: Definition, frame: Frame) -> list[Way]:
    """A solved value must not excuse a wrong gradient, nor a model for y a wrong loss."""
    is_firm, around = _is_firm(definition, use, frame), frame.unfolding[-1:]
    is_model = any({*definition.mentions} <= {*each.mentions} for each in around)
    is_solved = definition.standing is Standing.LOOSE and bool(frame.outline.derivatives)
    is_idle = not is_firm and (is_solved or is_model)
    forms = range(min(len(definition.forms), _FORMS))
    return [Way(definition, form, form > 0 or not is_firm, is_idle) for form in forms]


def _is_firm(definition: Definition, use: Use, frame: Frame) -> bool:
    if definition.hinted or definition.parameters is not None:
        return definition.standing is Standing.FIRM
    own = definition.use
    is_other_font = own.bold != use.bold and (
        own.depth == use.depth or (use.bold and use.depth > own.depth)
    )
    is_total = use.depth < own.depth and use.capital and not use.bold
    # y = w x + b is often a model for the label y, but nobody differentiates by a label.
    is_label = use.family in _LABELS and use.family not in frame.outline.variables
    return definition.standing is Standing.FIRM and not (is_other_font or is_total or is_label)


def is_held_fixed(use: Use, definition: Definition, frame: Frame) -> bool:
    """A partial derivative may hold the intermediate names of a definition fixed."""
    context = frame.context
    if context.outline.derivatives != "partial" or definition.parameters is not None:
        return False
    is_inner = bool(frame.unfolding) and not frame.scope.survey.variables.isdisjoint(
        frame.unfolding[-1].mentions
    )
    if (
        is_inner
        and use.family not in context.symbols.defined
        and frame.choices.either("held fixed", 1)
    ):
        context.assumed.liberties.append(Caveat(f"{use.family} is held fixed"))
        context.symbols.held.add(use.family)
    return use.family in context.symbols.held


def note_assumptions(way: Way, use: Use, frame: Frame) -> None:
    assert way.definition is not None
    context = frame.context
    context.assumed.is_fallback |= way.is_fallback
    scope = frame.scope
    if not way.definition.hinted and not scope.is_near(way.definition):
        context.assumed.sections = max(
            context.assumed.sections, scope.sections_since(way.definition)
        )
        if len({each.mentions for each in scope.definitions(use.family)}) > 2:
            words = f"{use.family} has several definitions, and none is close by."
            context.assumed.doubts.append(Caveat(words, f"{use.family} = ..."))
    if way.is_assumed:
        line = frame.scope.survey.passages[way.definition.position].line
        form = f" (side {way.form + 2})" * bool(way.form)
        context.assumed.premises.append(
            Caveat(f"{use.family} is as on line {line}{form}", f"{use.family} = ...")
        )
    first, own = (way.definition.forms[number].tree for number in (0, way.form))
    if way.form and context.outline.derivatives and (new := scope.abbreviations(first, own)):
        context.assumed.doubts.append(Caveat(f"{new[0]} is not defined.", f"{new[0]} = ..."))
        context.assumed.liberties.append(Caveat(f"{new[0]} is a constant", f"{new[0]} = ..."))
    if way.definition.standing is not Standing.FIRM or way.is_older:
        context.assumed.doubts.append(Caveat(f"{use.family} may not be defined so here."))
