"""A convex quadratic plus Σ thresholds·|θ|, with or without its Hessian at hand.

Soft thresholding proposes which variables are not zero, and their signs. There the objective is
quadratic, so Newton steps finish what would take correlated columns many sweeps.
"""

from __future__ import annotations

import numpy as np

from gradproof.models._evidence import Array
from gradproof.models._losses import soft_threshold
from gradproof.models._solvers.conjugate import Map, by_diagonal, conjugate_gradients
from gradproof.models._solvers.linalg import Factor
from gradproof.models._solvers.matrices import DENSE

_WORKING_SET = 128  # the fewest variables whose Hessian is formed together
_FORMED = 600  # variables past which products are tried before a Hessian
_PATIENCE = 25  # iterations for which they are
_SWEEPS, _PRODUCTS = 40, 200  # to find the signs, and to solve for them


def violations(theta: Array, gradient: Array, thresholds: Array) -> Array:
    """The subgradient of least size, which is zero exactly at a minimiser."""
    at_zero = gradient - np.clip(gradient, -thresholds, thresholds)
    return np.asarray(np.where(theta == 0, at_zero, gradient + thresholds * np.sign(theta)))


def working_set(theta: Array, unmet: Array, is_free: Array) -> Array:
    """The support, and as many again of the variables that most want to join it, in order."""
    is_kept = (theta != 0) | is_free
    size = max(_WORKING_SET, np.count_nonzero(theta) + np.count_nonzero(is_kept))
    return np.sort(np.argsort(-np.where(is_kept, np.inf, unmet), kind="stable")[:size])


def is_formed(size: int, iteration: int) -> bool:
    """Whether to form the Hessian of a working set."""
    return size <= (_FORMED if iteration < _PATIENCE else DENSE)


class Quadratic:
    """The curvature. Each method is given the gradient of the quadratic at its θ."""

    def times(self, step: Array) -> Array:
        raise NotImplementedError

    def solve(self, chosen: Array, right: Array) -> Array:
        """With the Hessian of these variables."""
        raise NotImplementedError

    def improved(self, start: Array, gradient: Array, thresholds: Array, rounding: float) -> Array:
        raise NotImplementedError

    def solved(self, theta: Array, gradient: Array, thresholds: Array) -> tuple[Array, Array]:
        """The minimiser with these signs or more zeros, and its gradient."""
        is_inside = False
        while not is_inside:
            new, is_inside = self._on_support(theta, gradient, thresholds)
            theta, gradient = new, gradient + self.times(new - theta)
        return theta, gradient

    def _on_support(self, theta: Array, gradient: Array, thresholds: Array) -> tuple[Array, bool]:
        """The minimiser with these signs and True, or a better point with more zeros and False."""
        support = np.flatnonzero((theta != 0) | (thresholds == 0))
        if not len(support):
            return theta, True
        slope = gradient + thresholds * np.sign(theta)
        step = np.zeros_like(theta)
        step[support] = -self.solve(support, slope[support])
        crossing = (thresholds > 0) & (theta * step < 0)
        reach = np.full(len(theta), np.inf)
        reach[crossing] = -theta[crossing] / step[crossing]
        if reach.min() > 1:
            return theta + step, True

        # Stopping at the first zero always helps. Going on past 2, 4, 8... zeros may help more.
        lengths = np.r_[np.sort(reach[reach < 1]), 1.0]
        tried = [*lengths[2 ** np.arange(len(lengths).bit_length()) - 1], 1.0]
        moves = [np.where(reach <= length, -theta, length * step) for length in tried]
        return theta + min(moves, key=lambda move: (slope + self.times(move) / 2) @ move), False


class Formed(Quadratic):
    def __init__(self, hessian: Array) -> None:
        self.hessian = hessian

    def times(self, step: Array) -> Array:
        return np.asarray(self.hessian @ step)

    def solve(self, chosen: Array, right: Array) -> Array:
        return Factor(self.hessian[np.ix_(chosen, chosen)]).solve(right)

    def improved(self, start: Array, gradient: Array, thresholds: Array, rounding: float) -> Array:
        """A few rounds on the Hessian alone, which cost less than a pass over the data."""
        theta, gradient, hessian = start.copy(), gradient.copy(), self.hessian
        for _ in range(5):
            unmet = np.flatnonzero(abs(violations(theta, gradient, thresholds)) > rounding)
            if not len(unmet):
                break
            for j in unmet:
                if theta[j] or abs(gradient[j]) > thresholds[j] + rounding:
                    bend = hessian[j, j]
                    new = soft_threshold(theta[j] - gradient[j] / bend, thresholds[j] / bend)
                    gradient += hessian[j] * (new - theta[j])
                    theta[j] = new
            theta, gradient = self.solved(theta, gradient, thresholds)
        return theta


class Implicit(Quadratic):
    """Known by its products, and roughly by its diagonal."""

    def __init__(self, times: Map, diagonal: Array) -> None:
        self._times, self._diagonal = times, np.where(diagonal > 0, diagonal, 1.0)

    def times(self, step: Array) -> Array:
        return self._times(step)

    def solve(self, chosen: Array, right: Array) -> Array:
        def times(part: Array) -> Array:
            step = np.zeros_like(self._diagonal)
            step[chosen] = part
            return self.times(step)[chosen]

        scaled = by_diagonal(self._diagonal[chosen])
        return conjugate_gradients(times, right, scaled, 1e-4, _PRODUCTS).x

    def improved(self, start: Array, gradient: Array, thresholds: Array, rounding: float) -> Array:
        """Accelerated proximal steps until the signs settle, and then a Newton step."""
        theta, ahead, slope, bend, run = start, start, gradient, self._diagonal, 0
        for _ in range(_SWEEPS):
            new = soft_threshold(ahead - slope / bend, thresholds / bend)
            move = new - ahead
            product = self.times(move)
            if (excess := move @ product / (bend * move @ move or 1.0)) > 1:
                bend = bend * 1.5 * excess
                continue
            run = 0 if bend * move @ (new - theta) < 0 else run + 1  # the momentum is against it
            momentum, new_gradient = run / (run + 3), slope + product
            ahead = new + momentum * (new - theta)
            slope = new_gradient + momentum * (new_gradient - gradient)
            is_steady = (np.sign(new) == np.sign(theta)).all()
            theta, gradient = new, new_gradient
            if is_steady:
                break
        return self._on_support(theta, gradient, thresholds)[0]
