"""Splitting on the values of labels and indicators."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gradproof._kernel.atoms import Atom, Head, Index, Rational
from gradproof._kernel.polynomials import Poly
from gradproof._kernel.rewriting import settle

_SPLIT_ATOMS = 8  # with more indicators than this, an argument is kept whole


class Case(NamedTuple):
    guard: Poly  # 1 in this case, else 0
    polys: tuple[Poly, ...]
    classes: tuple[Index, ...]  # new indices: there is one such case for each of their values


def by_cases(function: Callable[..., Poly], *args: Poly) -> Poly:
    """f(y a + (1 - y) b) as y f(a) + (1 - y) f(b), so that no head hides a label."""
    return args[0].ring.total(
        (guard * function(*polys)).sum(classes) for guard, polys, classes in cases(*args)
    )


def cases(*polys: Poly) -> Iterator[Case]:
    return _split(Case(polys[0].ring.one, polys, ()))


def _split(case: Case) -> Iterator[Case]:
    guard, polys, classes = case
    ring = guard.ring
    polys = tuple(poly if _is_plain_product(poly) else settle(poly) for poly in polys)
    atoms = list(dict.fromkeys(atom for poly in polys for atom in poly.atoms))
    rows = [row for atom in atoms if atom.bound for row in atom.rows]
    labels = [atom for atom in atoms if atom.head and atom.head.idempotent]
    if rows:
        head, row = rows[0]
        chosen = ring.fresh(head.params[-1].size)
        picked = tuple(with_class(poly, head, row, chosen) for poly in polys)
        hot = ring.apply(head, (*row, chosen))
        yield from _split(Case(guard * hot, picked, (*classes, chosen)))
    elif 0 < len(labels) <= _SPLIT_ATOMS:
        label = ring.product({labels[0]: 1})
        ring.rely_on(label.heads[0])
        for value, holds in ((1, guard * label), (0, guard * (1 - label))):
            if holds:
                fixed = tuple(with_value(poly, labels[0], value) for poly in polys)
                yield from _split(Case(holds, fixed, classes))
    else:
        yield Case(guard, polys, classes)


def _is_plain_product(poly: Poly) -> bool:
    """Whether it is already in factored form, with no label folded away in it."""
    heads = [atom.head for atom in poly.atoms]
    return len(poly) == 1 and all(
        head and not any(inner.idempotent for inner in head.inside) for head in heads
    )


def with_value(poly: Poly, label: Atom, value: int) -> Poly:
    fixed = poly.map(lambda atom, _: poly.ring.one * value if atom is label else None)
    same_index = value and label.kind == "delta"
    return fixed.rename({label.indices[1]: label.indices[0]}) if same_index else fixed


def with_class(poly: Poly, head: Head, row: tuple[Index, ...], chosen: Index) -> Poly:
    """The value when this row of a one-hot symbol has its 1 at `chosen`."""
    ring = poly.ring
    ring.rely_on(head)

    def image(atom: Atom, power: Rational) -> Poly | None:
        if (head, row) not in atom.rows:
            return None
        if atom.head:
            return ring.delta(atom.indices[-1], chosen)
        summand, names = ring.open(atom, atom.bound)
        return summand.map(image).sum(names.values()) ** int(power)

    return poly.map(image)
