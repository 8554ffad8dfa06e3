"""The evidence for a verdict, typeset."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gradproof._api.topic.blocks import Note, Prose, escaped
from gradproof._checking.result import Result
from gradproof._expression.claims import Claim, Conjunction, Given, Optimiser, Optimum, Semidefinite
from gradproof._printing.notation import symbol_latex
from gradproof._printing.phrases import joined, pieces

_SIDE = 4  # entries along an axis of an array that is typeset
_TYPESET = {"sizes", "values", "left", "right", "ends", "claimed"}  # the keys of a counterexample


class _Unwieldy(Exception):
    """A counterexample that reads better in the checker's own sentence."""


def typeset(words: str) -> Prose:
    """A sentence from the engine, with its formulas as maths."""
    runs = (f"${latex()}$" if latex else escaped(text) for text, latex in pieces(words))
    return "".join(runs).replace("$ = $", " = ")


def notes(
    result: Result, claim: Claim | Conjunction | None, given: Sequence[str] = ()
) -> Iterator[Note]:
    yield from note("Assuming", "; ", given)
    yield from note("Finding", " ", [result.reason])
    yield from assumptions(each for each in result.conditions if each not in given)
    yield from (each._replace(folds=True) for each in note("Because", " ", result.certificate))
    if result.counterexample:
        try:
            example = _counterexample(result.counterexample, claim)
        except _Unwieldy:
            example = escaped(f"{result.example}.")
        yield Note("Counterexample", result.example, example)


def assumptions(conditions: Iterable[str]) -> Iterator[Note]:
    return note("Using", "; ", conditions)


def note(label: str, separator: str, sentences: Iterable[str]) -> Iterator[Note]:
    if words := joined(separator, sentences):
        yield Note(label, str(words), typeset(words))


def _counterexample(found: Mapping[str, Any], claim: Claim | Conjunction | None) -> Prose:
    """From its JSON form."""
    inner = claim.claim if isinstance(claim, Given) else claim
    has_tuple = isinstance(inner, Optimiser) and len(inner.points) > 1
    if has_tuple or isinstance(inner, Optimum | Semidefinite) or not set(found) <= _TYPESET:
        raise _Unwieldy
    left, right = _array(found["left"]), _array(found["right"])
    if left == right:  # they differ past the digits shown
        raise _Unwieldy
    point = {**found["sizes"], **found["values"]}
    if "ends" in found:
        point = {name: value for name, value in point.items() if name not in found["ends"][0]}
        first, second = map(_assignments, found["ends"])
        finding = (
            f"midway between {first} and {second} the value is ${left}$, but the mean of the "
            f"values at those ends is ${right}$."
        )
    elif isinstance(inner, Optimiser):
        kind = "minimiser" if inner.problem.sense > 0 else "maximiser"
        finding = f"the objective is ${right}$, but at the claimed {kind} "
        finding += f"${_array(found['claimed'])}$ it is ${left}$."
    else:
        finding = f"the left side is ${left}$ and the right side is ${right}$."
    return f"At {_assignments(point)}, {finding}" if point else finding[0].upper() + finding[1:]


def _assignments(values: Mapping[str, Any]) -> Prose:
    """With every digit, so that the reader can check the very same point."""
    return ", ".join(
        f"${symbol_latex(name)} = {_array(value, '')}$" for name, value in values.items()
    )


def _array(value: Any, precision: str = ".6g") -> str:
    """A vector is a tuple, so that it keeps to its line of text."""
    array = np.array(value, object)
    if array.ndim > 2 or max(array.shape, default=0) > _SIDE:
        raise _Unwieldy
    rows = [[_number(entry, precision) for entry in row] for row in np.atleast_2d(array)]
    if array.size == 1:
        return rows[0][0]
    if array.ndim == 1:
        return f"({', '.join(rows[0])})"
    return r"\begin{bmatrix} " + r" \\ ".join(map(" & ".join, rows)) + r" \end{bmatrix}"


def _number(value: float | str, precision: str) -> str:
    if isinstance(value, str):  # too large or too small for a float
        raise _Unwieldy
    digits, _, exponent = format(value, precision).partition("e")
    return rf"{digits} \cdot 10^{{{int(exponent)}}}" if exponent else digits
