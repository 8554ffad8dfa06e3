"""Terms whose value is not known: each is a symbol, with an axis for each index that it rests on.

Under a derivative such a term is `u + du_dv @ v`. At one point that is any smooth function of v,
as far as first derivatives can tell.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from operator import add
from typing import NamedTuple

from gradproof._expression.domains import Domain
from gradproof._expression.operations.unknowns import Unknown
from gradproof._indexed.labelled import Label
from gradproof._notes.reading import tensors
from gradproof._notes.reading.context import Array, Caveat, Frame, Whole
from gradproof._notes.reading.failures import UnclearError
from gradproof._notes.reading.indexing import indexed
from gradproof._notes.reading.outline import letter
from gradproof._notes.reading.symbols import Options, free_symbol
from gradproof._notes.reading.tensors import Index, Tensor
from gradproof._notes.scope import terms
from gradproof._notes.scope.history import Declaration, Definition
from gradproof._notes.scope.names import Use, letter_of, word
from gradproof._notes.scope.shapes import MATRIX, ROW_VECTOR, SCALAR, VECTOR
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Big, Call, Name, Node

_WORK = 4  # of reading a term, in parts
_LONGEST = 48  # characters in the name of a symbol


class Term(NamedTuple):
    """`key` is the same wherever the term stands, and `letters` are its indices there."""

    key: Node
    letters: tuple[str, ...]
    names: tuple[Name, ...]  # that it mentions


def term(node: Node, frame: Frame) -> Term:
    frame.choices.work += _WORK
    place = (*frame.indices,), (*frame.arguments,), frame.sample, frame.dropped
    return frame.scope.remembered((frame.outline, node, place), lambda: _term(node, frame))


def _term(node: Node, frame: Frame) -> Term:
    alphabet = frame.alphabet
    inner = {x for each in tree.walk(node) if isinstance(each, Big) for x in each.variables}
    letters: dict[str, None] = {}

    def place(own: str) -> int:
        letters[own] = None
        return list(letters).index(own)

    def abstracted(part: Node) -> Node:
        if not isinstance(part, Name) or part in inner:
            return part
        if variable := frame.variable(part):
            return replace(part, primes=place(letter(variable)))
        own = letter_of(part)
        is_index = own in frame.indices or alphabet.index(part)
        return Name("#", primes=place(own)) if own and is_index else part

    def keyed(part: Node) -> Node:
        if isinstance(part, Call):  # the letter of a function is no index
            function = tree.map_children(part.function, keyed)
            return replace(part, function=function, arguments=tuple(map(keyed, part.arguments)))
        return abstracted(tree.map_children(part, keyed))

    key = keyed(terms.plain(node))
    names = tuple(each for each in dict.fromkeys(terms.names(node)) if each not in inner)
    functions = {each.function for each in tree.walk(node) if isinstance(each, Call)}
    for name in names:
        if _is_argument(name, frame):
            raise UnclearError("a function that is not defined is used inside another")
        if name not in functions:
            letters |= dict.fromkeys(carried(name, frame))
    return Term(key, tuple(letters), names)


def _is_argument(name: Name, frame: Frame) -> bool:
    return bool(frame.sample or frame.dropped) or frame.alphabet.use(name).family in frame.arguments


def carried(name: Name, frame: Frame) -> list[str]:
    """The indices that a name has besides its own: the t of `x_{t-1}`, and those of variables."""
    use, outline = frame.alphabet.use(name), frame.outline
    scripts = terms.names(*name.lower, *name.upper)
    own = [letter_of(each) for each in scripts]
    found = [x for x in own if x and x not in use.slots and (x in frame.indices or x in use.hidden)]
    found += [letter(x) for x in map(frame.variable, scripts) if x and letter(x) not in use.slots]
    if variable := frame.variable(name):
        found.append(letter(variable))
    elif (index := letter_of(name)) in frame.indices:
        found.append(str(index))
    elif not frame.alphabet.index(name) and name.font != terms.MARKED:
        around = (x for x in outline.bound if letter(x) in frame.indices)
        found += [letter(x) for x in around if outline.varies(name, x)]
    return list(dict.fromkeys(found))


def is_random(names: Sequence[Name], frame: Frame) -> bool:
    outline = frame.outline
    if not outline.has_one_law:
        return False
    values = [x for x in names if not (frame.alphabet.index(x) or x.font == terms.FIXED)]
    return any(x.text == v.text or outline.varies(x, v) for x in values for v in outline.bound)


def unknown_name(use: Use, frame: Frame, depends: Sequence[str], is_free: bool) -> Whole:
    name = use.name
    if frame.variable(name) or (name.primes and letter_of(name) in frame.indices):
        name = replace(name, primes=0)  # z' runs through the values of z
        use = replace(frame.alphabet.use(name), name=use.name)
    if letter_of(use.name) in frame.indices and not frame.variable(use.name):
        frame.assumed.doubts.append(Caveat("An index is used as a number."))
    whole = free_symbol(
        use, frame, tuple(depends), carried(use.name, frame), is_random([use.name], frame)
    )
    written = frame.outline.differentiated.get(use.family, [])
    causes: Causes = {
        each: _shared(use, each, written, frame) for each in frame.outline.causes(use.family)
    }
    if is_free or not frame.scope.definitions(use.family):
        stated = [frame.outline.use(below).family for _, below in written]
        causes = {each: shared for each, shared in causes.items() if each in stated}
        causes = _unless_constant(use.family, causes, frame)
    return moving(whole, use, causes, frame)


def _shared(
    use: Use, variable: str, written: Sequence[tuple[Name | Call, Name | Call]], frame: Frame
) -> dict[str, int]:
    """In `d a_i / d z_i` alone, entry i of z acts only on entry i of a."""
    pairs = [
        (frame.outline.use(above).slots, frame.outline.use(below).slots)
        for above, below in written
        if frame.outline.use(below).family == variable
    ]
    ways = {
        tuple((at, above.index(x)) for at, x in enumerate(below) if x in above)
        for above, below in pairs
    }
    if len(ways) != 1 or len(pairs[0][0]) != use.depth:
        return {}
    own = frame.outline.use(frame.outline.variables[variable]).slots
    return {str(own[at]): place - use.depth for at, place in ways.pop() if at < len(own)}


Causes = Mapping[str, Mapping[str, int]]  # for each variable, the own axis of each shared index


def _unless_constant(family: str, causes: Causes, frame: Frame, first: bool = False) -> Causes:
    """What is differentiated as one term of a sum may be a constant."""
    if causes and frame.choices.either(("constant", family)) != first:
        return {}
    return causes


def unknown_value(
    found: Term, use: Use, frame: Frame, options: Options, named: Collection[str] = ()
) -> Whole:
    """`use` is that of its function, and `named` are more variables that it depends on."""
    symbols, outline = frame.symbols, frame.outline
    if found.key not in symbols.terms:
        name = spoken(found.key)[:_LONGEST]
        symbols.terms[found.key] = name + "_too" * sum(
            x.startswith(name) for x in symbols.terms.values()
        )
    own = replace(use, family=symbols.terms[found.key], slots=(), entry=(), hidden=())
    uses = [frame.alphabet.use(each) for each in found.names]
    depends = frame.scope.reached(each.family for each in uses)
    is_drawn = is_random([x for x in found.names if x != use.name], frame)
    whole = free_symbol(own, frame, tuple(depends), found.letters, is_drawn, options)
    assert whole.array is not None
    whole.array.term = found.key
    causes: dict[str, Mapping[str, int]] = {
        variable: {}
        for each in uses
        if each.name != use.name
        for variable in outline.causes(each.family)
    }
    causes |= {each: {} for each in named}
    direct = [each for each in uses if each.family in outline.variables and each.name != use.name]
    for each in direct:
        letters = outline.use(outline.variables[each.family]).slots
        is_alone = sum(other.family == each.family for other in uses) == 1
        pairs = zip(letters, each.slots, strict=False) if is_alone else ()
        causes[each.family] = {
            str(a): found.letters.index(b) for a, b in pairs if b in found.letters
        }
    implied: Causes = {each: {} for each in outline.causes(use.family) if each not in causes}
    is_defined = bool(frame.scope.definitions(use.family))
    causes |= implied if is_defined else _unless_constant(own.family, implied, frame, first=True)
    return moving(whole, own, causes, frame, [each.family for each in direct])


def moving(
    whole: Whole, use: Use, causes: Causes, frame: Frame, direct: Sequence[str] = ()
) -> Whole:
    """With its dependence on the variables. One that acts on another acts only through that."""
    outline, assumed = frame.outline, frame.assumed
    if not causes:
        return whole
    if frame.order > 1:
        raise UnclearError(f"{use.family} is not defined", f"{use.family} = ...")
    if use.family in frame.moved:
        raise UnclearError(f"{use.family} and its variable depend on each other")
    parents = [
        each
        for each in causes
        if each in direct or not any(each in _upstream(other, frame) for other in causes)
    ]
    if len(parents) < len(causes) or any(causes[each] and each not in direct for each in parents):
        others = " and ".join(each for each in causes if each not in parents)
        through = f"{' and '.join(parents)}" + (", entry by entry" if not others else "")
        words = f"{use.family} depends on {others + ' only through ' if others else ''}{through}"
        assumed.premises.append(Caveat(words))
        assumed.is_tentative |= bool(frame.scope.definitions(use.family))
        for each in (x for x in causes if x not in parents):
            if other := _other_path(each, parents, frame):
                assumed.liberties.append(Caveat(f"{use.family} does not depend on {other}"))
    if len(parents) != 1 or use.family in outline.variables:
        assumed.doubts.append(Caveat(f"{use.family} is not defined.", f"{use.family} = ..."))
    assert whole.array is not None
    whole.array.depends = tuple(
        x for x in whole.array.depends if x.lower() not in map(str.lower, causes)
    )
    whole.array.is_moving = True
    inner = replace(frame, arguments={}, unfolding=(), sample=None, dropped=None)
    inner = replace(inner, moved=(*frame.moved, use.family))
    value = whole.tensor
    for each in parents:
        value = tensors.entrywise(add, value, _change(whole, use, each, causes[each], inner))
    return whole._replace(tensor=tensors.with_name(frame.sizes, use.family, value, whole.labels))


def _other_path(variable: str, parents: Sequence[str], frame: Frame) -> str | None:
    """A name close by that the variable also acts on."""
    scope = frame.scope
    known = {x.lower() for each in parents for x in scope.reached([each])}
    for name in [family for kind, family in scope.history.records if kind is Definition]:
        near = [each for each in scope.definitions(name)[:1] if scope.is_near(each)]
        reached = {each.lower() for each in scope.reached([name])}
        is_apart = name.lower() not in known and reached.isdisjoint(map(str.lower, parents))
        is_value = near and near[0].parameters is None and near[0].position < scope.position
        if is_value and variable in near[0].mentions and is_apart:
            is_gradient = isinstance(near[0].forms[0].tree, tree.Derivative)
            if not is_gradient:
                return name
    return None


def _upstream(variable: str, frame: Frame) -> list[str]:
    found = frame.outline.causes(variable)
    for each in found:
        found += [x for x in frame.outline.causes(each) if x not in found]
    return found


def _change(
    whole: Whole, use: Use, variable: str, shared: Mapping[str, int], frame: Frame
) -> Tensor:
    written = frame.outline.variables[variable]
    letters = [each for each in frame.outline.use(written).slots if isinstance(each, str)]
    indices = [Index(each, frame.sizes.axis()) for each in dict.fromkeys(letters)]
    parent = frame.binding(*indices).value(written)
    labels: dict[Label, Label] = {each: object() for each in (*indices, *parent.form)}
    labels |= {x: whole.labels[shared[x.letter]] for x in indices if x.letter in shared}
    parent = tensors.relabelled(parent, labels)
    own = whole.tensor.axes
    over = {x: parent.axes[x] for x in labels.values() if x in parent.axes and x not in own}
    axes = own | over
    family = f"d{use.family}_d{variable}"
    assert whole.array is not None
    fresh = Array(replace(use, family=family, slots=()), tuple(axes.values()), None)
    fresh.is_random, fresh.slope = whole.array.is_random, (whole.array, frame.outline.use(written))
    gradient = frame.shared(fresh, axes, use.family)
    return tensors.contracted(frame.sizes, [gradient, parent], over)


def unknown_call(call: Call, use: Use, frame: Frame) -> Whole:
    """A value of a function that is not defined."""
    way = frame.outline.acts_entrywise(call)
    is_nested = any(_is_argument(each, frame) for each in terms.names(*call.arguments))
    if way is None or (is_nested and len(call.arguments) == 1 and not use.slots):
        is_plain = isinstance(call.arguments[0], Name)
        way = is_nested or frame.choices.either(("entrywise", use.family)) == is_plain
    if not way:
        return unknown_value(term(call, frame), use, frame, _forms(use, frame))
    argument = frame.value(call.arguments[0])
    if argument.form:
        frame.assumed.premises.append(Caveat(f"{use.family} acts entry by entry"))
    frame.assumed.doubts.append(Caveat(f"{use.family} is not defined.", f"{use.family} = ..."))
    return Whole(tensors.entrywise(Unknown(use.family).__call__, argument))


def _forms(use: Use, frame: Frame) -> Options:
    if use.bold:
        return (
            [(MATRIX, 0), (VECTOR, 1)]
            if use.capital
            else [(VECTOR, 0), (SCALAR, 1), (ROW_VECTOR, 1)]
        )
    return [(SCALAR, 0), (VECTOR, 0), (MATRIX, int(not use.capital))]


def opaque(node: Node, error: UnclearError, frame: Frame) -> Whole:
    """A part that is not understood. The step may hold whatever it is."""
    found = term(node, frame)
    frame.assumed.doubts.append(Caveat.because(error))
    frame.assumed.is_opaque = True
    has_arrays = any(x.font in terms.BOLD or x.text[0].isupper() for x in found.names)
    use = Use(Name("Term" if has_arrays else "term"), "term", "term")
    return unknown_value(
        found, use, frame, [(SCALAR, 0), (VECTOR, 0), (MATRIX, int(not has_arrays))]
    )


def member(group: Node, indices: Sequence[Index], frame: Frame) -> Tensor:
    """1 where the indices are in a set, which may be any."""
    found = term(Name("in", lower=(group,)), frame)
    found = found._replace(letters=(*found.letters, *(each.letter for each in indices)))
    if any(frame.outline.use(each).family in frame.outline.variables for each in found.names):
        raise UnclearError("the range of a sum or an integral depends on a variable")
    whole = unknown_value(found, Use(Name("in"), "in", "in"), frame, [(SCALAR, 0)])
    assert whole.array is not None
    whole.array.is_random = False
    whole.array.declaration = Declaration(0, whole.array.use, domain=Domain.BINARY, hinted=True)
    return indexed(whole, frame)


def spoken(node: Node) -> str:
    """A term as a name: `p_of_x_given_z`."""
    match node:
        case Name("#"):
            return ""
        case Name():
            words = [node.text, *node.accents, *map(spoken, (*node.upper, *node.lower))]
        case Call(function, arguments, separators):
            words = [spoken(function), "of"]
            for before, argument in zip(("", *separators), arguments, strict=False):
                words += ["given" if before == "|" else "", spoken(argument)]
        case Big(operator, body=body):
            words = [operator, spoken(body)]
        case tree.Number():
            words = [word(node)]
        case _:
            words = [*map(spoken, tree.children(node))]
    name = "_".join(filter(None, words))
    return "".join(each for each in name if each.isalnum() or each == "_")
