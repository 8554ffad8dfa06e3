"""What a script states in SymPy, and the blocks that each statement becomes once it is checked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import sympy as sp

from gradproof._api.claims import check
from gradproof._api.topic import blocks, exposition
from gradproof._checking.counting import is_counting
from gradproof._expression.claims import IllShaped
from gradproof._expression.nodes import Expr
from gradproof._printing.sympy_names import Sympy
from gradproof._read.sympy_claims import read_claim, sides
from gradproof._read.sympy_reader import Reader


@dataclass(frozen=True)
class Given:
    names: tuple[Sympy, ...]


@dataclass(frozen=True)
class Objective:
    f: Sympy
    x: Sympy


@dataclass(frozen=True)
class Assertion:
    title: blocks.Prose
    left: Sympy
    right: Sympy | None
    is_mistake: bool


Entry = Given | Objective | Assertion | blocks.Block


def checked(entries: Iterable[Entry]) -> Iterator[blocks.Block]:
    """Each symbol and definition is shown once, just before it is first needed."""
    known: set[Expr] = set()
    for entry in entries:
        match entry:
            case Given(names):
                yield from exposition.introductions(map(Reader(*names).array, names), known)
            case Objective(f, x):
                reader = Reader(f, x)
                pair = reader.array(f), reader.variable(x)
                yield from exposition.introductions(pair, known)
                taken = [part.name for part in known]
                yield from exposition.derivatives(*pair, reader.vocabulary.names, sorted(taken))
            case Assertion():
                yield from _asserted(entry, known)
            case _:
                yield entry


def _asserted(entry: Assertion, known: set[Expr]) -> Iterator[blocks.Block]:
    left, right, _ = sides(entry.left, entry.right, "==")
    if right is not None and is_counting(left, right):
        formula = blocks.Formula(f"{sp.latex(left)} = {sp.latex(right)}", f"{left} == {right}")
    else:
        claim, _ = read_claim(entry.left, entry.right)
        yield from exposition.introductions(() if isinstance(claim, IllShaped) else claim.exprs, known)
        formula = exposition.claim_formula(claim)
    result = check(entry.left, entry.right)
    yield exposition.statement(entry.title, formula, result, entry.is_mistake)
