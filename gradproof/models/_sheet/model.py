"""The estimator for a user's own loss."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if

from gradproof._api.sheet import Sheet, parsed
from gradproof._api.targets import written
from gradproof._errors import InputError
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, symbols
from gradproof._read.sheet import ParsedSheet
from gradproof._read.source import identifier
from gradproof.models import _checks
from gradproof.models._base import chosen_classes
from gradproof.models._evidence import Array
from gradproof.models._sheet.fitting import Options, fit_values
from gradproof.models._sheet.packed import Data, Values, evaluate
from gradproof.models._sheet.prediction import Prediction, prediction
from gradproof.models._sheet.predictor import (
    Predictor,
    declared,
    predicted,
    predictor,
    row_arrays,
    target,
)
from gradproof.models._sheet.roles import Linear, Roles, assign_roles, data_of, is_multiclass
from gradproof.models._sheet.routing import RoutesArrays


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
    random_state : The seed of the start, for a loss that is not proved convex.

    Attributes
    ----------
    values_ : The fitted symbols by name. Those of `X @ w + b` are also `coef_` and `intercept_`.
    loss_ : The loss there.
    prediction_ : The formula of `predict`, or None if there is none.
    """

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
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, **arrays: Any) -> Self:
        """`arrays` are the sheet's other symbols with a row for each sample, such as weights."""
        self._forget()
        stopping, sheet = _checks.check_stopping(self), parsed(self.sheet)
        roles, found = self._read(sheet)
        is_matrix = roles.y.ndim > 1 and not roles.is_classifier
        samples, y, kept = _checks.training_data(self, X, y, multi_output=is_matrix)
        constants, sizes = _constants(sheet, roles, _by_name("constants", self.constants))
        data: Data = {roles.X: samples.X, roles.y: self._encoded(roles.y, y, kept)}
        own = (*data, *roles.variables, *constants)
        per_row = [each for each in symbols(roles.loss) if each not in own]
        data |= row_arrays(roles.X, per_row, roles.loss, arrays)
        data |= {each: value for each, value in constants.items() if each in symbols(roles.loss)}
        start = _start(roles, _by_name("start", self.start))
        options = Options(sizes, start, _checks.check_seed(self.random_state), stopping)
        values, solution = fit_values(roles, samples, data, options)

        self._predictor_ = predictor(roles, found, constants | values)
        self.values_ = {each.name: np.asarray(value)[()] for each, value in values.items()}
        with np.errstate(all="ignore"):  # a loss with no minimum may have overflowed
            self.loss_ = float(evaluate([roles.loss], data | values)[0])
        self.prediction_ = self._predictor_["formula"]
        if roles.linear:
            self._set_linear(roles.linear, values)
        self._record([solution])
        return self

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
        X = _checks.new_data(self, X)
        outputs = predicted(self._predictor_, X, arrays)
        return outputs[:, 0] if outputs.shape[1:] == (1,) and _is_classifier(self) else outputs

    def _decisions(self, outputs: Array) -> Array:
        if outputs.ndim > 1:
            return outputs[:, 1] - outputs[:, 0] if outputs.shape[1] == 2 else outputs
        return outputs - self._predictor_["threshold"]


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
