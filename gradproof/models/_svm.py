"""The linear support vector machine."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np
from scipy import sparse

from gradproof._errors import InputError
from gradproof.models._base import ClassWeight, LinearClassifier
from gradproof.models._checks import check_number, check_stopping, encoded_labels, training_data
from gradproof.models._evidence import Array, Evidence, Solution, Stopping, shortfall
from gradproof.models._solvers import interior, multipliers
from gradproof.models._solvers.design import Design, Samples
from gradproof.models._solvers.hinge import Hinge
from gradproof.models._solvers.linalg import sample_rows
from gradproof.models._solvers.matrices import Sparse
from gradproof.models._solvers.rank import decorrelated, largest_apart

_SAMPLE = 1000  # rows of each class to begin with
_UNBOUNDED = 1e24  # a C that finds any margin above 1e-12 of the spread of the columns
_RANGE = 1e100  # of C times the squared spread of X, so that no product leaves floating point


class LinearSVM(LinearClassifier):
    """Minimises ‖w‖²/2 + C·Σ hinge, with a free intercept, as `SVC(kernel="linear")` does.

    `C=math.inf` is the hard margin. With more than two classes, each is fitted against the rest.
    The fit stops at a relative duality gap of `tol`. `class_weight` multiplies the C of each row:
    it is a dict by label, or "balanced" to give every class the same total.

    Attributes
    ----------
    multipliers_ : The α of every training row, with one row of them for each class if there are
        more than two.
    support_, support_vectors_ : The rows with α > 0: their positions in order, and their values.
    dual_coef_ : α·y for those rows, so that `dual_coef_ @ support_vectors_` is `coef_`.
    margin_ : 1/‖w‖, the distance from the boundary to either edge of the street.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        fit_intercept: bool = True,
        class_weight: ClassWeight = None,
        tol: float = 1e-10,
        max_iter: int = 500,
        verbose: bool = False,
    ) -> None:
        self.C = C
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """The labels `y` may be numbers or strings. A sample's weight multiplies its C."""
        C = check_number("C", self.C, positive=True, most=math.inf)
        stopping = check_stopping(self)
        self._forget()
        samples, y, is_kept = training_data(self, X, y, sample_weight)
        classes, labels = encoded_labels(y, is_kept)
        self.classes_ = classes
        fitted = self._fitted_classes(labels)
        positives = fitted if len(classes) > 2 else fitted[1:]
        signs = np.array([np.where(labels == each, 1.0, -1.0) for each in positives])
        costs = C * (samples.total / len(labels)) * samples.weights
        fitter = _Fitter(samples, costs, stopping)
        fits = [
            fitter.solve(row, classes[each]) for row, each in zip(signs, positives, strict=True)
        ]
        solutions, alpha = [fit[0] for fit in fits], np.array([fit[1] for fit in fits])

        theta = np.array([each.theta for each in solutions])
        self._set_weights(self._for_all_classes(theta, fitted))
        dual = np.zeros((len(self.coef_), len(labels)))
        dual[fitted if len(classes) > 2 else 0] = alpha * signs
        support = dual.any(axis=0)
        self.support_ = np.flatnonzero(is_kept)[support]
        vectors = samples.X[support]
        if sparse.issparse(X) or isinstance(vectors, Sparse):
            vectors = sparse.csr_array(vectors.stored if isinstance(vectors, Sparse) else vectors)
        self.support_vectors_ = vectors
        self.dual_coef_ = dual[:, support]
        of_all = np.zeros((len(dual), len(is_kept)))
        of_all[:, is_kept] = abs(dual)
        with np.errstate(divide="ignore"):
            margins = 1 / np.hypot.reduce(abs(self.coef_), axis=1)
        self.multipliers_ = of_all if len(fits) > 1 else of_all[0]
        self.margin_ = margins if len(fits) > 1 else float(margins[0])
        self._record(solutions)
        return self


class _Fitter:
    """The columns are centred and rotated, and share one scale, since the margin is a distance."""

    def __init__(self, samples: Samples, costs: Array, stopping: Stopping) -> None:
        self._costs, self._stopping = costs, stopping
        design, self._is_vast = Design.of(samples), samples.is_vast
        if isinstance(samples.X, Sparse):
            with np.errstate(all="ignore"):  # an extreme C is refused later
                l2 = 1 / costs.sum()
            design = largest_apart(design, l2)
        else:
            design = decorrelated(design.narrowed())[0]
        self._design = design
        self._unit = float(design.scale[design.live].max()) if design.live.any() else 1.0
        self._ratios = np.where(design.live, design.scale, self._unit) / self._unit

    def solve(self, signs: Array, name: Any) -> tuple[Solution, Array]:
        """The solution and its multipliers.

        Where few of many rows reach the margin, the others are left out until they violate it.
        """
        design, count = self._design, len(signs)
        sides = (np.flatnonzero(signs == side) for side in (-1, 1))
        rows = np.concatenate([each[sample_rows(len(each), _SAMPLE)] for each in sides])
        solve, steps = multipliers.solve if self._is_vast else interior.solve, 0
        while True:
            rows = np.arange(count) if 5 * len(rows) > count or self._is_vast else rows
            fit, taken = solve(self._problem(rows, signs[rows], name), self._stopping)
            theta, steps = fit.theta * np.r_[np.ones(design.start), self._ratios], steps + taken
            margins = signs * (design.matrix @ theta)  # at a tiny C, rounding can hide a miss
            missed = np.setdiff1d(np.flatnonzero(margins < 1 + 1e-12), rows)
            if not len(missed):
                break
            rows = np.r_[rows, missed]
        alpha = np.zeros(count)
        alpha[rows] = fit.alpha / self._unit / self._unit
        solver = "the method of multipliers" if self._is_vast else "an interior point method"
        evidence = Evidence(solver, "duality gap", fit.gap, self._stopping.tol)
        warnings = shortfall(evidence, taken >= self._stopping.max_iter)
        return Solution(design.restore(theta), evidence, steps, warnings), alpha

    def _problem(self, rows: Array, signs: Array, name: Any) -> Hinge:
        features, start, unit = self._design.features[rows], self._design.start, self._unit
        if np.isfinite(self._costs).all():
            with np.errstate(over="ignore"):
                costs = self._costs[rows] * unit * unit
            if not 1 / _RANGE < costs.max() < _RANGE:
                cause = f"C is too far from 1/size² for columns of size {unit:.0e}"
                raise InputError(f"{cause}; rescale X, or use C=math.inf for the hard margin")
            return Hinge(features * self._ratios, signs, costs, start)

        separating = multipliers.separating if self._is_vast else interior.separating
        theta = separating(Hinge(features, signs, np.full(len(rows), _UNBOUNDED), start))
        if theta is None and self._is_vast:
            raise InputError(
                "the hard margin is infeasible, or too narrow to find on so many columns: no "
                f"hyperplane was found that separates class {name} from the rest. Use a finite C."
            )
        if theta is None:
            raise InputError(
                f"the hard margin is infeasible: no hyperplane separates class {name} from the "
                "rest, so the data is not linearly separable. Use a finite C."
            )
        # The hard margin's multipliers sum to ‖w‖², which any feasible weights bound. At a C past
        # that, the soft margin is the hard one.
        sufficient = 2 * np.sum((theta[start:] / self._ratios) ** 2)
        return Hinge(features * self._ratios, signs, np.full(len(rows), sufficient), start)
