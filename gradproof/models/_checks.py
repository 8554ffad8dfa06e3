"""Checks of parameters and data. Each failure is an `InputError` that names its cause."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gradproof._errors import InputError
from gradproof.models._evidence import Array, Stopping
from gradproof.models._solvers.design import Samples
from gradproof.models._solvers.matrices import Matrix, Sparse, as_matrix

_FLOATS = [np.float64, np.float32]
_LARGEST = 1e300  # past this, the difference of two entries or a sum of them overflows


def check_number(
    name: str, value: Any, *, positive: bool = False, most: float | None = None
) -> float:
    """A number from 0 up to `most`, which by default is any finite number."""
    if isinstance(value, Real) and not isinstance(value, bool):
        with suppress(OverflowError):
            number = float(value)
            fits = math.isfinite(number) if most is None else number <= most
            if fits and (number > 0 if positive else number >= 0):
                return number
    wanted = f"{'a finite' if most is None else 'a'} number {'above' if positive else 'from'} 0"
    limit = f" to {most:g}" if most is not None and math.isfinite(most) else ""
    raise InputError(f"{name} must be {wanted}{limit}, not {value!r}")


def check_integer(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be an integer from {least}, not {value!r}")
    return int(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_penalty(name: str, strength: float) -> float:
    """The factor of a penalty, which the parameter of this name sets."""
    if not math.isfinite(strength):
        raise InputError(f"{name} makes the penalty too large for floating point")
    return strength


def check_seed(seed: Any) -> np.random.RandomState:
    try:
        random: np.random.RandomState = check_random_state(seed)
    except ValueError:
        wanted = "None, an integer from 0 to 2**32 - 1 or a RandomState"
        raise InputError(f"random_state must be {wanted}, not {seed!r}") from None
    return random


def check_numbers(name: str, value: Any) -> Array:
    """Finite numbers of any shape."""
    _check_unmasked(**{name: value})
    _check_columns(name, value)
    try:
        array = np.asarray(value)
        flat = check_array(array.ravel(), dtype=float, ensure_2d=False, input_name=name)
    except (TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} must hold finite numbers: {cause}") from None
    return np.reshape(flat, array.shape)


def check_stopping(model: Any) -> Stopping:
    tol, max_iter = check_number("tol", model.tol), check_integer("max_iter", model.max_iter)
    return Stopping(tol, max_iter, bool(model.verbose))


@contextmanager
def as_input_errors() -> Iterator[None]:
    """scikit-learn's messages name the cause well. NaN is followed by advice that is not ours."""
    try:
        yield
    except np.exceptions.DTypePromotionError:
        raise InputError("X has a column that does not hold numbers, such as dates") from None
    except ValueError as error:
        message = str(error)
        raise InputError(message.partition("\n")[0] if "NaN" in message else message) from None


def training_data(
    model: Any, X: Any, y: Any, sample_weight: Any = None, **options: Any
) -> tuple[Samples, Array, Array]:
    """The rows of positive weight, the targets of all rows, and which rows were kept."""
    fit_intercept = check_flag("fit_intercept", model.fit_intercept)
    if hasattr(y, "isna"):  # scikit-learn trips over pandas.NA
        _check_columns("y", y, not is_classifier(model))
        if np.asarray(y.isna()).any():  # an array of pandas, which has no columns
            raise InputError("y contains NaN, or another missing value")
    if sparse.issparse(y):
        raise InputError("y is sparse, which only X may be; pass y.toarray()")
    _check_unmasked(X=X, y=y)
    types = getattr(X, "dtypes", None)
    with _naming_columns("X", X), as_input_errors():
        options |= {"dtype": _FLOATS, "ensure_all_finite": False, "accept_sparse": "csr"}
        X, y = validate_data(model, _canonical(X), y, **options)
        given_type = X.dtype
        X = as_matrix(sparse.csr_array(X, dtype=float)) if sparse.issparse(X) else X
        _check_entries("X", X)
        weights = _weights(sample_weight, len(X))
    if (class_weight := getattr(model, "class_weight", None)) is not None:
        weights = _with_class_weights(weights, y, class_weight)
    kept = weights > 0
    if not kept.all():
        X, weights = X[kept], weights[kept]
    # The columns of a data frame that differ in type have just been widened to a common one.
    is_single = [
        str(each).lower() == "float32" for each in ([given_type] if types is None else types)
    ]
    precision = np.where(is_single, np.finfo(np.float32).eps, np.finfo(given_type).eps).astype(
        float
    )
    X, total = X if isinstance(X, Sparse) else X.astype(float, copy=False), float(weights.sum())
    return Samples(X, fit_intercept, weights / weights.mean(), total, precision), y, kept


def numeric_targets(y: Array) -> Array:
    with as_input_errors():
        y = np.asarray(check_array(y.astype(float), ensure_2d=False, ensure_all_finite=False))
    _check_entries("y", y.reshape(len(y), -1))
    return y


def encoded_labels(y: Array, kept: Array) -> tuple[Array, Array]:
    """All the classes in order, and the position among them of each label that is kept."""
    classes = _classes(y)
    labels = np.searchsorted(classes, y[kept])
    if labels.min() == labels.max():
        which = " of positive weight" if len(classes) > 1 else ""
        cause = f"y holds only one class{which}, {classes[labels[0]]}"
        raise InputError(f"{cause}; a classifier needs at least two")
    return classes, labels


def new_data(model: Any, X: Any, accept_sparse: str | bool = "csr") -> Matrix:
    check_is_fitted(model)
    _check_unmasked(X=X)
    with _naming_columns("X", X), as_input_errors():
        options = {"dtype": np.float64, "reset": False, "accept_sparse": accept_sparse}
        X = validate_data(model, _canonical(X), **options)
    return as_matrix(sparse.csr_array(X)) if sparse.issparse(X) else np.asarray(X)


