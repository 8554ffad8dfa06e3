"""A per-sample loss as a custom objective and metric for XGBoost and LightGBM."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from gradproof._api import targets
from gradproof._api.sheet import Sheet, parsed
from gradproof._calculus.rules.raw import resolved
from gradproof._checking.verdicts import are_equal, is_proved
from gradproof._compile.closed_forms import computable
from gradproof._errors import InputError
from gradproof._expression.claims import Comparison, Curvature
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, number, substitute, symbol, symbols, walk
from gradproof._expression.operations.arrays import zeros
from gradproof._read.sheet import ParsedSheet
from gradproof._refute import Counterexample, refute
from gradproof.integrations import _binding
from gradproof.integrations._binding import Array, Formulas, Values, floats, listed
from gradproof.integrations._boosters import Booster, calling_booster, reads_values
from gradproof.integrations._samples import SampleLoss, as_symbol, for_each_sample, sample_loss

_METRIC = "loss"
_WEIGHTS = "(weights)"
_ROUNDS = 100  # the default of both libraries
_OVERSHOT = 100  # times the loss and its slope at 0
_FAINT = 1e-4  # a metric that keeps at most two digits at six decimals


class BoostingLoss:
    """The loss `of`, as a function of the raw scores `wrt`. Pass it as the objective.

    `data` gives values to constants. The one symbol left over is the label. The loss may be that
    of one sample, of each, or their sum or mean; all four train alike, as the built-in ones do.
    """

    __module__ = "gradproof.integrations"  # see `__getstate__`

    def __init__(
        self,
        sheet: Sheet | str | os.PathLike[str],
        /,
        of: str | None = None,
        wrt: str | None = None,
        **data: Any,
    ) -> None:
        sheet = sheet if isinstance(sheet, Sheet) else Sheet(sheet)
        if doubt := _doubt(*self._compile(sheet, of, wrt, data)):
            warnings.warn(doubt, stacklevel=2)

    def __getstate__(self) -> dict[str, Any]:
        """A saved model holds its objective, so that names nothing private and holds no code."""
        return self._state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._compile(**state)

    def __deepcopy__(self, memo: Any) -> BoostingLoss:
        return self  # it never changes, and the libraries copy their parameters often

    def _compile(
        self, sheet: Sheet, of: str | None, wrt: str | None, data: Values
    ) -> tuple[SampleLoss, dict[Expr, Array]]:
        contents = parsed(sheet)
        f, scores, self._labels = roles(contents, of, wrt, data)
        loss = sample_loss(f, scores)
        self._scores, self._gradient = scores, resolved(loss.gradient)
        given = {
            each: floats(each.name, data[each.name]) for each in symbols(f) if each.name in data
        }
        for each, value in given.items():
            _binding.check_domain(each, value)
        self._values = _binding.sizes_of(contents, data) | {x.name: v for x, v in given.items()}
        self._per_sample = [each for each in given if scores.shape[0] in each.shape]
        self._derivatives = Formulas([loss.summed, loss.gradient, loss.curvature], _ROUNDS)
        mean = loss.weighted_mean(symbol(_WEIGHTS, scores.shape[:1], Domain.NON_NEGATIVE))
        self._mean = Formulas([mean], _ROUNDS) if mean else None
        self._state = {"sheet": sheet, "of": of, "wrt": wrt, "data": self._values}
        return loss, given

    # The libraries read these signatures: XGBoost the last name, LightGBM the number of arguments.
    def __call__(self, first: Any, second: Any, sample_weight: Any = None) -> tuple[Array, Array]:
        """The gradient and the Hessian's diagonal, times the sample and class weights.

        Like the metrics, it takes `(scores, dataset)` or `(labels, scores, sample_weight)`.
        """
        values = self._arguments(first, second, sample_weight)
        weights = values[_WEIGHTS].reshape(-1, *[1] * (self._scores.ndim - 1))
        if booster := calling_booster():
            booster.check_settings()
            self._check_stopping(booster)
            weights = weights * self._class_weights(booster, values[self._labels.name])
        # The value is computed too, since log(f) has a finite gradient where it is undefined.
        value, gradient, curvature = self._derivatives(values)
        if not all(np.isfinite(each).all() for each in (value, gradient, curvature)):
            span = f"{values[self._scores.name].min():g} to {values[self._scores.name].max():g}"
            raise InputError(f"the loss or a derivative is not finite at some score from {span}")
        if booster and (rounds := booster.rounds()).bit_count() <= 1:  # each check costs a call
            if rounds:
                self._check_overshoot(values, float(value))
            elif booster.takes_log_odds():
                self._check_link(values)
        if not curvature.any() and gradient.any():
            warnings.warn(
                "the Hessian is 0 at every sample, so the trees may not grow", stacklevel=2
            )
        return gradient * weights, curvature * weights

    def xgboost_metric(self, first: Any, second: Any, sample_weight: Any = None) -> Any:
        """The weighted mean loss, for `custom_metric` or `eval_metric`."""
        value = self._metric(first, second, sample_weight)
        return (_METRIC, value) if _is_dataset(second) else value

    def lightgbm_metric(self, first: Any, second: Any, sample_weight: Any = None) -> Any:
        """The weighted mean loss, for `feval` or `eval_metric`."""
        return _METRIC, self._metric(first, second, sample_weight), False

    def _metric(self, first: Any, second: Any, weights: Any) -> float:
        if self._per_sample:
            raise InputError(f"a metric cannot know its samples' {listed(self._per_sample)}")
        if self._mean is None:
            raise InputError("for a metric, write the loss entry by entry, without diag or eye")
        values, booster = self._arguments(first, second, weights), calling_booster()
        if booster and booster.transforms_scores():
            cause = "the metric needs raw scores, and a built-in objective transforms them"
            raise InputError(f"{cause}; use it with this loss as the objective")
        value = float(self._mean(values)[0])
        if abs(value) < _FAINT and booster and booster.stops_by_six_decimals():
            scores = values[self._scores.name]
            level = {self._scores.name: np.broadcast_to(scores.mean(axis=0), scores.shape)}
            if abs(self._mean(values | level)[0]) < _FAINT:  # so it is no sign of a good fit
                cause = (
                    f"early stopping rounds a metric to six decimals, and this one is {value:.1e}"
                )
                raise InputError(f"{cause}; scale the labels or the loss up")
        return value

    def _check_overshoot(self, values: dict[str, Any], value: float) -> None:
        """Trees take Newton's steps with no line search, and may never come back from one."""
        name = self._scores.name
        start, slope, _ = self._derivatives(values | {name: 0 * values[name]})
        if value - start > _OVERSHOT * (abs(start) + abs(slope).sum()):
            warnings.warn(
                "the loss is far higher than at scores of 0, so the trees have overshot and may "
                "not recover; set max_delta_step, or start nearer with base_score or init_score",
                stacklevel=3,
            )

    def _check_link(self, values: dict[str, Any]) -> None:
        """Log-odds are the scores at which the slope is 0, on average over their classes."""
        shape = values[self._scores.name].shape
        has_score_per_class = len(shape) > 1 and (
            self._labels.ndim == 1 or self._labels.domain.sums_to_one
        )
        count = shape[1] if has_score_per_class else 2

        def slopes(scores: Array) -> Iterator[Array]:
            for k in range(count):
                classes = np.full(shape[:1] if has_score_per_class else shape, float(k))
                labels = {self._labels.name: _shaped(classes, self._labels, scores)}
                yield self._derivatives(values | labels | {self._scores.name: scores})[1]

        ups = np.eye(count) - 1 / count if has_score_per_class else (-1, 1)
        advice = "train with XGBRegressor or xgb.train, and apply the link to the raw scores"
        pairs = zip(slopes(np.zeros(shape)), ups, strict=True)
        if any(np.sum(slope * up) >= 0 for slope, up in pairs):
            cause = "XGBClassifier would predict wrong classes, since it takes the highest score"
            raise InputError(f"{cause} or its sign, and this loss does not; {advice}")

        scores = 2 * np.cos(np.arange(math.prod(shape))).reshape(shape)
        if has_score_per_class:
            shares = special.softmax(scores, axis=1).T[..., None]
        else:
            shares = special.expit([-scores, scores])
        mean = size = np.zeros(shape)
        for share, slope in zip(shares, slopes(scores), strict=True):
            mean, size = mean + share * slope, size + abs(share * slope)
        if not (abs(mean) <= 1e-6 * size).all():
            warnings.warn(
                "the scores of this loss are not log-odds, so XGBClassifier.predict_proba will not "
                "give the chances of the classes; calibrate it, or use output_margin=True",
                stacklevel=3,
            )

    def _class_weights(self, booster: Booster, labels: Array) -> Array | float:
        negative, positive = booster.class_weights(labels)
        if negative == positive == 1:
            return 1.0
        is_one_hot = self._labels.domain.sums_to_one
        if is_one_hot or labels.ndim != self._scores.ndim or not np.isin(labels, (-1, 0, 1)).all():
            cause = "scale_pos_weight and is_unbalance need one score for a label that is 0 or 1"
            raise InputError(f"{cause}; give sample weights instead")
        return np.where(labels == 1, positive, negative)

    def _check_stopping(self, booster: Booster) -> None:
        """The library's own metrics take the raw scores for predictions of the labels."""
        for metric, is_unasked in booster.stopping_metrics().items():
            suits = self._is_symmetric if is_unasked else self._predicts_labels
            if reads_values(metric) and not suits:
                cause = f"the built-in metric {metric} would stop the training too early"
                reason = "it does not measure this loss's raw scores"
                raise InputError(f"{cause}, since {reason}; {booster.stopping_advice}")

    @cached_property
    def _predicts_labels(self) -> bool:
        """Whether the slope is 0 where the scores are the labels, or sees only their difference."""
        f, y = self._scores, self._labels
        if f.shape != y.shape:
            return False
        by_difference = substitute(self._gradient, {f: f - y, y: zeros(y.shape)})
        return _seem_equal(self._slope_at(y), number(0)) or _seem_equal(
            self._gradient, by_difference
        )

    @cached_property
    def _is_symmetric(self) -> bool:
        f, y = self._scores, self._labels
        return f.shape == y.shape and _seem_equal(self._slope_at(y + f), -self._slope_at(y - f))

    def _slope_at(self, scores: Expr) -> Expr:
        return substitute(self._gradient, {self._scores: scores})

    def _arguments(self, first: Any, second: Any, weights: Any) -> dict[str, Any]:
        if _is_dataset(second):
            first, second, weights = second.get_label(), first, second.get_weight()
        scores = floats("the scores", second)
        if scores.ndim != self._scores.ndim:
            cause = f"the model gives scores of shape {scores.shape}"
            raise InputError(f"{cause}; declare Real[m] for one per sample, Real[m, K] for K")
        has_weights = weights is not None and np.size(weights)
        weights = floats("the weights", weights) if has_weights else np.ones(len(scores))
        if weights.shape != scores.shape[:1]:
            raise InputError(f"expected a weight for each of {len(scores)} samples")
        labels = _shaped(floats("the labels", first), self._labels, scores)
        named = {self._scores.name: scores, self._labels.name: labels, _WEIGHTS: weights}
        return self._values | named


