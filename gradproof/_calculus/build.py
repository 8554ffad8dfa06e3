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

from gradproof._expression.nodes import Expr, Operand, as_expr, number
from gradproof._expression.operations import arrays, moments
from gradproof._expression.operations.functions import sqrt, where
from gradproof._expression.shapes import Shape

ZERO, ONE = number(0), number(1)
HALF = Fraction(1, 2)
SUMS = ("add", "sub")

Rational = Fraction | int  # integers are much faster
Powers = dict[Expr, Rational]


class Product(NamedTuple):
    """`coefficient` times each key of `powers` raised to its value."""

    coefficient: Rational
    powers: Powers


def magnitude(value: Rational) -> Rational:
    return -value if value < 0 else value


def is_zero(expr: Expr) -> bool:
    return expr is ZERO or expr.op == "zeros"


def factors(*operands: Operand) -> Product:
    """The product of the operands, taken apart. Sums and definitions stay whole."""
    coefficient: Rational = 1
    powers: Powers = {}
    stack: list[tuple[Expr, Rational]] = [(as_expr(each), 1) for each in reversed(operands)]
    while stack:
        part, k = stack.pop()
        op = part.op if k.denominator == 1 or _is_constant_product(part) else "root"
        if op in ("mul", "div"):
            stack += [(part.args[1], k if op == "mul" else -k), (part.args[0], k)]
        elif op == "neg":
            coefficient = -coefficient if k % 2 else coefficient
            stack.append((part.args[0], k))
        elif op == "number" and (part.data or k > 0):
            coefficient *= part.data if k == 1 else part.data ** int(k)
        elif op == "zeros" and k > 0:
            coefficient = 0
        elif op == "sqrt":
            stack.append((part.args[0], k * HALF))
        elif op == "pow" and (exponent := part.args[1].value) is not None:
            stack.append((part.args[0], k * exponent))
        elif k and part.op != "ones" and part is not ONE:
            powers[part] = powers.get(part, 0) + k
    return Product(coefficient, {base: k for base, k in powers.items() if k})


def _is_constant_product(expr: Expr) -> bool:
    """Whether it is like 2 * pi, whose root is the product of the roots."""
    return expr.op in ("mul", "div") and all(
        _is_positive_constant(arg) or _is_constant_product(arg) for arg in expr.args
    )


def _is_positive_constant(expr: Expr) -> bool:
    return expr.op == "pi" or (expr.op == "number" and expr.data > 0)


def product(coefficient: Rational, powers: Powers) -> Expr:
    """The product in reading order: sign, number, scalars, arrays, and then the divisors."""
    if not coefficient:
        return ZERO
    coefficient, powers = under_one_root(coefficient, powers)
    ordered = _in_reading_order(powers)
    above = [_raised(base, powers[base]) for base in ordered if powers[base] > 0]
    below = [_raised(base, -powers[base]) for base in ordered if powers[base] < 0]
    size = magnitude(coefficient)
    top, bottom = (size, 1) if _is_decimal(size, bool(powers)) else size.as_integer_ratio()
    above = above if top == 1 else [number(top), *above]
    below = below if bottom == 1 else [number(bottom), *below]
    if below and _leads_with_fraction(above, below):
        above, below = [above[0] / reduce(times, below), *above[1:]], []
    result = reduce(times, above or [ONE])
    result = result / reduce(times, below) if below else result
    return -result if coefficient < 0 else result


def _is_decimal(size: Rational, multiplies: bool) -> bool:
    """Whether to write 0.03 * x. But x / 1000 is most likely a mean."""
    if size.denominator % 5 or 10**20 % size.denominator:
        return False
    return not (multiplies and size.numerator == 1 and 100 < size.denominator < 10**5)


def _leads_with_fraction(above: list[Expr], below: list[Expr]) -> bool:
    """Whether to write 2/m * X.T @ e, and not 2 * X.T @ e / m."""
    if len(above) < 2 or above[0].shape or above[0].args or not above[1].shape:
        return False
    return all(each.op in ("number", "size") for each in below)


