"""Writes a whole module: its imports, the checks of its arguments, its helpers and functions."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from gradproof._compile.emitting.blocks import in_blocks
from gradproof._compile.emitting.code import code, is_view
from gradproof._compile.emitting.fusing.kernels import Kernels
from gradproof._compile.emitting.fusing.passes import fused
from gradproof._compile.emitting.fusing.scalars import scalar_helpers
from gradproof._compile.emitting.helpers import ANY_SHAPE, DOMAIN_TESTS, helpers_of, used_helpers
from gradproof._compile.emitting.idioms import Idioms
from gradproof._compile.emitting.names import AMBIGUOUS, Namespace
from gradproof._compile.emitting.recipes import recipes
from gradproof._compile.emitting.sizes import are_plain, size_lines
from gradproof._compile.emitting.statements import WIDTH, Body, bracketed, indented
from gradproof._compile.targets.target import Target
from gradproof._expression.nodes import Expr, size, size_names, walk
from gradproof._expression.operations.functions import FUNCTIONS
from gradproof._expression.sizes import Size, substituted

_MODULES = ("contextlib", "contextvars", "functools", "math", "os", "sys", "threading")
_STANDARD = {name: f"import {name}" for name in _MODULES} | {
    "futures": "from concurrent import futures"
}
_DECORATORS = ("_validated", "_differentiable", "_finite", "_flattened")
_KERNEL_DECORATORS = ("_kernel", "_inlined", "_fused", "_unordered")
_REFERENCE = re.compile(r"\$(\w+)")


@dataclass(frozen=True)
class Routine:
    """One function of a module. `results` pairs each expression with a name for its variable."""

    name: str
    summary: str
    results: Sequence[tuple[str, Expr]]
    positional: Sequence[Expr] = ()
    keywords: Sequence[Expr] = ()
    returns_list: bool = False
    keys: Sequence[str] = ()  # the last results are returned as a dictionary, under these
    doubt: str | None = None  # why a result that is not finite is refused
    gap: str | None = None  # why a NaN is: the expression has a smaller domain than the formula
    needs: Sequence[Size] = ()  # what the formula as written needs to be at least 1
    variable: Expr | None = None  # by which autograd is to take the module's own derivative
    flattened: bool = False  # whether its vectors stand for any arrays that broadcast

    def doubted(self, doubts: Mapping[Expr, str]) -> Routine:
        causes = (doubts[each] for _, each in self.results if each in doubts)
        return replace(self, doubt=next(causes, None))


@dataclass(frozen=True)
class Layer:
    """The positional inputs of a target's `layer`, sizes last, and what `gradient` is by."""

    inputs: Sequence[Expr]
    variables: Sequence[Expr]


