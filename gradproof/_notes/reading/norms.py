"""Bars: an absolute value, a determinant or a norm."""

from __future__ import annotations

from gradproof._expression.nodes import Expr
from gradproof._expression.operations import arrays, functions
from gradproof._notes.reading import tensors
from gradproof._notes.reading.context import Caveat, Frame
from gradproof._notes.reading.failures import UnclearError
from gradproof._notes.reading.functions import of_matrix
from gradproof._notes.reading.tensors import Index, Tensor
from gradproof._notes.reading.unknowns import member
from gradproof._notes.scope.shapes import MATRIX
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Bars, Binary, Name, Node, Number


def barred(node: Bars, frame: Frame) -> Tensor:
    """An absolute value, a determinant, a norm, or the size of a set."""
    sums = (each for each in frame.outline.nodes if isinstance(each, tree.Big))
    sets = [
        x.operands[-1] for each in sums for x in each.conditions if isinstance(x, tree.Relation)
    ]
    if node.operand in sets and not node.double:
        index = Index("member", frame.sizes.axis())
        mask = member(node.operand, [index], frame.binding(index))
        return tensors.contracted(frame.sizes, [mask], {index: index.axis})
    x, order = frame.value(node.operand), _order(node.order)
    if not x.form:
        frame.context.unusual(
            "norm of a scalar", 2 * (node.double and not has_inner_product(node.operand))
        )
        return tensors.entrywise(functions.absolute, x)
    if not node.double and node.order is None:
        usual = frame.choices.choose(("bars", x.form), [(True, 0), (False, x.form == MATRIX)])
        if not usual:
            return tensors.entrywise(functions.absolute, x)
        if x.form == MATRIX:
            return of_matrix(arrays.det, x, frame)
    if x.form == MATRIX and order not in ("F", "1,1"):
        words = "This norm of a matrix is read entry by entry, and may be an operator norm."
        if order:
            frame.assumed.doubts.append(Caveat(words))
        frame.assumed.premises.append(Caveat("the norm of a matrix is taken entry by entry"))
    labels = list(x.axes)
    over = tuple(map(labels.index, x.form))
    op = "norm1" if order in ("1", "1,1") else "norm"

    def norm(array: Expr) -> Expr:
        return arrays.along(op, array, over)

    return tensors.whole(frame.sizes, x, labels, norm, x.indices)


def has_inner_product(node: Node) -> bool:
    """Whether it is written so as to be a scalar."""
    return any(
        isinstance(part, tree.Transpose | tree.Listing)
        or (isinstance(part, Binary) and part.operator == "cdot")
        for part in tree.walk(node)
    )


def _order(node: Node | None) -> str:
    match node:
        case None:
            return ""
        case Number(value) if value in (1, 2):
            return str(value)
        case Name("ell" | "L" | "l", lower=(Number() as order,)):
            return _order(order)
        case Name("F" | "Fro" | "fro" | "Frob"):
            return "F"
        case tree.Listing(_, (Number(first), Number(second))) if first == second == 1:
            return "1,1"
    raise UnclearError("only the 1-norm, the 2-norm and the Frobenius norm are understood")
