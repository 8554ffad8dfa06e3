"""Among the penalised weights that give the same scores, the best and the sparsest.

The solver judges its progress against the whole loss. On dependent columns that can hide the
penalty, although nothing else chooses the weights there.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, substitute
from gradproof.models._evidence import EPS, Array, Solution, Stopping, undecided
from gradproof.models._sheet.packed import Data, Layout, Values, evaluate
from gradproof.models._sheet.roles import Linear, Roles, fresh, names_in, varying_terms
from gradproof.models._sheet.search import Search, negligible
from gradproof.models._sheet.smoothing import rounded
from gradproof.models._solvers.design import Design, Samples
from gradproof.models._solvers.linalg import triangle
from gradproof.models._solvers.matrices import is_vast
from gradproof.models._solvers.rank import (
    Dependence,
    hides_a_direction,
    is_well_conditioned,
    largest,
)

_FAINT, _LOST = 1e-3, 1e-7  # shares of the loss
_NIL = 1e-100  # a factor that removes a weight, and keeps it inside its domain


@np.errstate(all="ignore")
def polished(
    roles: Roles,
    samples: Samples,
    data: Data,
    values: Values,
    found: Solution,
    stopping: Stopping,
) -> tuple[Values, Solution]:
    linear, rest = roles.linear, roles.outside_product
    if linear is None or roles.X in rest or linear.weights not in rest:
        return values, found
    design = Design.of(replace(samples, fit_intercept=linear.intercept is not None))
    fit = _Fit(roles, linear, design, data, values, stopping)
    if is_vast(design.matrix):  # there is no basis of the changes to move along
        is_lost = fit.share(design.live) < _LOST and not is_well_conditioned(design)
        is_lost = is_lost or hides_a_direction(largest(design)[1])  # from conjugate gradients
        return values, undecided(found) if is_lost else found
    if is_well_conditioned(design):
        return values, found
    upper = triangle(design.matrix)
    dependence = Dependence(design, upper)
    if (movable := dependence.movable).any() and (share := fit.share(movable)) < _FAINT:
        is_real = linear.weights.domain is Domain.REAL
        is_moved = is_real and fit.move_along(dependence.null_space())
        if not is_moved and share < _LOST:
            return values, undecided(found)
    if rounded(roles.loss, roles.variables)[0][1]:
        fit.snap(upper, negligible(found.evidence))
    return fit.values, found


class _Fit:
    def __init__(
        self,
        roles: Roles,
        linear: Linear,
        design: Design,
        data: Data,
        values: Values,
        stopping: Stopping,
    ) -> None:
        self._loss, self._linear, self._design = roles.loss, linear, design
        self._stopping, self.values = stopping, values
        self._scores = fresh("scores", linear.product.shape, names_in(roles.loss))
        self._data = data | {self._scores: evaluate([linear.score], data | values)[0]}
        self._held = substitute(roles.loss, {linear.score: self._scores})
        self._penalty = varying_terms(self._held, (linear.weights,))

    def share(self, is_movable: Array) -> float:
        """Of the penalty on the weights that can move, in the whole loss. 0 if it is not finite."""
        w = self._linear.weights
        none, movable = (
            self.values | {w: _NIL * self.values[w]},
            self.values | {w: self._only(is_movable)},
        )
        penalty = self._value(self._penalty, movable) - self._value(self._penalty, none)
        whole = abs(self._value(self._loss, none)) + abs(self._value(self._loss, self.values))
        return float(np.nan_to_num(abs(penalty) / np.float64(whole)))

    def move_along(self, null: Array) -> bool:
        """Minimises the penalty alone, over the changes that are the columns of `null`."""
        w, taken = self._linear.weights, names_in(self._held)
        basis = fresh("null", (w.shape[self._axis], null.shape[1]), taken)
        shape, sizes = list(w.shape), list(np.shape(self.values[w]))
        shape[self._axis] = sizes[self._axis] = null.shape[1]
        step = fresh("step", tuple(shape), taken)
        change = basis @ step if self._linear.is_transposed else step @ basis.T
        penalty = substitute(self._penalty, {w: w + change})
        layout, quiet = Layout((step,), (tuple(sizes),)), replace(self._stopping, verbose=False)

        def moves_from(start: Array) -> bool:
            data = self._data | self.values | {basis: null, w: start}
            found = Search(penalty, layout, data, 1, quiet).run(np.zeros(sum(layout.sizes)))
            if not found.evidence.converged:
                return False
            moved = evaluate([change], data | layout.values(found.theta))[0]
            values = self._shifted(np.moveaxis(moved, self._axis, 0))
            if self._is_no_worse(self._penalty, values, 64 * EPS):
                self.values = values
            return True

        is_moved = moves_from(self.values[w])
        # A large weight that cannot move may in turn have hidden the penalty on the others.
        if is_moved and not null.any(axis=1).all():
            moves_from(self._only(np.asarray(null.any(axis=1))))
        return is_moved

    def snap(self, upper: Array, slack: float) -> None:
        """Weights near 0 become 0 and the others make up for them, if that costs only `slack`.

        `upper` is the R of the design's matrix.
        """
        design, w = self._design, self._linear.weights
        weights = np.moveaxis(self.values[w], self._axis, 0)
        columns = weights.reshape(len(weights), -1)
        effects = abs(columns) * design.scale[:, None]
        shares = np.maximum(abs(columns) / abs(columns).max(), effects / effects.max())
        for ratio in (1e-3, 1e-5, 1e-7):
            change = np.where(shares <= ratio, -columns, 0.0)
            shift = np.zeros((design.start, columns.shape[1]))
            for at, lost in enumerate((change * design.scale[:, None]).T):
                kept = (columns[:, at] + change[:, at] != 0) & design.live
                used = upper[:, np.r_[np.ones(design.start, dtype=bool), kept]]
                made_up = np.linalg.lstsq(used, -upper[:, design.start :] @ lost, EPS)[0]
                shift[:, at] = made_up[: design.start]
                change[kept, at] = made_up[design.start :] / design.scale[kept]
            values = self._shifted(change.reshape(weights.shape), shift)
            # From the change alone, since the scores of parallel columns are mostly rounding.
            moved = design.matrix @ np.vstack([shift, change * design.scale[:, None]])
            scores = self._data[self._scores]
            after = values | {self._scores: scores + moved.reshape(scores.shape)}
            if self._is_no_worse(self._held, after, slack) and (
                self._is_no_worse(self._penalty, values, self._stopping.tol)
            ):
                self.values = values
                return

    @property
    def _axis(self) -> int:
        """Of the weights, along which the features lie."""
        return 0 if self._linear.is_transposed else -1

    def _only(self, chosen: Array) -> Array:
        """The weights, with next to 0 for each other feature."""
        weights = np.moveaxis(self.values[self._linear.weights], self._axis, -1)
        return np.moveaxis(weights * np.where(chosen, 1, _NIL), -1, self._axis)

    def _shifted(self, change: Array, shift: Array | None = None) -> Values:
        """With this change of each feature's weights, and an intercept that keeps the scores."""
        w, b, design = self._linear.weights, self._linear.intercept, self._design
        values = self.values | {w: self.values[w] + np.moveaxis(change, 0, self._axis)}
        if b is not None:
            if shift is None:
                count = len(design.matrix)
                shift = -(np.full(count, 1 / count) @ design.features) * design.scale @ change
            values[b] = values[b] + shift.reshape(np.shape(values[b])) - design.centre @ change
        return values

    def _is_no_worse(self, f: Expr, values: Values, slack: float) -> bool:
        now = self._value(f, self.values)
        return self._value(f, values) <= now + slack * abs(now)

    def _value(self, f: Expr, values: Values) -> float:
        try:
            return float(evaluate([f], self._data | values)[0])
        except ValueError:  # a weight has left its domain
            return np.nan
