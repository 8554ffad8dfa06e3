"""Quotients of polynomials, kept factored. Variables are numbers, and exponents are rational."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import TypeVar

from flint import fmpq, fmpq_mpoly_ctx

from gradproof._calculus.build import Rational

Monomial = tuple[tuple[int, Rational], ...]
Term = tuple[Monomial, Fraction]
Poly = tuple[Term, ...]

_TERMS = 100
_DEGREE = 48  # a polynomial of higher degree is not factored
_UNIT = Fraction(1)
_Key = TypeVar("_Key", int, Monomial, Poly)
_Amount = TypeVar("_Amount", int, Fraction, Rational)


class Unsuitable(Exception):
    """The formula is too large for a normal form, or is undefined."""


def collected(pairs: Iterable[tuple[_Key, _Amount]]) -> tuple[tuple[_Key, _Amount], ...]:
    """The total for each key, in order and without zeros."""
    totals: dict[_Key, _Amount] = {}
    for key, amount in pairs:
        totals[key] = totals[key] + amount if key in totals else amount
    if len(totals) > _TERMS:
        raise Unsuitable
    return tuple(sorted(pair for pair in totals.items() if pair[1]))


def _exponent(power: Rational) -> Rational:
    """An integer if it can be, since integers are compared and hashed much faster."""
    return power.numerator if power.denominator == 1 else power


def scaled(monomial: Monomial, power: int | Fraction) -> Monomial:
    return tuple((variable, _exponent(k * power)) for variable, k in monomial if power)


def over(monomial: Monomial, divisor: Monomial) -> Monomial:
    return collected((*monomial, *scaled(divisor, -1)))


def times(left: Poly, right: Poly) -> Poly:
    return collected((collected((*a, *b)), c * d) for a, c in left for b, d in right)


def variables_of(poly: Poly) -> list[int]:
    return sorted({variable for monomial, _ in poly for variable, _ in monomial})


@dataclass(frozen=True)
class Quotient:
    """Each factor has two or more terms, no common monomial, and 1 as its first coefficient."""

    coefficient: Fraction
    monomial: Monomial = ()
    factors: tuple[tuple[Poly, int], ...] = ()

    def __mul__(self, other: Quotient) -> Quotient:
        if not (self.coefficient and other.coefficient):
            return ZERO
        monomial = collected((*self.monomial, *other.monomial))
        factors = collected((*self.factors, *other.factors))
        return Quotient(self.coefficient * other.coefficient, monomial, factors)

    def __pow__(self, power: int) -> Quotient:
        if (not self.coefficient and power < 0) or abs(power) > _DEGREE:
            raise Unsuitable
        factors = tuple((poly, k * power) for poly, k in self.factors if power)
        return Quotient(self.coefficient**power, scaled(self.monomial, power), factors)

    def __truediv__(self, other: Quotient) -> Quotient:
        return self * other**-1

    @property
    def constant(self) -> Fraction | None:
        return None if self.monomial or self.factors else self.coefficient

    @property
    def variables(self) -> set[int]:
        return {*dict(self.monomial), *(v for poly, _ in self.factors for v in variables_of(poly))}

    def expanded(self) -> Poly:
        """As a polynomial. It has no factor with a negative power."""
        start = collected([(self.monomial, self.coefficient)])
        return reduce(times, (poly for poly, k in self.factors for _ in range(k)), start)


ZERO, ONE, MINUS = Quotient(Fraction(0)), Quotient(_UNIT), Quotient(-_UNIT)


def of_variable(variable: int, power: int | Fraction = 1) -> Quotient:
    return Quotient(_UNIT, ((variable, _exponent(power)),))


def of_factor(poly: Poly, power: int = 1) -> Quotient:
    return Quotient(_UNIT, (), ((poly, power),)) if power else ONE


def of_term(term: Term) -> Quotient:
    return Quotient(term[1], term[0])


def common_part(left: Quotient, right: Quotient) -> Quotient:
    """The greatest common divisor, which includes the least common denominator."""
    monomial = _lowest([left.monomial, right.monomial])
    return Quotient(_UNIT, monomial, _lowest([left.factors, right.factors]))


def _lowest(
    products: list[tuple[tuple[_Key, _Amount], ...]],
) -> tuple[tuple[_Key, _Amount], ...]:
    powers = [dict(each) for each in products]
    keys = {key: k * 0 for each in products for key, k in each}
    return collected(
        (key, min(each.get(key, zero) for each in powers)) for key, zero in keys.items()
    )


def unfactored(poly: Poly) -> Quotient:
    if not poly:
        return ZERO
    content = _lowest([monomial for monomial, _ in poly])
    terms = sorted((over(monomial, content), c) for monomial, c in poly)
    first = terms[0][1]
    factor = tuple((monomial, c / first) for monomial, c in terms)
    return Quotient(first, content, ((factor, 1),) if len(factor) > 1 else ())


def factored(poly: Poly, steps: Mapping[int, Fraction]) -> Quotient:
    """`steps` gives, for a variable with fractional powers, one that divides them all."""
    whole = unfactored(poly)
    if not whole.factors:
        return whole
    primitive = whole.factors[0][0]
    variables = variables_of(primitive)
    degrees = {
        tuple(dict(monomial).get(v, 0) / steps.get(v, _UNIT) for v in variables): c
        for monomial, c in primitive
    }
    if any(k.denominator != 1 or k > _DEGREE for powers in degrees for k in powers):
        return whole
    context = fmpq_mpoly_ctx.get(("x", len(variables)))
    terms = {tuple(map(int, powers)): fmpq(*c.as_integer_ratio()) for powers, c in degrees.items()}
    content, found = context.from_dict(terms).factor()
    result = Quotient(whole.coefficient * _fraction(content), whole.monomial)
    for factor, power in found:
        back = (
            (
                collected(
                    (v, _exponent(int(k) * steps.get(v, 1)))
                    for v, k in zip(variables, powers, strict=True)
                ),
                _fraction(c),
            )
            for powers, c in factor.terms()
        )
        result *= unfactored(collected(back)) ** int(power)
    return result


def _fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))
