"""Identities between inverses that no leading term reveals."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from gradproof._kernel.atoms import Atom, Head, Index, Signs
from gradproof._kernel.facts import factored_signs, learn
from gradproof._kernel.matrices import (
    Matrix,
    axis,
    body_of_inverse,
    determinant,
    inverse,
    pivots,
    separate,
)
from gradproof._kernel.polynomials import Poly
from gradproof._kernel.special import substitute


def equivalents(poly: Poly) -> Iterator[Poly]:
    """Polynomials that are zero only if this one is, each with one inverse less."""
    heads = dict.fromkeys(inner for head in poly.heads for inner in (head, *_sorted(head.inside)))
    matrices = {head.body.key: head for head in heads if head.axes and head.body is not None}
    for head in matrices.values():
        if matrix := body_of_inverse(head):
            yield from _by_woodbury(poly, head, matrix)
    for head in poly.heads:
        if head.kind == "inverse" and (matrix := body_of_inverse(head)):
            yield from _multiplied_through(poly, head, matrix)


def _sorted(heads: frozenset[Head]) -> list[Head]:
    return sorted(heads, key=lambda head: head.serial)


def _multiplied_through(poly: Poly, head: Head, matrix: Matrix) -> Iterator[Poly]:
    """M P is zero only if P is. It helps where a free index of P sits on the inverse of M."""
    ring = poly.ring
    reads = (
        factor.indices for atom in poly.atoms for factor in atom.factors if factor.head is head
    )
    ends = {(side, index): None for indices in reads for side, index in enumerate(indices)}
    for side, index in ends:
        if index in poly.free:
            inner = ring.fresh(index.size)
            entry = matrix.at(inner, index) if side else matrix.at(index, inner)
            result = (entry * poly.rename({index: inner})).sum([inner])
            yield result


def _by_woodbury(poly: Poly, head: Head, matrix: Matrix) -> Iterator[Poly]:
    """With M = A + U C V and N = inv(C) + V inv(A) U, write inv(M) and det(M) through N.

    Push-through, Sherman-Morrison and the determinant lemma are cases of it. It is used when N
    is a scalar, or when the claim inverts N too.
    """
    ring = poly.ring
    for monomial, coefficient in matrix.entry:
        update = Poly(ring, {monomial: coefficient})
        a = Matrix(matrix.entry - update, matrix.rows, matrix.columns)
        for u, c, v in _as_products(update, matrix) if a.entry and _is_regular(a) else ():
            if not _is_regular(c):
                continue
            n = inverse(c) + v @ inverse(a) @ u
            if n.rows == "1":
                learn(n.entry, Signs.NONZERO)  # det(M) = det(A) det(C) N
            if _is_regular(n) and not any(head.body is h.body for p in pivots(n) for h in p.heads):
                inverted = inverse(a) + -(inverse(a) @ u @ inverse(n) @ v @ inverse(a))
                volume = determinant(a) * determinant(c) * determinant(n)
                yield _replaced(poly, head, inverted, volume)


def _replaced(poly: Poly, head: Head, inverted: Matrix, volume: Poly) -> Poly:
    assert head.body is not None
    key = (head.axes, head.body.key)
    heads = [found for kind in ("inverse", "det") if (found := poly.ring.heads.get((kind, key)))]

    def image(atom: Atom) -> Poly | None:
        if atom.head not in heads:
            return None
        return inverted.at(*atom.indices) if atom.indices else volume

    return substitute(poly, heads, image)


def _is_regular(matrix: Matrix) -> bool:
    return all(Signs.ZERO not in factored_signs(pivot) for pivot in pivots(matrix))


def _as_products(term: Poly, matrix: Matrix) -> Iterator[tuple[Matrix, Matrix, Matrix]]:
    """Ways to write one term as U C V with a square C."""
    ring, (row, column) = term.ring, matrix.axes
    left, right = separate(term, column)
    if row not in right.free:
        one = axis(0, "1")
        yield Matrix.of(left, row, one), Matrix(ring.one, "1", "1"), Matrix.of(right, one, column)
        return
    identity = Matrix(ring.delta(row, column), row.size, row.size)
    yield identity, Matrix(term, row.size, row.size), identity
    for atom in [atom for atom in term.atoms if row in atom.free and column in atom.free]:
        rest = term.map(lambda other, _, atom=atom: ring.one if other is atom else None)  # type: ignore[misc]
        for first, second in product(atom.bound, repeat=2):
            if first.size == second.size and dict(next(iter(term.terms)))[atom] == 1:
                summand, names = ring.open(atom, (first, second))
                yield from _cut(rest * summand, (row, names[first], names[second], column))


def _cut(term: Poly, indices: tuple[Index, ...]) -> Iterator[tuple[Matrix, Matrix, Matrix]]:
    row, first, second, column = indices
    ring = term.ring
    if len(term) != 1:
        return
    rest, v = separate(term, column)
    c, u = separate(rest, row)
    if not (set(u.free) <= {row, first} and set(v.free) <= {second, column}):
        return
    outer = Matrix.of(u, row, first), Matrix.of(v, second, column)
    if first != second:
        yield outer[0], Matrix.of(c, first, second), outer[1]
        return
    other = ring.fresh(first.size)
    unit = ring.delta(first, other)
    yield outer[0], Matrix.of(c * unit, first, other), outer[1]
    yield Matrix.of(u * c, row, first), Matrix.of(unit, first, other), outer[1]
