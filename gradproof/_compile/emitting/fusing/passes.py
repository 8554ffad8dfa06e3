"""Divides a function into passes over the rows, and what NumPy computes between them.

A pass waits for another if it needs a total over the rows, or all rows of an array at once.
Elementwise work is repeated in each pass that needs it, so that memory does not grow with the rows.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from gradproof._compile.emitting.blocks import ROWS, sliced
from gradproof._compile.emitting.code import code, verbatim
from gradproof._compile.emitting.fusing.loops import has_scalar_form
from gradproof._compile.emitting.fusing.primitives import Primitives
from gradproof._compile.emitting.fusing.rows import VIEWS, Cut, cut, row_size
from gradproof._compile.emitting.fusing.steps import Define, Pass
from gradproof._expression.nodes import Expr, size, symbols, walk, with_args
from gradproof._expression.sizes import Size


def fused(results: Sequence[Expr], names: Mapping[Expr, str], define: Define) -> dict[Expr, Expr]:
    """What the results become, and the parts that have `names`."""
    parts = walk(*results)
    if (rows := row_size(results)) is None:
        return {part: part for part in parts}
    primitives = Primitives()
    roots = primitives.results(results)
    plain = {part: primitives(part) for part in parts} | dict(zip(results, roots, strict=True))
    wishes = primitives.names | {plain[part]: names[part] for part in names if part in plain}
    done = _Plan(roots, rows).applied(wishes, symbols(*results)[0], define)
    return {part: done[new] for part, new in plain.items() if new in done}


class _Plan:
    def __init__(self, results: Sequence[Expr], rows: Size) -> None:
        self._rows = rows
        self._nodes = walk(*results)
        self._cuts: dict[Expr, Cut] = {}
        self._stages: dict[Expr, int] = {}
        for part in self._nodes:
            if found := cut(part, rows, self._cuts):
                self._cuts[part] = found
            waits = (
                self._stages[arg] + (arg in self._cuts and not is_by_rows)
                for arg, is_by_rows in self._reads(part)
            )
            self._stages[part] = max(waits, default=0)
        self._whole = self._kept_whole(results)

    def _reads(self, part: Expr) -> list[tuple[Expr, bool]]:
        """Each argument, and whether the same pass can compute the rows of it that are needed."""
        axes = self._cuts[part].args if part in self._cuts else [None] * len(part.args)
        return [
            (arg, axis is not None and arg in self._cuts and self._cuts[arg].axis == axis)
            for arg, axis in zip(part.args, axes, strict=True)
        ]

    def _kept_whole(self, results: Sequence[Expr]) -> set[Expr]:
        """What outlives its pass: the totals, and arrays that are needed whole or again."""
        whole = set(results)
        passes: dict[Expr, set[int]] = {part: set() for part in self._nodes}
        # In single precision a stored number is rounded, and a maximum must meet it again exactly.
        rounded = {arg for part in self._nodes if part.op == "peak" for arg in part.args}
        for part in reversed(self._nodes):
            is_view = part.op in VIEWS
            is_dear = not (has_scalar_form(part) or is_view) and part.ndim < 3
            if part in rounded and is_view:
                rounded.add(part.args[0])
            if len(passes[part]) > 1 and (is_dear or part in rounded):
                whole.add(part)
            if part in whole and is_view:
                whole.add(part.args[0])
            wanting = {self._stages[part]} if part in whole and not is_view else passes[part]
            for arg, is_by_rows in self._reads(part):
                if is_by_rows:
                    passes[arg] |= wanting
                else:
                    whole.add(arg)
        return {part for part in whole if part in self._cuts and part.op not in VIEWS}

    def applied(self, names: Mapping[Expr, str], like: Expr, define: Define) -> dict[Expr, Expr]:
        done: dict[Expr, Expr] = {}
        in_blocks: dict[Expr, Expr] = {}
        for stage in range(1 + max(self._stages.values())):
            parts = [part for part in self._nodes if self._stages[part] == stage]
            for part in parts:
                done[part] = with_args(part, map(done.__getitem__, part.args))
            ends = [part for part in parts if part in self._whole]
            local, axes = self._block(ends, done, like)
            wishes = {new: names[part] for part, new in local.items() if part in names}
            work = Pass([*dict.fromkeys(local.values())], axes, wishes, define)
            if work.pays:
                totals = work.run([local[end] for end in ends], self._rows, like)
                in_blocks |= {
                    part: work.done[new] for part, new in local.items() if new in work.done
                }
                for part in parts:
                    args = map(done.__getitem__, part.args)
                    done[part] = totals[local[part]] if part in ends else with_args(part, args)
        return done | {part: new for part, new in in_blocks.items() if part not in self._whole}

    def _block(
        self, ends: Sequence[Expr], done: Mapping[Expr, Expr], like: Expr
    ) -> tuple[dict[Expr, Expr], dict[Expr, int]]:
        """What a pass computes, as nodes on a block of rows, and the axis of the rows in each."""

        def computed(part: Expr) -> list[Expr]:
            reads = (arg for arg, is_by_rows in self._reads(part) if is_by_rows)
            return [arg for arg in reads if arg in ends or arg not in self._whole]

        local: dict[Expr, Expr] = {}
        axes: dict[Expr, int] = {}
        for part in walk(*ends, into=computed):
            args, own = [], self._cuts[part]
            for (arg, is_by_rows), axis in zip(self._reads(part), own.args, strict=True):
                if axis is None:
                    args.append(done[arg])
                else:
                    args.append(
                        local[arg] if is_by_rows and arg in local else _rows(done[arg], axis, like)
                    )
                    axes[args[-1]] = axis
            local[part] = with_args(part, args)
            if part.op == "diag":
                local[part] = code("$xp.diagonal({0}, {1}.start)", part.shape, *args, ROWS)
            if own.axis is not None:
                axes[local[part]] = own.axis
        return local, axes


def _rows(array: Expr, axis: int, like: Expr) -> Expr:
    if array.op == "eye" and axis == 0:
        template = "$xp.eye({0}.stop - {0}.start, {1}, {0}.start, {2:atom}.dtype)"
        return verbatim(template, array.shape, ROWS, size(array.shape[1]), like, stem="identity")
    if array.op == "transpose":
        return with_args(array, [sliced(array.args[0], array.data[axis])])
    return sliced(array, axis)
