"""Least squares, with no penalty or with ℓ₂ and ℓ₁ penalties."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from gradproof.models._base import LinearModel, check_solver
from gradproof.models._checks import (
    check_number,
    check_penalty,
    check_stopping,
    numeric_targets,
    training_data,
)
from gradproof.models._evidence import FAINT_ROWS, Array, Solution, undecided
from gradproof.models._losses import penalty_strengths, squared_error
from gradproof.models._solvers.coordinate import CoordinateDescent
from gradproof.models._solvers.descent import GradientDescent, descend
from gradproof.models._solvers.design import Samples
from gradproof.models._solvers.least_squares import (
    METHODS,
    LeastSquares,
    Target,
    by_conjugate_gradients,
)
from gradproof.models._solvers.rank import FAINT, rests_on_faint_rows


class _Regressor(MultiOutputMixin, RegressorMixin, LinearModel):  # type: ignore[misc]
    solver: str | GradientDescent
    verbose: bool
    _solvers: tuple[str, ...] = ("auto", *METHODS)
    _flattens_one_column = True  # as scikit-learn's penalised regressors do

    def _penalties(self, total: float) -> tuple[float, float]:
        """l1 and l2 in the derivations' MSE + l1·‖w‖₁ + l2·‖w‖²/2, for this total sample weight."""
        return 0.0, 0.0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`y` has one column for each target, or is a vector."""
        check_solver(self.solver, self._solvers)
        self._forget()
        samples, y, kept = training_data(self, X, y, sample_weight, multi_output=True)
        targets = numeric_targets(y[kept]).reshape(len(samples.X), -1).T
        solutions = self._solutions(samples, targets)
        if self._loses_rows(samples, solutions):
            solutions = [undecided(each, FAINT_ROWS) for each in solutions]
        theta = np.array([each.theta for each in solutions])
        self._set_weights(theta if y.ndim > 1 else theta[0])
        if len(theta) == 1 and self._flattens_one_column:
            self.coef_ = self.coef_.ravel()
        self._record(solutions)
        return self

    def predict(self, X: Any) -> Array:
        return self._scores(X)

    def _loses_rows(self, samples: Samples, solutions: list[Solution]) -> bool:
        """A direct solver keeps twice the digits."""
        l1, l2 = self._penalties(samples.total)
        if l1:  # its pull on a weight of the usual size is that of this ℓ₂ penalty
            largest = max(abs(each.theta[int(samples.fit_intercept) :]).max() for each in solutions)
            l2 += l1 / (largest or l1)
        is_direct = not l1 and not isinstance(self.solver, GradientDescent)
        return rests_on_faint_rows(samples, l2, FAINT**2 if is_direct else FAINT)

    def _solutions(self, samples: Samples, targets: Array) -> list[Solution]:
        l1, l2 = self._penalties(samples.total)
        check_penalty("alpha", l2)
        stopping = check_stopping(self) if hasattr(self, "tol") else None
        if isinstance(self.solver, GradientDescent):
            matrix = samples.weighted(samples.with_ones())
            return [
                descend(
                    self.solver,
                    squared_error(matrix, samples.weighted(y), samples.penalty(l2)),
                    samples,
                    l1=l1,
                    l2=l2,
                    unit=Target.of(y, samples).unit,
                    verbose=self.verbose,
                )
                for y in targets
            ]
        if l1 and stopping:
            return list(map(CoordinateDescent(samples, l1, l2, stopping).solve, targets))
        if samples.is_vast:
            return by_conjugate_gradients(samples, l2, targets)
        return list(map(LeastSquares(samples, l2, self.solver).solve, targets))


class LinearRegression(_Regressor):
    """Minimises ‖y − Xw − b‖². Of many minimisers it takes the shortest w, and warns.

    `solver` is "normal", "pinv", "qr", a `GradientDescent`, or "auto", which takes the normal
    equation where that is accurate and refined QR elsewhere. `rank_` is the rank of X, centred if
    there is an intercept.
    """

    _flattens_one_column = False

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        solver: str | GradientDescent = "auto",
        verbose: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.verbose = verbose


class Ridge(_Regressor):
    """Minimises ‖y − Xw − b‖² + alpha·‖w‖², with the solvers of `LinearRegression`."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        solver: str | GradientDescent = "auto",
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.verbose = verbose

    def _penalties(self, total: float) -> tuple[float, float]:
        return 0.0, 2 * (check_number("alpha", self.alpha) / total)


class Lasso(_Regressor):
    """Minimises ‖y − Xw − b‖²/(2m) + alpha·‖w‖₁. Weights that are not needed are exactly 0.

    `solver` is "auto", for coordinate descent down to a KKT residual of `tol`, or a
    `GradientDescent`, which is then proximal.
    """

    _solvers = ("auto",)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        solver: str | GradientDescent = "auto",
        tol: float = 1e-11,
        max_iter: int = 1000,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def _penalties(self, total: float) -> tuple[float, float]:
        return penalty_strengths("lasso", alpha=2 * check_number("alpha", self.alpha))


class ElasticNet(_Regressor):
    """Minimises ‖y − Xw − b‖²/(2m) + alpha·(l1_ratio·‖w‖₁ + (1 − l1_ratio)·‖w‖²/2).

    The solvers are those of `Lasso`.
    """

    _solvers = ("auto",)

    def __init__(
        self,
        alpha: float = 1.0,
        l1_ratio: float = 0.5,
        *,
        fit_intercept: bool = True,
        solver: str | GradientDescent = "auto",
        tol: float = 1e-11,
        max_iter: int = 1000,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def _penalties(self, total: float) -> tuple[float, float]:
        alpha = 2 * check_number("alpha", self.alpha)
        ratio = check_number("l1_ratio", self.l1_ratio, most=1)
        return penalty_strengths("elastic_net", alpha=alpha, r=ratio)
