"""The objectives of the scripts in `derivations/`, compiled on first use and bound to data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from gradproof.models._evidence import Array


# SymPy is slow to import, so it waits for the first fit. A loaded pickle predicts without it.
@cache
def derivation(name: str) -> SimpleNamespace:
    from gradproof._api.topic.scripts import load_derivation

    return load_derivation(name)


@cache
def objective(script: str, of: str, wrt: str) -> Any:
    from gradproof._api import compiling

    names = vars(derivation(script))
    return compiling.objective(names[of], names[wrt])


@cache
def formula(script: str, name: str, *args: str) -> Callable[..., Any]:
    from gradproof._api.compiling import lambdify

    names = vars(derivation(script))
    return lambdify([names[arg] for arg in args], names[name])


class Source(NamedTuple):
    """Where a loss is written."""

    script: str
    of: str
    wrt: str = "theta"


class Loss:
    """A mean over the rows of some data, plus a penalty, as a function of one flat vector."""

    def __init__(
        self,
        source: Source,
        rows: Mapping[str, Array],
        constants: Callable[[int], Mapping[str, Any]] = lambda count: {},
        shape: tuple[int, ...] | None = None,
    ) -> None:
        """`constants` gives the other symbols, for a number of rows."""
        self._source, self._rows, self._constants = source, rows, constants
        self.count, width = rows["X"].shape
        self.shape: tuple[int, ...] = shape or (width,)
        self.size = int(np.prod(self.shape))
        self._bound = objective(*source).bind(**rows, **constants(self.count))

    def on(self, indices: Array) -> Loss:
        """The mean over these rows alone, with the same penalty."""
        rows = {name: array[indices] for name, array in self._rows.items()}
        return Loss(self._source, rows, self._constants, self.shape)

    def value_and_gradient(self, theta: Array) -> tuple[float, Array]:
        value, gradient = self._bound.value_and_gradient(**self._at(theta))
        return float(value), np.ravel(gradient)

    def gradient(self, theta: Array) -> Array:
        return np.ravel(self._bound.gradient(**self._at(theta)))

    def hessian(self, theta: Array) -> Array:
        return np.reshape(self._bound.hessian(**self._at(theta)), (self.size, self.size))

    def hvp(self, theta: Array, direction: Array) -> Array:
        return np.ravel(self._bound.hvp(direction.reshape(self.shape), **self._at(theta)))

    def _at(self, theta: Array) -> dict[str, Array]:
        return {self._source.wrt: theta.reshape(self.shape)}


def squared_error(X: Array, y: Array, l2: Array) -> Loss:
    """MSE + Σ l2·θ²/2."""
    if not l2.any():
        return Loss(Source("least_squares", "J"), {"X": X, "y": y})
    return Loss(Source("ridge", "J"), {"X": X, "y": y}, lambda count: {"alpha": 1.0, "a": l2})


def cross_entropy(X: Array, targets: Array, weights: Array, l2: Array) -> Loss:
    """The weighted mean cross-entropy + Σ l2·θ²/2, for 0/1 labels or one-hot rows."""

    def constants(count: int) -> dict[str, Any]:
        return {"C": 1 / count, "a": l2}  # the scripts divide their penalty by m·C

    if targets.ndim == 1:
        return Loss(Source("logistic", "J_s"), {"X": X, "y": targets, "s": weights}, constants)
    rows, shape = {"X": X, "Y": targets, "s": weights}, (targets.shape[1], X.shape[1])
    return Loss(Source("softmax", "J_s", "W"), rows, constants, shape)


def penalty_strengths(script: str, **constants: float) -> tuple[float, float]:
    """l1 and l2, for a script whose objective is MSE + l1·‖w‖₁ + l2·‖w‖²/2."""
    l1, l2 = _penalty_slopes(script, *constants)(np.ones(1), np.ones(1), *constants.values())
    return l1.item(), l2.item()


@cache
def _penalty_slopes(script: str, *constants: str) -> Callable[..., Any]:
    """The gradients of the penalties with and without a corner. At θ = 1 they are l1 and l2."""
    from gradproof._api.compiling import lambdify
    from gradproof._api.derivatives import gradient
    from gradproof._api.names import unfold

    names = vars(derivation(script))
    whole, smooth, error = (
        unfold(names.get(name, names["MSE"])) for name in ("J", "smooth", "MSE")
    )
    parts = (whole - smooth, smooth - error)
    slopes = [gradient(part, names["theta"], evaluate=False) for part in parts]
    return lambdify([names[name] for name in ("theta", "a", *constants)], slopes)


def soft_threshold(z: Any, tau: Any) -> Any:
    """The minimiser of (t − z)²/2 + τ|t|."""
    return formula("lasso", "soft_threshold", "z", "tau")(z, tau) + 0.0  # never −0
