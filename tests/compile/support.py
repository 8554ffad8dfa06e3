"""Objectives from sheet text, and their exact derivatives from the ball evaluator."""

import inspect

import numpy as np
import pytest
from flint import ctx

from gradproof._expression.nodes import symbol, symbols
from gradproof._expression.operations.arrays import grad, total
from gradproof._expression.sizes import solved
from gradproof._read.sheet import read_sheet
from gradproof._refute.budget import Budget
from gradproof._refute.evaluate import Invalid, Program
from gradproof._refute.points import Point

PRECISIONS = (200, 1_400, 10_000, 600_000)  # in bits
TINY = 1e-300  # below this, floating point has no relative accuracy to give


def array_library(target):
    library = pytest.importorskip(target)
    return np if target == "numba" else getattr(library, "numpy", library)


def objective(text, wrt):
    """`J` of a sheet whose lines may be joined by semicolons, and the variable."""
    scope = read_sheet(text.replace("; ", "\n")).scope
    return scope["J"], scope[wrt]


def exact(expr, values, precisions=PRECISIONS):
    """The expression as written, correctly rounded. Raises `Invalid` where it is undefined."""
    given = {x: np.asarray(values[x.name], float) for x in symbols(expr)}
    axes = [axis for x in given for axis in zip(x.shape, given[x].shape, strict=True)]
    sizes = solved(axes, {name: size for name, size in values.items() if isinstance(size, int)})
    for precision in precisions:
        with ctx.workprec(precision):
            try:
                balls = Program([expr], Budget(10**15)).at(Point(sizes, given)).value(expr)
            except Invalid:
                continue
            if all(ball.rad() < 1e-20 * abs(ball.mid()) + 1e-320 for ball in balls.flat):
                return np.reshape([float(ball.mid()) for ball in balls.flat], balls.shape)
    raise Invalid


def exact_derivatives(f, x, values, direction, precisions=PRECISIONS):
    """What the functions of a module should give."""
    wanted = {"value": f, "gradient": grad(f, x), "hessian": grad(grad(f, x), x)}
    found = {name: exact(each, values, precisions) for name, each in wanted.items()}
    if np.size(direction) == 1:
        return found | {"hvp": found["hessian"].reshape(np.shape(direction)) * direction}
    along = total(
        wanted["hessian"] * symbol("direction", x.shape), tuple(range(x.ndim, 2 * x.ndim))
    )
    return found | {"hvp": exact(along, values | {"direction": direction}, precisions)}


def computed(compiled, values, direction):
    results = {name: getattr(compiled, name)(**values) for name in ("value", "gradient", "hessian")}
    results["hvp"] = compiled.hvp(direction, **values)
    value, gradient = compiled.value_and_gradient(**values)
    np.testing.assert_allclose(value, results["value"], rtol=1e-5, atol=1e-12)
    np.testing.assert_allclose(gradient, results["gradient"], rtol=1e-5, atol=1e-12)
    return results


def with_blocks_of(step, function):
    """Makes the loops in the module of a compiled function take this many rows at a time."""

    def blocks(count, width):
        return [slice(start, start + step) for start in range(0, count, step)]

    def over_rows(block, count, dtype, work, width=0, shared=0, peaks=0):
        return whole(block, count, dtype, 2**22 // step, peaks=peaks)

    module = inspect.unwrap(function).__globals__
    whole = module.get("_over_rows")
    module |= {"_blocks": blocks, "_over_rows": over_rows}