class ModuleWriter:
    """`definitions` gives the user's names for subexpressions, which variables then take."""

    def __init__(
        self, routines: Sequence[Routine], definitions: Mapping[Expr, str], target: Target
    ) -> None:
        self._routines = routines
        self._definitions = definitions
        self._target = target
        self._space = Namespace()
        self._positional = list(dict.fromkeys(p for each in routines for p in each.positional))
        keywords = dict.fromkeys(p for each in routines for p in each.keywords)
        self.parameters = {p: self._space.exact(p.name) for p in (*keywords, *self._positional)}
        self._symbols = [each for each in self.parameters if each.op == "symbol"]
        self._sizes = {
            name: self.parameters.get(size(name)) or self._space.local(name)
            for name in size_names(*self.parameters)
        }
        modules = {name: name for name in ("float", *_STANDARD, *target.imports)}
        self._helpers = recipes(target) | helpers_of(target)
        self._helpers |= scalar_helpers(self._helpers) if target.fuses else {}
        self._globals = modules | {"xp": target.xp} | {name: name for name in self._helpers}
        # A parameter hides a global of its name, so the functions use an alias for that one.
        self._aliases = {key: self._space.exact(name) for key, name in self._globals.items()}
        self._kernels = Kernels(self._space, partial(_resolved, names=self._globals))

    def source(
        self,
        title: str,
        formulas: Sequence[str] = (),
        broadcasts: bool = False,
        layer: Layer | None = None,
    ) -> str:
        """With `broadcasts`, the symbols are scalars, and arrays may stand for them."""
        layer = layer if self._target.layer else None
        wrapper = self._layer(layer) if layer else ""
        functions = "\n\n\n".join(map(self._function, self._routines))
        tables = self._tables()
        available = self._helpers | (ANY_SHAPE if broadcasts else {})
        used = [key for key in self._aliases if key in _REFERENCE.findall(functions)]
        decorators = [key for key in _DECORATORS if key in used]
        computing = re.sub(r"@\$\w+", "", functions)
        kernels = "\n\n\n".join(self._kernels.sources)
        helpers = used_helpers(
            " $".join([computing, *decorators]) + f" {tables} {wrapper} {kernels}", available
        )
        decorators += [key for key in _KERNEL_DECORATORS if key in helpers]
        late = [key for key in used if key in helpers and key not in decorators]
        early = [key for key in used if key not in late]
        # A reader meets the functions first, then what they compute with, and the checks last.
        before = [tables, *map(helpers.pop, decorators), self._alias_lines(early)]
        after = [wrapper, kernels, *helpers.values(), self._alias_lines(late)]
        sections = [
            *(_resolved(each, self._globals) for each in before),
            _resolved(functions, self._aliases),
            *(_resolved(each, self._globals) for each in after),
        ]
        imports = self._imports("\n".join([*before, functions, *after]))
        head = [self._docstring(title, layer), _comment(formulas), *imports]
        return "\n\n".join([*filter(None, head), "\n\n\n".join(filter(None, sections))]) + "\n"

    def _alias_lines(self, keys: Sequence[str]) -> str:
        pairs = ((self._aliases[key], self._globals[key]) for key in keys)
        return "\n".join(f"{alias} = {name}" for alias, name in pairs if alias != name)

    def _layer(self, layer: Layer) -> str:
        tables = (
            bracketed(f"{name} = [", [f'"{self.parameters[each]}"' for each in listed], "]")
            for name, listed in (("_INPUTS", layer.inputs), ("_WRT", layer.variables))
        )
        return "\n".join(tables) + self._target.layer.rstrip()

    def _docstring(self, title: str, layer: Layer | None) -> str:
        listed = [f"    {self.parameters[each]}: {self._kind(each)}" for each in self.parameters]
        lines = [*textwrap.wrap(f'"""{title}', WIDTH), "", "The arguments are", "", *listed]
        note = "Each function checks them. Its `__wrapped__` does not, for use in a loop."
        notes = [note]
        if layer:
            inputs = ", ".join(self.parameters[each] for each in layer.inputs)
            call = f"`{self._target.layer_call}({inputs})`"
            notes += textwrap.wrap(f"{call} is the value, with its backward pass.", WIDTH)
        return "\n".join([*lines, "", *notes, '"""'])

    def _kind(self, parameter: Expr) -> str:
        if parameter.op == "size":
            return "a size"
        shape = (*parameter.shape, parameter.classes) if parameter.classes else parameter.shape
        extents = ", ".join(str(substituted(each, self._sizes)) for each in shape)
        return parameter.domain.value + f"[{extents}]" * bool(extents)

    def _imports(self, code: str) -> list[str]:
        used = set(_REFERENCE.findall(code))
        groups = (
            [line for key, line in group.items() if key in used]
            for group in (_STANDARD, self._target.imports)
        )
        return ["\n".join(group) for group in groups]

    def _tables(self) -> str:
        shapes, domains = [], []
        for each in self._symbols:
            name = self.parameters[each]
            extents = (substituted(extent, self._sizes) for extent in each.shape)
            shape = tuple(n if isinstance(n, int) else str(n) for n in extents)
            shapes.append(f'"{name}": {shape}'.replace("'", '"'))
            if each.domain in DOMAIN_TESTS:
                wanted, test = DOMAIN_TESTS[each.domain]
                domains.append(f'"{name}": ("{wanted}", lambda a: {test})')
        positional = [f'"{self.parameters[each]}"' for each in self._positional]
        tables = [
            bracketed("_SHAPES = {", shapes, "}"),
            bracketed("_DOMAINS = {", domains, "}"),
            bracketed("_POSITIONAL = [", positional, "]"),
        ]
        variables = [each.variable for each in self._routines if self._has_rule(each)]
        tables += [f'_VARIABLE = "{self.parameters[each]}"' for each in variables[:1] if each]
        return "\n".join(tables)

    def _has_rule(self, routine: Routine) -> bool:
        return routine.variable is not None and "_differentiable" in self._helpers

    def _function(self, routine: Routine) -> str:
        parameters = [*routine.keywords, *routine.positional]
        roots = [expr for _, expr in routine.results]
        blocked = self._in_loops(routine)
        symbols = [each for each in parameters if each.op == "symbol"]
        like = symbols[0] if symbols else code("$xp.asarray(1.0)", ())
        idioms = Idioms(self._target, like, [blocked[root] for root in roots])
        results = [_owned(idioms.array(blocked[root])) for root in roots]
        names = _variable_names(
            dict(zip(results, (name for name, _ in routine.results), strict=True))
        )
        for expr, name in self._definitions.items():
            if expr in blocked:
                names[idioms(blocked[expr])] = name
        given = {size(name): variable for name, variable in self._sizes.items()} | self.parameters
        space = Namespace(self._space.taken | {each.name for each in self._routines})
        body = Body(given, names, space, partial(_resolved, names=self._aliases))
        lines = [
            *textwrap.wrap(f'"""{routine.summary}"""', WIDTH - 4),
            *self._size_lines(results, parameters, routine.needs),
            *body.returning(results, routine.returns_list, routine.keys),
        ]
        decorators = [f"@${name}" for name in _DECORATORS[: 1 + self._has_rule(routine)]]
        if routine.doubt:
            decorators.append(f'@$_finite("{routine.doubt}")')
        if routine.gap:
            decorators.append(f'@$_finite("{routine.gap}", or_infinite=True)')
        if self._target.quiet and any(map(_has_risky_branch, roots)):
            decorators.append(f"{self._target.quiet}  # where() computes both of its branches")
        if routine.flattened:
            uses = (
                [at for at, x in enumerate(routine.positional) if x.shape and x in walk(root)]
                for root in roots
            )
            decorators.append(bracketed("@$_flattened(", list(map(str, uses)), ")"))
        return "\n".join([*decorators, self._signature(routine), indented(lines)])

    def _in_loops(self, routine: Routine) -> dict[Expr, Expr]:
        roots = [expr for _, expr in routine.results]
        if not self._target.fuses:
            return in_blocks(roots, self._target.blocks_for_cache)
        names = _variable_names({expr: name for name, expr in routine.results}, _is_total)
        return fused(
            roots, names | dict(self._definitions), partial(self._kernels.name, routine.name)
        )

    def _signature(self, routine: Routine) -> str:
        items = [self.parameters[each] for each in routine.positional]
        items += ["/"] * bool(items) + ["*"] * bool(routine.keywords)
        items += [self.parameters[each] for each in routine.keywords]
        if not any(name in AMBIGUOUS for name in items):
            return bracketed(f"def {routine.name}(", items, "):")
        lines = (f"    {item},{'  # noqa: E741, RUF100' * (item in AMBIGUOUS)}" for item in items)
        return "\n".join([f"def {routine.name}(", *lines, "):"])

    def _size_lines(
        self, results: Sequence[Expr], parameters: Sequence[Expr], needs: Sequence[Size]
    ) -> list[str]:
        if not are_plain(parameters, needs):
            return size_lines({x: self.parameters[x] for x in parameters}, self._sizes, needs)
        needed = [
            part.name for part in walk(*results) if part.op == "size" and part not in parameters
        ]
        lines = []
        for each in parameters:
            axes = [each.shape.index(name) for name in dict.fromkeys(each.shape) if name in needed]
            needed = [name for name in needed if name not in each.shape]
            sizes = [self._sizes[str(each.shape[axis])] for axis in axes]
            shape = f"{self.parameters[each]}.shape"
            if len(axes) == each.ndim > 1:
                lines.append(f"{', '.join(sizes)} = {shape}")
            else:
                lines += [
                    f"{name} = {shape}[{axis}]" for name, axis in zip(sizes, axes, strict=True)
                ]
        return lines


