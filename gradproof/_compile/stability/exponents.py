"""Finds the scores in the terms of a sum of exponentials, however those are spelled."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce

from gradproof._calculus.build import ONE, SUMS, Powers, add, factors, mul, terms
from gradproof._compile.stability.reading import is_power_of_number
from gradproof._compile.tensors.entries import Index, atom_of, indices_of
from gradproof._expression.domains import Domain
from gradproof._expression.functions import COMPARISONS, log, logaddexp, where
from gradproof._expression.nodes import Expr, number

_MASKED = number(-(10**30))  # its exponential is 0 in every floating type


def splits(body: Expr, over: Sequence[Index]) -> Iterator[tuple[Expr, Expr]]:
    """Ways to write `body` as `exp(scores) * rest`, each with more of it in the scores."""
    powers = factors(body).powers
    varying = {base: k for base, k in powers.items() if set(indices_of(base)) & set(over)}
    plain = {base: k for base, k in varying.items() if base.op == "exp"}
    every = {base: k for base, k in varying.items() if _is_exponential_factor(base)}
    scores, rest = None, body
    for found in [plain] if plain == every else [plain, every]:
        if found and len(indices_of(*found)) == max(len(indices_of(base)) for base in found):
            scores, rest = _total_exponent(found), mul(body, *(b**-k for b, k in found.items()))
            yield scores, rest
    if scores is None:
        return
    # A masked score must not set the shift, or the others could all underflow.
    for base, power in varying.items():
        if power == 1 and _is_mask(base) and set(indices_of(base)) <= set(indices_of(scores)):
            scores, rest = where(base, scores, _MASKED), mul(rest / base)
            yield scores, rest


def _is_exponential_factor(base: Expr) -> bool:
    """Whether it is made of exponentials and numbers that are not negative, and is no constant."""
    if base.op not in (*SUMS, "where"):
        return base.op in ("exp", "cosh") or is_power_of_number(base)
    pieces = [factors(each) for each in (base.args[1:] if base.op == "where" else terms(base))]
    inner = [each for piece in pieces for each in piece.powers]
    signs = (piece.coefficient >= 0 for piece in pieces)
    return bool(inner) and all(signs) and all(map(_is_exponential_factor, inner))


def _total_exponent(powers: Powers) -> Expr:
    if list(powers.values()) == [1]:
        return _exponent(*powers)
    return add(*(mul(k, _exponent(base)) for base, k in powers.items()))


def _exponent(base: Expr) -> Expr:
    """The logarithm of an exponential factor."""
    match base.op, base.args:
        case "exp", (x,):
            return x
        case "pow", (constant, x):
            return mul(x, log(constant))
        case "cosh", (x,):
            return logaddexp(x, -x) - log(2)
        case "where", (condition, *branches):
            return where(condition, *map(_term_exponent, branches))
    return reduce(logaddexp, map(_term_exponent, terms(base)))


def _term_exponent(term: Expr) -> Expr:
    coefficient, powers = factors(term)
    if not coefficient:
        return _MASKED
    return add(_total_exponent(powers), log(number(coefficient)) if coefficient != 1 else 0)


def _is_mask(base: Expr) -> bool:
    """Whether it is 0 or 1. A one-hot label picks an entry instead, and has rules of its own."""
    if base.op == "sub" and base.args[0] is ONE:
        return _is_mask(base.args[1]) or _has_domain(base.args[1], Domain.ONE_HOT)
    return base.op in COMPARISONS or bool(atom_of(base, "eye")) or _has_domain(base, Domain.BINARY)


def _has_domain(formula: Expr, domain: Domain) -> bool:
    atom = atom_of(formula, "symbol")
    return bool(atom and atom.domain is domain)
