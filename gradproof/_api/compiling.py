"""SymPy expressions as functions of arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from gradproof._api.derivatives import read_objective
from gradproof._api.targets import library
from gradproof._compile import CompiledFunction, Objective, compile_function, compile_objective
from gradproof._errors import InputError
from gradproof._expression import arrays, nodes
from gradproof._expression.labelled import Label
from gradproof._expression.nodes import Expr
from gradproof._expression.shapes import Shape
from gradproof._printing.sympy_names import Sympy, sympy_input
from gradproof._read.sympy_claims import ordered_like
from gradproof._read.sympy_indices import Index
from gradproof._read.sympy_labels import one_hot
from gradproof._read.sympy_matrices import own_axes
from gradproof._read.sympy_parts import shown
from gradproof._read.sympy_reader import Reader

_SEQUENCES = (list, tuple, sp.Tuple)
_SYMBOLS = (sp.Symbol, sp.MatrixSymbol, sp.IndexedBase, sp.Idx)


@dataclass(frozen=True)
class _Argument:
    """Which of the caller's values the compiled function takes, and how it differs."""

    position: int
    name: str
    shape: Shape = ()
    size: str | None = None  # the size that it is, if it is one
    units: tuple[bool, ...] = ()  # for a matrix, whether each axis has size 1
    offset: int = 0  # for a size, 1 when the caller gives n and the axis has n + 1 entries

    def converted(self, value: Any) -> Any:
        if isinstance(value, sp.MatrixBase | sp.NDimArray):
            value = np.array(value.tolist(), dtype=float)
        if not any(self.units):
            return value + self.offset if self.offset else value
        array = value if hasattr(value, "ndim") else np.asarray(value)
        units = self.units if array.ndim == 2 else (True,) * array.ndim * all(self.units)
        if units and all(n == 1 for n, unit in zip(array.shape, units, strict=True) if unit):
            return array[tuple(0 if unit else slice(None) for unit in units)]
        return array


@dataclass(frozen=True)
class _Labels:
    """Class numbers, which the compiled function takes one-hot."""

    argument: _Argument
    origin: int
    counted_by: _Argument | None  # what tells the number of classes, unless that is fixed

    def one_hot(self, given: Sequence[Any]) -> Any:
        count: Any = self.argument.shape[-1]
        if source := self.counted_by:
            value = source.converted(given[source.position])
            count = value if source.size else np.shape(value)[source.shape.index(count)]
        labels = np.asarray(self.argument.converted(given[self.argument.position]))
        classes = np.arange(count) + self.origin
        if not np.isin(labels, classes).all():
            raise InputError(
                f"{self.argument.name} must hold labels from {classes[0]} to {classes[-1]}"
            )
        return np.equal.outer(labels, classes).astype(int)


@dataclass(frozen=True)
class _Selection:
    """An index that the caller gives, which picks along one axis of a result."""

    position: int
    name: str
    origin: int

    def applied(self, result: Any, given: Any) -> Any:
        if not 0 <= (at := operator.index(given) - self.origin) < len(result):
            last = len(result) - 1 + self.origin
            raise InputError(f"{self.name} is {given}, but runs from {self.origin} to {last}")
        return result[at]


