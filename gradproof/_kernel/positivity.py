"""The signs of an expression: from its structure, and by splitting its normal form into squares."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import reduce

from gradproof._expression.functions import FUNCTIONS
from gradproof._expression.nodes import Expr, walk
from gradproof._kernel.atoms import Monomial, Signs
from gradproof._kernel.cases import cases
from gradproof._kernel.elementary import exp
from gradproof._kernel.factoring import factorise
from gradproof._kernel.facts import RELATIONS, factored_signs
from gradproof._kernel.heads import body_of
from gradproof._kernel.normalise import DECLARED_SIGNS, Normaliser
from gradproof._kernel.polynomials import Poly
from gradproof._kernel.rewriting import settle
from gradproof._kernel.signs import magnitude, of_number, plus, raised, signs_of, times
from gradproof._kernel.thresholds import PIECEWISE, pieces, threshold, without_excluded_zeros
from gradproof._kernel.vanishing import summand

_DEPTH = 8


class SignAnalysis:
    """Signs of expressions wherever they are defined."""

    def __init__(self, normaliser: Normaliser) -> None:
        self.normaliser = normaliser
        self.squares: list[Poly] = []  # the evidently non-negative terms that the last proof found
        self._structural: dict[Expr, Signs] = {}

    def within(self, expr: Expr, allowed: Signs, search: bool = True) -> bool:
        """Whether every entry is proved to have one of these signs."""
        if self._by_structure(expr) in allowed:
            return True
        known = self._by_structure(expr) & self.in_normal_form(expr)
        if known in allowed or not search:
            return known in allowed
        self.squares = []
        return known & self.search(self.normaliser.of(expr)) in allowed

    def in_normal_form(self, expr: Expr) -> Signs:
        poly = self.normaliser.of(expr)
        found = signs_of(poly)
        return found if len(found) == 1 else found & factored_signs(poly)

    def _by_structure(self, expr: Expr) -> Signs:
        root, found = self.normaliser.primitives.of(expr), self._structural
        for part in walk(root, into=lambda part: () if part in found else part.args):
            if part not in found:
                found[part] = self._node(part, [found[arg] for arg in part.args])
        if found[root] != Signs.ANY:
            self._rely(root)
        return found[root]

    def _rely(self, root: Expr) -> None:
        """Note the domains that the signs came from."""

        def informative(part: Expr) -> list[Expr]:
            unconditional = self._node(part, [Signs.ANY] * len(part.args)) == self._structural[part]
            return [] if unconditional else list(part.args)

        parts = walk(root, into=informative)
        self.normaliser.ring.used.update(part for part in parts if part.domain in DECLARED_SIGNS)

    def _node(self, expr: Expr, args: list[Signs]) -> Signs:
        if expr.value is not None:
            return of_number(expr.value)
        match expr.op:
            case "symbol":
                return DECLARED_SIGNS.get(expr.domain, Signs.ANY)
            case "size" | "pi" | "ones":
                return Signs.POSITIVE
            case "zeros":
                return Signs.ZERO
            case "eye" | "basis":
                return Signs.NONNEGATIVE
            case "named" | "expand":
                return args[0]
            case "neg":
                return times(Signs.NEGATIVE, args[0])
            case "add":
                return plus(args[0], args[1])
            case "sub":
                return plus(args[0], times(Signs.NEGATIVE, args[1]))
            case "mul" if expr.args[0] is expr.args[1]:
                return magnitude(args[0])
            case "mul" | "div":
                return times(args[0], args[1])
            case "einsum":
                return _of_einsum(expr, args)
            case "pow":
                return _of_power(expr, args[0])
            case "where":
                return args[1] | args[2]
            case "maximum" | "minimum":
                pick = max if expr.op == "maximum" else min
                chosen = (pick(a.value, b.value) for a in args[0] for b in args[1])
                return reduce(Signs.__or__, map(Signs, chosen))
            case "abs" | "sqrt":
                return magnitude(args[0])
        function = FUNCTIONS.get(expr.op)
        if function and function.sign:
            return RELATIONS[function.sign]
        odd_and_rising = function and (function.parity, function.monotone) == (-1, 1)
        return args[0] if odd_and_rising else Signs.ANY

    def search(self, poly: Poly, depth: int = _DEPTH) -> Signs:
        """Its signs, by cases, factors and summands, down to evident squares."""
        earlier = len(self.squares)
        found = signs_of(poly)
        if found != Signs.ANY:
            self.squares.append(poly)
        elif depth and (found := self._by_cases(poly, depth)) == Signs.ANY:
            del self.squares[earlier:]
        return found

    def _by_cases(self, poly: Poly, depth: int) -> Signs:
        poly = without_excluded_zeros(settle(poly))
        if argument := threshold(poly):
            split = pieces(poly, argument)
            results = (times(self.search(top, depth - 1), signs_of(rest)) for top, rest in split)
        else:
            results = (self._factored(case, depth) for _, (case,), _ in cases(poly))
        found = Signs(0)
        for signs in results:
            found |= signs
            if Signs.NONZERO in found:
                return Signs.ANY
        return found

    def _factored(self, poly: Poly, depth: int) -> Signs:
        ring = poly.ring
        if signs_of(poly) != Signs.ANY:
            return self.search(poly, 0)
        coefficient, powers = factorise(poly)
        folded = ring.product(powers) * coefficient
        if signs_of(folded) != Signs.ANY:
            return self.search(folded, 0)
        found = of_number(coefficient)
        for atom, power in powers.items():
            signs = signs_of(ring.product({atom: 1}))
            if Signs.NONZERO in signs and power % 2 and atom.kind == "base":
                signs &= self._irreducible(body_of(atom), depth - 1)
            found = times(found, raised(signs, power))
        return found

    def _irreducible(self, poly: Poly, depth: int) -> Signs:
        if len(poly) == 1:
            return signs_of(poly)
        logs = [term for term in poly.terms if any(atom.kind == "log" for atom, _ in term)]
        if logs and all(len(term) == 1 and term[0][1] == 1 for term in logs):
            return self.search(exp(poly) - 1, depth)
        found = self._completed_square(poly, depth)
        return found if found != Signs.ANY else self._by_summands(poly, depth)

    def _completed_square(self, poly: Poly, depth: int) -> Signs:
        """a x**2 + b x + c has the sign of a when 4 a c - b**2 is not negative."""
        ring = poly.ring
        for atom in poly.atoms:
            parts = [ring.zero] * 3
            if {dict(monomial).get(atom, 0) for monomial in poly.terms} - {0} != {1, 2}:
                continue
            for monomial, coefficient in poly:
                powers = dict(monomial)
                parts[int(powers.pop(atom, 0))] += ring.product(powers) * coefficient
            c, b, a = parts
            leading = signs_of(a)
            if leading in (Signs.POSITIVE, Signs.NEGATIVE):
                rest = self.search(a * c * 4 - b * b, depth)
                return times(leading, plus(Signs.NONNEGATIVE, rest))
        return Signs.ANY

    def _by_summands(self, poly: Poly, depth: int) -> Signs:
        """A sum has the sign of its summand. Opening two sums gives Lagrange's identity."""
        groups: dict[tuple[tuple[str, int], ...], Poly] = {}
        for monomial, coefficient in poly:
            key = _sums(monomial)
            groups[key] = groups.get(key, poly.ring.zero) + Poly(poly.ring, {monomial: coefficient})
        if len(groups) > 1:
            found = Signs.ZERO
            for group in sorted(groups.values(), key=len):
                if found != Signs.ANY:
                    found = plus(found, self.search(group, depth))
            if found != Signs.ANY:
                return found
        for term in _summands(poly):
            found = self.search(term, depth)
            if Signs.NONZERO not in found:
                return found
        return Signs.ANY


