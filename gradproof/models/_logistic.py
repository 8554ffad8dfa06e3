"""Logistic and softmax regression."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import linalg, special

from gradproof.models._base import ClassWeight, LinearClassifier, check_solver
from gradproof.models._checks import (
    check_number,
    check_penalty,
    check_stopping,
    encoded_labels,
    training_data,
)
from gradproof.models._evidence import (
    FAINT_ROWS,
    Array,
    Evidence,
    RankWarning,
    SeparationWarning,
    Solution,
    Stopping,
    shortfall,
    undecided,
)
from gradproof.models._losses import Loss, cross_entropy
from gradproof.models._solvers.conjugate import LARGE, Costs, Map
from gradproof.models._solvers.descent import GradientDescent, descend
from gradproof.models._solvers.design import WELL_CONDITIONED, Design, Samples
from gradproof.models._solvers.linalg import sample_rows
from gradproof.models._solvers.newton import TELLING, Smooth, minimise
from gradproof.models._solvers.rank import (
    FAINT,
    decorrelated,
    rank_warning,
    rests_on_faint_rows,
    shortened,
)
from gradproof.models._solvers.separation import has_separating_column, is_separated

_SAMPLE = 12_000  # rows whose Hessian stands in for that of many more
_FUTILE = 20  # steps towards an optimum that is known not to exist
_SEPARATED = (
    "The classes are separated, wholly or in part, so no finite optimum exists: the loss keeps "
    "falling as the weights grow, and their size here means nothing. Use a finite C."
)
_UNTOLD = (
    "Some rows are fitted almost perfectly, and on so many columns it cannot be told whether a "
    "finite optimum exists. Use a finite C."
)


class _CrossEntropyClassifier(LinearClassifier):
    _one_score_for_two_classes: bool

    def __init__(
        self,
        C: float = 1.0,
        *,
        fit_intercept: bool = True,
        class_weight: ClassWeight = None,
        solver: str | GradientDescent = "auto",
        tol: float = 1e-7,
        max_iter: int = 1000,
        verbose: bool = False,
    ) -> None:
        self.C = C
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """The labels `y` may be numbers or strings."""
        C = check_number("C", self.C, positive=True, most=math.inf)
        check_solver(self.solver, ["auto"])
        stopping = check_stopping(self)
        self._forget()
        samples, y, kept = training_data(self, X, y, sample_weight)
        self.classes_, labels = encoded_labels(y, kept)
        fitted = self._fitted_classes(labels)
        labels = np.searchsorted(fitted, labels)
        is_binary = len(self.classes_) == 2 and self._one_score_for_two_classes
        targets = labels.astype(float) if is_binary else np.eye(len(fitted))[labels]
        l2 = check_penalty("C", 1 / C / samples.total)

        if isinstance(self.solver, GradientDescent):
            loss = cross_entropy(samples.with_ones(), targets, samples.weights, samples.penalty(l2))
            solution = descend(self.solver, loss, samples, l2=l2, verbose=self.verbose)
            if not l2:  # descent stops too early to tell
                verdict = _by_newton(samples, targets, labels, l2, Stopping(TELLING, self.max_iter))
                if verdict.evidence.optimum == "none":
                    solution = _without_optimum(solution)
        else:
            solution = _by_newton(samples, targets, labels, l2, stopping)
        shares = np.bincount(labels, samples.weights) / len(labels)
        has_faint_class = len(shares) > 2 and shares[shares > 0].min() < FAINT
        if solution.evidence.converged and (
            has_faint_class or rests_on_faint_rows(samples, l2, FAINT)
        ):
            solution = undecided(solution, FAINT_ROWS)
        self._set_weights(self._for_all_classes(np.atleast_2d(solution.theta), fitted))
        if solution.path is not None:
            solution = replace(solution, path=self._for_all_classes(solution.path, fitted))
        self._record([solution])
        return self

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of each class's probability, in the order of `classes_`."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return np.asarray(special.log_expit(np.column_stack([-scores, scores])))
        return np.asarray(special.log_softmax(scores, axis=1))

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))


class LogisticRegression(_CrossEntropyClassifier):
    """Minimises ‖w‖²/2 + C·Σ cross-entropy. With more than two classes it is softmax regression.

    `C=math.inf` is no penalty. `solver` is "auto", for Newton's method down to a gradient norm of
    `tol`, or a `GradientDescent`. `class_weight` multiplies the weight of each row: it is a dict by
    label, or "balanced" to give every class the same total.
    """

    _one_score_for_two_classes = True


class SoftmaxRegression(_CrossEntropyClassifier):
    """Minimises ‖W‖²/2 + C·Σ cross-entropy, with a row of weights for every class, even for two.

    The rows, and the intercepts, sum to zero. The parameters are those of `LogisticRegression`.
    """

    _one_score_for_two_classes = False


def _by_newton(
    samples: Samples, targets: Array, labels: Array, l2: float, stopping: Stopping
) -> Solution:
    given = Design.of(samples, l2)
    # A firm penalty conditions the Hessian, and to rotate a large X costs more than the fit.
    is_firm = given.penalty[given.start :].min() > 100 * WELL_CONDITIONED
    if is_firm and min(samples.X.shape) > LARGE:
        solution = _on_design(given, given, None, samples, targets, labels, stopping)
        if solution.evidence.converged or samples.is_vast:
            return solution
    return _on_design(given, *decorrelated(given), samples, targets, labels, stopping)


def _on_design(
    given: Design,
    design: Design,
    rank: int | None,
    samples: Samples,
    targets: Array,
    labels: Array,
    stopping: Stopping,
) -> Solution:
    l2 = design.l2
    loss = cross_entropy(design.matrix, targets, samples.weights, design.penalty)
    reduced = _Contrasts if targets.ndim > 1 else lambda loss: loss
    f: Smooth = reduced(loss)
    start, sample = np.zeros(f.size), None
    size = max(_SAMPLE, 16 * f.size)
    if 2 * size <= loss.count:
        few, sample = (reduced(loss.on(sample_rows(loss.count, n))) for n in (size // 4, size))
        start = _rough_fit(few, sample)
    # Without a penalty the loss may tend to 0, and only a fixed unit of progress ends the search.
    floor = 0.0 if l2 else 1e-3 * samples.weights.min() / loss.count
    aim = stopping if l2 else replace(stopping, tol=min(stopping.tol, TELLING))
    # On many columns the way to infinity is long, so it is not followed once it is known.
    classes = max(2, targets[0].size)
    has_none = not l2 and samples.is_vast and has_separating_column(design.matrix, labels, classes)
    aim = replace(aim, max_iter=min(aim.max_iter, _FUTILE)) if has_none else aim
    run = minimise(f, start, aim, floor=floor, sample=sample, settles=l2 > 0, is_rough=l2 > 0)

    theta = f.expanded(run.last.theta) if isinstance(f, _Contrasts) else run.last.theta
    theta = theta.reshape(loss.shape)
    evidence = Evidence("Newton's method", "gradient norm", run.norm, stopping.tol)
    warnings = shortfall(evidence, run.iterations >= stopping.max_iter) + rank_warning(given, rank)
    solution = Solution(design.restore(theta), evidence, max(run.iterations, 1), warnings)
    if has_none:
        return _without_optimum(solution)
    solution = shortened(design, solution)
    if l2:
        return solution
    solution = replace(solution, rank=rank)
    by_class = theta if theta.ndim > 1 else np.array([0 * theta, theta])
    verdict = is_separated(design.matrix, labels, samples.weights, by_class)
    if verdict is None:
        return undecided(solution, _UNTOLD)
    return _without_optimum(solution) if verdict else solution


def _rough_fit(few: Smooth, sample: Smooth) -> Array:
    """A start from a sample, unless that is so nearly separated that it would mislead."""
    run = minimise(sample, np.zeros(sample.size), Stopping(0.02, 25), sample=few)
    return run.last.theta if run.norm <= 0.02 else run.path[min(run.iterations, 4)].theta


def _without_optimum(solution: Solution) -> Solution:
    evidence = replace(solution.evidence, optimum="none")
    others = (each for each in solution.warnings if isinstance(each, RankWarning))
    return replace(solution, evidence=evidence, warnings=(SeparationWarning(_SEPARATED), *others))


class _Contrasts:
    """A softmax loss over weights that sum to zero across the classes.

    A common shift of the scores changes nothing, so the whole Hessian is singular.
    """

    def __init__(self, loss: Loss) -> None:
        self._loss = loss
        classes, self._width = loss.shape
        self._basis = linalg.helmert(classes)
        self.count, self.size = loss.count, (classes - 1) * self._width

    def expanded(self, theta: Array) -> Array:
        return np.ravel(self._basis.T @ theta.reshape(-1, self._width))

    def _reduced(self, array: Array) -> Array:
        """Along the first axis."""
        by_class = array.reshape(self._basis.shape[1], -1)
        return np.reshape(self._basis @ by_class, (self.size, *array.shape[1:]))

    def value_and_gradient(self, theta: Array) -> tuple[float, Array]:
        value, gradient = self._loss.value_and_gradient(self.expanded(theta))
        return value, self._reduced(gradient)

    def gradient(self, theta: Array) -> Array:
        return self._reduced(self._loss.gradient(self.expanded(theta)))

    def hessian(self, theta: Array) -> Array:
        return self._reduced(self._reduced(self._loss.hessian(self.expanded(theta))).T)

    def hvp(self, theta: Array, direction: Array) -> Array:
        return self._reduced(self._loss.hvp(self.expanded(theta), self.expanded(direction)))

    def costs(self) -> Costs:
        return self._loss.costs(self.size)

    def preconditioner(self, theta: Array, by_blocks: bool) -> Map:
        solve = self._loss.preconditioner(self.expanded(theta), by_blocks)
        return lambda right: self._reduced(solve(self.expanded(right)))
