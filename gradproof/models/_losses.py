"""The objectives of the scripts in `derivations/`, compiled on first use and bound to data."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from gradproof._compile.switching import Switch, gain_of
from gradproof._expression.nodes import Expr, symbols
from gradproof.models._evidence import Array
from gradproof.models._sheet.packed import CALLS, Layout, evaluate, gradients
from gradproof.models._sheet.roles import unfolded
from gradproof.models._sheet.scored import Scored, SparseScored
from gradproof.models._solvers.conjugate import Costs, Map
from gradproof.models._solvers.matrices import Matrix, Sparse


# SymPy is slow to import, so it waits for the first fit. A loaded pickle predicts without it.
@cache
def derivation(name: str) -> SimpleNamespace:
    from gradproof._api.topic.scripts import load_derivation

    return load_derivation(name)


@cache
def objective(script: str, of: str, wrt: str, target: str) -> Any:
    from gradproof._api import compiling

    names = vars(derivation(script))
    return compiling.objective(names[of], names[wrt], target)


@cache
def formula(script: str, name: str, *args: str) -> Callable[..., Any]:
    from gradproof._api.compiling import lambdify

    names = vars(derivation(script))
    return lambdify([names[arg] for arg in args], names[name])


@cache
def _expression(script: str, of: str, wrt: str) -> tuple[Expr, dict[str, Expr]]:
    """A formula as `objective` reads it, and its symbols by name."""
    from gradproof._api.derivatives import read_problem

    names = vars(derivation(script))
    f = unfolded(read_problem(names[of], [names[wrt]], for_floats=True)[0])
    return f, {each.name: each for each in symbols(f)}


def on_sparse(source: Source, values: Mapping[str, Any], by: Sequence[str] = ()) -> list[Array]:
    """The value of a formula where X is sparse, or else its gradients by some of its symbols."""
    f, known = _expression(*source)
    given = {each: _as_data(values[name]) for name, each in known.items()}
    return gradients(f, [known[name] for name in by], given) if by else evaluate([f], given)


def _as_data(value: Any) -> Matrix:
    return value if isinstance(value, Sparse) else np.asarray(value, dtype=float)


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
        rows: Mapping[str, Matrix],
        constants: Callable[[int], Mapping[str, Any]] = lambda count: {},
        shape: tuple[int, ...] | None = None,
    ) -> None:
        """`constants` gives the other symbols, for a number of rows."""
        self._source, self._rows, self._constants = source, rows, constants
        self.count, width = rows["X"].shape
        self.shape: tuple[int, ...] = shape or (width,)
        self.size = int(np.prod(self.shape))
        self._is_sparse = isinstance(rows["X"], Sparse)
        self._switch = Switch(CALLS)
        self._bound: dict[str, Any] = {}  # by target

    @cached_property
    def _gain(self) -> float:
        f, known = _expression(*self._source)
        shapes = {name: np.shape(array) for name, array in self._rows.items()}
        shapes[self._source.wrt] = self.shape
        return gain_of((f,), tuple(map(known.__getitem__, shapes)), tuple(shapes.values()))

    def _call(self, name: str, theta: Array, *args: Array) -> Any:
        if (target := self._switch.target(name, self._gain)) not in self._bound:
            data = {**self._rows, **self._constants(self.count)}
            self._bound[target] = objective(*self._source, target).bind(**data)
        point = {self._source.wrt: theta.reshape(self.shape)}
        return getattr(self._bound[target], name)(*args, **point)

    @cached_property
    def _scored(self) -> Scored:
        """The loss as a function of the scores."""
        f, known = _expression(*self._source)
        given = {**self._rows, **self._constants(self.count)}
        data = {known[name]: _as_data(value) for name, value in given.items()}
        layout = Layout((known[self._source.wrt],), (self.shape,))
        return (SparseScored if self._is_sparse else Scored)(f, layout, data, known["X"])

    def on(self, indices: Array) -> Loss:
        """The mean over these rows alone, with the same penalty."""
        rows = {name: array[indices] for name, array in self._rows.items()}
        return Loss(self._source, rows, self._constants, self.shape)

    def value_and_gradient(self, theta: Array) -> tuple[float, Array]:
        if self._is_sparse:
            return self._scored.value_and_gradient(theta)
        value, gradient = self._call("value_and_gradient", theta)
        return float(value), np.ravel(gradient)

    def gradient(self, theta: Array) -> Array:
        if self._is_sparse:
            return self._scored.gradient(theta)
        return np.ravel(self._call("gradient", theta))

    def hessian(self, theta: Array) -> Array:
        if self._is_sparse:
            return self._scored.hessian(theta)
        return np.reshape(self._call("hessian", theta), (self.size, self.size))

    def hvp(self, theta: Array, direction: Array) -> Array:
        if self._is_sparse:
            return self._scored.hvp(theta, direction)
        return np.ravel(self._call("hvp", theta, direction.reshape(self.shape)))

    def costs(self, size: int | None = None) -> Costs:
        """`size` is the number of variables, if they are fewer than the weights."""
        return Costs.of(self._rows["X"], self.size // self.shape[-1], size or self.size)

    def diagonal(self, theta: Array) -> Array:
        """Of the Hessian."""
        return self._scored.diagonals(theta)[0]

    def preconditioner(self, theta: Array, by_blocks: bool) -> Map:
        return self._scored.preconditioner(theta, by_blocks)


def squared_error(X: Matrix, y: Array, l2: Array) -> Loss:
    """MSE + Σ l2·θ²/2."""
    if not l2.any():
        return Loss(Source("least_squares", "J"), {"X": X, "y": y})
    return Loss(Source("ridge", "J"), {"X": X, "y": y}, lambda count: {"alpha": 1.0, "a": l2})


def cross_entropy(X: Matrix, targets: Array, weights: Array, l2: Array) -> Loss:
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
