"""Sums and products over an index, and vectors that are written out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from operator import add, mul

from gradproof._expression import sizes
from gradproof._expression.nodes import PI
from gradproof._expression.operations import arrays, functions
from gradproof._indexed.labelled import Label
from gradproof._notes.reading import tensors
from gradproof._notes.reading.branches import condition
from gradproof._notes.reading.context import Caveat, Frame
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.reading.indexing import is_first
from gradproof._notes.reading.sizes import Axis
from gradproof._notes.reading.tensors import Index, Tensor
from gradproof._notes.scope.names import letter_of
from gradproof._notes.scope.shapes import COLUMN, MATRIX, ROW, ROW_VECTOR, read_size, written_vector
from gradproof._notes.syntax import Progression, progression, tree
from gradproof._notes.syntax.tree import Big, Dots, Listing, Matrix, Name, Node, Number

_WRITTEN_OUT = 6  # entries along an axis of a matrix without dots


def accumulated(node: Big, frame: Frame) -> Tensor:
    if node.operator not in ("sum", "prod"):
        raise UnclearError(f"{node.operator} over a variable is understood only as a whole side")
    letters = _letters(node, frame)
    if frame.sample and frame.sample[0] in letters:
        raise UnclearError("it is a sum over all samples, and is used for one of them")
    indices = [_index(letter, node.start, node.stop, frame) for letter in letters]
    inner = frame.binding(*indices)
    key = ("terms", id(node), *letters)
    _, terms = frame.scope.remembered(key, lambda: (node, _with_indices(node.body, letters, frame)))
    if terms is not node.body:
        frame.context.doubts.append(Caveat("A superscript may be an index or a power."))
    body = inner.value(terms)
    if node.operator == "prod" and body.form:
        raise UnclearError("a product of many arrays is not understood")
    masks = [condition(each, inner) for each in node.conditions]
    over: dict[Label, Axis] = {index: index.axis for index in indices}
    if not indices:
        if not body.form:
            raise MisfitError("a sum has no index, and its terms are not an array", certain=False)
        over = {label: body.axes[label] for label in body.form}
    elif any(index not in body.axes for index in indices) and _has_data(node.body, frame):
        words = "The terms of a sum do not show how they depend on its index."
        frame.context.doubts.append(Caveat(words))

    def total(terms: Tensor) -> Tensor:
        return tensors.contracted(frame.sizes, [*masks, terms], over)

    return _product(body, total, frame) if node.operator == "prod" else total(body)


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


def _letters(node: Big, frame: Frame) -> list[str]:
    """The indices of a sum. Without any, it takes one of those in its terms."""
    if node.variables:
        letters = [letter_of(each) for each in node.variables]
        if None in letters or any(_is_membership(each) for each in node.conditions):
            raise UnclearError("a sum over a set is not understood")
        return list(map(str, letters))
    names = [part for part in tree.walk(node.body) if isinstance(part, Name)]
    slots = [slot for name in names for slot in frame.alphabet.use(name).slots]
    sums = [part for part in tree.walk(node.body) if isinstance(part, Big)]
    bound = [*frame.indices, *(letter_of(each) for part in sums for each in part.variables)]
    free = sorted({slot for slot in slots if isinstance(slot, str) and slot not in bound})
    if len(free) < 2:
        return free
    options = [([letter], int(letter in frame.context.free)) for letter in free] + [(free, 0)]
    return frame.choices.choose(("indices", node), options)


def _is_membership(node: Node) -> bool:
    return isinstance(node, tree.Relation) and "in" in node.relations


def _with_indices(node: Node, letters: Sequence[str], frame: Frame) -> Node:
    """The terms, with `x^i` read as sample i when i is the index of the sum."""
    match node:
        case tree.Power(Name(upper=()) as name, exponent) if letter_of(exponent) in letters:
            if name.text != "e" and letter_of(exponent) in frame.alphabet.indices:
                return replace(name, upper=(exponent,))
        case Name() if any(letter_of(each) in letters for each in (*node.lower, *node.upper)):
            slots = frame.alphabet.use(node).slots
            if not any(letter in slots for letter in letters):
                raise UnclearError("an index of a sum is not understood")
    changed = tree.map_children(node, lambda child: _with_indices(child, letters, frame))
    return node if changed == node else changed


def _index(letter: str, start: Node | None, stop: Node | None, frame: Frame) -> Index:
    origin = 1 if start is None else read_size(start)
    if not isinstance(origin, int) or origin not in (0, 1):
        raise UnclearError("a sum that starts after its first term is not understood")
    if stop is None:
        return Index(letter, frame.sizes.axis())
    last = read_size(stop)
    if last is None or {*sizes.names(last)} & {*frame.indices, *frame.context.free}:
        raise UnclearError("this upper bound of a sum is not understood")
    length = sizes.plus(last, 1 - origin)
    if isinstance(length, int) and length < 1:
        raise UnclearError("a sum has no terms")
    return Index(letter, frame.sizes.axis(length, declared=False), origin)


def written_out(node: Listing | Matrix, frame: Frame) -> Tensor:
    found = written_vector(node)
    if found is None:
        if not isinstance(node, Matrix) or len({len(row) for row in node.rows}) != 1:
            raise UnclearError("a list or a set is not a value")
        rows = [_joined(row, COLUMN, frame) for row in node.rows]
        return _assembled(rows, ROW, frame)
    items, is_column = found
    if isinstance(node, Listing) and not is_column:  # a tuple may stand for a column
        is_column = frame.choices.either(("tuple", node))
    label = ROW if is_column else COLUMN
    rule = progression(items)
    return _continued(rule, label, frame) if rule else _joined(items, label, frame)


def _joined(items: Sequence[Node], label: Label, frame: Frame) -> Tensor:
    if Dots() in items or len(items) > _WRITTEN_OUT:
        raise UnclearError("the pattern of this vector or matrix is not understood")
    return _assembled([frame.value(item) for item in items], label, frame)


def _assembled(parts: Sequence[Tensor], label: Label, frame: Frame) -> Tensor:
    if any(label in part.form or part.form != parts[0].form for part in parts):
        raise UnclearError("a matrix of blocks is not understood")
    if any(part.form for part in parts) and label == COLUMN:
        frame.context.doubts.append(Caveat("Its entries may be blocks."))
    axes = {label: frame.sizes.axis(len(parts), declared=False)}

    def unit(position: int) -> Tensor:
        return tensors.array(frame.sizes, axes, lambda n: arrays.basis(n, position))

    placed = [tensors.entrywise(mul, part, unit(n)) for n, part in enumerate(parts)]
    return reduce(lambda a, b: tensors.entrywise(add, a, b), placed)


def _continued(rule: Progression, label: Label, frame: Frame) -> Tensor:
    """`(f_1, ..., f_n)`, perhaps after one other entry."""
    if rule.after or len(rule.before) > 1 or (rule.before and rule.start != Number(Fraction(1))):
        raise UnclearError("the pattern of this vector is not understood")
    letter = rule.index.text
    if letter not in frame.alphabet.indices:
        raise UnclearError("the pattern of this vector is not understood")
    start = Number(Fraction(0)) if rule.before else rule.start
    index = _index(letter, start, rule.stop, frame)
    value = frame.binding(index).value(rule.general)
    if label in value.form or value.form == MATRIX:
        if value.form != (ROW,) or label != ROW:
            raise UnclearError("a matrix of blocks is not understood")
        value = tensors.relabelled(value, {ROW: COLUMN})  # (x_1; ...; x_m) has the x_i as rows
        frame.context.doubts.append(Caveat("Its entries may be blocks."))
    for first in map(frame.value, rule.before):
        if first.form not in ((), ROW_VECTOR):
            raise UnclearError("a matrix of blocks is not understood")
        value = tensors.entrywise(
            lambda e, a, b: e * a + (1 - e) * b, is_first(index, frame), first, value
        )
    value = tensors.spread(frame.sizes, value, {index: index.axis})
    return tensors.relabelled(value, {index: label})


def entries(node: tree.Entry, frame: Frame) -> Tensor | None:
    """`[a_{ij}]_{ij}`: the array of the entries that its own subscripts run through."""
    letters = [frame.alphabet.index(each) for each in node.lower]
    names = [part for part in tree.walk(node.base) if isinstance(part, Name)]
    inside = {slot for name in names for slot in frame.alphabet.use(name).slots}
    if (
        node.upper
        or len(letters) > 2
        or any(each not in inside or each in frame.indices for each in letters)
    ):
        return None
    indices = [Index(str(letter), frame.sizes.axis()) for letter in letters]
    value = frame.binding(*indices).value(node.base)
    if value.form or any(index not in value.axes for index in indices):
        return None
    return tensors.relabelled(value, dict(zip(indices, MATRIX, strict=False)))
