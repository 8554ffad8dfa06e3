"""Canonical names for the bound indices of a sum: graph canonicalisation by colour refinement.

Any labelling is a renaming, so a fault here could lose a proof but never make a false one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from gradproof._kernel.atoms import BOUND, Factor, Index, ordered

Colours = dict[Index, int]


def connected(factors: Sequence[Factor], through: Collection[Index]) -> list[list[Factor]]:
    """The factors, grouped by chains of shared indices of `through`."""
    groups: list[tuple[set[Index], list[Factor]]] = []
    for factor in factors:
        indices, members = {index for index in factor.indices if index in through}, [factor]
        for group in [group for group in groups if not indices.isdisjoint(group[0])]:
            groups.remove(group)
            indices, members = indices | group[0], group[1] + members
        groups.append((indices, members))
    return [members for _, members in groups]


def canonical(
    factors: Sequence[Factor], bound: Collection[Index], spend: Callable[[int], None]
) -> tuple[Factor, ...]:
    indices = dict.fromkeys(i for factor in factors for i in factor.indices if i in bound)
    colours = _ranks({index: index.size for index in indices})
    return min(_labellings(factors, colours, spend), key=lambda each: [*map(_key, each)])


def _labellings(
    factors: Sequence[Factor], colours: Colours, spend: Callable[[int], None]
) -> Iterator[tuple[Factor, ...]]:
    classes = 0
    while classes < (classes := len(set(colours.values()))) < len(colours):
        spend(1 + len(factors) // 3)
        colours = _refine(factors, colours)
    tied = [colour for colour, count in Counter(colours.values()).items() if count > 1]
    if tied:
        for chosen in [index for index in colours if colours[index] == min(tied)]:
            split = _ranks({index: (colour, index != chosen) for index, colour in colours.items()})
            yield from _labellings(factors, split, spend)
        return
    names = {index: Index(BOUND, colour, index.size) for index, colour in colours.items()}
    renamed = (
        Factor(head, ordered(head, tuple(names.get(i, i) for i in indices)), power)
        for head, indices, power in factors
    )
    yield tuple(sorted(renamed, key=_key))


def _refine(factors: Sequence[Factor], colours: Colours) -> Colours:
    seen: dict[Index, list[Any]] = {index: [] for index in colours}
    for head, indices, power in factors:
        coloured = [Index(BOUND, colours[i], "") if i in colours else i for i in indices]
        for index in colours.keys() & indices:
            view = (
                Index(BOUND, -1, "") if i == index else colour
                for i, colour in zip(indices, coloured, strict=True)
            )
            seen[index].append((head.serial, ordered(head, tuple(view)), power))
    return _ranks({index: (colours[index], sorted(seen[index])) for index in colours})


def _ranks(keys: dict[Index, Any]) -> Colours:
    order = sorted(keys.values())
    return {index: order.index(key) for index, key in keys.items()}


def _key(factor: Factor) -> tuple[Any, ...]:
    return factor.head.serial, factor.indices, factor.power
