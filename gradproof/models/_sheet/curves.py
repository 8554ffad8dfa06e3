"""Starts for a curve such as a*x/(b + x), whose parameters may have any units."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import optimize

from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr
from gradproof.models._evidence import EPS, Array
from gradproof.models._sheet.derivatives import LeastSquares
from gradproof.models._sheet.packed import Data, Layout, Packed, Values
from gradproof.models._sheet.roles import Roles
from gradproof.models._sheet.sums import squares

_DRAWN, _KEPT = 300, 6  # points at which the loss is computed, and from which the solver starts
_ENTRIES = 2**22  # the most in a Jacobian


@np.errstate(all="ignore")
def guesses(
    roles: Roles, layout: Layout, data: Data, given: Values, random: np.random.RandomState
) -> list[Values]:
    """The best of many points, whose entries have the size of x, y, 1 or a ratio of those."""
    x, y = data[roles.X], data[roles.y]
    f = Packed(roles.loss, layout, data, len(x))

    def drawn(variable: Expr, shape: tuple[int, ...]) -> Array:
        if variable.domain is Domain.UNIT:
            return np.asarray(random.uniform(size=shape))
        across, up = (each.flat[random.randint(each.size, size=shape)] for each in (x, y))
        sizes = [1.0, across, 1 / across, x.std(), 1 / x.std(), up, up / across]
        value = np.choose(random.randint(len(sizes), size=shape), sizes)
        value = value * np.where(random.uniform(size=shape) < 0.2, -1, 1)
        return np.asarray(value if variable.domain is Domain.REAL else abs(value))

    pairs = list(zip(layout.variables, layout.shapes, strict=True))
    points = [{each: drawn(each, shape) for each, shape in pairs} | given for _ in range(_DRAWN)]
    flat = map(layout.flat, points)
    losses = [f.value(each) if np.isfinite(each).all() else np.inf for each in flat]
    distinct, places = np.unique(losses, return_index=True)
    return [points[at] for at in places[np.isfinite(distinct)][:_KEPT]]


@np.errstate(all="ignore")
def by_gauss_newton(
    roles: Roles, layout: Layout, data: Data, start: Mapping[Expr, Any], most: int
) -> Values | None:
    """For a sum of squares, where Levenberg–Marquardt steps end.

    They leave out the residuals' own curvature, which can lead Newton's method astray.
    """
    theta, count = layout.flat(start), len(data[roles.X])
    if not len(theta) <= count <= _ENTRIES / len(theta) or not (found := squares(roles)):
        return None
    f = LeastSquares(found, layout, data, roles.X)
    root, units = np.sqrt(f.weights), np.eye(len(theta))
    try:
        end = optimize.least_squares(
            lambda point: root * f.residuals(point),
            theta,
            lambda point: np.column_stack([root * f.forward(point, each) for each in units]),
            method="lm",
            x_scale="jac",
            ftol=4 * EPS,
            xtol=4 * EPS,
            gtol=4 * EPS,
            max_nfev=most,
        )
    except ValueError:  # the residuals are not finite at the start
        return None
    return layout.values(end.x) if np.isfinite(end.x).all() else None
