"""The source of a kernel: loops over a few rows at a time, whose arrays stay in the fastest cache.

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

_RESERVED = ("np", "math", "abs", "float", "len", "max", "min", "range")
_STEMS = {"peak": "peak", "abs": "magnitude", "exp": "exponential", "sqrt": "root"}


class Kernel:
    """Computes `parts`. Its arguments are its `inputs`, and the arrays that are `filled`."""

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
        self.names = {part: wishes.get(part) or _name(part) for part in (*self.inputs, *parts)}
        self.named = {part for part in parts if part in wishes}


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
        self.routine = "kernel"  # the function that is being written

    def name(self, kernel: Kernel) -> str:
        key = _Writer(kernel, dict.fromkeys(kernel.names, "x"), self._resolve).source("")
        if key not in self._names:
            self._names[key] = self._space.exact(f"_{self.routine}_kernel")
            self.sources.append(
                _Writer(kernel, kernel.names, self._resolve).source(self._names[key])
            )
        return self._names[key]


class _Writer:
    def __init__(
        self, kernel: Kernel, wishes: Mapping[Expr, str], resolve: Callable[[str], str]
    ) -> None:
        self._kernel, self._wishes, self._resolve = kernel, wishes, resolve
        self._space = Namespace(_RESERVED)
        elsewhere = {
            arg
            for nest in kernel.nests
            for part in nest
            for arg in operands(part)
            if arg not in nest
        }
        stored = elsewhere | {*kernel.filled, *kernel.returned}
        given = [*kernel.inputs, *kernel.filled]
        made = [part for part in kernel.parts if part in stored and part not in given]
        self._variables = {part: self._local(wishes[part]) for part in (*given, *made)}
        self._given = given
        self._scratch = [part for part in made if part not in kernel.returned]
        self._arrays = dict(self._variables)  # what the loops index: only a tile, if there is one
        self._sizes: dict[Size, str] = {}
        self._head: list[str] = []
        self._indices = [self._local(name) for name in "ijkpqrstuvwxyz"[: self._depth()]]
        self._first = next(part for part in kernel.inputs if part in kernel.axes)
        self._count = self._local("count")

    def _depth(self) -> int:
        return max(len(loops.loop_shape(part)) for part in self._kernel.parts)

    def _local(self, name: str) -> str:
        return self._space.local(name.lstrip("_") or "x")  # a helper's name starts with _

    def source(self, name: str) -> str:
        kernel, variables = self._kernel, self._variables
        rows = f"len({variables[self._first]})"
        tiling = self._tiling(rows) if self._scratch else None
        indent = "    " if tiling else ""
        opening = tiling[1] if tiling else [f"{self._count} = {rows}"]
        made = [f"{variables[part]} = {self._new(part, rows)}" for part in kernel.returned]
        made += self._scratch_lines(tiling[0]) if tiling else []
        body = [line for nest in kernel.nests for line in self._nest(nest, indent)]
        results = [
            f"$_of_rank({variables[x]})" if x.op == "peak" and not x.shape else variables[x]
            for x in kernel.returned
        ]
        ending = [_returning(results)] if results else []
        signature = bracketed(f"def {name}(", [variables[x] for x in self._given], "):")
        lines = ["$_use_widest_vectors()", *self._head, *made, *opening, *body, *ending]
        return f"@$_kernel\n{signature}\n{indented(lines)}"

    def _tiling(self, rows: str) -> tuple[str, list[str]]:
        """The name of the number of rows in a tile, and the lines that open the loop over tiles."""
        kernel = self._kernel
        step, start = self._local("step"), self._local("start")
        held = [*self._scratch, *(x for x in kernel.matrices if x in kernel.axes)]
        widths = [" * ".join(map(self._size, part.shape[1:])) or "1" for part in held]
        terms = (
            str(widths.count(each)) if each == "1" else f"{widths.count(each)} * {each}"
            for each in dict.fromkeys(widths)
        )
        args = [" + ".join(each.removeprefix("1 * ") for each in terms)]
        for matrix in held[len(self._scratch) :][:1]:
            args.append(f"$_run({self._variables[matrix]})")
        self._head.append(bracketed(f"{step} = $_tile(", args, ")", WIDTH - 4))
        lines = [
            f"for {start} in range(0, {rows}, {step}):",
            f"    {self._count} = min({step}, {rows} - {start})",
        ]
        for part, name in self._variables.items():
            if part in kernel.axes and part not in self._scratch:
                self._arrays[part] = self._local(f"{name}_tile")
                lines.append(f"    {self._arrays[part]} = {name}[{start} : {start} + {step}]")
        return step, lines

    def _size(self, extent: Size) -> str:
        """Every size but that of the rows is read from an axis that does not hold them."""
        if isinstance(extent, int):
            return str(extent)
        if extent not in self._sizes:
            part, axis = next(
                (part, axis)
                for part in self._given
                for axis, each in enumerate(part.shape)
                if each == extent and (axis or part not in self._kernel.axes)
            )
            self._sizes[extent] = self._local(extent if isinstance(extent, str) else "width")
            self._head.append(f"{self._sizes[extent]} = {self._variables[part]}.shape[{axis}]")
        return self._sizes[extent]

    def _new(self, part: Expr, rows: str) -> str:
        has_rows = part in self._kernel.axes
        if not part.shape:
            return _start(part)
        extents = [rows] * has_rows + [self._size(each) for each in part.shape[has_rows:]]
        shape = ", ".join(extents)
        shape = f"({shape})" if "," in shape else shape
        like = self._variables[self._first]
        return f"$xp.empty({shape}, {like}.dtype)" if has_rows else f"$xp.zeros({shape})"

    def _scratch_lines(self, step: str) -> list[str]:
        lines = []
        for shape in dict.fromkeys(part.shape for part in self._scratch):
            alike = [part for part in self._scratch if part.shape == shape]
            for at in range(0, len(alike), 3):
                names = [self._variables[part] for part in alike[at : at + 3]]
                rows = f"{len(names)}, {step}" if names[1:] else step
                lines.append(f"{', '.join(names)} = {self._new(alike[0], rows)}")
        return lines

    def _product(self, part: Expr) -> list[str]:
        left, right, out = (
            self._arrays[each]
            + (f"[:{self._count}]" if each in self._scratch and each.ndim > 1 else "")
            for each in (*part.args, part)
        )
        matrix, vector = (left, right) if part.args[0].ndim == 2 else (f"{right}.T", left)
        cleared = [f"{out}.fill(0)"] if part in self._kernel.axes else []
        return [*cleared, f"$_add_product({matrix}, {vector}, {out})"]

    def _nest(self, parts: Sequence[Expr], indent: str) -> list[str]:
        if is_product(parts[0]):
            return [indent + line for line in self._product(parts[0])]
        extents = [self._count, *map(self._size, loops.loop_shape(parts[0])[1:])]
        is_flat = len(extents) > 1 and all(map(loops.is_flat, parts))
        extents = [" * ".join(extents)] if is_flat else extents
        indices = self._indices[: len(extents)]
        before: list[list[str]] = [[] for _ in range(len(extents))]
        after: list[list[str]] = [[] for _ in range(len(extents))]
        entries: dict[Expr, Expr] = {}
        statements = []

        def place(part: Expr, at: Sequence[str]) -> str:
            if not part.shape:
                return self._arrays[part]
            if is_flat:
                return f"{self._arrays[part]}.flat[{indices[0]}]"
            kept = (
                "0" if extent == 1 else each for each, extent in zip(at, part.shape, strict=True)
            )
            return f"{self._arrays[part]}[{', '.join(kept)}]"

        def entry(part: Expr, at: Sequence[str]) -> Expr:
            at = at[max(len(at) - part.ndim, 0) :]
            if part.op == "expand":
                return entry(
                    part.args[0], [x for axis, x in enumerate(at) if axis not in part.data]
                )
            if part.value is not None:
                return number(part.value)
            return entries.get(part) or code(place(part, at), ())

        for part in parts:
            args = [entry(arg, indices) for arg in part.args]
            if reduced := summed_axes(part):
                kept = [each for axis, each in enumerate(indices) if axis not in reduced]
                total = place(part, kept)
                if part in self._kernel.axes:
                    own = self._local("largest" if part.op == "peak" else "total")
                    before[part.ndim].append(f"{own} = {_start(part)}")
                    ended = f"$_of_rank({own})" if part.op == "peak" else own
                    after[part.ndim].append(f"{total} = {ended}")
                    total = own
                step = "max({0}, $_rank({1}))" if part.op == "peak" else "$_plus({0}, {1})"
                term = args[0] * args[1] if args[1:] else args[0]
                value = code(step, (), code(total, ()), term)
                statements.append(node("store", (code(total, ()), value), ()))
                continue
            entries[part] = loops.scalar(part, args)
            if part in self._arrays:  # it is read back, so that all of its uses are rounded alike
                entries[part] = node("store", (code(place(part, indices), ()), entries[part]), ())
                statements.append(entries[part])
        uses = Counter(arg for part in parts for arg in part.args)
        names = {
            entries[p]: self._wishes[p] for p in entries if p in self._kernel.named or uses[p] > 1
        }
        lines = []
        for depth, (index, extent) in enumerate(zip(indices, extents, strict=True)):
            opening = [*before[depth], f"for {index} in range({extent}):"]
            lines += [indent + "    " * depth + line for line in opening]
        body = Body({}, names, self._space, self._resolve)
        lines += body.running(statements, indent + "    " * len(extents))
        for depth in reversed(range(len(extents))):
            lines += [indent + "    " * depth + line for line in after[depth]]
        return lines


def _start(total: Expr) -> str:
    return "$_rank(-$math.inf)" if total.op == "peak" else "0.0"


def _returning(results: Sequence[str]) -> str:
    line = f"return {', '.join(results)}"
    return line if len(line) <= WIDTH - 4 else bracketed("return (", results, ")", 0)
