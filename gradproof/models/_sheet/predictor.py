"""What a fitted sheet keeps in order to predict.

It is only sheet text and arrays, so a pickle depends on neither the engine's nodes nor a file.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any, TypedDict

import numpy as np

from gradproof._errors import InputError
from gradproof._expression.nodes import Expr, symbol, symbols
from gradproof._printing.text import declaration, text
from gradproof._read.sheet import ParsedSheet, read_sheet
from gradproof.models._checks import check_numbers, columns_of
from gradproof.models._evidence import Array
from gradproof.models._sheet.packed import evaluate
from gradproof.models._sheet.prediction import Prediction
from gradproof.models._sheet.roles import Roles, names_in
from gradproof.models._solvers.matrices import Matrix, dense

_read = lru_cache(maxsize=64)(partial(read_sheet, tolerant=True))


class Predictor(TypedDict):
    """The fields of a `Prediction`, with the symbols that its formula may use."""

    declarations: str  # the features, the target, then the others
    formula: str | None
    is_probability: bool
    threshold: float
    values: dict[str, Array]


def predictor(roles: Roles, found: Prediction | None, values: Mapping[Expr, Array]) -> Predictor:
    used = symbols(roles.loss, found.formula) if found else symbols(roles.loss)
    known = dict.fromkeys([roles.X, roles.y, *used, *values])
    return Predictor(
        declarations="\n".join(declaration(_without_law(each)) for each in known),
        formula=text(found.formula, names_in(*known)) if found else None,
        is_probability=bool(found and found.is_probability),
        threshold=found.threshold if found else 0.0,
        values={each.name: value for each, value in values.items()},
    )


def _without_law(x: Expr) -> Expr:
    """A law may name definitions, which are not kept."""
    return symbol(x.name, x.shape, x.domain, x.classes)


def target(stored: Predictor) -> Expr:
    return declared(stored).symbols[1]


def predicted(stored: Predictor, X: Matrix, arrays: Mapping[str, Any]) -> Array:
    if stored["formula"] is None:
        raise InputError(
            "the loss does not tell what the model predicts, as when it is zero-inflated, "
            "censored, truncated or skewed, or one row's score depends on the other rows; "
            "give a formula, such as prediction='exp(X @ w)'"
        )
    sheet = declared(stored)
    formula, (features, _, *others) = sheet.formula(stored["formula"]), sheet.symbols
    values = {sheet.scope[name]: value for name, value in stored["values"].items()}
    unknown = [each for each in others if each not in values]
    rows = row_arrays(features, len(X), unknown, formula, arrays)
    return evaluate([formula], values | {features: as_features(features, X)} | rows)[0]


def as_features(declared: Expr, X: Matrix) -> Matrix:
    """The x of a curve is the only column."""
    if declared.ndim == 2:
        return X
    if X.shape[1] != 1:
        cause = f"{declared.name} is a vector in the sheet, but has {X.shape[1]} columns"
        raise InputError(f"{cause}; pass one, and any other array by its name")
    return dense(X)[:, 0]


def row_arrays(
    X: Expr, count: int, known: Sequence[Expr], formula: Expr, given: Mapping[str, Any]
) -> dict[Expr, Array]:
    """Those that the formula uses. Any other that is known is allowed, and ignored."""
    if others := [name for name in given if name not in [each.name for each in known]]:
        hint = f"; declare it as {others[0]}: Real[{X.shape[0]}] and use it in the loss"
        raise InputError(f"the sheet takes no array {others[0]}{hint}")
    needed = [each for each in known if each in symbols(formula)]
    if missing := [each.name for each in needed if each.name not in given]:
        raise InputError(f"the sheet needs {missing[0]}; pass it by name, as {missing[0]}=...")
    found = {each: check_numbers(each.name, given[each.name]) for each in needed}
    for each, value in found.items():
        if value.ndim and len(value) != count:
            raise InputError(f"{each.name} has {len(value)} rows, but {X.name} has {count}")
    return found


@contextmanager
def naming_columns(known: Sequence[Expr], tables: Mapping[str, Any]) -> Iterator[None]:
    """After a failure, looks in pandas data for a column that is outside its symbol's domain."""
    try:
        yield
    except InputError as error:
        for each in (each for each in known if str(error).startswith(f"{each.name} must be ")):
            if each.domain.sums_to_one or each.domain.is_symmetric or each.classes:
                continue
            entries = symbol(each.name, ("entries",), each.domain)
            for place, column in columns_of(tables.get(each.name)):
                try:
                    evaluate([entries], {entries: np.asarray(column, dtype=float)})
                except InputError:
                    raise InputError(
                        f"{error}, which fails{place}" if place else str(error)
                    ) from None
        raise


def declared(stored: Predictor) -> ParsedSheet:
    return _read(stored["declarations"])
