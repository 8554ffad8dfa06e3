"""The estimator for a user's own loss."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, check_array, check_random_state
from sklearn.utils.metaestimators import available_if

from gradproof._api.sheet import Sheet
from gradproof._errors import InputError
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, symbols
from gradproof._printing.text import text
from gradproof._read.sheet import ParsedSheet
from gradproof._read.source import identifier
from gradproof.models import _checks
from gradproof.models._base import Model, chosen_classes
from gradproof.models._evidence import Array
from gradproof.models._sheet.fitting import Options, Values, fit_values
from gradproof.models._sheet.packed import evaluate
from gradproof.models._sheet.prediction import Prediction, prediction
from gradproof.models._sheet.roles import Linear, Roles, assign_roles


def _is_classifier(model: SheetModel) -> bool:
    reading = model._reading()
    return reading is not None and reading[0].is_classifier


def _has_probabilities(model: SheetModel) -> bool:
    reading = model._reading()
    return reading is not None and reading[1] is not None and reading[1].is_probability


class SheetModel(Model):
    """Minimises the loss of a sheet. It is a classifier if y is `Binary`, `Sign` or `OneHot`.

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
        stopping, sheet = _checks.check_stopping(self), self._parsed()
        roles, predicted = self._read(sheet)
        is_matrix = roles.y.ndim > 1 and not roles.is_classifier
        samples, y, _ = _checks.training_data(self, X, y, multi_output=is_matrix)
        constants, sizes = _constants(sheet, roles, _by_name("constants", self.constants))
        data = {roles.X: samples.X, roles.y: self._encoded(roles.y, y)}
        data |= _row_arrays(roles, roles.loss, arrays)
        data |= {each: value for each, value in constants.items() if each in symbols(roles.loss)}
        start = _start(roles, _by_name("start", self.start))
        options = Options(sizes, start, check_random_state(self.random_state), stopping)
        values, solution = fit_values(roles, samples, data, options)

        self._fitted_ = roles, predicted, constants | values
        self.values_ = {each.name: np.asarray(value)[()] for each, value in values.items()}
        self.loss_ = float(evaluate([roles.loss], data | values)[0])
        self.prediction_ = text(predicted.formula) if predicted else None
        if roles.linear:
            self._set_linear(roles.linear, values)
        self._record([solution])
        return self

    def predict(self, X: Any, **arrays: Any) -> Array:
        """The prediction, or for a classifier the class."""
        predicted = self._predicted(X, arrays)
        if not _is_classifier(self):
            return predicted
        return chosen_classes(self.classes_, self._decisions(predicted))

    @available_if(_is_classifier)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any, **arrays: Any) -> Array:
        """A score for each class. With two classes, one score that is positive for the second."""
        return self._decisions(self._predicted(X, arrays))

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, **arrays: Any) -> Array:
        """The probability of each class, where the prediction is proved to be one."""
        predicted = self._predicted(X, arrays)
        return predicted if predicted.ndim > 1 else np.column_stack([1 - predicted, predicted])

    def score(self, X: Any, y: Any, sample_weight: Any = None, **arrays: Any) -> float:
        """R² of the prediction, or for a classifier its accuracy."""
        metric = accuracy_score if _is_classifier(self) else r2_score
        return float(metric(y, self.predict(X, **arrays), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags, reading = super().__sklearn_tags__(), self._reading()
        tags.target_tags.required = True
        y = reading[0].y if reading else None
        if y and y.domain.is_discrete:
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags(multi_class=y.ndim > 1)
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

    def _parsed(self) -> ParsedSheet:
        return (self.sheet if isinstance(self.sheet, Sheet) else Sheet(self.sheet))._parsed

    def _read(self, sheet: ParsedSheet) -> tuple[Roles, Prediction | None]:
        constants = _by_name("constants", self.constants)
        fit_intercept = _checks.check_flag("fit_intercept", self.fit_intercept)
        roles = assign_roles(sheet, self.of, self.wrt, constants, fit_intercept)
        if self.prediction is None:
            return roles, prediction(roles, None)
        given = roles.adapted(sheet.formula(self.prediction))
        known = [*symbols(roles.loss), *roles.constants]
        for each in symbols(given):
            if each is roles.y or not (each in known or roles.is_per_row(each)):
                raise InputError(
                    f"the prediction cannot use {each.name}, which it will not be given"
                )
        if not roles.is_per_row(given):
            raise InputError(f"the prediction needs a row for each row of {roles.X.name}")
        return roles, prediction(roles, given)

    def _reading(self) -> tuple[Roles, Prediction | None] | None:
        """What was fitted, or else what would be. None for a bad sheet, which `fit` reports."""
        if hasattr(self, "_fitted_"):
            return self._fitted_[:2]
        try:
            return self._read(self._parsed())
        except InputError:
            return None

    def _encoded(self, target: Expr, y: Array) -> Array:
        if not target.domain.is_discrete:
            y = _checks.numeric_targets(y)
            return y.reshape(len(y), -1) if target.ndim > 1 else y
        self.classes_, labels = _checks.encoded_labels(y)
        if target.ndim > 1:
            one_hot = np.eye(len(self.classes_))[labels]
            return 2 * one_hot - 1 if target.domain is Domain.SIGN else one_hot
        if len(self.classes_) > 2:
            cause = f"{target.name} is {target.domain.value}, and has {len(self.classes_)} classes"
            raise InputError(f"Only binary classification is supported by this sheet: {cause}")
        return 2.0 * labels - 1 if target.domain is Domain.SIGN else 1.0 * labels

    def _predicted(self, X: Any, arrays: Mapping[str, Any]) -> Array:
        X = _checks.new_data(self, X)
        roles, predicted, values = self._fitted_
        if predicted is None:
            raise InputError(
                "the loss does not tell what the model predicts; give a formula, such as "
                "prediction='exp(X @ w)'"
            )
        rows = _row_arrays(roles, predicted.formula, arrays)
        return evaluate([predicted.formula], values | {roles.X: X} | rows)[0]

    def _decisions(self, predicted: Array) -> Array:
        if predicted.ndim > 1:
            return predicted[:, 1] - predicted[:, 0] if predicted.shape[1] == 2 else predicted
        reading = self._fitted_[1]
        return predicted - (reading.threshold if reading else 0)


def _by_name(parameter: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{parameter} must be a dict of values by name, not {given!r}")
    return {identifier(str(name)): value for name, value in (given or {}).items()}


def _numbers(name: str, value: Any) -> Array:
    with _checks.as_input_errors():
        flat = check_array(np.reshape(value, -1), dtype=float, ensure_2d=False, input_name=name)
    return np.reshape(flat, np.shape(value))


def _constants(
    sheet: ParsedSheet, roles: Roles, given: Mapping[str, Any]
) -> tuple[Values, dict[str, int]]:
    """The symbols and the sizes among them."""
    values, sizes = {}, {}
    for name, value in given.items():
        found = sheet.scope.get(name)
        if found is None or found.op == "named" or found in (roles.X, roles.y):
            raise InputError(
                f"{sheet.file}: {name} is not a symbol or a size that takes a constant"
            )
        if found.op == "size":
            sizes[name] = _checks.check_integer(name, value)
        else:
            values[found] = _numbers(name, value)
    return values, sizes


def _start(roles: Roles, given: Mapping[str, Any]) -> dict[Expr, Any]:
    fitted = {each.name: each for each in roles.variables}
    if others := [name for name in given if name not in fitted]:
        raise InputError(f"start names {others[0]}, but the fitted symbols are {', '.join(fitted)}")
    return {fitted[name]: value for name, value in given.items()}


def _row_arrays(roles: Roles, formula: Expr, given: Mapping[str, Any]) -> Values:
    """Those that the formula uses. Any other that the loss has is allowed, and ignored."""
    own = (roles.X, roles.y, *roles.variables, *roles.constants)
    known = [each for each in symbols(formula, roles.loss) if each not in own]
    if others := [name for name in given if name not in [each.name for each in known]]:
        hint = f"; declare it as {others[0]}: Real[{roles.X.shape[0]}] and use it in the loss"
        raise InputError(f"the sheet takes no array {others[0]}{hint}")
    needed = [each for each in known if each in symbols(formula)]
    if missing := [each.name for each in needed if each.name not in given]:
        raise InputError(f"the sheet needs {missing[0]}; pass it by name, as {missing[0]}=...")
    return {each: _numbers(each.name, given[each.name]) for each in needed}
