"""The refuter's evaluator, called like the JAX oracle."""

import numpy as np

from gradproof._expression.nodes import symbols
from gradproof._refute.balls import to_floats
from gradproof._refute.budget import Budget
from gradproof._refute.evaluate import Program
from gradproof._refute.points import Point
from gradproof._refute.search import working_precision


def ball_values(exprs, sizes, values):
    """The midpoints of the balls. Raises `Invalid` where an expression is undefined."""
    point = Point(sizes, {x: np.asarray(values[x.name], float) for x in symbols(*exprs)})
    with working_precision(exprs):
        here = Program(exprs, Budget(10**8)).at(point)
        return [to_floats(here.value(expr)) for expr in exprs]