def _seem_equal(left: Expr, right: Expr) -> bool:
    return not refute(Comparison(left, "==", right), "quick")


def _is_dataset(value: Any) -> bool:
    return hasattr(value, "get_label")


def roles(
    sheet: ParsedSheet, of: str | None, wrt: str | None, data: Values, rows: str = "(samples)"
) -> tuple[Expr, Expr, Expr]:
    """The loss, the scores and the labels. Scalars among the last two get the axis `rows`."""
    f = targets.minimisable(
        sheet, (of is None and _last_loss(sheet, wrt)) or targets.formula(sheet, of)
    )
    f, written = computable([f], [targets.variable(sheet, computable([f])[0], wrt)])
    scores = as_symbol(written)
    f = substitute(resolved(f), {resolved(written): scores})
    if scores not in symbols(f) or scores.name in data:
        raise InputError(f"{sheet.file}: the loss must vary with the scores {scores.name}")
    left = [each for each in _binding.open_symbols(sheet, f, data) if each is not scores]
    if len(left) != 1 or left[0].shape[:1] != scores.shape[:1]:
        wanted = f"beside {scores.name}, one symbol with an entry per sample stands for the labels"
        cause = f"{wanted}, and all others need values; without one are: {listed(left)}"
        raise InputError(f"{sheet.file}: {cause}")
    if scores.shape:
        return f, scores, left[0]
    lifted = for_each_sample(f, [scores, *left], rows)
    return lifted[f], lifted[scores], lifted[left[0]]


