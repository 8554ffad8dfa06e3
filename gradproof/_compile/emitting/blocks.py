"""Computes sums over the samples a block of rows at a time.

Memory then does not grow with the samples, and a block that was read for the scores is still in
the cache for the gradient.

| `op`   | `args`                  | Meaning                                             |
|--------|-------------------------|-----------------------------------------------------|
| rows   |                         | the slice of the current block                      |
| block  | array, rows             | those rows, along the axis `data`                   |
| loop   | count, width, summands  | one pass over `count` rows of about `width` numbers |
| summed | loop                    | the total of its summand number `data`              |
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from gradproof._calculus.build import add, mul
from gradproof._compile.internal import function_named
from gradproof._compile.tensors.entries import REDUCTIONS, SOFTMAXES
from gradproof._expression.nodes import Expr, node, size, symbols, walk, with_args
from gradproof._expression.operations import arrays
from gradproof._expression.sizes import Size

ROWS = node("rows", (), ())
_VIEWS = ("transpose", "expand")
_SUMS = ("matmul", "einsum", "sum", "gram", "grams")
_TEMPORARIES = 5  # about how many computed arrays are alive at once
_FEW_ROWS = 1_024


def in_blocks(results: Sequence[Expr], for_cache: bool) -> dict[Expr, Expr]:
    """What each node becomes. Without `for_cache`, there are loops only to bound the memory."""
    shapes = [each.shape for each in symbols(*results) if each.ndim > 1]
    inner = {extent for shape in shapes for extent in shape[1:]}
    for samples in dict.fromkeys(sorted((shape[0] for shape in shapes), key=inner.__contains__)):
        if not isinstance(samples, int) or samples > _FEW_ROWS:
            plan = _Plan(results, samples)
            if loops := [sums for sums in plan.passes() if plan.pays(sums, for_cache)]:
                return plan.applied(loops)
    return {part: part for part in walk(*results)}


class _Plan:
    def __init__(self, results: Sequence[Expr], samples: Size) -> None:
        self._samples = samples
        self._nodes = walk(*results)
        self._sums = [part for part in self._nodes if self._reduces(part)]
        # A node is computed block by block unless something needs all of it at once.
        self._blocked = {part for part in self._nodes if self._is_row_wise(part)} - set(results)
        self._stage: dict[Expr, int] = {}
        for part in self._nodes:
            waits = (self._stage[arg] + self._reduces(arg) for arg in part.args)
            self._stage[part] = max(waits, default=0)
        self._keep_whole()

    def _keep_whole(self) -> None:
        readers: dict[Expr, set[int | None]] = {part: set() for part in self._nodes}
        for part in reversed(self._nodes):
            again = len(readers[part]) > 1 and len(_width(part, self._samples)) < 2
            if None in readers[part] or again:
                self._blocked.discard(part)
            own: set[int | None] = {self._stage[part] if self._reduces(part) else None}
            for arg in part.args:
                readers[arg] |= readers[part] if part in self._blocked else own

    def _has_rows(self, part: Expr) -> bool:
        counts = [arg.shape.count(self._samples) for arg in part.args]
        return max(counts, default=0) == 1

    def _reduces(self, part: Expr) -> bool:
        is_sum = part.op in _SUMS and all(arg.op != "basis" for arg in part.args)  # else one row
        return is_sum and self._has_rows(part) and self._samples not in part.shape

    def _is_row_wise(self, part: Expr) -> bool:
        if not self._has_rows(part) or part.shape.count(self._samples) != 1:
            return False
        softmax = part.args[1] if part.op == "centred" else part
        if softmax.op in (*SOFTMAXES, *REDUCTIONS):
            return all(softmax.args[0].shape[axis] != self._samples for axis in softmax.data.axes)
        return bool(function_named(part.op)) or part.op in _VIEWS or part.op in _SUMS

    def passes(self) -> list[list[Expr]]:
        """The sums, in groups that do not wait for each other."""
        stages = sorted({self._stage[part] for part in self._sums})
        return [[part for part in self._sums if self._stage[part] == stage] for stage in stages]

    def _inside(self, sums: Sequence[Expr]) -> list[Expr]:
        """What a loop computes, and the arrays that it slices."""
        found = walk(*sums, into=lambda p: p.args if p in sums or p in self._blocked else ())
        return [part for part in found if part in sums or self._samples in part.shape]

    def _temporaries(self, sums: Sequence[Expr]) -> list[tuple[Size, ...]]:
        computed = (p for p in self._inside(sums) if p in self._blocked and p.op not in _VIEWS)
        return list(dict.fromkeys(filter(None, (_width(p, self._samples) for p in computed))))

    def pays(self, sums: Sequence[Expr], for_cache: bool) -> bool:
        if any(part.op in ("gram", "grams") for part in sums):
            return True
        inside, temporaries = self._inside(sums), self._temporaries(sums)
        computed = [part for part in inside if part in self._blocked or part in sums]
        built = [_viewed(part) for part in inside if part not in computed]
        widest = max((part.ndim - 1 for part in built if part.op != "symbol"), default=0)
        if any(len(each) > max(widest, 1) for each in temporaries):
            return True
        if widest:  # arrays as large exist in any case
            return False
        products = (part for part in computed if part.op == "matmul")
        reads = Counter(a for p in products for a in {_viewed(arg) for arg in p.args} if a.ndim > 1)
        return for_cache and (bool(temporaries) or max(reads.values(), default=0) > 1)

    def applied(self, loops: Sequence[Sequence[Expr]]) -> dict[Expr, Expr]:
        done: dict[Expr, Expr] = {}
        in_loop: dict[Expr, Expr] = {}
        loop_of = {part: sums for sums in loops for part in sums}

        def needs(part: Expr) -> list[Expr]:
            return [arg for each in loop_of.get(part, [part]) for arg in each.args]

        for part in walk(*self._nodes, into=needs):
            if part in loop_of and part not in done:
                done |= self._loop(loop_of[part], done, in_loop)
            elif part not in done:
                done[part] = with_args(part, map(done.__getitem__, part.args))
        return done | {part: new for part, new in in_loop.items() if part in self._blocked}

    def _loop(
        self, sums: Sequence[Expr], done: dict[Expr, Expr], in_loop: dict[Expr, Expr]
    ) -> dict[Expr, Expr]:
        inside = self._inside(sums)
        block: dict[Expr, Expr] = {}
        for part in inside:
            if part in sums or part in self._blocked:
                block[part] = with_args(part, (block.get(a) or done[a] for a in part.args))
                continue
            axis = part.shape.index(self._samples)
            if part.op == "softmax" and self._is_row_wise(
                part
            ):  # 1 - p and the like need its scores
                block[part] = with_args(part, [sliced(done[part].args[0], axis)])
            else:
                block[part] = sliced(done[part], axis)
        in_loop |= block
        loop = node(
            "loop", (size(self._samples), self._row_width(sums), *map(block.__getitem__, sums)), ()
        )
        return {part: node("summed", (loop,), part.shape, at) for at, part in enumerate(sums)}

    def _row_width(self, sums: Sequence[Expr]) -> Expr:
        """About how many numbers are alive for each row."""
        found = (_width(part, self._samples) for part in self._inside(sums) if part not in sums)
        widths = sorted(dict.fromkeys(filter(None, found)), key=str)
        computed = [each for each in self._temporaries(sums) if len(each) == 1]
        widest = (w for w in widths if not any(Counter(w) < Counter(other) for other in widths))
        return add(
            *(mul(_TEMPORARIES if w in computed else 1, arrays.count(w)) for w in widest),
            *[1] * (not widths),
        )


def _width(part: Expr, samples: Size) -> tuple[Size, ...]:
    return tuple(extent for extent in part.shape if extent not in (samples, 1))


def _viewed(part: Expr) -> Expr:
    return _viewed(part.args[0]) if part.op in _VIEWS else part


def sliced(array: Expr, axis: int) -> Expr:
    return node("block", (array, ROWS), array.shape, axis)
