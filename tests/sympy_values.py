"""SymPy expressions at explicit sizes and values, evaluated by SymPy alone."""

import itertools

import numpy as np
import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.tensor.array.array_comprehension import ArrayComprehension

import gradproof


def explicit(expr, sizes):
    """With the sizes put in and every sum written out, in terms of single entries."""
    return _written_out(gradproof.unfold(expr).xreplace({n: sp.Integer(sizes[n]) for n in sizes}))


def _written_out(expr):
    if isinstance(expr, ArrayComprehension):
        ranges = [range(first, last + 1) for _, first, last in expr.limits]
        points = (dict(zip(expr.variables, at, strict=True)) for at in itertools.product(*ranges))
        return sp.Array([_written_out(expr.function.subs(at)) for at in points], expr.shape)
    if isinstance(expr, sp.Inverse):
        matrix = _written_out(expr.arg)  # SymPy's own inverse simplifies, which is slow
        return matrix.adjugate("laplace") / matrix.det("laplace")
    if isinstance(expr, sp.DotProduct):
        return _written_out(expr.args[0]).dot(_written_out(expr.args[1]))
    if isinstance(expr, sp.MatrixExpr):
        expr = expr.xreplace({each: _written_out(each) for each in expr.atoms(sp.Inverse)})
        return expr.as_explicit().applyfunc(_written_out)
    if isinstance(expr, sp.Sum | sp.Product):
        *inner, (index, first, last) = expr.limits
        body = expr.func(expr.function, *inner) if inner else expr.function
        parts = [_written_out(body.subs(index, at)) for at in range(first, last + 1)]
        return (sp.Add if isinstance(expr, sp.Sum) else sp.Mul)(*parts)
    if isinstance(expr, MatrixElement) and not isinstance(expr.parent, sp.MatrixSymbol):
        if isinstance(expr.parent, sp.Inverse):
            return _written_out(expr.parent)[expr.i, expr.j]
        return _written_out(expr.parent[expr.i, expr.j])
    if isinstance(expr, sp.Trace | sp.Determinant):
        matrix = _written_out(expr.arg)
        return matrix.trace() if isinstance(expr, sp.Trace) else matrix.det("laplace")
    if not expr.args or isinstance(expr, MatrixElement | sp.Indexed):
        return expr
    return expr.func(*map(_written_out, expr.args))


def numeric(expr, values, origin=0):
    """The value of an explicit expression. `values` maps names to arrays."""
    found = {}
    for entry in expr.atoms(MatrixElement, sp.Indexed):
        array, indices = np.asarray(values[entry.args[0].name]), entry.args[1:]
        array = array.reshape(entry.parent.shape) if isinstance(entry, MatrixElement) else array
        found[entry] = sp.Float(array[tuple(index - origin for index in indices)])
    expr = expr.xreplace(found)
    expr = expr.xreplace({x: sp.Float(float(values[x.name])) for x in expr.atoms(sp.Symbol)})
    return np.array(expr.tolist() if hasattr(expr, "tolist") else expr, dtype=float)
