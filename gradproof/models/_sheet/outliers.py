"""Targets so far out that their loss swallows the digits of all the others', as a fill value does.

A robust loss has the same slope however far out they are, so it can be fitted with them drawn in.
"""

from __future__ import annotations

import numpy as np

from gradproof._expression.nodes import Expr
from gradproof.models._evidence import Array
from gradproof.models._sheet.packed import Data, gradients
from gradproof.models._sheet.roles import Roles

FAR = 1e6  # times the usual distance from the middle
LOST = (
    "Some targets are so far from the others that the rest of the loss is lost in rounding, so "
    "these values may not be the optimal ones. Drop those rows, if they mark missing data."
)


def drawn_in(y: Array, reach: float) -> Array:
    """With no entry further from the middle than `reach` times the usual distance."""
    centre = np.quantile(y, 0.5, method="lower")
    distances = abs(y - centre)[y != centre]
    usual = float(np.quantile(distances, 0.5, method="lower")) if distances.size else 0.0
    return np.asarray(y.clip(centre - reach * usual, centre + reach * usual))


def has_outliers(symbol: Expr, y: Array, reach: float = 10 * FAR) -> bool:
    return not symbol.domain.sums_to_one and bool((drawn_in(y, reach) != y).any())


@np.errstate(all="ignore")
def same_slopes(roles: Roles, values: Data) -> list[bool]:
    """For each fitted symbol, whether its slope here is the same with the outliers drawn in."""
    y = values[roles.y]
    # Nearer than in the fit, to show that the fit did not rest on where they were put.
    targets = (y, drawn_in(y, FAR / 2), np.where(drawn_in(y, FAR) == y, y, drawn_in(y, 0)))
    found = (gradients(roles.loss, roles.variables, values | {roles.y: each}) for each in targets)
    return [
        bool((abs(far - near) <= 1e-9 * abs(near - without)).all())
        for far, near, without in zip(*found, strict=True)
    ]
