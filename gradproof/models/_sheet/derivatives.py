"""The derivatives that standard errors need, by the sheet's own parameters.

Each is a product with a vector. So no array grows with both the rows and the parameters, and the
caller can choose directions in which nothing cancels.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gradproof._expression.nodes import Expr, symbols
from gradproof._expression.operations.arrays import total
from gradproof.models._evidence import Array
from gradproof.models._sheet.packed import Data, Layout, Packed, evaluate
from gradproof.models._sheet.roles import fresh, names_in
from gradproof.models._sheet.scored import SparseScored
from gradproof.models._sheet.sums import RowSum, Squares
from gradproof.models._solvers.matrices import Sparse


class OwnLayout(Layout):
    """Each variable is its own coordinate, where the solver would take its logarithm."""

    @property
    def free(self) -> tuple[Expr, ...]:
        return self.variables

    @property
    def charted(self) -> dict[Expr, Expr]:
        return {each: each for each in self.variables}

    def values(self, theta: Array) -> dict[Expr, Array]:
        return dict(zip(self.variables, self.split(theta), strict=True))


class Likelihood:
    """The covariance is the inverse of the Hessian H. A subclass puts a matrix B in H⁻¹BH⁻¹."""

    def __init__(self, loss: Expr, layout: Layout, data: Data, X: Expr) -> None:
        self._f: Packed
        if isinstance(data[X], Sparse) and X in symbols(loss):
            self._f = SparseScored(loss, layout, data, X)
        else:
            self._f = Packed(loss, layout, data, len(data[X]))

    def gradient(self, theta: Array) -> Array:
        return self._f.gradient(theta)

    def hvp(self, theta: Array, direction: Array) -> Array:
        return self._f.hvp(theta, direction)

    def covariance(self, theta: Array, basis: Array) -> Array:
        """In the coordinates of a basis in which H is the identity."""
        return np.eye(len(theta))


class _ByRows(Likelihood):
    """`f` is linear in `u`, so its mixed derivative is the Jacobian J of the terms of the rows."""

    def __init__(self, f: Expr, u: Expr, layout: Layout, data: Data, X: Expr) -> None:
        self._count = len(data[X])
        shape = (self._count, 1)[: u.ndim]
        wider = replace(layout, variables=(*layout.variables, u), shapes=(*layout.shapes, shape))
        super().__init__(f, wider, data, X)
        self._ones = np.ones(self._count)

    def forward(self, theta: Array, direction: Array) -> Array:
        """J times the direction."""
        point, move = np.r_[theta, self._ones], np.r_[direction, 0 * self._ones]
        return self._f.hvp(point, move)[len(theta) :]

    def _backward(self, theta: Array, by_row: Array) -> Array:
        """Jᵀ times a number for each row."""
        return self._f.hvp(np.r_[theta, self._ones], np.r_[0 * theta, by_row])[: len(theta)]


class Sandwich(_ByRows):
    """B is the sum of the outer products of the rows' scores."""

    def __init__(self, found: RowSum, layout: Layout, data: Data, X: Expr) -> None:
        super().__init__(found.loss, found.weights, layout, data, X)

    def gradient(self, theta: Array) -> Array:
        return self._f.gradient(np.r_[theta, self._ones])[: len(theta)]

    def hvp(self, theta: Array, direction: Array) -> Array:
        point, move = np.r_[theta, self._ones], np.r_[direction, 0 * self._ones]
        return self._f.hvp(point, move)[: len(theta)]

    def covariance(self, theta: Array, basis: Array) -> Array:
        # Centring gives each row its share of a term such as m*log(sigma), or of a penalty.
        scores = (self.forward(theta, each) for each in basis.T)
        return np.asarray(
            np.array([self._backward(theta, each - each.mean()) for each in scores]) @ basis
        )


class LeastSquares(_ByRows):
    """H is JᵀWJ for the Jacobian of the residuals, and B is H times their variance."""

    def __init__(self, found: Squares, layout: Layout, data: Data, X: Expr) -> None:
        u = fresh("row_weights", found.residuals.shape, names_in(found.residuals, *data))
        super().__init__(total(u * found.residuals), u, layout, data, X)
        # With u, the formula has an array that tells the number of rows.
        ones = self._ones.reshape((-1, 1)[: u.ndim])
        self.weights = evaluate([u * found.weights], data | {u: ones})[0].ravel()
        self.freedom = int(np.count_nonzero(self.weights)) - sum(layout.sizes)

    def residuals(self, theta: Array) -> Array:
        return self._f.gradient(np.r_[theta, self._ones])[len(theta) :]

    def gradient(self, theta: Array) -> Array:
        return self._backward(theta, self.weights * self.residuals(theta))

    def hvp(self, theta: Array, direction: Array) -> Array:
        return self._backward(theta, self.weights * self.forward(theta, direction))

    def covariance(self, theta: Array, basis: Array) -> Array:
        variance = self.weights @ self.residuals(theta) ** 2 / self.freedom
        return np.asarray(variance * np.eye(len(theta)))