def as_column(x: Any) -> Any:
    """A vector as a matrix of one column. Anything else is left for the other checks."""
    with as_input_errors():
        if sparse.issparse(x) or np.ndim(x) != 1:
            return x
    _check_columns("x", x)
    _check_unmasked(x=x)
    return np.asarray(x)[:, None]


def columns_of(table: Any) -> Iterator[tuple[str, Any]]:
    """Each column of a pandas frame or series, after words such as " in column 'age'"."""
    if hasattr(table, "iloc"):
        for label, column in table.items() if table.ndim == 2 else [(table.name, table)]:
            yield "" if label is None else f" in column {label!r}", column


def _check_columns(name: str, table: Any, wants_numbers: bool = True) -> None:
    """Names the column of a pandas frame or series that has a gap, or what is not a number."""
    for place, column in columns_of(table):
        if (gaps := np.asarray(column.isna())).any():
            where = f"first in row {gaps.argmax()}{place}"
            raise InputError(f"{name} contains NaN, or another missing value, {where}")
        if not wants_numbers:
            continue
        if column.dtype.kind in "mM":
            raise InputError(f"{name} has dates or durations{place}; turn them into numbers")
        try:
            numbers = np.asarray(column, dtype=complex if column.dtype.kind == "c" else float)
        except (TypeError, ValueError) as error:
            advice = "; for categories, use pandas.get_dummies" if table.ndim == 2 else ""
            raise InputError(f"{name} must hold numbers{place}: {error}{advice}") from None
        if numbers.dtype.kind == "c":
            raise InputError(f"{name} has complex numbers{place}")
        if (bad := ~(abs(numbers) <= _LARGEST)).any():
            what = _flaw(numbers[bad][0])
            raise InputError(f"{name} contains {what}, first in row {bad.argmax()}{place}")


@contextmanager
def _naming_columns(name: str, table: Any) -> Iterator[None]:
    """Looks for the column at fault only after a failure, so that good data costs nothing."""
    try:
        yield
    except (TypeError, ValueError):
        _check_columns(name, table)
        raise


def _canonical(X: Any) -> Any:
    """A sparse matrix as a copy in order. Duplicates add up in their own type, as in `toarray`."""
    if not sparse.issparse(X):
        return X
    if X.ndim != 2:
        raise InputError(f"X must have two axes, not shape {X.shape}")
    X = X.copy()
    if hasattr(X, "check_format"):  # SciPy's compiled code trusts the indices
        X.check_format()
    X = sparse.csr_array(X)
    X.sum_duplicates()
    X.eliminate_zeros()
    return X


def _classes(y: Array) -> Array:
    if y.dtype.kind not in "biu":
        try:
            with as_input_errors():
                check_classification_targets(y)
        except TypeError:
            raise InputError("y mixes labels of different types, or lacks some") from None
    return np.unique(y)


def _with_class_weights(weights: Array, y: Array, given: Any) -> Array:
    classes = _classes(y)
    labels = np.searchsorted(classes, y)
    if isinstance(given, str) and given == "balanced":
        totals = np.bincount(labels, weights)
        shares = weights / np.where(totals > 0, totals, 1)[labels]
        return np.asarray(shares * (totals.sum() / np.count_nonzero(totals)))
    if not isinstance(given, Mapping):
        raise InputError(f"class_weight must be None, 'balanced' or a dict, not {given!r}")
    factors = {key: check_number(f"class_weight[{key!r}]", given[key]) for key in given}
    names = classes.tolist()
    # A fold may lack a class, so a stray key is a slip only beside a class that has none.
    if (stray := [key for key in factors if key not in names]) and set(names) - set(factors):
        raise InputError(f"class_weight names {stray[0]!r}, but the classes are {names}")
    with np.errstate(over="ignore"):
        weights = weights * np.array([factors.get(name, 1.0) for name in names])[labels]
    if not weights.any():
        raise InputError("class_weight must leave some row with a weight above 0")
    return _in_range("class_weight", weights)


def _check_unmasked(**arrays: Any) -> None:
    """scikit-learn would take the numbers under a mask for data."""
    for name, value in arrays.items():
        if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
            raise InputError(f"{name} has masked entries; drop or fill them")


def _check_entries(name: str, X: Matrix) -> None:
    flat = X.stored.data if isinstance(X, Sparse) else X.ravel(order="K")
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(flat @ flat):  # the quickest pass there is, and nearly always enough
            return
    entries = flat if isinstance(X, Sparse) else X
    if (bad := ~(abs(entries.astype(float)) <= _LARGEST)).any():
        first = tuple(np.argwhere(bad)[0])
        value = entries[first]
        row, column = (
            (at[first] for at in X.stored.tocoo().coords) if isinstance(X, Sparse) else first
        )
        raise InputError(f"{name} contains {_flaw(value)}, first in row {row} and column {column}")


def _flaw(value: float) -> str:
    return "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else "too large a value"


def _weights(sample_weight: Any, count: int) -> Array:
    if sample_weight is None:
        return np.ones(count)
    weights = check_numbers("sample_weight", sample_weight)
    weights = weights if weights.ndim else np.full(count, weights)
    if weights.shape != (count,):
        raise InputError(f"sample_weight must have shape ({count},), not {weights.shape}")
    if (weights < 0).any() or not weights.any():
        raise InputError("a sample_weight must not be negative, and they must not all be zero")
    return _in_range("sample_weight", weights)


def _in_range(name: str, weights: Array) -> Array:
    if not 1 / _LARGEST <= weights.max() <= _LARGEST / len(weights):
        raise InputError(f"{name} is too large or too small for floating point; rescale it")
    return weights
