"""SymPy objects for what a claim can say: a derivative not yet taken, curvature, a minimiser."""

from __future__ import annotations

import sympy as sp
from sympy.logic.boolalg import Boolean
from sympy.matrices.expressions.matexpr import MatrixElement

from gradproof._printing.sympy_names import Sympy


class Gradient(sp.Expr):  # type: ignore[misc]
    """The derivative of the first argument by each of the others in turn."""

    is_commutative = True


class MatrixGradient(sp.MatrixExpr):  # type: ignore[misc]
    """The same, when it is a matrix."""

    shape = property(lambda self: derivative_shape(*self.args))

    def doit(self, **_: object) -> Sympy:
        return self

    def _entry(self, row: Sympy, column: Sympy, **_: object) -> Sympy:
        return MatrixElement(self, row, column)


class Convex(Boolean):  # type: ignore[misc]
    """The first argument is jointly convex in the others."""


class Concave(Boolean):  # type: ignore[misc]
    """The first argument is jointly concave in the others."""


class Argmin(sp.Expr):  # type: ignore[misc]
    """A global minimiser of the first argument over the second."""

    is_commutative = True


class MatrixArgmin(sp.MatrixExpr):  # type: ignore[misc]
    """The same, over a matrix."""

    shape = property(lambda self: self.args[1].shape)

    def doit(self, **_: object) -> Sympy:
        return self


def derivative_shape(f: Sympy, *variables: Sympy) -> tuple[Sympy, ...] | None:
    """Its shape as a matrix, or None for a scalar or for an array that is no matrix."""
    parts = (f, *variables)
    if any(isinstance(part, sp.IndexedBase) for part in parts):
        return None
    shapes = [part.shape for part in parts if isinstance(part, sp.MatrixExpr)]
    wide = [shape for shape in shapes if shape != (1, 1)]
    if len(wide) == 1 or (not wide and any(isinstance(x, sp.MatrixExpr) for x in variables)):
        return tuple((wide or shapes)[0])
    extents = tuple(extent for shape in wide for extent in shape if extent != 1)
    return extents if len(extents) == 2 else None


def unevaluated(f: Sympy, *variables: Sympy) -> Sympy:
    return (MatrixGradient if derivative_shape(f, *variables) else Gradient)(f, *variables)
