"""Guess the scalar by which two arrays differ, from their values at a few points."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import combinations, islice

import numpy as np

from gradproof._calculus.build import product
from gradproof._expression.nodes import Expr, size, size_names, walk
from gradproof._refute.balls import Floats

Values = Sequence[Floats]  # one array for each point

_SCALARS = 12
_GUESSES = 2
_TOLERANCE = 1e-9
_WEIGHTS = (1.0, math.e, math.pi)  # unrelated, so that different scalars get different keys


def scalars(*exprs: Expr) -> list[Expr]:
    """What a factor may be made of: sizes, scalar symbols, and then other scalar parts."""
    parts = [part for part in walk(*exprs) if not part.shape and part.value is None]
    plain = ("mul", "div", "neg", "pow", "grad")  # products of the others, or costly
    others = sorted((part for part in parts if part.op not in plain), key=lambda p: bool(p.args))
    found = dict.fromkeys([*map(size, size_names(*exprs)), *others])
    return [part for part in found if part not in exprs][:_SCALARS]


def agree(first: Values, second: Values) -> bool:
    return all(
        np.abs(a - b).max() <= _TOLERANCE * np.abs(a).max()
        for a, b in zip(first, second, strict=False)
    )


def factors(target: Values, base: Values, pool: Mapping[Expr, Values]) -> Iterator[Expr]:
    """Products of a rational and powers of `pool` that seem to take `base` to `target`."""
    ratios = [
        float(np.sum(a * b) / np.sum(b * b)) if b.any() else math.nan
        for a, b in (np.broadcast_arrays(*pair) for pair in zip(target, base, strict=True))
    ]
    if not ratios or not all(0 < abs(ratio) < math.inf for ratio in ratios):
        return
    if agree(target, [ratio * b for ratio, b in zip(ratios, base, strict=True)]):
        yield from islice(_products(ratios, pool), _GUESSES)


def _products(ratios: Sequence[float], pool: Mapping[Expr, Values]) -> Iterator[Expr]:
    options = [
        (part, Fraction(exponent), exponent * _key([float(value) for value in values]))
        for part, values in pool.items()
        if all(0 < abs(value) < math.inf for value in values)
        for exponent in ((1, -1) if part.args else (1, -1, 2, -2, 0.5, -0.5))
    ]
    wanted = _key(ratios)
    for count in range(4):
        for chosen in combinations(options, count):
            if abs(sum(option[2] for option in chosen) - wanted) < _TOLERANCE:
                powers = {part: exponent for part, exponent, _ in chosen}
                rest = math.prod(float(pool[part][0]) ** float(k) for part, k in powers.items())
                if isinstance(rest, float | int) and (coefficient := _rational(ratios[0] / rest)):
                    yield product(coefficient, powers)


def _key(values: Sequence[float]) -> float:
    """Adds when scalars multiply, and is 0 for a constant."""
    logs = [math.log(abs(value)) for value in values]
    return sum(weight * (log - logs[0]) for weight, log in zip(_WEIGHTS, logs, strict=False))


def _rational(value: float) -> Fraction | None:
    """A fraction with a small denominator, or a short decimal."""
    for guess in (Fraction(value).limit_denominator(2_000), Fraction(f"{value:.12e}")):
        if abs(guess - value) <= 4e-15 * abs(value):
            return guess
    return None
