"""A primal-dual interior point method for the SVM, with Mehrotra's predictor and corrector.

Each step solves one system with as many unknowns as features, so the work grows in proportion to
the rows, and the scale of the columns hardly matters.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from gradproof.models._evidence import Array, Stopping
from gradproof.models._solvers.hinge import Fit, Hinge
from gradproof.models._solvers.linalg import power_of_two
from gradproof.models._solvers.matrices import row_squares

_NEAR = 1e-7  # from this gap on, the support vectors can be told from the other rows
_EXHAUSTED = 1e-17


@dataclass(frozen=True)
class _Iterate:
    """At the optimum, α·room and μ·ξ vanish. The rows of `pairs` are α, μ, room and ξ."""

    theta: Array
    pairs: Array
    falling: Array  # for α and for μ, whether the next step would shrink it more than its partner
    stiffness: Array
    gap: float


def solve(problem: Hinge, stopping: Stopping) -> tuple[Fit, int]:
    """The best fit found, and the number of steps taken.

    While the weights move no score by 1, they and the multipliers are in proportion to the costs.
    At tiny costs ‖w‖² is lost beside the hinges, so they are found at larger ones and scaled down.
    """
    reach = problem.costs.sum() * row_squares(problem.X).max()
    if not 0 < reach < 1e-3:
        return _solved(problem, stopping)
    factor = float(power_of_two(0.1 / reach))
    fit, steps = _solved(replace(problem, costs=problem.costs * factor), stopping)
    scaled = problem.certified(fit.theta / factor, fit.alpha / factor)
    return replace(scaled, gap=max(scaled.gap, fit.gap)), steps


def _solved(problem: Hinge, stopping: Stopping) -> tuple[Fit, int]:
    fits: list[Fit] = []
    near: list[_Iterate] = []
    with np.errstate(all="ignore"):
        for steps, iterate in enumerate(islice(_iterates(problem), stopping.max_iter + 1)):
            stopping.report(steps, "duality gap", iterate.gap)
            if iterate.gap <= max(_NEAR, stopping.tol):
                near.append(iterate)
                fits.append(_crossover(problem, iterate))
                if fits[-1].gap <= stopping.tol / 100:
                    break
        if not any(fit.gap <= stopping.tol for fit in fits):
            for each in near or [iterate]:
                alpha = each.pairs[0].clip(0, problem.costs)
                sparse = np.where(_is_idle(each), 0, alpha)
                fits += [problem.certified(each.theta, option) for option in (sparse, alpha)]
    with_zeros = [fit for fit in fits if fit.gap <= stopping.tol and not fit.alpha.all()]
    return min(with_zeros or fits, key=lambda fit: fit.gap), steps


def separating(problem: Hinge) -> Array | None:
    """Weights whose least margin is 1, if the path meets any that separate the classes."""
    with np.errstate(all="ignore"):
        for iterate in islice(_iterates(problem), 500):
            if (least := (problem.rows @ iterate.theta).min()) > 1e-3:
                return np.asarray(iterate.theta / least)
            if iterate.gap < 1e-12:
                break
    return None


def _iterates(problem: Hinge) -> Iterator[_Iterate]:
    rows, count = problem.rows, len(problem.y)
    theta = np.zeros(rows.shape[1])
    pairs = np.array([problem.costs / 2, problem.costs / 2, np.ones(count), np.full(count, 2.0)])
    while True:
        system = _System(problem, theta, pairs)
        products = pairs[:2] * pairs[2:]
        _, predicted = system.direction(-products)
        w = theta[problem.start :]
        gap = products.sum() / (w @ w / 2 + problem.costs @ pairs[3])
        shares = predicted / pairs
        yield _Iterate(theta, pairs, shares[:2] < shares[2:], system.stiffness, float(gap))

        length = _reach(shares)
        reached = pairs + length * predicted
        centring = ((reached[:2] * reached[2:]).sum() / products.sum()) ** 3
        # Aiming each product at its own share keeps rows of very different weights in step.
        target = centring * products.sum() / 2 * problem.costs / problem.costs.sum()
        move, change = system.direction(target - products - predicted[:2] * predicted[2:])
        length = 0.995 * _reach(change / pairs)
        if gap < _EXHAUSTED or not length > 1e-12 or not np.isfinite(move).all():
            return
        theta, pairs = theta + length * move, pairs + length * change


class _System:
    """The KKT conditions, linearised at one point."""

    def __init__(self, problem: Hinge, theta: Array, pairs: Array) -> None:
        alpha, mu, room, xi = self._pairs = pairs
        self._rows = problem.rows
        self._slope, actual_room = problem.residuals(theta, alpha, xi)
        self._missing = room - actual_room
        self.stiffness = 1 / (xi / mu + room / alpha)
        self._factor = problem.factor(self._rows, self.stiffness)

    def direction(self, wanted: Array) -> tuple[Array, Array]:
        """The changes of θ and of the pairs that change the two products by `wanted`."""
        alpha, mu, room, xi = self._pairs
        gaps = self._missing + wanted[0] / alpha - wanted[1] / mu
        move = self._factor.solve((self.stiffness * gaps) @ self._rows - self._slope)
        rise = self.stiffness * (gaps - self._rows @ move)
        by_room, by_xi = (wanted[0] - room * rise) / alpha, (wanted[1] + xi * rise) / mu
        return move, np.array([rise, -rise, by_room, by_xi])


def _reach(shares: Array) -> float:
    """The longest step, up to 1, that keeps every entry positive."""
    return float(1 / np.maximum(1, -shares.min()))


def _is_idle(iterate: _Iterate) -> Array:
    """The rows that are well clear of the margin, and whose multipliers have all but vanished."""
    alpha, _, room, _ = iterate.pairs
    return np.asarray((room > 1e-4) & (alpha < 1e-4 * alpha.max()))


def _crossover(problem: Hinge, iterate: _Iterate) -> Fit:
    """Puts each multiplier that is heading for a bound on it, and solves exactly for the others."""
    costs, theta = problem.costs, iterate.theta
    alpha = iterate.pairs[0].clip(0, costs)
    is_zero, is_full = iterate.falling & [alpha < costs / 2, alpha >= costs / 2]
    is_zero |= _is_idle(iterate)
    no_slack = np.zeros_like(alpha)
    for _ in range(4):
        alpha = np.where(is_zero, 0, np.where(is_full, costs, alpha))
        free = np.flatnonzero(~is_zero & ~is_full)
        rows, stiffness = problem.rows[free], iterate.stiffness[free]
        factor = problem.factor(rows, stiffness)
        for _ in range(3):
            slope, room = problem.residuals(theta, alpha, no_slack)
            move = factor.solve(-(stiffness * room[free]) @ rows - slope)
            rise = -stiffness * (room[free] + rows @ move)
            if not np.isfinite(rise).all():
                break
            theta, alpha[free] = theta + move, (alpha[free] + rise).clip(0, costs[free])
        # A row can lie on the margin and yet have its multiplier at a bound.
        is_zero = alpha <= 1e-9 * iterate.pairs[0]
        is_full = alpha >= costs * (1 - 1e-12)
        if not (is_zero | is_full)[free].any():
            break
    return problem.certified(theta, alpha)
