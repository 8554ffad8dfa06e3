"""Vectors and matrices that are written out, by their entries or by blocks."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from gradproof._expression.nodes import Expr
from gradproof._expression.operations.indexing import concatenate
from gradproof._indexed.labelled import Label, Labelled
from gradproof._notes.reading import tensors
from gradproof._notes.reading.context import Caveat, Frame
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.reading.indexing import is_first
from gradproof._notes.reading.series import index_over
from gradproof._notes.reading.sizes import Axis
from gradproof._notes.reading.tensors import Index, Tensor
from gradproof._notes.scope.shapes import COLUMN, MATRIX, ROW, ROW_VECTOR, written_vector
from gradproof._notes.syntax import Progression, progression, tree
from gradproof._notes.syntax.series import grid
from gradproof._notes.syntax.tree import Dots, Listing, Matrix, Name, Node, Number, literal

_WRITTEN_OUT = 6  # entries along an axis of a matrix without dots


def written_out(node: Listing | Matrix, frame: Frame) -> Tensor:
    found = written_vector(node)
    if isinstance(node, Matrix) and (rules := grid(node)):
        indices = [index_over(x.index.text, x.start, x.stop, frame) for x in rules]
        entry = frame.binding(*indices).value(rules[0].general)
        if entry.form:
            raise MisfitError("a matrix has too many blocks", certain=False)
        entry = tensors.spread(frame.sizes, entry, {each: each.axis for each in indices})
        return tensors.relabelled(entry, dict(zip(indices, MATRIX, strict=True)))
    if found is None:
        if not isinstance(node, Matrix) or len({len(row) for row in node.rows}) != 1:
            raise UnclearError("a list or a set is not a value")
        return _blocks(node.rows, frame)
    items, is_column = found
    if isinstance(node, Listing) and not is_column:  # a tuple may stand for a column
        is_column = frame.choices.either(("tuple", node))
    if len(items) == 3 and items[1] == Dots() and items[0] == items[2]:  # as in (1, ..., 1)
        label = ROW if is_column else COLUMN
        return tensors.spread(frame.sizes, frame.value(items[0]), {label: frame.sizes.axis()})
    if rule := progression(items):
        return _continued(rule, ROW if is_column else COLUMN, frame)
    return _blocks([[each] for each in items] if is_column else [items], frame)


def _blocks(rows: Sequence[Sequence[Node]], frame: Frame) -> Tensor:
    """An entry is a block with one row and one column. 0 has the size of its place."""
    if any(Dots() in row or len(row) > _WRITTEN_OUT for row in rows) or len(rows) > _WRITTEN_OUT:
        raise UnclearError("the pattern of this vector or matrix is not understood")
    cells = [[_cell(each, frame) for each in row] for row in rows]
    heights = [_thickness(line, ROW) for line in cells]
    widths = [_thickness(line, COLUMN) for line in zip(*cells, strict=True)]
    if any((*heights, *widths)):
        frame.assumed.doubts.append(Caveat("Its entries may be numbers or blocks."))
    axes: dict[Label, Axis] = {
        each: each.axis for line in cells for cell in line for each in cell.indices
    }
    outer, sizes = dict(axes), frame.sizes
    for label, parts in ((ROW, heights), (COLUMN, widths)):
        if parts != [None]:
            axes[label] = sizes.joined(parts)

    def block(cell: Tensor, height: Axis | None, width: Axis | None) -> Expr:
        own = {ROW: height, COLUMN: width}
        extents = tensors.extents(sizes, outer)
        extents |= {x: sizes.extent(at) if (at := own[x]) else 1 for x in MATRIX if x in axes}
        return cell.build().arranged(extents)

    def joined(parts: Sequence[Expr], axis: int) -> Expr:
        return concatenate(parts, parts[0].ndim + axis) if parts[1:] else parts[0]

    def build() -> Labelled:
        lines = (
            joined([block(cell, height, x) for cell, x in zip(line, widths, strict=True)], -1)
            for line, height in zip(cells, heights, strict=True)
        )
        return Labelled(joined(list(lines), -1 - (COLUMN in axes)), tuple(axes))

    return Tensor(axes, build)


def _cell(node: Node, frame: Frame) -> Tensor:
    return tensors.constant(0) if literal(node) == 0 else frame.value(node)


def _thickness(line: Sequence[Tensor], label: Label) -> Axis | None:
    """Of a row or a column of blocks. None if it is one entry."""
    blocks = [each for each in line if not tensors.is_zero(each)]
    axes = [each.axes[label] for each in blocks if label in each.axes]
    if axes and (len(axes) < len(blocks) or not all(axes[0].match(each) for each in axes)):
        raise MisfitError("the blocks of a matrix do not fit", certain=False)
    return axes[0] if axes else None


def _continued(rule: Progression, label: Label, frame: Frame) -> Tensor:
    """`(f_1, ..., f_n)`, perhaps after one other entry."""
    if rule.after or len(rule.before) > 1 or (rule.before and rule.start != Number(Fraction(1))):
        raise UnclearError("the pattern of this vector is not understood")
    letter = rule.index.text
    start = Number(Fraction(0)) if rule.before else rule.start
    index = index_over(letter, start, rule.stop, frame)
    value = frame.binding(index).value(rule.general)
    if label in value.form or value.form == MATRIX:
        if value.form != (ROW,) or label != ROW:
            raise MisfitError("a vector has too many blocks", certain=False)
        value = tensors.relabelled(value, {ROW: COLUMN})  # (x_1; ...; x_m) has the x_i as rows
        frame.assumed.doubts.append(Caveat("Its entries may be blocks."))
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