def _is_total(part: Expr) -> bool:
    return part.op in ("sum", "matmul", "gram", "grams")


def _variable_names(
    results: Mapping[Expr, str], is_end: Callable[[Expr], bool] = lambda part: part.op == "summed"
) -> dict[Expr, str]:
    """Names for the results, and for the total of a loop that only one of them needs."""
    names = dict(results)
    for result, name in list(results.items())[::-1]:
        ends = walk(result, into=lambda part: () if is_end(part) else part.args)
        totals = [part for part in ends if is_end(part) and part not in results]
        names |= dict.fromkeys(totals, f"{name}_sum")
    return names


def _owned(result: Expr) -> Expr:
    """A result that the caller can write to without changing an argument."""
    base = result
    while is_view(base) or _is_diagonal(base):
        base = base.args[0]
    return 1 * result if base.op == "symbol" else result


def _is_diagonal(part: Expr) -> bool:
    """NumPy gives a diagonal as a view."""
    return (
        part.op == "code"
        and part.data[1] in ("diag", "einsum")
        and part.ndim < part.args[0].ndim
        and not part.args[1:]
    )


def _has_risky_branch(expr: Expr) -> bool:
    always = set(walk(expr, into=lambda part: part.args[: 1 if part.op == "where" else None]))
    return any(_may_warn(part) for part in walk(expr) if part not in always)


def _may_warn(part: Expr) -> bool:
    function = FUNCTIONS.get(part.op)
    if function is None or (part.op == "div" and part.args[1].op in ("number", "size")):
        return False
    if part.op == "pow" and part.args[1].value is None:
        return True
    limited = bool(function.domain and function.domain(*part.args))
    return limited or part.op in ("exp", "expm1", "sinh", "cosh")


def _resolved(code: str, names: Mapping[str, str]) -> str:
    return _REFERENCE.sub(lambda found: names.get(found[1], found[1]), code)


def _comment(formulas: Sequence[str]) -> str:
    printable = ("".join(c if c.isprintable() else " " for c in formula) for formula in formulas)
    wrapped = (
        textwrap.wrap(formula, WIDTH, initial_indent="# ", subsequent_indent="#     ")
        for formula in printable
    )
    return "\n".join(line for lines in wrapped for line in lines)
