"""Two second opinions on a gradient and a Hessian, each given as a pair of flat arrays.

JAX and `sympy.diff` start from the script's own SymPy objective, written out entry by entry, so
they share neither the reader nor the calculus with gradproof.
"""

from functools import reduce
from operator import add, mul

import jax
import numpy as np
import sympy as sp
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

import gradproof as gp

jax.config.update("jax_enable_x64", True)


def by_jax(problem, sizes, point):
    f, entries = _in_entries(problem, sizes, point)
    function = sp.lambdify([entries], f, "jax", cse=True)

    def value(x):
        return jax.numpy.float64(function(list(x)))

    x = point[problem.x].ravel()
    both = jax.jit(lambda x: (jax.grad(value)(x), jax.hessian(value)(x)))
    return both.lower(x).compile({"xla_backend_optimization_level": 0})(x)


def by_sympy_diff(problem, sizes, point):
    f, entries = _in_entries(problem, sizes, point)
    at = dict(zip(entries, map(sp.Float, point[problem.x].flat), strict=True))
    gradient = [sp.diff(f, entry) for entry in entries]
    hessian = [[sp.diff(slope, entry).xreplace(at) for entry in entries] for slope in gradient]
    return np.array([slope.xreplace(at) for slope in gradient], float), np.array(hessian, float)


def _in_entries(problem, sizes, point):
    """The objective as plain scalar SymPy in the entries of its variable, and those entries."""
    x = point[problem.x]
    entries = list(sp.symbols(f"x:{x.size}", real=True))
    arrays = {**point, problem.x: np.reshape(entries, x.shape)}
    meanings = {
        symbol: sp.Array(value) if value.ndim else sp.S(value.item())
        for symbol, value in arrays.items()
    }
    sizes = {symbol: sp.Integer(size) for symbol, size in sizes.items()}
    return _written_out(gp.unfold(problem.f), meanings | sizes), entries


def _written_out(expr, meanings):
    if expr in meanings:
        return meanings[expr].tomatrix() if isinstance(expr, sp.MatrixSymbol) else meanings[expr]
    if isinstance(expr, sp.Sum):
        *inner, (index, first, last) = expr.limits
        body = sp.Sum(expr.function, *inner) if inner else expr.function
        indices = sp.Range(_written_out(first, meanings), _written_out(last, meanings) + 1)
        return sp.Add(*(_written_out(body, {**meanings, index: k}) for k in indices))
    if isinstance(expr, ElementwiseApplyFunction):
        return _written_out(expr.expr, meanings).applyfunc(_written_out(expr.function, meanings))
    args = [_written_out(arg, meanings) for arg in expr.args]
    if isinstance(expr, MatrixElement | sp.Indexed):
        return args[0][tuple(args[1:])]
    if isinstance(expr, sp.MatMul | sp.MatAdd):
        return reduce(mul if expr.is_MatMul else add, args)
    if isinstance(expr, sp.MatrixExpr):
        return expr.func(*args).as_explicit()
    return expr.func(*args) if args else expr
