"""Canonical names for the bound indices of a sum: graph canonicalisation by colour refinement.

Any labelling is a renaming, so a fault here could lose a proof but never make a false one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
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
    return _least(factors, colours, spend)


def _least(
    factors: Sequence[Factor], colours: Colours, spend: Callable[[int], None], search: bool = True
) -> tuple[Factor, ...]:
    """The least labelling over all ways to break ties; without `search`, the first one."""
    classes = 0
    while classes < (classes := len(set(colours.values()))) < len(colours):
        spend(len(factors))
        colours = _refine(factors, colours)
    tied = [colour for colour, count in Counter(colours.values()).items() if count > 1]
    if not tied:
        return _labelled(factors, colours)
    splits = [
        _ranks({index: (colour, index != chosen) for index, colour in colours.items()})
        for chosen in colours
        if colours[chosen] == min(tied)
    ]
    if not search:
        return _least(factors, splits[0], spend, search=False)
    # Choices with equal first labellings are mirror images, so one of them is enough.
    distinct = {_least(factors, split, spend, search=False): split for split in splits}
    options = (_least(factors, split, spend) for split in distinct.values())
    return min(options, key=lambda option: [*map(_key, option)])


def _labelled(factors: Sequence[Factor], colours: Colours) -> tuple[Factor, ...]:
    names = {index: Index(BOUND, colour, index.size) for index, colour in colours.items()}
    renamed = (
        Factor(head, ordered(head, tuple(names.get(i, i) for i in indices)), power)
        for head, indices, power in factors
    )
    return tuple(sorted(renamed, key=_key))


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
