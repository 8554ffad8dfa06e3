"""Other features, on which other weights give the same scores and the same loss."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, substitute, symbol
from gradproof.models._evidence import Array, Solution
from gradproof.models._sheet.packed import Data, Values
from gradproof.models._sheet.roles import Linear, Roles, fresh, names_in
from gradproof.models._sheet.smoothing import rounded
from gradproof.models._solvers.design import Design, Samples
from gradproof.models._solvers.matrices import Sparse, is_vast
from gradproof.models._solvers.rank import (
    decorrelated,
    hides_a_direction,
    rank_warning,
    rotated_apart,
    shortened,
)


@dataclass(frozen=True)
class Change:
    """`loss` is in the new weights, and `data` has the new features."""

    linear: Linear
    design: Design
    loss: Expr
    X: Expr
    data: Data
    warnings: tuple[Warning, ...] = ()
    is_free: bool = False  # whether all weights with the same scores are as good

    def restored(self, values: Values, found: Solution) -> tuple[Values, Solution]:
        """In the old weights."""

        def way(design: Design, theta: Array) -> Array:
            nonlocal found
            found = replace(found, theta=design.restore(theta))
            found = shortened(design, found) if self.is_free else found
            return found.theta

        return self.moved(values, way), found

    def moved(self, values: Values, way: Callable[[Design, Array], Array]) -> Values:
        """`way` is `Design.express` or `Design.restore`."""
        linear, start = self.linear, self.design.start
        weights = values[linear.weights].T if linear.is_transposed else values[linear.weights]
        intercept = [np.asarray(values[linear.intercept])[..., None]] if linear.intercept else []
        theta = way(self.design, np.concatenate([*intercept, weights], axis=-1))
        weights = theta[..., start:].T if linear.is_transposed else theta[..., start:]
        moved = values | {linear.weights: weights}
        return moved | {linear.intercept: theta[..., 0]} if linear.intercept else moved


def best_change(roles: Roles, samples: Samples) -> Change | None:
    """Any basis will do if the weights appear only in the scores. Else they keep their units."""
    linear, loss = roles.linear, roles.loss
    if linear is None or roles.X in (rest := roles.outside_product):
        return None
    # The new features are centred and mixed, so they keep no domain that X had.
    X = symbol(roles.X.name, roles.X.shape)
    product, loss = (substitute(each, {roles.X: X}) for each in (linear.product, loss))
    design = Design.of(replace(samples, fit_intercept=linear.intercept is not None))
    width, is_free = roles.X.shape[1], linear.weights.domain is Domain.REAL
    counts_features = any(width in part.shape or part.data == width for part in rest)
    if is_free and isinstance(width, str) and not counts_features:
        best, rank = decorrelated(design)
        return Change(linear, best, loss, X, _features(X, best), rank_warning(design, rank), True)

    _, corners = rounded(loss, roles.variables)[0]  # their exact zeros need the axes as given
    is_tall = len(samples.X) > samples.X.shape[1] and not is_vast(design.matrix)
    keeps_axes = corners or isinstance(samples.X, Sparse)  # rotated, it would be slow to use
    if is_free and is_tall and (not keeps_axes or hides_a_direction(design)):
        design = rotated_apart(design)
    design = design.unscaled()
    if design.rotation is None:
        return Change(linear, design, loss, X, _features(X, design))
    R = fresh("rotation", (width, width), names_in(loss))
    old = R @ linear.weights if linear.is_transposed else linear.weights @ R.T
    loss = substitute(loss, {product: product, linear.weights: old})
    return Change(linear, design, loss, X, _features(X, design) | {R: design.rotation})


def _features(X: Expr, design: Design) -> Data:
    features = design.features
    return {X: features if isinstance(features, Sparse) else np.ascontiguousarray(features)}
