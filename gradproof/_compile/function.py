"""Any expressions, as one function of positional arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gradproof._compile.closed_forms import computable
from gradproof._compile.emitting.module import ModuleWriter, Routine
from gradproof._compile.emitting.names import Namespace
from gradproof._compile.loading import load
from gradproof._compile.pipeline import for_expressions
from gradproof._compile.targets import target_named
from gradproof._errors import InputError
from gradproof._expression.conditions import needed_sizes
from gradproof._expression.nodes import Expr, loose_sizes, node, rewrite, size_names, symbols, walk
from gradproof._expression.shapes import broadcast


class CompiledFunction:
    """Checks its arguments and computes. `unchecked` only computes, from arrays of one type."""

    def __init__(self, source: str, results: Sequence[Expr] = ()) -> None:
        self.source = source
        self.results = tuple(results)  # as they were emitted, for an estimate of their cost
        self._function = load(source)["function"]
        self.unchecked = self._function.__wrapped__

    def __call__(self, *args: Any) -> Any:
        return self._function(*args)

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledFunction, (self.source,)


def compile_function(
    args: Sequence[Expr],
    exprs: Expr | Sequence[Expr],
    target: str = "numpy",
    refuses: bool = True,
    gap: str | None = None,
) -> CompiledFunction:
    """`args` are symbols and sizes. A sequence of expressions gives a list of arrays.

    When nothing has a shape, arrays may be passed for the symbols, and they broadcast.
    Without `refuses`, a result that is not finite is always left for the caller to see to.
    With a `gap`, a NaN is refused, and that is the cause.
    """
    library = target_named(target)
    roots = computable([exprs] if isinstance(exprs, Expr) else exprs)
    _check_arguments(args, roots)
    results, definitions, doubts = for_expressions(roots, refuses)
    routine = Routine(
        "function",
        "The expression at these arguments.",
        [("result", each) for each in results],
        positional=args,
        needs=needed_sizes(*args, *roots),
        returns_list=not isinstance(exprs, Expr),
        gap=gap,
    )
    routine = routine.doubted(doubts)
    broadcasts = not any(part.shape for part in walk(*args, *roots))
    if broadcasts and library.fuses:
        routine, definitions = _on_vectors(routine, definitions)
    writer = ModuleWriter([routine], definitions, library)
    title = f"An expression for {library.title}, from gradproof."
    return CompiledFunction(writer.source(title, broadcasts=broadcasts), results)


def _on_vectors(routine: Routine, names: Mapping[Expr, str]) -> tuple[Routine, dict[Expr, str]]:
    """A function of scalars as one of vectors, which have rows for a pass to divide."""
    results = [result for _, result in routine.results]
    length = Namespace(size_names(*routine.positional, *results)).exact("entries")
    used = symbols(*results)
    done = {x: node("symbol", (), (length,), x.data) for x in used}

    def reshaped(_: Expr, new: Expr) -> Expr:
        return node(new.op, new.args, broadcast(*(arg.shape for arg in new.args)), new.data)

    vectors = [(name, rewrite(result, reshaped, done=done)) for name, result in routine.results]
    args = [done.get(each, each) for each in routine.positional]
    routine = replace(routine, results=vectors, positional=args, flattened=True)
    return routine, {done[part]: name for part, name in names.items() if part in done}


def _check_arguments(args: Sequence[Expr], roots: Sequence[Expr]) -> None:
    for at, each in enumerate(args):
        if each.op not in ("symbol", "size"):
            raise InputError("an argument is a symbol or a size")
        if each in args[:at]:
            raise InputError(f"the argument {each.name} is given twice")
        if each.op == "size" and any(each.name in x.shape for x in args):
            raise InputError(f"the size {each.name} is read from the arrays, so it is no argument")
    missing = [each.name for each in symbols(*roots) if each not in args]
    missing += loose_sizes(args, *roots)
    if missing:
        raise InputError(f"the expression needs {', '.join(missing)} among the arguments")
