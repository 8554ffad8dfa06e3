"""A variable as a run of the flat vector that an optimiser moves."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from gradproof._errors import InputError
from gradproof._expression.arrays import diag, eye
from gradproof._expression.domains import Domain
from gradproof._expression.functions import exp, sigmoid
from gradproof._expression.nodes import Expr, symbol
from gradproof.integrations._binding import Array, check_domain, floats


@dataclass(frozen=True)
class _Chart:
    """The value at some coordinates, and the way back."""

    value: Callable[[Expr], Expr] = lambda z: z
    coordinates: Callable[[Array], Array] = lambda x: x
    domain: Domain = Domain.REAL  # of the coordinates


def _mirrored(lower: Expr) -> Expr:
    return lower + lower.T * (1 - eye(lower.shape[0]))


def _from_log_cholesky(lower: Expr) -> Expr:
    factor = lower * (1 - eye(lower.shape[0])) + diag(exp(diag(lower)))
    return factor @ factor.T


def _log_cholesky(matrix: Array) -> Array:
    factor = np.asarray(np.linalg.cholesky(matrix), dtype=float)
    np.fill_diagonal(factor, np.log(np.diag(factor)))
    return factor


# An open domain is mapped to all of space, so that no step can leave it. A minimum may lie on the
# edge of NonNegative, so that one is left to the optimiser's bounds.
_CHARTS = {
    Domain.REAL: _Chart(),
    Domain.NON_NEGATIVE: _Chart(domain=Domain.NON_NEGATIVE),
    Domain.POSITIVE: _Chart(exp, np.log),
    Domain.UNIT: _Chart(sigmoid, logit),
    Domain.SYMMETRIC: _Chart(_mirrored),
    Domain.POS_DEF: _Chart(_from_log_cholesky, _log_cholesky),
}


class Coordinates:
    """`value` is the variable in terms of `symbol`, an array of which the entries `free` move."""

    def __init__(self, variable: Expr, sizes: Mapping[str, int]) -> None:
        if variable.domain not in _CHARTS:
            hint = "; define it as the softmax of a Real array" * variable.domain.sums_to_one
            raise InputError(f"cannot move {variable.name}, which is {variable.domain.value}{hint}")
        chart = _CHARTS[variable.domain]
        self.variable = variable
        self.symbol = symbol(variable.name, variable.shape, chart.domain)
        self.value = chart.value(self.symbol)
        self.shape = tuple(
            sizes[each] if isinstance(each, str) else each for each in variable.shape
        )
        everything = np.ones(self.shape, dtype=bool)
        self.free = np.tril(everything) if variable.domain.is_symmetric else everything

    def packed(self, value: object) -> Array:
        array = floats(self.variable.name, value)
        if array.shape != self.shape:
            raise InputError(
                f"{self.variable.name} must have shape {self.shape}, not {array.shape}"
            )
        check_domain(self.variable, array)
        return np.asarray(_CHARTS[self.variable.domain].coordinates(array))[self.free]

    def spread(self, run: Array) -> Array:
        """The value of `symbol`."""
        array = np.zeros(self.shape)
        array[self.free] = run
        return array
