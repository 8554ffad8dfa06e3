"""The estimator for a user's own loss."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from gradproof._api.sheet import Sheet, parsed
from gradproof._api.targets import written
from gradproof._errors import InputError
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, symbols
from gradproof._read.sheet import ParsedSheet
from gradproof._read.source import identifier
from gradproof.models import _checks
from gradproof.models._base import chosen_classes
from gradproof.models._evidence import Array, RankWarning
from gradproof.models._sheet.covariance import METHODS, Errors, Fit
from gradproof.models._sheet.fitting import Options, fit_values
from gradproof.models._sheet.packed import Data, Values, evaluate, joined
from gradproof.models._sheet.prediction import Prediction, prediction
from gradproof.models._sheet.predictor import (
    Predictor,
    as_features,
    declared,
    naming_columns,
    predicted,
    predictor,
    row_arrays,
    target,
)
from gradproof.models._sheet.roles import Linear, Roles, assign_roles, data_of, is_multiclass
from gradproof.models._sheet.routing import RoutesArrays
from gradproof.models._sheet.summary import summary

_COPIED = 2**16  # entries: the errors of a fit keep their own copy of an array that is no larger
_ON_REQUEST = ("covariance_", "standard_errors_")
_OLD = "this model was stored by a version that had none; fit it again"
_UNSTORED = (
    "a pickle holds no training data, and these errors were not worked out before it was made; "
    "fit again, and read standard_errors_ before pickling"
)


class UnavailableError(InputError, AttributeError):
    """So that `hasattr` is false for errors that are refused."""


def _is_classifier(model: SheetModel) -> bool:
    reading = model._reading()
    return reading is not None and target(reading).domain.is_discrete


def _has_probabilities(model: SheetModel) -> bool:
    reading = model._reading()
    return reading is not None and reading["is_probability"]


class SheetModel(RoutesArrays):
    """Minimises the loss of a sheet. With a `Binary`, `Sign`, `Label` or `OneHot` y, it classifies.

    Parameters
    ----------
    sheet : A `Sheet`, its text or its path. Its features are `X` and its targets `y`.
    of : The loss, by default the last scalar definition.
    wrt : The symbols to fit, as in "w, b, sigma". By default the weights of `X @ w`, and an
        intercept that the sheet adds to that.
    constants : A value for every other symbol, and for any size that the data does not tell.
        Arrays with one row for each sample go to `fit` and `predict` instead, by name.
    fit_intercept : Whether to add an unpenalised intercept to `X @ w`, if the sheet has none.
    prediction : The formula that `predict` computes. By default, what the loss compares with y.
    start : First values for some of the fitted symbols.
    covariance : How errors are found. "sandwich" suits any smooth sum or mean over the rows.
        "likelihood" declares the loss to be a summed negative log-likelihood, and "least_squares"
        a sum or mean of squared residuals that have one variance.
    random_state : The seed of the start, for a loss that is not proved convex.

    Attributes
    ----------
    values_ : The fitted symbols by name. Those of `X @ w + b` are also `coef_` and `intercept_`.
    loss_ : The loss there.
    prediction_ : The formula of `predict`, or None if there is none.
    covariance_, standard_errors_ : Of the fitted symbols, worked out when they are first read.
    """

    covariance = "sandwich"  # for a pickle that is older than this parameter

    def __init__(
        self,
        sheet: Sheet | str | os.PathLike[str],
        of: str | None = None,
        wrt: str | Sequence[str] | None = None,
        *,
        constants: Mapping[str, Any] | None = None,
        fit_intercept: bool = False,
        prediction: str | None = None,
        start: Mapping[str, Any] | None = None,
        covariance: str = "sandwich",
        tol: float = 1e-8,
        max_iter: int = 1000,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.sheet = sheet
        self.of = of
        self.wrt = wrt
        self.constants = constants
        self.fit_intercept = fit_intercept
        self.prediction = prediction
        self.start = start
        self.covariance = covariance
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, **arrays: Any) -> Self:
        """`arrays` are the sheet's other symbols with a row for each sample, such as weights."""
        self._forget()
        stopping, sheet = _checks.check_stopping(self), parsed(self.sheet)
        if not (isinstance(self.covariance, str) and self.covariance in METHODS):
            listed = ", ".join(map(repr, METHODS))
            raise InputError(f"covariance must be one of {listed}, not {self.covariance!r}")
        roles, found = self._read(sheet)
        is_matrix = roles.y.ndim > 1 and not roles.is_classifier
        tables = {**arrays, roles.X.name: X, roles.y.name: y}
        X = _checks.as_column(X) if roles.X.ndim == 1 else X
        samples, y, kept = _checks.training_data(self, X, y, multi_output=is_matrix)
        constants, sizes = _constants(sheet, roles, _by_name("constants", self.constants))
        data: Data = {roles.X: as_features(roles.X, samples.X)}
        data[roles.y] = self._encoded(roles.y, y, kept)
        own = (*data, *roles.variables, *constants)
        per_row = [each for each in symbols(roles.loss) if each not in own]
        data |= row_arrays(roles.X, len(samples.X), per_row, roles.loss, arrays)
        data |= {each: value for each, value in constants.items() if each in symbols(roles.loss)}
        start = _start(roles, _by_name("start", self.start))
        options = Options(sizes, start, _checks.check_seed(self.random_state), stopping)
        with naming_columns(list(data), tables):
            values, solution = fit_values(roles, samples, data, options)

        self._predictor_ = predictor(roles, found, constants | values)
        self.values_ = {each.name: np.asarray(value)[()] for each, value in values.items()}
        with np.errstate(all="ignore"):  # a loss with no minimum may have overflowed
            self.loss_ = float(evaluate([roles.loss], data | values)[0])
        self.prediction_ = self._predictor_["formula"]
        if roles.linear:
            self._set_linear(roles.linear, values)
        self._errors_: Fit | Errors | str = Fit(  # then the errors, or the reason for none
            self.covariance,
            roles,
            {each: _kept(value) for each, value in data.items()},
            {each: np.array(value) for each, value in values.items()},
            self.loss_,
            solution.evidence,
            any(isinstance(each, RankWarning) for each in solution.warnings),
            list(getattr(self, "feature_names_in_", ())),
        )
        self._record([solution])
        return self

    @property
    def covariance_(self) -> Array:
        """Of the entries of `values_`, flattened in turn, as in the rows of `summary()`."""
        return self._errors()["covariance"].copy()

    @property
    def standard_errors_(self) -> dict[str, Any]:
        """By name, in the shapes of `values_`."""
        flat = np.sqrt(self._errors()["covariance"].diagonal())
        parts = np.split(flat, np.cumsum([np.size(each) for each in self.values_.values()])[:-1])
        pairs = zip(self.values_.items(), parts, strict=True)
        return {name: part.reshape(np.shape(value))[()] for (name, value), part in pairs}

    def summary(self) -> str:
        """A table of the estimates, with their errors, tests against 0 and 95% intervals."""
        errors = self._errors()
        return summary(errors, joined(list(self.values_.values())), self.loss_, self.evidence_)

    def predict(self, X: Any, **arrays: Any) -> Array:
        """The prediction, or for a classifier the class."""
        outputs = self._outputs(X, arrays)
        if not _is_classifier(self):
            return outputs
        return chosen_classes(self.classes_, self._decisions(outputs))

    @available_if(_is_classifier)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any, **arrays: Any) -> Array:
        """A score for each class. With two classes, one score that is positive for the second."""
        return self._decisions(self._outputs(X, arrays))

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, **arrays: Any) -> Array:
        """The probability of each class, where the prediction is proved to be one."""
        shares = self._outputs(X, arrays)
        return shares if shares.ndim > 1 else np.column_stack([1 - shares, shares])

    def score(self, X: Any, y: Any, sample_weight: Any = None, **arrays: Any) -> float:
        """R² of the prediction, or for a classifier its accuracy."""
        metric = accuracy_score if _is_classifier(self) else r2_score
        return float(metric(y, self.predict(X, **arrays), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags, reading = super().__sklearn_tags__(), self._reading()
        tags.target_tags.required = True
        y = target(reading) if reading else None
        if y and y.domain.is_discrete:
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags(multi_class=is_multiclass(y))
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
            tags.target_tags.positive_only = bool(y and y.domain is not Domain.REAL)
            tags.target_tags.multi_output = bool(y and y.ndim > 1)
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """With the errors, if they are known or cheap, and never the data that they come from."""
        if isinstance(fit := getattr(self, "_errors_", None), Fit) and fit.is_small:
            with suppress(Exception):  # nothing about the errors may cost a user the model
                self._errors()
        state = dict(super().__getstate__())
        return state | {"_errors_": _UNSTORED} if isinstance(state.get("_errors_"), Fit) else state

    def __dir__(self) -> list[str]:
        """Without errors that are still to be worked out: the HTML repr reads all it is given."""
        hidden = _ON_REQUEST if isinstance(getattr(self, "_errors_", None), Fit) else ()
        return [name for name in object.__dir__(self) if name not in hidden and hasattr(self, name)]

    def _errors(self) -> Errors:
        check_is_fitted(self, "values_")
        found = getattr(self, "_errors_", _OLD)
        if isinstance(found, Fit):
            try:
                found = found.errors()
            except (InputError, np.linalg.LinAlgError) as error:
                found = str(error)
            self._errors_ = found
        if isinstance(found, str):
            raise UnavailableError(f"no standard errors: {found}")
        return found

    def _set_linear(self, linear: Linear, values: Values) -> None:
        self.coef_ = values[linear.weights].T if linear.is_transposed else values[linear.weights]
        others = (each for each in values if each is not linear.weights)
        if linear.intercept:
            self.intercept_ = np.asarray(values[linear.intercept])[()]
        elif not any(each.domain is Domain.REAL for each in others):  # one may act as an intercept
            self.intercept_ = np.zeros(self.coef_.shape[:-1])[()]

    def _read(self, sheet: ParsedSheet) -> tuple[Roles, Prediction | None]:
        constants = _by_name("constants", self.constants)
        fit_intercept = _checks.check_flag("fit_intercept", self.fit_intercept)
        roles = assign_roles(sheet, self.of, self.wrt, constants, fit_intercept)
        if self.prediction is None:
            return roles, prediction(roles, None)
        given = roles.adapted(sheet.formula(written(self.prediction)))
        known = [*symbols(roles.loss), *roles.constants]
        for each in symbols(given):
            if each.name == roles.y.name or not (each in known or roles.is_per_row(each)):
                raise InputError(
                    f"the prediction cannot use {each.name}, which it will not be given"
                )
        if not roles.is_per_row(given):
            raise InputError(f"the prediction needs a row for each row of {roles.X.name}")
        return roles, prediction(roles, given)

    def _reading(self) -> Predictor | None:
        """What was fitted, or else what would be. None for a bad sheet, which `fit` reports."""
        if hasattr(self, "_predictor_"):
            return self._predictor_
        try:
            return predictor(*self._read(parsed(self.sheet)), {})
        except InputError:
            return None

    def _array_names(self) -> list[str]:
        """Without the roles, since the constants may still be to come, as in a grid search."""
        try:
            is_fitted = hasattr(self, "_predictor_")
            sheet = declared(self._predictor_) if is_fitted else parsed(self.sheet)
            X, y = data_of(sheet, list(sheet.symbols))
        except InputError:
            return []
        others = (each for each in sheet.symbols if each not in (X, y))
        return [each.name for each in others if each.shape[:1] == X.shape[:1]]

    def _encoded(self, symbol: Expr, y: Array, kept: Array) -> Array:
        if symbol.domain.is_discrete:
            self.classes_, labels = _checks.encoded_labels(y, kept)
            y = _indicators(symbol, labels, len(self.classes_))
        else:
            y = _checks.numeric_targets(y)
        return y.reshape(len(y), -1) if symbol.ndim > 1 else y

    def _outputs(self, X: Any, arrays: Mapping[str, Any]) -> Array:
        check_is_fitted(self)
        known = declared(self._predictor_).symbols
        checked = _checks.new_data(self, _checks.as_column(X) if known[0].ndim == 1 else X)
        with naming_columns(known, {**arrays, known[0].name: X}):
            outputs = predicted(self._predictor_, checked, arrays)
        return outputs[:, 0] if outputs.shape[1:] == (1,) and _is_classifier(self) else outputs

    def _decisions(self, outputs: Array) -> Array:
        if outputs.ndim > 1:
            return outputs[:, 1] - outputs[:, 0] if outputs.shape[1] == 2 else outputs
        return outputs - self._predictor_["threshold"]


def _kept(value: Any) -> Any:
    """A large array is shared with the caller. If it changes, the loss shows that."""
    return value.copy("K") if isinstance(value, np.ndarray) and value.size <= _COPIED else value


def _indicators(y: Expr, labels: Array, classes: int) -> Array:
    if classes > 2 and not is_multiclass(y):
        cause = f"{y.name} is {y.domain.value}, and has {classes} classes"
        raise InputError(f"Only binary classification is supported by this sheet: {cause}")
    ones = np.eye(classes)[labels] if is_multiclass(y) else 1.0 * labels
    return 2 * ones - 1 if y.domain is Domain.SIGN else ones


def _by_name(parameter: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{parameter} must be a dict of values by name, not {given!r}")
    return {identifier(str(name)): value for name, value in (given or {}).items()}


def _constants(
    sheet: ParsedSheet, roles: Roles, given: Mapping[str, Any]
) -> tuple[Values, dict[str, int]]:
    """The symbols and the sizes among them."""
    values, sizes = {}, {}
    for name, value in given.items():
        found = sheet.scope.get(name)
        if found is None or found.op == "named" or name in (roles.X.name, roles.y.name):
            raise InputError(
                f"{sheet.file}: {name} is not a symbol or a size that takes a constant"
            )
        if found.op == "size":
            sizes[name] = _checks.check_integer(name, value)
        else:
            values[found] = _checks.check_numbers(name, value)
    return values, sizes


def _start(roles: Roles, given: Mapping[str, Any]) -> dict[Expr, Any]:
    fitted = {each.name: each for each in roles.variables}
    if others := [name for name in given if name not in fitted]:
        raise InputError(f"start names {others[0]}, but the fitted symbols are {', '.join(fitted)}")
    return {fitted[name]: value for name, value in given.items()}
