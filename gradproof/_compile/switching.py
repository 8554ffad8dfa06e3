"""Moves a job from NumPy's code to fused code, once that repays compiling it.

The choice follows from the sizes and the job's own calls, never from a clock or from earlier
jobs, so that the same job gives the same bits each time.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from gradproof._compile.emitting.fusing.loops import is_costly, is_product
from gradproof._compile.emitting.fusing.rows import row_size
from gradproof._compile.function import CompiledFunction, compile_function
from gradproof._compile.internal import INTERNAL, function_named
from gradproof._compile.tensors.entries import SOFTMAXES
from gradproof._expression import sizes
from gradproof._expression.nodes import Expr, walk

Shapes = tuple[Any, ...]  # of each array; for a size, its value

# Seconds, from benchmarks/compiled.py: to compile a function, and each of its steps
_START, _STEP = 1.5, 0.02
# and what fused code saves for each entry of an array.
_PRODUCT, _PLAIN, _GRAM, _COSTLY = 0.15e-9, 1e-9, 2e-9, 10e-9


class Switch:
    """For one job, which is `expected` to call each of its functions this many more times."""

    def __init__(self, expected: int) -> None:
        self._expected = expected
        self._missed: dict[Hashable, float] = defaultdict(float)

    def target(self, function: Hashable, gain: float) -> str:
        """For the next call, which fused code would speed up by `gain` of its time to compile."""
        self._missed[function] += gain
        repays = self._missed[function] + self._expected * gain >= 1
        return "numba" if repays and _has_numba() else "numpy"

    def function(
        self, args: tuple[Expr, ...], exprs: tuple[Expr, ...], values: Sequence[Any]
    ) -> CompiledFunction:
        """The code to call with these values. It leaves a NaN for the caller to see to."""
        shapes = tuple(
            a if x.op == "size" else np.shape(a) for x, a in zip(args, values, strict=True)
        )
        plain = shared_function(args, exprs)
        target = self.target(exprs, gain_of(plain.results, args, shapes))
        return plain if target == "numpy" else shared_function(args, exprs, target)


@lru_cache(maxsize=256)
def shared_function(
    args: tuple[Expr, ...], exprs: tuple[Expr, ...], target: str = "numpy"
) -> CompiledFunction:
    """Equal sheets share their nodes, so a grid search compiles once."""
    return compile_function(args, exprs, target, refuses=False)


@lru_cache(maxsize=1_024)
def gain_of(results: tuple[Expr, ...], args: tuple[Expr, ...], shapes: Shapes) -> float:
    """What fused code saves in one call, over the time to compile it."""
    pairs = list(zip(args, shapes, strict=True))
    given = {x.name: value for x, value in pairs if x.op == "size"}
    axes = [axis for x, shape in pairs if x.shape for axis in zip(x.shape, shape, strict=False)]
    known, rows, saved = sizes.solved(axes, given), row_size(results), 0.0
    parts = walk(*results)
    for part in parts:
        if is_product(part) or part.op in ("gram", "grams"):
            each = _PRODUCT if is_product(part) else _GRAM
            shape = max((arg.shape for arg in part.args), key=len)
        elif part.op in (*SOFTMAXES, "centred", "norm", *INTERNAL) or is_costly(part):
            each, shape = _COSTLY, max(part.shape, part.args[0].shape, key=len)
        else:
            each, shape = _PLAIN, part.shape if function_named(part.op) else ()
        if rows in shape and known.keys() >= {*sizes.names(*shape)}:
            saved += each * math.prod(sizes.evaluated(extent, known) for extent in shape)
    return saved / (_START + _STEP * len(parts))


@cache
def _has_numba() -> bool:
    try:
        import numba
    except ImportError:  # also where it does not support this NumPy
        return False
    return not numba.config.DISABLE_JIT
