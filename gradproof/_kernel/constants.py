"""Enclosures of constants such as log(3) - log(2), in ball arithmetic."""

from __future__ import annotations

from math import prod

from flint import arb

from gradproof._kernel.atoms import Atom, Monomial, Rational
from gradproof._kernel.polynomials import Poly


def is_constant(atom: Atom) -> bool:
    heads = (inner for head in atom.heads for inner in (head, *head.inside))
    return all(head.kind in ("pi", "base", "exp", "log", "root") for head in heads)


def enclosure(poly: Poly) -> arb:
    """Of a polynomial in constant atoms. It is NaN at the logarithm of 0."""
    return sum((_term(monomial, coefficient) for monomial, coefficient in poly), arb(0))


def _term(monomial: Monomial, coefficient: Rational) -> arb:
    return prod((_atom(atom) ** _ball(power) for atom, power in monomial), start=_ball(coefficient))


def _atom(atom: Atom) -> arb:
    if atom.head is None or atom.head.body is None:
        return arb.pi()
    body = enclosure(atom.head.body)
    if atom.kind == "exp":
        return body.exp()
    return {"base": body, "root": abs(body), "log": abs(body).log()}[atom.kind]


def _ball(number: Rational) -> arb:
    return arb(number.numerator) / number.denominator