def _in_reading_order(powers: Powers) -> list[Expr]:
    """Scalars before arrays, names before calls before brackets, and 1 - p straight after p."""
    places = {base: at for at, base in enumerate(powers)}

    def key(base: Expr) -> tuple[bool, int, int, bool]:
        lead = base.args[1] if _is_complement(base) and base.args[1] in places else base
        return bool(base.shape), _rank(lead), places[lead], lead is not base

    return sorted(powers, key=key) if len(powers) > 1 else list(powers)


def _rank(base: Expr) -> int:
    """0 for a name or a constant, 1 for a call or for 1 - x, and 2 for any other bracket."""
    if base.op == "named" or not base.args or _is_constant_product(base):
        return 0
    return 2 if base.op in SUMS and (not _is_complement(base) or base.args[1].args) else 1


def _is_complement(expr: Expr) -> bool:
    return expr.op == "sub" and expr.args[0] is ONE


def under_one_root(coefficient: Rational, powers: Powers, above: bool = False) -> Product:
    """Joins the square roots of constants, as in sqrt(2 * pi) and sqrt(2 / pi)."""
    roots = {b: k for b, k in powers.items() if k.denominator == 2 and _is_positive_constant(b)}
    if not roots:
        return Product(coefficient, powers)
    for base, k in roots.items():
        if base.op == "number":  # what is whole moves to the coefficient
            whole = coefficient * base.data ** int(k - HALF)
            roots[base] = -HALF if whole.denominator % base.data == 0 else HALF
            coefficient = whole * base.data ** int(HALF - roots[base])
    side = -1 if max(roots.values()) < 0 and not above else 1
    inside = product(1, {b: int(2 * side * roots[b]) for b in sorted(roots, key=lambda b: b.op)})
    others = {b: powers[b] for b in powers if b not in roots}
    joined = {inside: side * HALF + others.pop(inside, 0)} | others  # it may be there already
    return Product(coefficient, {b: k for b, k in joined.items() if k})


def _raised(base: Expr, exponent: Rational) -> Expr:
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
    if x.shape and x in powers:
        return ONE, x
    scalars = {base: k for base, k in powers.items() if not base.shape}
    rest = {base: k for base, k in powers.items() if base.shape}
    return product(coefficient, scalars), product(1, rest)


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
    collected: dict[frozenset[tuple[Expr, Rational]], Product] = {}
    for term in _join_branches(terms(*operands)):
        coefficient, powers = factors(term)
        key = frozenset(powers.items())
        earlier = collected.get(key, Product(0, powers))
        collected[key] = Product(earlier.coefficient + coefficient, earlier.powers)
    kept = [each for each in collected.values() if each.coefficient]
    if not kept:
        return ZERO
    if len(kept) == 2 and any(base.op == "transpose" for base in kept[0].powers):
        kept.reverse()  # A + A.T
    first = next((at for at, each in enumerate(kept) if each.coefficient > 0), 0)
    result = product(*kept.pop(first))
    for coefficient, powers in sorted(kept, key=lambda each: not each.powers):
        term = product(magnitude(coefficient), powers)
        result = result + term if coefficient > 0 else result - term
    return result


def sub(left: Operand, right: Operand) -> Expr:
    return add(left, -as_expr(right))


def appended(left: Expr, right: Expr) -> Expr:
    """`left + right` with nothing collected, as a long sum is built a term at a time."""
    if is_zero(left) or is_zero(right):
        return right if is_zero(left) else left
    return left - right.args[0] if right.op == "neg" else left + right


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
    coefficient, powers = factors(x)
    return product(coefficient, {**powers, full: 1})


def averaged_under(x: Expr, laws: Iterable[Expr]) -> Expr:
    """The expectation under those of the laws that `x` needs, with its fixed factors outside."""
    coefficient, powers = factors(x)
    random = {base: k for base, k in powers.items() if moments.random_symbols(base)}
    if not random:
        return x
    body, by = product(1, random), {law.args[0]: law for law in laws}
    moment = moments.averaged(body, *(by[each] for each in moments.random_symbols(body)))
    return mul(product(coefficient, {b: k for b, k in powers.items() if b not in random}), moment)


def each_factor(x: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """The product `x`, with a change made to each factor that is an array."""
    coefficient, powers = factors(x)
    changed: Iterable[Expr] = (
        (change(base) if base.shape else base) ** k for base, k in powers.items()
    )
    return mul(coefficient, *changed)
