"""One pass over the rows: a function of a block, in which kernels and NumPy take turns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from gradproof._compile.emitting.blocks import ROWS, sliced
from gradproof._compile.emitting.code import verbatim
from gradproof._compile.emitting.fusing.kernels import Kernel
from gradproof._compile.emitting.fusing.loops import has_loop, is_costly, levels, operands
from gradproof._compile.emitting.fusing.primitives import is_elementwise
from gradproof._compile.emitting.fusing.rows import VIEWS, width
from gradproof._compile.emitting.statements import call, item, stem
from gradproof._expression import sizes
from gradproof._expression.nodes import Expr, node, number, size, with_args
from gradproof._expression.sizes import Size

Define = Callable[[Kernel], str]  # adds it to the module, and gives its name
_COSTLY = 12  # about how many additions take as long as an exponential


class Pass:
    """`parts` are in order. `axes` has the axis of the rows in those and in their arguments."""

    def __init__(
        self,
        parts: Sequence[Expr],
        axes: Mapping[Expr, int],
        names: Mapping[Expr, str],
        define: Define,
    ) -> None:
        self._axes, self._names, self._define = axes, names, define
        self._parts = set(parts)
        self._steps = [part for part in parts if part.op != "expand"]
        looped = {part for part in self._steps if has_loop(part, axes)}
        level = levels(self._steps, lambda arg, part: arg in looped and part not in looped)
        groups = (
            [part for part in self._steps if part in looped and level[part] == at]
            for at in sorted(set(level.values()))
        )
        self._groups = [group for group in groups if _repays_compiling(group, axes)]
        self._group_of = {part: group for group in self._groups for part in group}
        self._steps.sort(key=lambda part: (level[part], part in looped))
        self.done: dict[Expr, Expr] = {}  # the code for each part that Python sees

    @property
    def pays(self) -> bool:
        """A single product is better left to BLAS, and arithmetic waits only for memory."""
        steps = [part.op for part in self._steps if part.op not in VIEWS]
        return bool(self._groups or steps[1:] or {*steps} & {"gram", "grams", "peak"})

    def run(self, ends: Sequence[Expr], rows: Size, like: Expr) -> dict[Expr, Expr]:
        """The code for each end: a total over the rows, or an array that the pass fills."""
        ends = list(dict.fromkeys(ends))
        arrays = {end: self._empty(end, like) for end in ends if end in self._axes}
        places = {end: sliced(array, self._axes[end]) for end, array in arrays.items()}
        effects = []
        for part in self._steps:
            if part not in self._group_of:
                self.done[part] = with_args(part, map(self._code, part.args))
                if part in places:
                    place = f"{{0}}[{':, ' * self._axes[part]}{{1}}]"
                    effects.append(node("store", (self.done[part], arrays[part], ROWS), (), place))
            elif part is self._group_of[part][-1]:
                effects.append(self._kernel(self._group_of[part], ends, places))
        totals = sorted((end for end in ends if end not in arrays), key=lambda x: x.op != "peak")
        block = node("closure", (*effects, *map(self.done.__getitem__, totals)), (), len(totals))
        dtype = verbatim("{0:atom}.dtype", (), like)
        stems = [self._names.get(each, "total") for each in totals]
        ran = call("$_over_rows", [block, size(rows), dtype], stems, self._options(totals))
        found = {end: item(ran, at, end.shape) for at, end in enumerate(totals)}
        return found | {end: node("filled", (ran, x), x.shape) for end, x in arrays.items()}

    def _code(self, part: Expr) -> Expr:
        if part.op == "expand" and part in self._parts:
            return with_args(part, [self._code(part.args[0])])
        return self.done.get(part, part)

    def _empty(self, part: Expr, like: Expr) -> Expr:
        shape = ", ".join(f"{{{at + 1}}}" for at in range(part.ndim))
        template = f"$xp.empty({f'({shape})' if part.ndim > 1 else shape}, {{0:atom}}.dtype)"
        name = self._names.get(part) or stem(part)
        return node("verbatim", (like, *map(size, part.shape)), part.shape, (template, name, part))

    def _kernel(
        self, group: Sequence[Expr], ends: Sequence[Expr], places: Mapping[Expr, Expr]
    ) -> Expr:
        read = {arg for part in self._steps if part not in group for arg in operands(part)}
        filled = [part for part in group if part in places]
        returned = [p for p in group if p not in places and (p in read or p in ends)]
        kernel = Kernel(group, self._axes, filled, returned, self._names)
        args = [self._argument(each, each in kernel.matrices) for each in kernel.inputs]
        stems = [kernel.names[part] for part in returned]
        ran = call(self._define(kernel), [*args, *map(places.__getitem__, filled)], stems)
        self.done |= {part: item(ran, at, part.shape) for at, part in enumerate(returned)}
        self.done |= {part: node("filled", (ran, places[part]), part.shape) for part in filled}
        return ran

    def _argument(self, part: Expr, takes_any_layout: bool) -> Expr:
        """Numba compiles a kernel again for each layout, and vectorises only contiguous ones."""
        given = self._code(part)
        if not part.shape:
            return verbatim("$float({0})", (), given)
        if takes_any_layout or given.op in ("item", "filled", "matmul", "verbatim"):
            return given
        return verbatim("$xp.ascontiguousarray({0})", part.shape, given)

    def _options(self, totals: Sequence[Expr]) -> dict[str, Expr]:
        """What `_over_rows` needs to choose the threads and the blocks."""
        work: list[Size] = []
        seen: dict[Expr, None] = {}  # by NumPy
        reads: Counter[Expr] = Counter()
        for part in self._steps:
            by_rows = [each for each in (part, *operands(part)) if each in self._axes]
            widths = dict.fromkeys(width(each, self._axes[each]) for each in by_rows)
            is_slow = is_costly(part) or (is_elementwise(part) and part not in self._group_of)
            work += [sizes.times(_COSTLY if is_slow else 1, each) for each in widths]
            if part not in self._group_of and part.op not in VIEWS:
                seen |= dict.fromkeys(by_rows)
            # A Gram matrix weights a copy of its rows, and then reads that.
            reads.update([x for x in by_rows if x is not part] * (1 + ("gram" in part.op)))
        kept = (x for x in seen if x.op not in VIEWS and (x in self._parts or reads[x] > 1))
        held = [width(each, self._axes[each]) for each in kept]
        products = (part for part in self._steps if part.op in ("matmul", "einsum"))
        whole = dict.fromkeys([*totals, *(arg for part in products for arg in part.args)])
        shared = (sizes.times(*x.shape) for x in whole if x.ndim > 1 and x not in self._axes)
        options = {"work": work, "width": held, "shared": [*dict.fromkeys(shared)]}
        found = {name: size(sizes.plus(*terms)) for name, terms in options.items() if terms}
        peaks = sum(each.op == "peak" for each in totals)
        return found | ({"peaks": number(peaks)} if peaks else {})


def _repays_compiling(group: Sequence[Expr], axes: Mapping[Expr, int]) -> bool:
    """Whether a kernel would be faster than the same steps in NumPy."""
    saves_array = len(group) == 2 and group[1] not in axes
    return len(group) > 2 or saves_array or any(map(is_costly, group))
