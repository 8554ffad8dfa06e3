"""Elementwise constructors that tidy as they go: no `* 1`, `+ 0`, `--` or `ones(...)`.

A result may have fewer or shorter axes than its operands, as `x / x` is 1. It stands for its
broadcast, and `spread` gives it a full shape where that matters.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import reduce
from operator import mul as times
from typing import NamedTuple

from gradproof._expression import arrays
from gradproof._expression.functions import sqrt, where
from gradproof._expression.nodes import Expr, Operand, as_expr, number
from gradproof._expression.shapes import Shape

ZERO, ONE = number(0), number(1)
HALF = Fraction(1, 2)
SUMS = ("add", "sub")

Powers = dict[Expr, Fraction]


class Product(NamedTuple):
    """`coefficient` times each key of `powers` raised to its value."""

    coefficient: Fraction
    powers: Powers


def is_zero(expr: Expr) -> bool:
    return expr is ZERO or expr.op == "zeros"


def factors(*operands: Operand) -> Product:
    """The product of the operands, taken apart. Sums and definitions stay whole."""
    coefficient = Fraction(1)
    powers: Powers = {}
    stack: list[tuple[Expr, int]] = [(as_expr(each), 1) for each in reversed(operands)]
    while stack:
        part, k = stack.pop()
        exponent = HALF if part.op == "sqrt" else part.args[1].value if part.op == "pow" else None
        if part.op in ("mul", "div"):
            stack += [(part.args[1], k if part.op == "mul" else -k), (part.args[0], k)]
        elif part.op == "neg":
            coefficient *= -1 if k % 2 else 1
            stack.append((part.args[0], k))
        elif part.op == "number" and (part.data or k > 0):
            coefficient *= part.data**k
        elif part.op == "zeros" and k > 0:
            coefficient *= 0
        elif exponent is not None and (exponent * k).denominator == 1:
            stack.append((part.args[0], int(exponent * k)))
        elif part.op != "ones":
            base, step = (part, Fraction(k)) if exponent is None else (part.args[0], exponent * k)
            powers[base] = powers.get(base, 0) + step
    return Product(coefficient, {base: k for base, k in powers.items() if k})


def product(coefficient: Fraction, powers: Powers) -> Expr:
    """The product in reading order: sign, number, scalars, arrays, and then the divisors."""
    if not coefficient:
        return ZERO
    ordered = sorted(powers, key=lambda base: (bool(base.shape), _rank(base)))
    above = [_raised(base, powers[base]) for base in ordered if powers[base] > 0]
    below = [_raised(base, -powers[base]) for base in ordered if powers[base] < 0]
    size = abs(coefficient)
    decimal = size.denominator % 5 == 0 and 10**12 % size.denominator == 0
    top, bottom = (size, 1) if decimal else size.as_integer_ratio()
    above[:0] = [number(top)] * (top != 1)
    below[:0] = [number(bottom)] * (bottom != 1)
    scalars = [each for each in above if not each.shape]
    plain = all(each.op in ("number", "size") for each in below)
    plain = plain and (top != 1 or len(above) == 2) and len(scalars) == 1 < len(above)
    if below and plain and not scalars[0].args:
        above, below = [scalars[0] / reduce(times, below), *above[1:]], []  # as in 2/m * X.T @ e
    result = reduce(times, above or [ONE])
    result = result / reduce(times, below) if below else result
    return -result if coefficient < 0 else result


def _rank(base: Expr) -> int:
    """Names come first in a product, and brackets last."""
    if base.op in SUMS:
        return 1 if base.args[0] is ONE and not base.args[1].args else 3
    return 0 if base.op == "named" or not base.args else 2


def _raised(base: Expr, exponent: Fraction) -> Expr:
    return base if exponent == 1 else sqrt(base) if exponent == HALF else base**exponent


def mul(*operands: Operand) -> Expr:
    return product(*factors(*operands))


def div(above: Operand, below: Operand) -> Expr:
    return mul(above, 1 / as_expr(below))


def neg(x: Expr) -> Expr:
    return mul(-1, x)


def hoist(x: Expr) -> tuple[Expr, Expr]:
    """The scalar factor, and the product of the other factors."""
    coefficient, powers = factors(x)
    scalars = {base: k for base, k in powers.items() if not base.shape}
    rest = {base: k for base, k in powers.items() if base.shape}
    return product(coefficient, scalars), product(Fraction(1), rest)


def terms(*operands: Operand) -> list[Expr]:
    """The summands of the sum of the operands, each with its sign."""
    found = []
    stack = [(as_expr(each), False) for each in reversed(operands)]
    while stack:
        part, negated = stack.pop()
        if part.op in SUMS:
            stack += [(part.args[1], negated ^ (part.op == "sub")), (part.args[0], negated)]
        elif part.op == "neg":
            stack.append((part.args[0], not negated))
        elif not is_zero(part):
            found.append(-part if negated else part)
    return found


def add(*operands: Operand) -> Expr:
    """The sum, with like terms collected and a positive term first."""
    collected: dict[frozenset[tuple[Expr, Fraction]], Product] = {}
    for term in _join_branches(terms(*operands)):
        coefficient, powers = factors(term)
        key = frozenset(powers.items())
        earlier = collected.get(key, Product(Fraction(0), powers))
        collected[key] = Product(earlier.coefficient + coefficient, earlier.powers)
    kept = [each for each in collected.values() if each.coefficient]
    if not kept:
        return ZERO
    first = next((at for at, each in enumerate(kept) if each.coefficient > 0), 0)
    result = product(*kept.pop(first))
    for coefficient, powers in kept:
        term = product(abs(coefficient), powers)
        result = result + term if coefficient > 0 else result - term
    return result


def sub(left: Operand, right: Operand) -> Expr:
    return add(left, -as_expr(right))


def choose(condition: Expr, taken: Expr, otherwise: Expr) -> Expr:
    return taken if taken is otherwise else where(condition, taken, otherwise)


def _join_branches(summands: list[Expr]) -> list[Expr]:
    """Makes one `where` of those that share a condition."""
    groups: dict[Expr | int, list[Expr]] = {}
    for at, term in enumerate(summands):
        core = hoist(term)[1] if term.shape else term
        groups.setdefault(core.args[0] if core.op == "where" else at, []).append(term)
    return [group[0] if len(group) == 1 else _joined(group) for group in groups.values()]


def _joined(choices: list[Expr]) -> Expr:
    parts = [hoist(each) if each.shape else (ONE, each) for each in choices]
    shared = parts[0][0] if all(scalar is parts[0][0] for scalar, _ in parts) else ONE
    branches = (
        add(*(mul(div(scalar, shared), core.args[side]) for scalar, core in parts))
        for side in (1, 2)
    )
    return mul(shared, choose(parts[0][1].args[0], *branches))


def within_branches(x: Expr, linear: Callable[[Expr], Expr]) -> Expr:
    """`linear(x)`, applied inside each `where` that masks `x`, so no untaken branch is read."""
    if is_zero(x):
        return ZERO
    if not any(map(_is_masked, terms(x))):
        return linear(x)
    if x.op in SUMS:
        return add(*(within_branches(term, linear) for term in terms(x)))
    scalar, core = hoist(x) if x.shape else (ONE, x)
    branches = (within_branches(branch, linear) for branch in core.args[1:])
    return mul(scalar, choose(core.args[0], *branches))


def _is_masked(x: Expr) -> bool:
    core = hoist(x)[1] if x.shape else x
    return core.op == "where" and any(is_zero(each) or _is_masked(each) for each in core.args[1:])


def spread(x: Expr, shape: Shape) -> Expr:
    """`x`, broadcast to the shape."""
    if x.shape == shape:
        return x
    if is_zero(x):
        return arrays.zeros(shape)
    full = arrays.ones(shape)
    return full if x is ONE else x * full


def each_factor(x: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """The product `x`, with a change made to each factor that is an array."""
    coefficient, powers = factors(x)
    changed: Iterable[Expr] = (
        (change(base) if base.shape else base) ** k for base, k in powers.items()
    )
    return mul(coefficient, *changed)
