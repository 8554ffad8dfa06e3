"""The value of a part of a formula: a scalar, a column, a row or a matrix, for each index.

Shapes are matched at once. The expression is built later, when every length is known.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from fractions import Fraction

from gradproof._expression.nodes import Expr, named, number
from gradproof._expression.operations import arrays
from gradproof._expression.sizes import Size
from gradproof._indexed import labelled
from gradproof._indexed.labelled import Label, Labelled
from gradproof._notes.reading.failures import MisfitError
from gradproof._notes.reading.sizes import Axis, Sizes
from gradproof._notes.scope.shapes import COLUMN, MATRIX, ROW, Form


class Index:
    """The label of an axis that an index letter runs along."""

    def __init__(
        self, letter: str, axis: Axis, limits: tuple[Hashable, Hashable] = (None, None)
    ) -> None:
        self.letter = letter
        self.axis = axis
        self.limits = limits  # as a sum writes them
        self.start: int | None = None  # if the first is a number


class Tensor:
    def __init__(
        self, axes: Mapping[Label, Axis], build: Callable[[], Labelled], literal: bool = False
    ) -> None:
        self.axes = dict(axes)
        self.form: Form = (ROW,) * (ROW in axes) + (COLUMN,) * (COLUMN in axes)
        self.literal = literal  # a number, which may stand for an array full of it
        self._build = build
        self._built: Labelled | None = None

    def build(self) -> Labelled:
        self._built = self._built or self._build()
        return self._built

    @property
    def indices(self) -> list[Index]:
        return [label for label in self.axes if isinstance(label, Index)]

    def __str__(self) -> str:
        rows, columns = (self.axes.get(label) for label in MATRIX)
        if rows and columns:
            return f"a matrix [{rows}, {columns}]".replace(" [?, ?]", "")
        kind = "a column" if rows else "a row" if columns else "a scalar"
        return f"{kind} [{rows or columns}]".replace(" [?]", "") if self.form else kind


def scalar(expr: Expr) -> Tensor:
    return Tensor({}, lambda: Labelled(expr), expr.value is not None)


def constant(value: int | Fraction) -> Tensor:
    return scalar(number(value))


def is_zero(x: Tensor) -> bool:
    return x.literal and x.build().array.value == 0


def shared_axes(operands: Iterable[Tensor]) -> dict[Label, Axis]:
    axes: dict[Label, Axis] = {}
    first: dict[Label, Tensor] = {}
    for operand in operands:
        for label, axis in operand.axes.items():
            other = axes.setdefault(label, axis)
            if not other.match(axis):
                certain = other.surely_differs(axis)
                raise MisfitError(f"{first[label]} does not match {operand}", certain)
            first.setdefault(label, operand)
    return axes


def entrywise(function: Callable[..., Expr], *operands: Tensor) -> Tensor:
    return Tensor(
        shared_axes(operands),
        lambda: labelled.apply(function, *(operand.build() for operand in operands)),
        all(operand.literal for operand in operands),
    )


def relabelled(x: Tensor, labels: Mapping[Label, Label]) -> Tensor:
    """Two axes that get one label give the diagonal."""
    axes: dict[Label, Axis] = {}
    for label, axis in x.axes.items():
        if not axes.setdefault(labels.get(label, label), axis).match(axis):
            raise MisfitError(f"{x} is not square")
    return Tensor(axes, lambda: x.build().renamed(labels), x.literal)


def transposed(x: Tensor) -> Tensor:
    return relabelled(x, {ROW: COLUMN, COLUMN: ROW})


def contracted(sizes: Sizes, factors: Sequence[Tensor], over: Mapping[Label, Axis]) -> Tensor:
    """The product, summed along some axes."""
    axes = shared_axes(factors)

    def build() -> Labelled:
        return labelled.contract([x.build() for x in factors], extents(sizes, over))

    return Tensor({label: axis for label, axis in axes.items() if label not in over}, build)


def multiplied(sizes: Sizes, left: Tensor, right: Tensor) -> Tensor:
    """The matrix product, with its factors in the written order where that can be kept."""
    inner = object()
    factors = relabelled(left, {COLUMN: inner}), relabelled(right, {ROW: inner})
    general = contracted(sizes, factors, {inner: left.axes[COLUMN]})

    def build() -> Labelled:
        if general.indices:
            return general.build()
        return Labelled(plain(sizes, left) @ plain(sizes, right), general.form)

    return Tensor(general.axes, build)


def plain(sizes: Sizes, x: Tensor) -> Expr:
    """A value without indices as an array: rows first, and a vector has one axis."""
    return x.build().arranged(extents(sizes, {label: x.axes[label] for label in x.form}))


def spread(sizes: Sizes, x: Tensor, axes: Mapping[Label, Axis]) -> Tensor:
    """Repeated along those of the axes that it lacks."""
    missing = {label: axis for label, axis in axes.items() if label not in x.axes}
    if not missing:
        return x
    return Tensor(missing | x.axes, lambda: x.build().spread(extents(sizes, missing)))


def total(sizes: Sizes, x: Tensor) -> Tensor:
    """The sum of the entries of a vector or a matrix."""
    return contracted(sizes, [x], {label: x.axes[label] for label in x.form})


def extents(sizes: Sizes, axes: Mapping[Label, Axis]) -> dict[Label, Size]:
    return {label: sizes.extent(axis) for label, axis in axes.items()}


def array(sizes: Sizes, axes: Mapping[Label, Axis], make: Callable[..., Expr]) -> Tensor:
    """`make` gets the size of each axis."""
    return Tensor(axes, lambda: Labelled(make(*extents(sizes, axes).values()), tuple(axes)))


def identity(sizes: Sizes, axis: Axis) -> Tensor:
    return array(sizes, dict.fromkeys(MATRIX, axis), lambda n, _: arrays.eye(n))


def whole(
    sizes: Sizes,
    x: Tensor,
    labels: Sequence[Label],
    function: Callable[[Expr], Expr],
    kept: Sequence[Label],
) -> Tensor:
    """A function of the array with its axes in the order `labels`. `kept` labels the result."""

    def build() -> Labelled:
        ordered = {label: x.axes[label] for label in labels}
        return Labelled(function(x.build().arranged(extents(sizes, ordered))), tuple(kept))

    return Tensor({label: x.axes[label] for label in kept}, build)


def with_name(sizes: Sizes, name: str, x: Tensor, first: Sequence[Label] = ()) -> Tensor:
    """A definition, whose axes are always in one order so that each use gives the same node."""
    order = dict.fromkeys([*first, *x.indices, *x.form])
    axes = {label: x.axes[label] for label in order if label in x.axes}

    def build() -> Labelled:
        return Labelled(named(name, x.build().arranged(extents(sizes, axes))), tuple(axes))

    return Tensor(axes, build)
