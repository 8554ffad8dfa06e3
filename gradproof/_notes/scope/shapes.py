"""Shapes and sizes, as a document writes them."""

from __future__ import annotations

from collections.abc import Sequence

from gradproof._expression.sizes import Size, minus, plus
from gradproof._notes.scope.names import Alphabet
from gradproof._notes.syntax.tree import (
    Add,
    Listing,
    Matrix,
    Name,
    Negative,
    Node,
    Number,
)

ROW, COLUMN = "row", "column"  # the labels of a matrix's axes; a column vector has only rows
Form = tuple[str, ...]
SCALAR: Form = ()
VECTOR: Form = (ROW,)
ROW_VECTOR: Form = (COLUMN,)
MATRIX: Form = (ROW, COLUMN)


def read_size(node: Node) -> Size | None:
    """An integer, a name, or a name plus an integer."""
    match node:
        case Number(value) if value.denominator == 1:
            return int(value)
        case Name() if node.text != "infty":
            return Alphabet(()).use(node).family
        case Add((Name() as name, Number() | Negative(Number()) as step)):
            literal = step.operand if isinstance(step, Negative) else step
            base, more = read_size(name), read_size(literal)
            if base and more is not None:
                return (minus if isinstance(step, Negative) else plus)(base, more)
    return None


def written_vector(node: Listing | Matrix) -> tuple[Sequence[Node], bool] | None:
    """The items of a row or a column, and whether it is a column."""
    if isinstance(node, Listing):
        is_vector = node.brackets in ("()", "[]") and len(set(node.separators)) == 1
        return (node.items, node.separators[0] == ";") if is_vector else None
    if all(len(row) == 1 for row in node.rows):
        return [row[0] for row in node.rows], True
    return (node.rows[0], False) if len(node.rows) == 1 else None
