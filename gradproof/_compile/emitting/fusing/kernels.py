"""The source of a kernel: loops over a tile of rows at a time, which stays in the fastest cache.

Arrays keep the type of the arguments. Single numbers and totals are in double precision.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from gradproof._compile.emitting.code import code
from gradproof._compile.emitting.fusing import loops
from gradproof._compile.emitting.fusing.loops import is_product, operands, summed_axes
from gradproof._compile.emitting.names import Namespace
from gradproof._compile.emitting.statements import WIDTH, Body, bracketed, indented, stem
from gradproof._expression.nodes import Expr, node, number
from gradproof._expression.sizes import Size

_RESERVED = ("np", "math", "abs", "len", "max", "min", "range")
_STEMS = {"abs": "magnitude", "exp": "exponential", "sqrt": "root", "number": "constant"}


class Kernel:
    """Computes `parts`. Its arguments are its `inputs`, and the arrays that are `filled`.

    `axes` holds the arrays that have rows, and `wishes` the names that some should get.
    """

    def __init__(
        self,
        parts: Sequence[Expr],
        axes: Mapping[Expr, int],
        filled: Sequence[Expr],
        returned: Sequence[Expr],
        wishes: Mapping[Expr, str],
    ) -> None:
        self.parts, self.axes, self.filled, self.returned = parts, axes, filled, returned
        self.nests = loops.nests(parts)
        read = dict.fromkeys(arg for part in parts for arg in operands(part))
        self.inputs = [arg for arg in read if arg not in parts and arg.value is None]
        indexed = {arg for part in parts if not is_product(part) for arg in operands(part)}
        self.matrices = [x for x in self.inputs if x.ndim == 2 and x not in indexed]
        shared = {x for nest in self.nests for p in nest for x in operands(p) if x not in nest}
        self.scratch = [p for p in parts if p in shared and p not in (*filled, *returned)]
        self.names = {part: wishes.get(part) or _name(part) for part in (*self.inputs, *parts)}
        uses = Counter(arg for part in parts for arg in part.args)
        self.named = {part for part in parts if part in wishes or uses[part] > 1}


def _name(part: Expr) -> str:
    while part.op in ("block", "transpose"):
        part = part.args[0]
    if part.op in ("symbol", "size"):
        return part.name
    usual = stem(part)
    return _STEMS.get(part.op, part.op) if usual == "constant" else usual


class Kernels:
    """The kernels of a module. Those that differ only in their names are compiled once."""

    def __init__(self, space: Namespace, resolve: Callable[[str], str]) -> None:
        self._space, self._resolve = space, resolve
        self._names: dict[str, str] = {}
        self.sources: list[str] = []

    def name(self, routine: str, kernel: Kernel) -> str:
        """What the function `routine` is to call."""
        key = _Writer(kernel, dict.fromkeys(kernel.names, "x"), self._resolve).source("")
        if key not in self._names:
            name = self._names[key] = self._space.exact(f"_{routine}_kernel")
            self.sources.append(_Writer(kernel, kernel.names, self._resolve).source(name))
        return self._names[key]


class _Writer:
    def __init__(
        self, kernel: Kernel, names: Mapping[Expr, str], resolve: Callable[[str], str]
    ) -> None:
        # Only the module's helpers start with _, so no variable hides one.
        self._names = {part: name.lstrip("_") or "x" for part, name in names.items()}
        self._kernel, self._resolve, self._space = kernel, resolve, Namespace(_RESERVED)
        self._given = [*kernel.inputs, *kernel.filled]
        stored = (*self._given, *kernel.returned, *kernel.scratch)
        self._variables = {part: self._space.local(self._names[part]) for part in stored}
        self._arrays = dict(self._variables)  # what the loops index: a tile, if there are tiles
        self._first = next(self._variables[x] for x in kernel.inputs if x in kernel.axes)
        depth = max(len(loops.loop_shape(part)) for part in kernel.parts)
        self._indices = [self._space.local("ijk"[at] if at < 3 else "p") for at in range(depth)]
        self._count = self._space.local("count")
        self._sizes: dict[Size, str] = {}
        self._head = ["$_use_widest_vectors()"]

    def source(self, name: str) -> str:
        kernel, variables = self._kernel, self._variables
        rows = f"len({self._first})"
        made = [f"{variables[part]} = {self._new(part, rows)}" for part in kernel.returned]
        opening = self._tiles(rows) if kernel.scratch else [f"{self._count} = {rows}"]
        indent = "    " if kernel.scratch else ""
        body = [
            line
            for nest in kernel.nests
            for line in (self._product if is_product(nest[0]) else self._nest)(nest, indent)
        ]
        if not any(self._count in line for line in body):
            opening = [line for line in opening if not line.lstrip().startswith(f"{self._count} =")]
        results = [variables[x] if x.shape else _finished(x, variables[x]) for x in kernel.returned]
        ending = [f"return {', '.join(results)}"] if results else []
        if ending and len(ending[0]) > WIDTH - 4:
            ending = [bracketed("return (", results, ")", 0)]
        signature = bracketed(f"def {name}(", [variables[x] for x in self._given], "):")
        return f"@$_kernel\n{signature}\n{indented([*self._head, *made, *opening, *body, *ending])}"

    def _tiles(self, rows: str) -> list[str]:
        """The lines that make the scratch arrays and open the loop over the tiles."""
        kernel = self._kernel
        step, start = self._space.local("step"), self._space.local("start")
        matrices = [x for x in kernel.matrices if x in kernel.axes]
        widths = Counter(tuple(map(self._size, x.shape[1:])) for x in (*kernel.scratch, *matrices))
        terms = ([str(n)] * (n > 1 or not extents) + [*extents] for extents, n in widths.items())
        args = [" + ".join(map(" * ".join, terms))]
        args += [f"$_run({self._variables[x]})" for x in matrices[:1]]
        lines = [bracketed(f"{step} = $_tile(", args, ")", WIDTH - 4)]
        lines += [f"{self._variables[x]} = {self._new(x, step)}" for x in kernel.scratch]
        lines.append(f"for {start} in range(0, {rows}, {step}):")
        lines.append(f"    {self._count} = min({step}, {rows} - {start})")
        for part, name in self._variables.items():
            if part in kernel.axes and part not in kernel.scratch:
                self._arrays[part] = self._space.local(f"{name}_tile")
                lines.append(f"    {self._arrays[part]} = {name}[{start} : {start} + {step}]")
        return lines

    def _size(self, extent: Size) -> str:
        """It is read from an axis that does not hold the rows, which are only those of a block."""
        if isinstance(extent, int):
            return str(extent)
        if extent not in self._sizes:
            part, axis = next(
                (part, axis)
                for part in self._given
                for axis, each in enumerate(part.shape)
                if each == extent and (axis or part not in self._kernel.axes)
            )
            name = extent.lstrip("_") if isinstance(extent, str) else ""
            self._sizes[extent] = self._space.local(name or "width")
            self._head.append(f"{self._sizes[extent]} = {self._variables[part]}.shape[{axis}]")
        return self._sizes[extent]

    def _new(self, part: Expr, rows: str) -> str:
        if not part.shape:
            return _initial(part)
        has_rows = part in self._kernel.axes
        extents = [rows] * has_rows + [*map(self._size, part.shape[has_rows:])]
        shape = f"({', '.join(extents)})" if extents[1:] else extents[0]
        return f"$xp.empty({shape}, {self._first}.dtype)" if has_rows else f"$xp.zeros({shape})"

    def _product(self, parts: Sequence[Expr], indent: str) -> list[str]:
        [part] = parts
        [matrix], [vector] = ([x for x in part.args if x.ndim == ndim] for ndim in (2, 1))
        text, out = self._arrays[matrix], self._arrays[part]
        text += f"[:{self._count}]" if matrix in self._kernel.scratch else ""
        text += ".T" if part.args[0] is vector else ""
        cleared = [f"{indent}{out}.fill(0)"] if part in self._kernel.axes else []
        return [*cleared, f"{indent}$_add_product({text}, {self._arrays[vector]}, {out})"]

    def _nest(self, parts: Sequence[Expr], indent: str) -> list[str]:
        extents = [self._count, *map(self._size, loops.loop_shape(parts[0])[1:])]
        is_flat = len(extents) > 1 and all(map(loops.is_flat, parts))
        extents = [" * ".join(extents)] if is_flat else extents
        at = ["0" if n == "1" else i for i, n in zip(self._indices, extents, strict=False)]
        entries = _Entries(self._arrays, at, is_flat)
        before: list[list[str]] = [[] for _ in at]  # the lines around each loop
        after: list[list[str]] = [[] for _ in at]
        for part in parts:
            if not summed_axes(part):
                entries.compute(part, f"{self._first}.dtype.type")
            elif part in self._kernel.axes:  # a variable holds it until its loops end
                own = self._space.local("largest" if part.op == "peak" else "total")
                before[part.ndim].append(f"{own} = {_initial(part)}")
                after[part.ndim].append(f"{entries.place(part)} = {_finished(part, own)}")
                entries.reduce(part, own)
            else:
                entries.reduce(part, entries.place(part))
        opening: list[str] = []
        closing: list[str] = []
        for index, extent, first, last in zip(at, extents, before, after, strict=True):
            opening += [indent + line for line in first]
            closing[:0] = [indent + line for line in last]
            if extent != "1":
                opening.append(f"{indent}for {index} in range({extent}):")
                indent += "    "
        names = {entries.done[x]: self._names[x] for x in entries.done if x in self._kernel.named}
        body = Body({}, names, self._space, self._resolve).running(entries.statements, indent)
        return [*opening, *body, *closing]


class _Entries:
    """The statements in the innermost loop of a nest, whose indices are `at`."""

    def __init__(self, arrays: Mapping[Expr, str], at: Sequence[str], is_flat: bool) -> None:
        self._arrays, self._at, self._is_flat = arrays, at, is_flat
        self.done: dict[Expr, Expr] = {}
        self.statements: list[Expr] = []

    def compute(self, part: Expr, real: str) -> None:
        args = [self._entry(arg, self._at) for arg in part.args]
        self.done[part] = loops.scalar(part, args, real)
        if part in self._arrays:  # it is read back, so that all of its uses are rounded alike
            self.done[part] = self._store(self.place(part), self.done[part])

    def reduce(self, part: Expr, total: str) -> None:
        term, *other = (self._entry(arg, self._at) for arg in part.args)
        step = "max({0}, $_rank({1}))" if part.op == "peak" else "$_plus({0}, {1})"
        self._store(total, code(step, (), code(total, ()), term * other[0] if other else term))

    def place(self, part: Expr) -> str:
        """Where the nest writes its entry."""
        reduced = summed_axes(part)
        return self._indexed(part, [i for axis, i in enumerate(self._at) if axis not in reduced])

    def _store(self, place: str, value: Expr) -> Expr:
        self.statements.append(node("store", (value,), (), place))
        return self.statements[-1]

    def _entry(self, part: Expr, at: Sequence[str]) -> Expr:
        at = at[max(len(at) - part.ndim, 0) :]
        if part.op == "expand":
            kept = [index for axis, index in enumerate(at) if axis not in part.data]
            return self._entry(part.args[0], kept)
        if part.value is not None:
            return number(part.value)
        return self.done.get(part) or code(self._indexed(part, at), ())

    def _indexed(self, part: Expr, at: Sequence[str]) -> str:
        if not part.shape:
            return self._arrays[part]
        if self._is_flat:
            return f"{self._arrays[part]}.flat[{at[0]}]"
        kept = ("0" if extent == 1 else i for i, extent in zip(at, part.shape, strict=True))
        return f"{self._arrays[part]}[{', '.join(kept)}]"


def _initial(total: Expr) -> str:
    return "$_rank(-$math.inf)" if total.op == "peak" else "0.0"


def _finished(total: Expr, variable: str) -> str:
    return f"$_of_rank({variable})" if total.op == "peak" else variable
