"""SymPy expressions as functions of arrays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import sympy as sp
from sympy.stats.rv import RandomSymbol

from gradproof._api.derivatives import read_problem
from gradproof._api.lambdified import SEQUENCES, Argument, Labels, Lambdified, Selection, mapped
from gradproof._api.origins import untaken
from gradproof._api.targets import library
from gradproof._compile.closed_forms import computable
from gradproof._compile.function import compile_function
from gradproof._compile.objective import Objective, compile_objective
from gradproof._errors import InputError
from gradproof._expression import nodes, sizes
from gradproof._expression.nodes import Expr
from gradproof._expression.operations import arrays
from gradproof._expression.shapes import Shape
from gradproof._indexed.labelled import Label
from gradproof._printing.sympy_names import Sympy, sympy_input, without_ranges
from gradproof._read.sympy_claims import ordered_like
from gradproof._read.sympy_gamma import gap_of, with_signs
from gradproof._read.sympy_labels import label_symbol
from gradproof._read.sympy_matrices import own_axes
from gradproof._read.sympy_parts import shown
from gradproof._read.sympy_positions import Index
from gradproof._read.sympy_reader import Reader

_SYMBOLS = (sp.Symbol, sp.MatrixSymbol, sp.IndexedBase, sp.Idx, RandomSymbol)


def lambdify(
    args: Sympy, expr: Sympy, modules: Any = "numpy", *, cse: bool = True, dummify: bool = False
) -> Lambdified:
    """A stable, vectorised function for "numpy", "numba", "jax" or "torch", as in SymPy.

    Sizes may be left out of `args`. A column may be given as (n,) or (n, 1), and a matrix result
    has two axes. A free index that is not in `args` becomes an axis of the result. Common
    sub-expressions are always shared and any name is safe, so `cse` and `dummify` change nothing.
    """
    roots: list[Sympy] = []
    nesting = mapped(lambda part: _appended(roots, sympy_input(part)), expr)
    if not roots:
        raise InputError("there is no expression to compile")
    listed = list(args) if isinstance(args, SEQUENCES) else [args]
    listed = mapped(lambda arg: list(arg) if isinstance(arg, sp.MatrixBase) else arg, listed)
    symbols: list[Sympy] = []
    known = {atom.name: atom for root in roots for atom in _named_atoms(without_ranges(root))}
    names = mapped(lambda arg: symbols[_appended(symbols, _symbol(arg, known))].name, listed)
    if len(set(symbols)) < len(symbols):
        raise InputError("an argument is given twice")

    reader, inputs, needed, results, selections = _most_accurate(roots, symbols)
    loose = nodes.loose_sizes(nodes.symbols(*needed), *results)
    passed = [at for at, node in enumerate(needed) if node.op != "size" or node.name in loose]
    taken = [needed[at] for at in passed]
    gap = gap_of(*map(untaken, roots))
    function = compile_function(taken, results, library(modules), gap=gap)
    arguments = [inputs[node] for node in needed]
    labels = [_labels(node, inputs, reader) for node in needed if node in reader.vocabulary.labels]
    return Lambdified(names, arguments, labels, passed, function, selections, nesting)


def objective(expr: Sympy, wrt: Sympy, modules: Any = "numpy") -> Objective:
    """`value`, `gradient`, `value_and_gradient`, `hessian` and `hvp` of a loss, as for a sheet.

    They take the symbols by keyword, and a column is a vector with one axis. `bind(X=X, y=y)`
    fixes the data and checks it once, for a fitting loop.
    """
    f, [x], *_ = read_problem(expr, [wrt], for_floats=True)
    gap = gap_of(sympy_input(expr))
    return compile_objective(with_signs(f), with_signs(x), library(modules), gap)


class _Reading(NamedTuple):
    reader: Reader
    inputs: dict[Expr, Argument]
    needed: list[Expr]
    results: Sequence[Expr]
    selections: Sequence[list[Selection]]

    @property
    def signature(self) -> object:
        """What a caller can see of it."""
        return list(self.inputs.values()), [each.shape for each in self.results], self.selections


def _most_accurate(roots: Sequence[Sympy], symbols: Sequence[Sympy]) -> _Reading:
    """With our own derivatives untaken again, if the arguments suffice for that."""
    written, origins = _read(roots, symbols), list(map(untaken, roots))
    with suppress(InputError):
        if origins != roots and (other := _read(origins, symbols)).signature == written.signature:
            return other
    return written


def _read(roots: Sequence[Sympy], symbols: Sequence[Sympy]) -> _Reading:
    reader = Reader(*roots, *symbols, for_floats=True)
    inputs = _inputs(symbols, reader)
    shapes = [shape for node in inputs for shape in (node.shape, node.shape * 2)]
    results, selections = zip(
        *(_result(root, symbols, shapes, reader) for root in roots), strict=True
    )
    closed = computable(results)  # so that a symbol which is averaged over needs no argument
    return _Reading(reader, inputs, _needed(list(inputs), closed, reader), closed, selections)


def _appended(items: list[Sympy], item: Sympy) -> int:
    items.append(item)
    return len(items) - 1


def _named_atoms(part: Sympy) -> Iterator[Sympy]:
    traversal = sp.preorder_traversal(part)
    for each in traversal:
        if isinstance(each, _SYMBOLS):
            traversal.skip()  # its label is a namesake
            yield from (
                atom
                for extent in getattr(each, "shape", None) or ()
                for atom in _named_atoms(extent)
            )
            yield each


def _symbol(arg: object, known: dict[str, Sympy]) -> Sympy:
    """As in SymPy, an argument stands for whatever has its name."""
    symbol = sp.Symbol(arg) if isinstance(arg, str) else sympy_input(arg)
    if not isinstance(symbol, _SYMBOLS):
        raise InputError(f"an argument is a symbol or a whole array, not {shown(symbol)}")
    return symbol if isinstance(symbol, sp.Dummy) else known.get(symbol.name, symbol)


def _inputs(symbols: Sequence[Sympy], reader: Reader) -> dict[Expr, Argument]:
    named = {symbol: name for name, symbol in reader.vocabulary.sizes.items()}
    found = {}
    for position, symbol in enumerate(symbols):
        if symbol in named:
            found[nodes.size(named[symbol])] = Argument(position, symbol.name, size=named[symbol])
        elif symbol not in reader.indices and reader.layout.has_shape(symbol):
            units = tuple(extent == 1 for extent in symbol.shape) if symbol.is_Matrix else ()
            is_label = reader.layout.is_label(symbol)
            node = label_symbol(symbol, reader.layout).array if is_label else reader.array(symbol)
            found[node] = Argument(position, symbol.name, node.shape, units=units)
    return found


def _labels(node: Expr, inputs: dict[Expr, Argument], reader: Reader) -> Labels:
    classes, origin = reader.layout.classes(reader.vocabulary.objects[node])
    others = {
        other: each for other, each in inputs.items() if other not in reader.vocabulary.labels
    }
    if {*sizes.names(classes)} & {*nodes.loose_sizes(list(others), nodes.size(classes))}:
        count = reader.vocabulary.extent(classes)
        raise InputError(f"the labels {node.name} need {count} among the arguments")
    return Labels(inputs[node], origin, [] if isinstance(classes, int) else list(others.values()))


def _result(
    root: Sympy, symbols: Sequence[Sympy], shapes: Sequence[Shape], reader: Reader
) -> tuple[Expr, list[Selection]]:
    """The axes are the indices that the caller gives, the other free ones, and the value's own."""
    value = reader.value(root)
    indices = [label for label in reader.axes(value) if isinstance(label, Index)]
    given = [index for index in indices if index.symbol in symbols]
    first: dict[Label, Any] = {index: index.extent for index in given}
    free = ordered_like({index: index.extent for index in indices if index not in given}, shapes)
    array = with_signs(value.arranged(first | free | own_axes(value)))
    if isinstance(root, sp.MatrixExpr | sp.NDimArray):
        units = (len(indices) + axis for axis, extent in enumerate(root.shape) if extent == 1)
        array = arrays.expand(array, tuple(units))
    return array, [Selection(symbols.index(i.symbol), str(i.symbol), i.start) for i in given]


def _needed(inputs: Sequence[Expr], results: Sequence[Expr], reader: Reader) -> list[Expr]:
    """The inputs that the results use, and the arrays that tell a size that those do not."""
    used, named = nodes.symbols(*results), nodes.size_names(*results)
    untold = set(nodes.loose_sizes(used, *results))
    needed = [
        node
        for node in inputs
        if node in used or node.classes not in reader.layout.invented
        if node in used
        or (node.name in named if node.op == "size" else untold & {*sizes.names(*node.shape)})
    ]
    missing = [reader.vocabulary.objects[node] for node in used if node not in needed]
    lost = [reader.vocabulary.sizes[name] for name in nodes.loose_sizes(needed, *results)]
    if missing or lost:
        wanted = ", ".join(map(str, missing + lost))
        hint = ", or an array declared with that size, as IndexedBase(..., shape=...)" * bool(lost)
        raise InputError(f"the expression needs {wanted} among the arguments{hint}")
    return needed
