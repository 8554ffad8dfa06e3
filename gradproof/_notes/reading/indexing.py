"""Entries of arrays, by an index, a position or a class label."""

from __future__ import annotations

from collections.abc import Sequence

from gradproof._expression.domains import Domain
from gradproof._expression.operations import arrays
from gradproof._expression.operations.indexing import Cut, on_axis, tril
from gradproof._indexed import labelled
from gradproof._indexed.labelled import Label, Labelled
from gradproof._notes.reading import tensors
from gradproof._notes.reading.context import Array, Caveat, Frame, Whole
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.reading.sizes import Axis
from gradproof._notes.reading.tensors import Index, Tensor
from gradproof._notes.scope.history import Declaration
from gradproof._notes.scope.names import Slot, Use
from gradproof._notes.scope.shapes import COLUMN, MATRIX, ROW
from gradproof._notes.syntax.tree import Name


def indexed(whole: Whole, frame: Frame) -> Tensor:
    x = whole.tensor
    for label, slot in zip(whole.labels, whole.slots, strict=True):
        if isinstance(slot, str):
            is_entry = label is whole.labels[-1] and not x.form
            x = along(x, label, frame.index(slot), frame, whole.stem * is_entry)
        elif isinstance(slot, int):
            x = _picked(x, label, slot, frame, whole.stem)
        else:
            index = Index("", x.axes[label])
            chosen = one_hot(slot, index, frame)
            x = tensors.contracted(
                frame.sizes, [along(x, label, index, frame), chosen], {index: index.axis}
            )
    return x


def along(x: Tensor, label: Label, index: Index, frame: Frame, stem: str = "") -> Tensor:
    """The axis, with an index running along it."""
    frame.symbols.accesses.append((index, x.axes[label], stem))
    axes = {(index if each == label else each): axis for each, axis in x.axes.items()}

    def build() -> Labelled:
        built, count = x.build(), frame.sizes.extent(index.axis)
        if built.extents.get(label, count) != count:  # the index skips the first entry
            tail = on_axis(built.array, built.labels.index(label), Cut(1, count))
            built = Labelled(tail, built.labels)
        return built.renamed({label: index})

    return Tensor(axes | {index: index.axis}, build)


def opened(x: Tensor, slots: Sequence[Slot], stem: str = "") -> Whole:
    """A vector or a matrix, ready for subscripts. One subscript on a matrix gives a row."""
    if len(slots) > len(x.form):
        raise MisfitError(f"{x} has no entry with {len(slots)} subscripts", certain=False)
    labels = [object() for _ in slots]
    renamed: dict[Label, Label] = dict(zip(x.form, labels, strict=False))
    if x.form == MATRIX and len(slots) == 1:
        renamed[COLUMN] = ROW
    return Whole(tensors.relabelled(x, renamed), labels, slots, stem)


def _picked(x: Tensor, label: Label, position: int, frame: Frame, stem: str) -> Tensor:
    first = 0 if stem in frame.scope.survey.from_zero else 1
    length = x.axes[label].root.length
    if position != first and not (isinstance(length, int) and position - first < length):
        raise UnclearError(f"entry {position} of an array of any size is not understood")
    if not first:
        frame.symbols.firsts.append(x.axes[label])
    axes = {each: axis for each, axis in x.axes.items() if each != label}
    return Tensor(axes, lambda: labelled.picked(x.build(), label, position - first))


def delta(first: Index, second: Index, frame: Frame) -> Tensor:
    if first is second:
        return tensors.constant(1)
    eye = tensors.identity(frame.sizes, frame.sizes.axis())
    return along(along(eye, ROW, first, frame), COLUMN, second, frame)


def at_least(first: Index, second: Index, gap: int, frame: Frame) -> Tensor:
    """1 where the first index is at least `gap` more than the second."""
    axes: dict[Label, Axis] = dict.fromkeys(MATRIX, frame.sizes.axis())
    lower = tensors.array(frame.sizes, axes, lambda n, _: tril(arrays.ones((n, n)), -gap))
    return along(along(lower, ROW, first, frame), COLUMN, second, frame)


def is_first(index: Index, frame: Frame) -> Tensor:
    return tensors.array(frame.sizes, {index: index.axis}, lambda n: arrays.basis(n, 0))


def one_hot(label: Name, index: Index, frame: Frame) -> Tensor:
    """1 where the index is the class `label`."""
    use = frame.alphabet.use(label)
    context, family = frame.context, f"{use.family}_is"
    if (family, use.depth + 1) not in context.symbols.arrays:
        own = Use(label, family, family)
        declared = Declaration(frame.scope.position, own, domain=Domain.ONE_HOT, hinted=True)
        axes = tuple(frame.sizes.axis() for _ in range(use.depth + 1))
        context.symbols.arrays[family, len(axes)] = Array(own, axes, declared)
        context.assumed.premises.append(Caveat(f"{family} is the one-hot form of {use.family}"))
    array = context.symbols.arrays[family, use.depth + 1]
    labels = tuple(object() for _ in array.axes)
    axes_of = dict(zip(labels, array.axes, strict=True))
    x = Tensor(axes_of, lambda: Labelled(array.symbol(frame.sizes), labels))
    return indexed(Whole(along(x, labels[-1], index, frame), labels[:-1], use.slots), frame)


def slots_of(scripts: Name, frame: Frame) -> Use:
    """Subscripts on an expression, given as those of a name."""
    use = frame.alphabet.use(scripts)
    if use.family != use.stem and not use.entry:
        raise UnclearError("a subscript on an expression is not an index")
    return use.as_entry() if use.entry else use
