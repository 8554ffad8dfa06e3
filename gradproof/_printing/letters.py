"""Letters for indices. None is a name of the sheet, or hides the letter of an enclosing index."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from gradproof._expression.nodes import Expr, size_names, walk
from gradproof._expression.operations.unknowns import unknowns
from gradproof._expression.sizes import Size
from gradproof._indexed.index import Index
from gradproof._printing.entries import BINDERS
from gradproof._printing.notation import current_spellings, lookalikes
from gradproof._printing.text import shown_args

_ALPHABET = "ijklabcrstuvpq"


def names_in(*roots: Expr) -> list[str]:
    named = [p.name for p in walk(*roots) if p.op in ("symbol", "named")]
    return named + [function.name for function in unknowns(*roots)] + size_names(*roots)


def free_letters(names: Iterable[str]) -> Iterator[str]:
    """Endless, and clear of the names and of their subscripts."""
    taken = {piece for name in names for piece in name.split("_")}
    for primes in count():
        yield from (letter + "'" * primes for letter in _ALPHABET if primes or letter not in taken)


def choose_letters(roots: Sequence[Expr], names: Iterable[str]) -> dict[Index, str]:
    """A letter for each index. An axis keeps one letter throughout, where it can."""
    taken = [*names, *names_in(*roots)]
    taken += [each for name in {*taken, *current_spellings()} for each in lookalikes(name)]
    parts = walk(*roots, into=shown_args)
    indexed = [part for part in reversed(parts) if part.op in ("entry", *BINDERS)]
    found = [each for part in indexed for each in part.data if isinstance(each, Index)]
    free = sorted({each: None for each in found if isinstance(each.key, int)}, key=lambda i: i.key)
    usual = _usual_letters(roots, free, found, taken)
    rivals = _rivals(indexed)
    letters: dict[Index, str] = {}
    for index in dict.fromkeys([*free, *found]):
        used = {letters.get(other) for other in (*free, *rivals.get(index, ()))}
        letter, spare = usual[index.size], free_letters(taken)
        while letter in used:
            letter = next(each for each in spare if each not in usual.values())
        letters[index] = letter
    return letters


def _rivals(indexed: Sequence[Expr]) -> dict[Index, list[Index]]:
    """For each bound index, those whose scope it shares."""
    rivals: dict[Index, list[Index]] = {}
    binders = [part for part in indexed if part.op in BINDERS]
    for binder in binders:
        inside = walk(binder, into=shown_args)
        for inner in (i for part in inside if part.op in BINDERS for i in part.data):
            for outer in binder.data:
                rivals.setdefault(outer, []).append(inner)
                rivals.setdefault(inner, []).append(outer)
    return rivals


def _usual_letters(
    roots: Sequence[Expr], free: Sequence[Index], found: Sequence[Index], taken: Sequence[str]
) -> dict[Size, str]:
    """The letter of each size: i for rows of data, and k for K."""
    matrices = [part for part in walk(*roots) if part.op == "symbol" and part.ndim > 1]
    rows = {matrix.shape[0] for matrix in matrices} - {matrix.shape[-1] for matrix in matrices}
    outputs = [index.size for index in free]
    sizes = list(dict.fromkeys([*outputs, *(index.size for index in found)]))
    sizes.sort(key=lambda size: (size not in rows, size in outputs and size in rows))
    usual: dict[Size, str] = {"K": "k"} if "K" in sizes and "k" not in taken else {}
    letters = free_letters([*taken, *usual.values()])
    return usual | {size: next(letters) for size in sizes if size not in usual}