def _last_loss(sheet: ParsedSheet, wrt: str | None) -> Expr | None:
    """Among the definitions that use the scores, the last scalar, or else the last."""
    scores = sheet.scope.get(wrt or "")
    found = [each for each in reversed(sheet.definitions) if scores in walk(each)]
    return min(found, key=lambda each: bool(each.shape), default=None)


def _shaped(labels: Array, declared: Expr, scores: Array) -> Array:
    """The libraries hold classes as numbers from 0, and may flatten several targets."""
    if declared.ndim < 2 or scores.ndim < 2:
        return labels
    if labels.size == scores.size:
        return labels.reshape(scores.shape)
    classes = np.arange(scores.shape[1])
    if labels.ndim != 1 or not np.isin(labels, classes).all():
        raise InputError(f"the labels must be classes from 0 to {classes[-1]}")
    return np.equal.outer(labels, classes).astype(float)


def _doubt(loss: SampleLoss, given: Mapping[Expr, Array]) -> str | None:
    """Why a leaf's Newton step, -sum(gradient) / sum(Hessian), may mislead."""
    constants = {
        each: number(Fraction(str(value)))
        for each, value in given.items()
        if not each.shape and np.isfinite(value)
    }
    curvature, subject = substitute(loss.curvature, constants), f"the Hessian by {loss.scores.name}"
    if are_equal(curvature, number(0)):
        return f"{subject} is 0, so a leaf has no Newton step; smooth the loss"
    claim = Comparison(curvature, ">=", number(0))
    found = refute(claim, "quick")
    convex = Curvature(loss.summed, "convex", (loss.scores,))
    if not found and (is_proved(claim) or is_proved(convex)):
        return None
    found = found or refute(claim)
    if isinstance(found, Counterexample):
        example = found.as_json()
        point = ", ".join(f"{name} = {value}" for name, value in example["values"].items())
        evidence = f"at {point} it reaches {np.min(example['left']):.3g}"
        return f"{subject} can be negative, so a leaf may step uphill: {evidence}"
    return f"could not decide whether {subject} can be negative. {found.reason}"
