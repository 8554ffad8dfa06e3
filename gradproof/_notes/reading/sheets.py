"""Hints that are written as in a sheet, with the document's names."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations

from gradproof._errors import InputError, ShapeError
from gradproof._expression import nodes, sizes
from gradproof._expression.nodes import Expr
from gradproof._expression.sizes import Size
from gradproof._indexed.labelled import Labelled
from gradproof._notes.reading import tensors
from gradproof._notes.reading.context import Frame
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.reading.sizes import Axis
from gradproof._notes.reading.tensors import Tensor
from gradproof._notes.scope.hinted import (
    as_python,
    sheet_names,
)
from gradproof._notes.scope.shapes import MATRIX
from gradproof._read.sheet import ParsedSheet

_MOST_AXES = 8  # of unknown length, among which those that must be equal are searched for


def sheet_value(text: str, frame: Frame) -> Tensor:
    names = sheet_names(text)
    counted = {
        word: frame.sizes.axis(word)
        for word in names
        if re.search(rf"\b(?:eye|ones|zeros)\(\(?(?:\w+, *)*{word} *[,)]", text)
    }
    values = {word: frame.value(name) for word, name in names.items() if word not in counted}
    if any(value.indices for value in values.values()):
        raise UnclearError("a hint uses a name that has an index")

    def read(meanings: Mapping[str, Expr]) -> Expr:
        return ParsedSheet("<hint>", dict(meanings)).formula(as_python(text))

    axes = _result_axes(read, values, counted, frame)
    if len(axes) > 2:
        raise UnclearError("a hint defines an array with more axes than a matrix")

    def build() -> Labelled:
        built = {word: tensors.plain(frame.sizes, value) for word, value in values.items()}
        built |= {word: nodes.size(frame.sizes.extent(axis)) for word, axis in counted.items()}
        return Labelled(read(built), MATRIX[: len(axes)])

    return Tensor(dict(zip(MATRIX, axes, strict=False)), build)


def _result_axes(
    read: Callable[[Mapping[str, Expr]], Expr],
    values: Mapping[str, Tensor],
    counted: Mapping[str, Axis],
    frame: Frame,
) -> list[Axis]:
    """Matches the axes that the expression needs equal, by trying it on stand-ins."""

    def roots() -> list[Axis]:
        every = [axis for value in values.values() for axis in value.axes.values()]
        return list(dict.fromkeys(axis.root for axis in (*every, *counted.values())))

    def attempt(extent: Callable[[Axis], Size]) -> Expr | None:
        stand_ins = {
            word: nodes.symbol(word, tuple(extent(value.axes[each].root) for each in value.form))
            for word, value in values.items()
        }
        try:
            return read(
                stand_ins | {word: nodes.size(extent(axis.root)) for word, axis in counted.items()}
            )
        except ShapeError:
            return None
        except InputError as error:
            raise UnclearError(error.cause) from None

    def own(axis: Axis) -> Size:
        return f"?{roots().index(axis)}" if axis.length is None else axis.length

    if attempt(own) is None and len(roots()) <= _MOST_AXES and attempt(lambda _: "size"):
        for axis in roots():
            _match_least(
                axis, roots(), lambda group: attempt(lambda each: "in" if each in group else "out")
            )
    result = attempt(own)
    if result is None:
        raise MisfitError("the shapes in a hint do not fit", certain=False)
    by_size = {own(axis): axis for axis in roots()}
    if any(
        name[0] == "?" for each in result.shape if each not in by_size for name in sizes.names(each)
    ):
        raise UnclearError("a hint cuts or joins an axis whose length is not declared")
    return [by_size.get(each) or frame.sizes.axis(each) for each in result.shape]


def _match_least(
    axis: Axis, axes: Sequence[Axis], fits: Callable[[Sequence[Axis]], object]
) -> None:
    """Matches the axis with the fewest others that let it differ from all the rest."""
    others = [each for each in axes if each is not axis.root]
    groups = (group for count in range(len(axes)) for group in combinations(others, count))
    for other in next(group for group in groups if fits([axis.root, *group])):
        axis.match(other)
