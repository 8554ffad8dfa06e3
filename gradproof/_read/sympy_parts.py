"""One view of the several ways in which SymPy binds indices, selects entries and differentiates."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.tensor.array.array_comprehension import ArrayComprehension

from gradproof._errors import InputError
from gradproof._printing.sympy_names import Sympy

Limit = tuple[Sympy, ...]  # (index, first, last), or (index,) for a free index

_EXCERPT = 120  # characters of a sub-expression shown in an error


def refusal(part: Sympy, cause: str) -> InputError:
    return InputError(f"in {shown(part)}: {cause}")


def shown(part: Sympy) -> str:
    text = str(part)
    return text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}..."


def binders(part: Sympy) -> tuple[Sympy, list[Limit]] | None:
    """The body and the limits of an expression that binds indices."""
    if isinstance(part, sp.FunctionMatrix):
        pairs = zip(part.lamda.variables, part.shape, strict=True)
        return part.lamda.expr, [(index, sp.S.Zero, extent - 1) for index, extent in pairs]
    if not isinstance(part, sp.Sum | sp.Product | ArrayComprehension):
        return None
    if any(len(limit) != 3 for limit in part.limits):
        raise refusal(part, "give the bounds of each index, as in (i, 0, m - 1)")
    return part.function, [tuple(limit) for limit in part.limits]


def subscripts(part: Sympy) -> tuple[Sympy, tuple[Sympy, ...]] | None:
    """The array and the indices of an entry, a row or a column. None is a whole axis."""
    if isinstance(part, sp.Indexed):
        return part.base, part.indices
    if isinstance(part, MatrixElement):
        return part.parent, part.indices
    if not isinstance(part, sp.MatrixSlice):
        return None
    indices = []
    for (start, stop, step), extent in zip(part.args[1:], part.parent.shape, strict=True):
        if (start, stop, step) != (0, extent, 1) and stop - start != 1:
            raise refusal(part, "a slice is one row, one column or a whole axis")
        indices.append(None if stop - start == extent else start)
    return part.parent, tuple(indices)


def equated(part: Sympy) -> tuple[Sympy, ...]:
    """The two sides of what may be a test that indices are equal."""
    is_test = isinstance(part, sp.KroneckerDelta | sp.Eq | sp.Ne) and len(part.args) == 2
    return tuple(part.args) if is_test else ()


def derivative_variables(derivative: Sympy) -> Sequence[Sympy]:
    if not all(count.is_Integer for _, count in derivative.variable_count):
        raise InputError("the order of a derivative is a fixed integer")
    variables = derivative.variables
    parts = dict.fromkeys((derivative.expr, *variables))
    if sum(isinstance(part, sp.MatrixExpr) and part.shape != (1, 1) for part in parts) > 1:
        raise InputError(
            "SymPy orders the axes of this derivative in its own way; "
            "use gradproof.gradient or gradproof.hessian with evaluate=False"
        )
    return list(variables)
