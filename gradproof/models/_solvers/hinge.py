"""The SVM problem ‖w‖²/2 + Σ cost·hinge, through the formulas of its derivation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from gradproof.models._evidence import EPS, Array
from gradproof.models._losses import Source, derivation, formula, on_sparse
from gradproof.models._solvers.linalg import Factor, triangle
from gradproof.models._solvers.matrices import Matrix, Sparse, gram, with_ones

_LAGRANGIAN_ARGS = ("X", "y", "w", "b", "alpha", "xi", "mu", "C")
_SLOPES = ("b", "w", "alpha")
_PRIMAL_ARGS = ("X", "y", "w", "b", "s", "C")


@cache
def _lagrangian_slopes() -> Callable[..., Any]:
    from gradproof._api.compiling import lambdify
    from gradproof._api.derivatives import gradient

    svm = vars(derivation("svm"))
    slopes = [gradient(svm["L"], svm[name], evaluate=False) for name in _SLOPES]
    return lambdify([svm[name] for name in _LAGRANGIAN_ARGS], slopes)


@dataclass(frozen=True)
class Fit:
    """θ is the weights, after the intercept if there is one. `gap` is relative to the objective."""

    theta: Array
    alpha: Array
    gap: float


@dataclass(frozen=True)
class Hinge:
    X: Matrix
    y: Array  # ±1
    costs: Array  # C times each sample's weight
    start: int  # 1 with an intercept

    @cached_property
    def rows(self) -> Matrix:
        """Their products with θ are the margins y·f."""
        return (with_ones(self.X) if self.start else self.X) * self.y[:, None]

    @cached_property
    def _magnitudes(self) -> Matrix:
        return abs(self.rows) if isinstance(self.rows, Sparse) else np.abs(self.rows)

    def value(self, theta: Array) -> float:
        return self._scalar(
            "J_s", _PRIMAL_ARGS, (self.X, self.y, *self._split(theta), self.costs, 1.0)
        )

    def lagrangian(self, theta: Array, alpha: Array) -> float:
        """With no slack."""
        return self._scalar("L", _LAGRANGIAN_ARGS, self._arguments(theta, alpha, 0 * alpha))

    def residuals(self, theta: Array, alpha: Array, xi: Array) -> tuple[Array, Array]:
        """The gradient of the Lagrangian by θ, and the room y·f − 1 + ξ in each constraint."""
        arguments = self._arguments(theta, alpha, xi)
        if isinstance(self.X, Sparse):
            values = dict(zip(_LAGRANGIAN_ARGS, arguments, strict=True))
            by_b, by_w, by_alpha = on_sparse(Source("svm", "L", "w"), values, _SLOPES)
        else:
            by_b, by_w, by_alpha = _lagrangian_slopes()(*arguments)
        return np.r_[np.full(self.start, by_b), by_w.ravel()], -by_alpha.ravel()

    def factor(self, rows: Matrix, stiffness: Array) -> Factor:
        """Of the Newton matrix that is left once the multipliers of these rows are eliminated."""
        penalty = np.diag(np.r_[np.zeros(self.start), np.ones(self.X.shape[1])])
        scaled = rows * np.sqrt(stiffness)[:, None]

        def root() -> Array:
            return np.vstack([triangle(scaled) if isinstance(scaled, Sparse) else scaled, penalty])

        return Factor(gram(scaled) + penalty, root)

    def certified(self, theta: Array, alpha: Array) -> Fit:
        """The fit with its best intercept, and its duality gap."""
        theta = self._tidied(theta, alpha)
        no_slack = np.zeros_like(alpha)
        at_theta = self.lagrangian(theta, alpha)
        # The dual value is the least L over w. Rounding in Σ α y x, as if X had been rounded once
        # more, is not counted: on large columns it would hide the gap.
        slope = abs(self.residuals(theta, alpha, no_slack)[0])
        slope = np.maximum(slope - 8 * EPS * (alpha @ self._magnitudes), 0)
        by_b, by_w = slope[: self.start], slope[self.start :]
        dual = at_theta - by_w @ by_w / 2 - by_b @ (1 + abs(theta[: self.start]))
        primal = self.value(theta)
        gap = abs(primal - dual) / primal
        return Fit(theta, alpha, float(gap) if np.isfinite(gap) else np.inf)

    def _tidied(self, theta: Array, alpha: Array) -> Array:
        if self.start:
            theta = np.r_[self._intercept(theta[1:]), theta[1:]]
        # A margin that is a rounding error short of 1 costs much at a large C.
        short = (1 - self.rows @ theta)[alpha < self.costs].max(initial=0)
        rounding = 2 * EPS * (self._magnitudes @ abs(theta))[alpha > 0].max(initial=1)
        stretched = theta * (1 + 2 * short + rounding)
        return stretched if self.value(stretched) < self.value(theta) * (1 - 1e-14) else theta

    def _intercept(self, w: Array) -> float:
        """The middle of the intercepts that are best for these weights.

        The slope of the hinges rises by one sample's cost as b passes its corner.
        """
        corners = self.y - self.X @ w
        order = np.argsort(corners)
        costs = self.costs[order] / self.costs.max()
        is_positive = self.y[order] > 0
        rising = np.cumsum(costs * ~is_positive)
        falling = np.r_[np.cumsum((costs * is_positive)[::-1])[-2::-1], 0]
        low, high = (np.argmax(rising >= falling * (1 + tie)) for tie in (-1e-12, 1e-12))
        high = max(high, np.argmax(rising > 0))
        return float(corners[order[[low, high]]].mean())

    def _scalar(self, of: str, names: tuple[str, ...], arguments: tuple[Any, ...]) -> float:
        if isinstance(self.X, Sparse):
            values = dict(zip(names, arguments, strict=True))
            return float(on_sparse(Source("svm", of, "w"), values)[0])
        return float(formula("svm", of, *names)(*arguments))

    def _split(self, theta: Array) -> tuple[Array, float]:
        return theta[self.start :], float(theta[: self.start].sum())

    def _arguments(self, theta: Array, alpha: Array, xi: Array) -> tuple[Any, ...]:
        """μ and C multiply only ξ, by which L is never differentiated, and valued only at 0."""
        return self.X, self.y, *self._split(theta), alpha, xi, xi, 1.0