@dataclass(frozen=True)
class Lambdified:
    """Called with the values of `args`, by position or by name. `source` is its code."""

    _args: Sequence[Any]  # the names, nested as the caller gave them
    _arguments: Sequence[_Argument]
    _labels: Sequence[_Labels]
    _passed: Sequence[int]  # the others are sizes that an array carries
    _function: CompiledFunction
    _selections: Sequence[Sequence[_Selection]]
    _nesting: Any  # of the results

    @property
    def source(self) -> str:
        return self._function.source

    def __call__(self, /, *values: Any, **by_name: Any) -> Any:
        later = self._args[len(values) :]
        if len(values) > len(self._args) or sorted(map(str, later)) != sorted(by_name):
            raise TypeError(f"expected the arguments {', '.join(map(str, self._args))}")
        given = list(_unpacked(self._args, [*values, *(by_name[name] for name in later)]))
        for labels in self._labels:
            given[labels.argument.position] = labels.one_hot(given)
        converted = [each.converted(given[each.position]) for each in self._arguments]
        self._check_sizes(converted)
        results = self._function(*(converted[at] for at in self._passed))
        for at, selections in enumerate(self._selections):
            for selection in selections:
                results[at] = selection.applied(results[at], given[selection.position])
        return _mapped(results.__getitem__, self._nesting)

    def _check_sizes(self, values: Sequence[Any]) -> None:
        """A sum covers a whole array, so a size that the caller gives must be the array's."""
        pairs = list(zip(self._arguments, values, strict=True))
        for size, stated in (pair for pair in pairs if pair[0].size):
            for array, value in (pair for pair in pairs if size.size in pair[0].shape):
                axes = zip(array.shape, np.shape(value), strict=False)
                if any(name == size.size and extent != stated for name, extent in axes):
                    found = f"{array.name}, of shape {tuple(np.shape(value))}"
                    raise InputError(f"{size.name} = {stated - size.offset} does not fit {found}")

    def __repr__(self) -> str:
        return f"<lambdified function of {', '.join(map(str, self._args))}>"


def lambdify(
    args: Sympy, expr: Sympy, modules: Any = "numpy", *, cse: bool = True, dummify: bool = False
) -> Lambdified:
    """A stable, vectorised function for "numpy", "jax" or "torch". Called like SymPy's.

    Sizes may be left out of `args`. A column may be given as (n,) or (n, 1), and a matrix result
    has two axes. A free index that is not in `args` becomes an axis of the result. Common
    sub-expressions are always shared and any name is safe, so `cse` and `dummify` change nothing.
    """
    roots: list[Sympy] = []
    nesting = _mapped(lambda part: _appended(roots, sympy_input(part)), expr)
    if not roots:
        raise InputError("there is no expression to compile")
    listed = list(args) if isinstance(args, _SEQUENCES) else [args]
    listed = _mapped(lambda arg: list(arg) if isinstance(arg, sp.MatrixBase) else arg, listed)
    symbols: list[Sympy] = []
    known = {atom.name: atom for root in roots for atom in _named_atoms(root)}
    names = _mapped(lambda arg: symbols[_appended(symbols, _symbol(arg, known))].name, listed)
    if len(set(symbols)) < len(symbols):
        raise InputError("an argument is given twice")

    reader = Reader(*roots, *symbols)
    inputs = _inputs(symbols, reader)
    shapes = [shape for node in inputs for shape in (node.shape, node.shape * 2)]
    results, selections = zip(
        *(_result(root, symbols, shapes, reader) for root in roots), strict=True
    )
    needed = _needed(list(inputs), results, reader)
    carried = [nodes.size(name) for name in nodes.size_names(*nodes.symbols(*needed))]
    passed = [at for at, node in enumerate(needed) if node not in carried]
    function = compile_function([needed[at] for at in passed], results, library(modules))
    arguments = [inputs[node] for node in needed]
    labels = [_labels(node, inputs, reader) for node in needed if node in reader.vocabulary.labels]
    return Lambdified(names, arguments, labels, passed, function, selections, nesting)


def objective(expr: Sympy, wrt: Sympy, modules: Any = "numpy") -> Objective:
    """`value`, `gradient`, `value_and_gradient`, `hessian` and `hvp` of a loss, as for a sheet.

    They take the symbols by keyword, and a column is a vector with one axis. `bind(X=X, y=y)`
    fixes the data and checks it once, for a fitting loop.
    """
    f, x, _ = read_objective(expr, wrt)
    return compile_objective(f, x, library(modules))


def _mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    if not isinstance(tree, _SEQUENCES):
        return function(tree)
    return (list if isinstance(tree, list) else tuple)(_mapped(function, each) for each in tree)


