"""Operations that only the compiler makes. Each keeps whole what would lose digits in steps."""

from __future__ import annotations

from gradproof._expression.nodes import PI, Expr, node
from gradproof._expression.operations.functions import (
    FUNCTIONS,
    Function,
    erfc,
    exp,
    expm1,
    log,
    sigmoid,
    softplus,
    sqrt,
)

LOWEST = node("lowest", (), ())  # the score of a masked entry: the least number of its type
ABSENT = node("absent", (), ())  # the exponent of a term of weight 0, of which sums are finite
EPSILON = node("epsilon", (), ())  # the spacing of the numbers of that type at 1
TINY = node("tiny", (), ())  # its least normal number
INFINITY = node("inf", (), ())
NAN = node("nan", (), ())

# The operations that stay whole until they are emitted. All others are compiled by definition.
NATIVE = (
    *("slice", "pad", "concatenate", "reshape", "cumsum", "sliding_window_view", "overlap_add"),
    *("lookup", "scatter", "stop_gradient", "argmax", "max", "min", "prod"),
)

# An entry of the Jacobian of log_softmax: a Kronecker delta less a probability.
departure = Function("departure", lambda delta, p: (1, -1), lambda delta, p: delta - p, arity=2)
# A radicand, in which an exact 0 stands for an infinitesimal.
nonzero = Function("nonzero", lambda x: (1,), lambda x: x)
# Later steps leave it as it is: a number stays one float, and a polynomial is not scaled.
whole = Function("whole", None, lambda x: x)
# Refused if it has overflowed. The second also after an underflow, for which it may take a witness.
overflow_checked = Function("overflow_checked", None, lambda x: x)
range_checked = Function("range_checked", None, lambda x: x)
times_exp = Function("times_exp", None, lambda a, x: a * exp(x), arity=2)
hypot = Function("hypot", None, lambda a, b: sqrt(a**2 + b**2), arity=2)
erfcx = Function("erfcx", None, lambda x: exp(x**2) * erfc(x))


def _softplus_ratio(x: Expr) -> Expr:
    return sigmoid(x) / softplus(x)


def _gumbel_ratio(x: Expr) -> Expr:
    return exp(x) / expm1(exp(x))


def _ndtr(x: Expr) -> Expr:
    return erfc(-x / sqrt(2)) / 2


def _mills_ratio(x: Expr) -> Expr:
    return exp(-(x**2) / 2) / (sqrt(2) * sqrt(PI) * _ndtr(x))


# Nested functions and their derivatives, each of which has a helper of its name.
# The last of each is differentiated through its definition.
log_softplus_bend = Function(
    "log_softplus_bend", None, lambda x: _softplus_ratio(x) * (sigmoid(-x) - _softplus_ratio(x))
)
log_softplus_slope = Function(
    "log_softplus_slope", lambda x: (log_softplus_bend(x),), _softplus_ratio
)
log_softplus = Function(
    "log_softplus", lambda x: (log_softplus_slope(x),), lambda x: log(softplus(x))
)
log_gumbel_bend = Function(
    "log_gumbel_bend", None, lambda x: _gumbel_ratio(x) * (1 - exp(x) - _gumbel_ratio(x))
)
log_gumbel_slope = Function("log_gumbel_slope", lambda x: (log_gumbel_bend(x),), _gumbel_ratio)
log_gumbel = Function(
    "log_gumbel", lambda x: (log_gumbel_slope(x),), lambda x: log(-expm1(-exp(x)))
)
log_ndtr_bend = Function("log_ndtr_bend", None, lambda x: -_mills_ratio(x) * (x + _mills_ratio(x)))
log_ndtr_slope = Function("log_ndtr_slope", lambda x: (log_ndtr_bend(x),), _mills_ratio)
log_ndtr = Function("log_ndtr", lambda x: (log_ndtr_slope(x),), lambda x: log(_ndtr(x)))

INTERNAL = {
    item.name: item
    for item in list(vars().values())
    if isinstance(item, Function) and item.name not in FUNCTIONS
}


def function_named(op: str) -> Function | None:
    """The record of any elementwise operation."""
    return FUNCTIONS.get(op) or INTERNAL.get(op)