def _summands(poly: Poly) -> Iterator[Poly]:
    """Polynomials in new indices, each of which sums to this one."""
    for size in _outer_sizes(poly):
        i, j = poly.ring.fresh(size), poly.ring.fresh(size)
        counts = {dict(_sums(monomial)).get(size, 0) for monomial in poly.terms}
        if max(counts) > 1:
            pair = summand(summand(poly, i), j)
            yield (pair + pair.rename({i: j, j: i})) / 2
        yield summand(poly, i)
        if 0 in counts:
            yield from (summand(poly, i, at) for at in poly.free if at.size == size)


def _sums(monomial: Monomial) -> tuple[tuple[str, int], ...]:
    """How many sums of each size the term has."""
    sizes = Counter(i.size for atom, power in monomial for i in atom.bound * int(power))
    return tuple(sorted(sizes.items()))


def _outer_sizes(poly: Poly) -> list[str]:
    """The sizes of its sums, first those that hold a denominator or a threshold."""
    factors = [factor for atom in poly.atoms if atom.bound for factor in atom.factors]
    factors.sort(key=lambda factor: factor.power > 0 and factor.head.kind not in PIECEWISE)
    bound = {index for atom in poly.atoms for index in atom.bound}
    return list(dict.fromkeys(i.size for factor in factors for i in factor.indices if i in bound))


def _of_einsum(expr: Expr, args: list[Signs]) -> Signs:
    copies = Counter(zip(expr.args, expr.data[0], args, strict=True))
    term = reduce(times, (raised(signs, count) for (_, _, signs), count in copies.items()))
    return plus(term, term) if set("".join(expr.data[0])) - set(expr.data[1]) else term


def _of_power(expr: Expr, base: Signs) -> Signs:
    exponent = expr.args[1].value
    if exponent is None:
        known = {Signs.POSITIVE: Signs.POSITIVE}.get(base, Signs.NONNEGATIVE)
        return known if base in Signs.NONNEGATIVE else Signs.ANY
    if not exponent:
        return Signs.POSITIVE
    return raised(base, exponent) if exponent.denominator == 1 else magnitude(base)
