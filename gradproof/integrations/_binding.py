"""The caller's values for a sheet's names, and compiled formulas that take them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradproof._compile.switching import Switch, shared_function
from gradproof._errors import InputError
from gradproof._expression import nodes
from gradproof._expression.nodes import Expr, loose_sizes, size, symbols
from gradproof._expression.shapes import describe
from gradproof._expression.sizes import Polynomial, evaluated, names, solved
from gradproof._read.sheet import ParsedSheet

Array = NDArray[np.float64]
Values = Mapping[str, Any]  # for symbols and sizes, by name


class Formulas:
    """Compiled expressions, which pick what they need from the values and check it.

    If the caller expects to make a number of `calls`, they are fused when that repays it.
    """

    def __init__(self, exprs: Sequence[Expr], calls: int = 0) -> None:
        arrays = symbols(*exprs)
        arguments = arrays + [size(name) for name in loose_sizes(arrays, *exprs)]
        self._names = [each.name for each in arguments]
        formulas = tuple(arguments), tuple(exprs)
        self._function = shared_function(*formulas)
        self._chosen = partial(Switch(calls).function, *formulas) if calls else None

    def __call__(self, values: Values) -> list[Array]:
        """Outside a formula's domain the result is NaN, which is for the caller to report."""
        given = [values[name] for name in self._names]
        function = self._chosen(given) if self._chosen else self._function
        with np.errstate(all="ignore"):
            results = function(*given)
        return [np.asarray(each, dtype=float) for each in results]


def floats(name: str, value: Any) -> Array:
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked entries; drop or fill them")
    try:
        array = np.asarray(value)
        if array.dtype == object:  # as from a data frame whose columns differ in type
            array = np.array(array.tolist())
        return array.astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        kind = type(value).__name__
        raise InputError(f"{name} must be a dense array of real numbers, not this {kind}") from None


def check_domain(symbol: Expr, value: Array) -> None:
    if symbol.classes:  # that needs their number, so each formula checks it
        return
    plain = tuple(
        f"size{symbol.shape.index(n)}" if isinstance(n, Polynomial) else n for n in symbol.shape
    )
    try:
        Formulas([nodes.symbol(symbol.name, plain, symbol.domain)])({symbol.name: value})
    except ValueError as error:
        raise InputError(str(error)) from None


def open_symbols(sheet: ParsedSheet, f: Expr, data: Values) -> list[Expr]:
    """The symbols of `f` that `data` gives no value, in the order of the sheet."""
    for name in data:
        if name not in sheet.scope or sheet.scope[name].op == "named":
            declared = listed(sheet.symbols)
            raise InputError(f"{sheet.file}: has no symbol or size {name}; it declares {declared}")
    used = symbols(f)
    return [each for each in sheet.symbols if each in used and each.name not in data]


def sizes_of(sheet: ParsedSheet, data: Values) -> dict[str, int]:
    """The sizes that `data` states, or that its arrays carry."""
    sizes = {name: _size(name, data[name]) for name in data if sheet.scope[name].op == "size"}
    shapes = {}
    for symbol in (each for each in sheet.symbols if each.name in data):
        value = data[symbol.name]  # which may be too large to convert
        found = tuple((value if hasattr(value, "shape") else floats(symbol.name, value)).shape)
        if not all(isinstance(length, Integral) for length in found):
            hint = "give an array; for one from Dask, call compute_chunk_sizes() first"
            raise InputError(f"the shape of {symbol.name} is unknown: {hint}")
        if 0 in found:
            raise InputError(f"{symbol.name} is empty")
        shapes[symbol] = found
    sizes = solved([axis for x in shapes for axis in zip(x.shape, shapes[x], strict=False)], sizes)
    for symbol, found in shapes.items():
        wanted = tuple(
            evaluated(extent, sizes) if sizes.keys() >= set(names(extent)) else length
            for extent, length in zip(symbol.shape, found, strict=False)
        )
        if found != wanted or len(found) != symbol.ndim:
            here = f", here {wanted}" * (len(found) == symbol.ndim)
            cause = f"is declared as {describe(symbol.shape)}{here}, but has shape {found}"
            raise InputError(f"{symbol.name} {cause}")
    return sizes


def listed(exprs: Iterable[Expr]) -> str:
    return ", ".join(each.name for each in exprs) or "none"


def _size(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"the size {name} must be a positive integer")
    return int(value)
