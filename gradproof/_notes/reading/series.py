"""Sums and products over an index, and vectors that are written out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from gradproof._expression import sizes
from gradproof._expression.nodes import PI
from gradproof._expression.operations import functions
from gradproof._expression.sizes import Size
from gradproof._indexed.labelled import Label
from gradproof._notes.reading import laws, tensors
from gradproof._notes.reading.branches import condition, opposite
from gradproof._notes.reading.context import Caveat, Frame
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.reading.indexing import at_least
from gradproof._notes.reading.outline import letter
from gradproof._notes.reading.sizes import Axis
from gradproof._notes.reading.tensors import Index, Tensor
from gradproof._notes.reading.unknowns import member
from gradproof._notes.scope import terms
from gradproof._notes.scope.names import letter_of, word
from gradproof._notes.scope.shapes import read_size
from gradproof._notes.syntax import offsets, tree
from gradproof._notes.syntax.tree import Big, Name, Node


def accumulated(node: Big, frame: Frame) -> Tensor:
    if node.operator not in ("sum", "prod", "int"):
        raise UnclearError(f"{node.operator} over a variable is understood only as a whole side")
    variables = frame.outline.bound_by(node)
    letters = _letters(node, variables, frame)
    if frame.sample and frame.sample[0] in letters:
        raise UnclearError("it is a sum over all samples, and is used for one of them")
    indices, masks = _indices(node, letters, frame)
    inner = frame.binding(*indices)
    key = ("terms", id(node), *letters)
    _, summand = frame.scope.remembered(
        key, lambda: (node, _with_indices(node.body, letters, frame))
    )
    if summand is not node.body:
        frame.assumed.doubts.append(Caveat("A superscript may be an index or a power."))
    body = inner.value(summand)
    if node.operator == "prod" and body.form:
        frame.context.unusual("product of arrays", 1)
        raise UnclearError("a product of many arrays is not understood")
    masks += [x for each in node.conditions for x in _mask(each, node, indices, inner)]
    over: dict[Label, Axis] = {index: index.axis for index in indices}
    if node.operator == "int":
        masks += laws.measure(variables, inner)
        frame.assumed.premises.append(
            Caveat("its integrals exist, and derivatives pass under them")
        )
    if not indices:
        if not body.form:
            raise MisfitError("a sum has no index, and its terms are not an array", certain=False)
        over = {label: body.axes[label] for label in body.form}
    elif any(index not in body.axes for index in indices) and _has_data(node.body, frame):
        words = "The terms of a sum do not show how they depend on its index."
        frame.assumed.doubts.append(Caveat(words))

    def total(terms: Tensor) -> Tensor:
        return tensors.contracted(frame.sizes, [*masks, terms], over)

    return _product(body, total, frame) if node.operator == "prod" else total(body)


def _indices(node: Big, letters: Sequence[str], frame: Frame) -> tuple[list[Index], list[Tensor]]:
    """The indices, and masks for the limits that are no lengths."""
    limits = [each for each in (node.start, node.stop) if each]
    inside = [frame.indices.get(str(letter_of(each))) for each in terms.names(*limits)]
    if node.operator != "int" and not any(inside):
        return [index_over(each, node.start, node.stop, frame) for each in letters], []
    indices = [Index(each, frame.sizes.axis()) for each in letters]
    if node.operator != "int" and (mask := _triangle(node, indices[0], frame)):
        return indices, [mask]
    frame.assumed.doubts += [Caveat("The limits of a sum or an integral are not used.")] * bool(
        limits
    )
    span = Name("within", lower=tuple(limits))
    return indices, [member(span, indices, frame.binding(*indices))] if limits else []


def _triangle(node: Big, index: Index, frame: Frame) -> Tensor | None:
    """A sum from, or up to, the index of an outer sum with which it shares the other limit."""
    for end, (moving, other) in enumerate(((node.start, node.stop), (node.stop, node.start))):
        found = offsets.offset(moving)
        name, count = found.names[0] if found and len(found.names) == 1 else (Node(), 0)
        outer = frame.indices.get(str(letter_of(name)))
        if found and count == 1 and outer and outer.limits[1 - end] == other:
            index.axis.match(outer.axis)
            index.limits = outer.limits
            pair = (outer, index) if end else (index, outer)
            return at_least(*pair, -found.step if end else found.step, frame)
    return None


def _mask(test: Node, node: Big, indices: Sequence[Index], frame: Frame) -> list[Tensor]:
    if isinstance(test, tree.Relation) and test.relations not in (("in",), ("notin",)):
        return [condition(test, frame)]
    group = test.operands[1] if isinstance(test, tree.Relation) else test
    if isinstance(group, tree.Listing):
        frame.assumed.doubts.append(Caveat("The members of a set are not used."))
    is_outside = isinstance(test, tree.Relation) and test.relations == ("notin",)
    sums = [x for x in frame.outline.nodes if isinstance(x, Big) and x.conditions]
    sets = {getattr(x, "operands", [x])[-1] for each in sums for x in each.conditions}
    is_counted = any(isinstance(x, tree.Bars) and x.operand == group for x in frame.outline.nodes)
    is_one_of_many = isinstance(group, Name) and bool(group.lower)
    is_whole = len(sets) == 1 and not (is_outside or is_counted or is_one_of_many)
    if is_whole and frame.outline.bound_by(node):
        return []  # the variable has no other values
    mask = member(group, indices, frame)
    return [opposite(mask) if is_outside else mask]


def _product(factors: Tensor, total: Callable[[Tensor], Tensor], frame: Frame) -> Tensor:
    """The engine has no product, and proves with the exp of a sum of logs."""
    if not frame.context.rival("signs", "the factors of its product are positive"):
        return tensors.entrywise(functions.exp, total(tensors.entrywise(functions.log, factors)))
    logs = total(tensors.entrywise(lambda x: functions.log(functions.absolute(x)), factors))
    negatives = total(tensors.entrywise(lambda x: functions.less(x, 0), factors))
    return tensors.entrywise(lambda a, n: functions.exp(a) * functions.cos(PI * n), logs, negatives)


def _has_data(node: Node, frame: Frame) -> bool:
    """Whether the terms hold a name that usually differs from sample to sample."""
    families = frame.scope.reached(frame.alphabet.families(node))
    return any(each[0] in "xyhp" or each in frame.scope.survey.sampled for each in families)


def _letters(node: Big, variables: Sequence[Name], frame: Frame) -> list[str]:
    """The indices of a sum. Without any, it takes one of those in its terms."""
    if node.variables or node.operator == "int":
        listed = [x for each in node.variables for x in getattr(each, "items", [each])] or variables
        if not listed or not all(isinstance(each, Name) for each in listed):
            raise UnclearError("what a sum or an integral runs through is not understood")
        return [letter(each) for each in terms.names(*listed) if each in listed]
    names = [part for part in tree.walk(node.body) if isinstance(part, Name)]
    slots = [slot for name in names for slot in frame.alphabet.use(name).slots]
    sums = [part for part in tree.walk(node.body) if isinstance(part, Big)]
    bound = [*frame.indices, *(letter_of(each) for part in sums for each in part.variables)]
    free = sorted({slot for slot in slots if isinstance(slot, str) and slot not in bound})
    if len(free) < 2:
        return free
    options = [([letter], int(letter in frame.symbols.free)) for letter in free] + [(free, 0)]
    return frame.choices.choose(("indices", node), options)


def _with_indices(node: Node, letters: Sequence[str], frame: Frame) -> Node:
    """The terms, with `x^i` read as sample i when i is the index of the sum."""
    match node:
        case tree.Power(Name(upper=()) as name, exponent) if letter_of(exponent) in letters:
            if name.text != "e" and letter_of(exponent) in frame.alphabet.indices:
                return replace(name, upper=(exponent,))
    changed = tree.map_children(node, lambda child: _with_indices(child, letters, frame))
    return node if changed == node else changed


def index_over(letter: str, start: Node | None, stop: Node | None, frame: Frame) -> Index:
    origin = 1 if start is None else _size(start, frame)
    if stop is None and origin in (0, 1):
        return Index(letter, frame.sizes.axis())
    if stop == Name("infty"):
        frame.assumed.premises.append(Caveat("its infinite sums converge absolutely"))
        frame.assumed.doubts.append(Caveat("An infinite sum is read as a finite one."))
    length = sizes.plus(sizes.minus(_size(stop or Name("last"), frame), origin), 1)
    if isinstance(length, int) and length < 1:
        raise UnclearError("a sum has no terms")
    index = Index(letter, frame.sizes.axis(length, declared=False), (start, stop))
    index.start = origin if isinstance(origin, int) else None
    return index


def _size(limit: Node, frame: Frame) -> Size:
    found = offsets.offset(limit)
    if found is None:
        frame.assumed.doubts.append(Caveat("A limit of a sum is not understood."))
        return f"count_{word(limit)}"
    if any(frame.alphabet.index(x) in frame.symbols.free for x in terms.names(limit)):
        raise UnclearError("this limit of a sum is not understood")
    counted = (sizes.times(count, read_size(name) or name.text) for name, count in found.names)
    return sizes.plus(found.step, *counted)
