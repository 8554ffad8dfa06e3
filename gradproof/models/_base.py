"""What the estimators share: recording a fit, and predicting from weights."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from gradproof._errors import InputError
from gradproof.models._checks import new_data
from gradproof.models._evidence import Array, Solution
from gradproof.models._solvers.descent import GradientDescent

ClassWeight = str | Mapping[Any, float] | None

_NEVER = -1e30  # an intercept for −∞, which scikit-learn's calibrators and metrics refuse


class Model(BaseEstimator):  # type: ignore[misc]
    """A fitted model holds only arrays and plain records, never compiled code."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _forget(self) -> None:
        """Which attributes a fit sets depends on the solver and the data."""
        for name in [name for name in vars(self) if name.endswith("_") and name[:2] != "__"]:
            delattr(self, name)

    def _record(self, solutions: Sequence[Solution]) -> None:
        """Called by `fit`. Of several targets or classes, the least certain gives the evidence."""
        worst = max(solutions, key=lambda each: (not each.evidence.converged, each.evidence.value))
        self.evidence_ = worst.evidence
        self.n_iter_ = max(each.iterations for each in solutions)
        if worst.rank is not None:
            self.rank_ = worst.rank
        if worst.path is not None:
            self.path_ = [each.path for each in solutions] if len(solutions) > 1 else worst.path
        kinds = {type(warning): warning for each in solutions for warning in each.warnings}
        for warning in kinds.values():
            warnings.warn(warning, stacklevel=3)


class LinearModel(Model):
    fit_intercept: bool
    coef_: Array
    intercept_: Any

    def _set_weights(self, theta: Array) -> None:
        """The last axis holds any intercept, then the weights."""
        if not np.isfinite(theta).all():
            raise InputError("the weights are too large for floating point; rescale X or y")
        self.coef_ = theta[..., int(self.fit_intercept) :].copy()
        intercept = theta[..., 0].copy() if self.fit_intercept else np.zeros(theta.shape[:-1])
        self.intercept_ = intercept[()]

    def _scores(self, X: Any) -> Array:
        return np.asarray(new_data(self, X) @ self.coef_.T + self.intercept_)


class LinearClassifier(ClassifierMixin, LinearModel):  # type: ignore[misc]
    classes_: Array
    class_weight: ClassWeight = None  # for a pickle that is older than this parameter

    def _fitted_classes(self, labels: Array) -> Array:
        """A class with no weight needs no fit if an intercept can rule it out."""
        return np.unique(labels) if self.fit_intercept else np.arange(len(self.classes_))

    def _for_all_classes(self, theta: Array, fitted: Array) -> Array:
        """With a row, along the last axis but one, for each class that was not fitted."""
        if len(fitted) == len(self.classes_):
            return theta
        whole = np.zeros((*theta.shape[:-2], len(self.classes_), theta.shape[-1]))
        whole[..., 0] = _NEVER
        whole[..., fitted, :] = theta
        return whole

    def decision_function(self, X: Any) -> Array:
        """A score for each class. With two classes, one score that is positive for the second."""
        scores = self._scores(X)
        if len(self.classes_) > 2:
            return scores
        return scores[:, 0] if scores.shape[1] == 1 else scores[:, 1] - scores[:, 0]

    def predict(self, X: Any) -> Array:
        """The class of the highest score."""
        scores = self.decision_function(X)
        return chosen_classes(self.classes_, scores)


def chosen_classes(classes: Array, scores: Array) -> Array:
    chosen = scores.argmax(axis=1) if scores.ndim > 1 else (scores > 0).astype(int)
    return np.asarray(classes[chosen])


def check_solver(solver: Any, names: Collection[str]) -> None:
    if not isinstance(solver, GradientDescent) and not (
        isinstance(solver, str) and solver in names
    ):
        listed = ", ".join(map(repr, names))
        raise InputError(f"solver must be {listed} or a GradientDescent(...), not {solver!r}")