def _appended(items: list[Sympy], item: Sympy) -> int:
    items.append(item)
    return len(items) - 1


def _unpacked(names: Sequence[Any], values: Any) -> Iterator[Any]:
    if len(values) != len(names):
        raise InputError(f"expected {len(names)} values for {names}, not {len(values)}")
    for name, value in zip(names, values, strict=True):
        yield from [value] if isinstance(name, str) else _unpacked(name, value)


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


def _inputs(symbols: Sequence[Sympy], reader: Reader) -> dict[Expr, _Argument]:
    sizes = {extent.as_coeff_Add()[1]: name for name, extent in reader.vocabulary.sizes.items()}
    found = {}
    for position, symbol in enumerate(symbols):
        if symbol in sizes:
            offset = int(reader.vocabulary.sizes[sizes[symbol]] - symbol)
            found[nodes.size(sizes[symbol])] = _Argument(
                position, symbol.name, size=sizes[symbol], offset=offset
            )
        elif symbol not in reader.indices and reader.layout.has_shape(symbol):
            units = tuple(extent == 1 for extent in symbol.shape) if symbol.is_Matrix else ()
            is_label = reader.layout.is_label(symbol)
            node = one_hot(symbol, reader.layout).array if is_label else reader.array(symbol)
            found[node] = _Argument(position, symbol.name, node.shape, units=units)
    return found


def _labels(node: Expr, inputs: dict[Expr, _Argument], reader: Reader) -> _Labels:
    classes, labels = node.shape[-1], reader.vocabulary.labels
    others = (each for other, each in inputs.items() if other not in labels)
    source = next((each for each in others if classes in (each.size, *each.shape)), None)
    if isinstance(classes, int):
        source = None
    elif source is None:
        count = reader.vocabulary.sizes[classes]
        raise InputError(f"the labels {node.name} need {count} among the arguments")
    return _Labels(inputs[node], reader.layout.origin(classes), source)


def _result(
    root: Sympy, symbols: Sequence[Sympy], shapes: Sequence[Shape], reader: Reader
) -> tuple[Expr, list[_Selection]]:
    """The axes are the indices that the caller gives, the other free ones, and the value's own."""
    value = reader.value(root)
    indices = [label for label in reader.axes(value) if isinstance(label, Index)]
    given = [index for index in indices if index.symbol in symbols]
    first: dict[Label, Any] = {index: index.extent for index in given}
    free = ordered_like({index: index.extent for index in indices if index not in given}, shapes)
    array = value.arranged(first | free | own_axes(value))
    if isinstance(root, sp.MatrixExpr | sp.NDimArray):
        units = (len(indices) + axis for axis, extent in enumerate(root.shape) if extent == 1)
        array = arrays.expand(array, tuple(units))
    origin = reader.layout.origin
    return array, [
        _Selection(symbols.index(i.symbol), str(i.symbol), origin(i.extent)) for i in given
    ]


def _needed(inputs: Sequence[Expr], results: Sequence[Expr], reader: Reader) -> list[Expr]:
    """The inputs that the results use, and the arrays that tell a size that those do not."""
    used, sizes = nodes.symbols(*results), nodes.size_names(*results)
    untold = set(sizes) - set(nodes.size_names(*used))
    needed = [
        node
        for node in inputs
        if node in used
        or (node.name in sizes if node.op == "size" else not untold.isdisjoint(node.shape))
    ]
    missing = [reader.vocabulary.objects[node] for node in used if node not in needed]
    lost = [reader.vocabulary.sizes[n] for n in sizes if n not in nodes.size_names(*needed)]
    if missing or lost:
        wanted = ", ".join(map(str, missing + lost))
        hint = ", or an array declared with that size, as IndexedBase(..., shape=...)" * bool(lost)
        raise InputError(f"the expression needs {wanted} among the arguments{hint}")
    return needed
