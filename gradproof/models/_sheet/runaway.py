"""Whether a solver stopped on its way to infinity, where the loss has no minimiser."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy import linalg

from gradproof.models._evidence import Array
from gradproof.models._sheet.packed import Packed
from gradproof.models._solvers.conjugate import Costs, Map
from gradproof.models._solvers.design import Samples
from gradproof.models._solvers.matrices import DENSE, Matrix
from gradproof.models._solvers.newton import Point

_HALVINGS = 45
_FAR = 1e4  # times a usual score
_FLAT = 1e-7  # of the curvature at 0
_RISES = (1e-11, 1e-9, 1e-7, 1e-5)  # shares of the loss, at equal ratios


class Tethered:
    """A loss plus `strength` times the squared distance from a start, so that it has a minimiser.

    A rounded corner has a tail, along which the solver would run so far that nothing could be told
    any more. As the tether slackens, its minimiser comes to rest only if the loss has one.
    """

    def __init__(self, f: Packed, start: Array, strength: float) -> None:
        self._f, self._start, self.strength = f, start, strength
        self.count, self.size = f.count, f.size
        self._stiffness = _stiffness(f, start) if strength else np.zeros(f.size)
        self._rests: list[Array] = []
        self.drift: Array | None = None  # the latest move that kept its pace and gained little

    def slacken(self, theta: Array, unit: float) -> None:
        """`theta` is the minimiser at the present strength, and `unit` the size of the loss."""
        self._rests.append(theta)
        rests = self._rests
        if len(rests) >= 6 and self._is_steady(rests[-6:-1]) and self._is_steady(rests[-5:]):
            move = theta - rests[-3]
            gain = 10 * self._pull(theta - self._start) @ move / unit
            if 1e-13 < gain <= 1e-5:  # any less, and the move is rounding
                self.drift = move
        self.strength /= 10

    def _is_steady(self, rests: list[Array]) -> bool:
        """Over pairs of moves, since a minimiser on a plateau swings as the widths take turns."""
        first, _, middle, fourth, last = (np.array(rests) - self._start) * np.sqrt(self._stiffness)
        before, after = np.linalg.norm(middle - first), np.linalg.norm(last - middle)
        is_far = after > np.linalg.norm(last - fourth) and after > 1e-3 * np.linalg.norm(last)
        is_straight = (middle - first) @ (last - middle) > 0.8 * before * after
        # Down a constant slope the pace grows a hundredfold, and near a minimiser it falls.
        return bool(is_far and is_straight and before / 2 < after < 30 * before)

    def inner(self, move: Array, other: Array) -> float:
        """The inner product in which the distance is measured."""
        return float(self._stiffness * move @ other)

    def added(self, theta: Array) -> float:
        return float(self._pull(theta - self._start) @ (theta - self._start)) / 2

    def value_and_gradient(self, theta: Array) -> tuple[float, Array]:
        value, gradient = self._f.value_and_gradient(theta)
        return value + self.added(theta), gradient + self._pull(theta - self._start)

    def value(self, theta: Array) -> float:
        return self._f.value(theta) + self.added(theta)

    def gradient(self, theta: Array) -> Array:
        return self._f.gradient(theta) + self._pull(theta - self._start)

    def hessian(self, theta: Array) -> Array:
        return self._f.hessian(theta) + np.diag(self.strength * self._stiffness)

    def hvp(self, theta: Array, direction: Array) -> Array:
        return self._f.hvp(theta, direction) + self._pull(direction)

    def costs(self) -> Costs:
        return self._f.costs()

    def preconditioner(self, theta: Array, by_blocks: bool) -> Map:
        return self._f.preconditioner(theta, by_blocks, self.strength * self._stiffness)

    def _pull(self, move: Array) -> Array:
        return np.asarray(self.strength * self._stiffness * move)


def is_unbounded(f: Packed, start: Array, end: Array) -> bool:
    """Whether the loss fell past all measure, or still falls where its curvature underflows."""
    first, last = f.value(start), f.value(end)
    is_far = abs(end).max() > 1e100
    return last < first - 1e30 * (1 + abs(first)) or bool(is_far and f.value(2 * end) < last)


def rests_on_rounding(samples: Samples, weights: Array, loss_at: Callable[[Matrix], float]) -> bool:
    """Whether some scores ran off until the rounding of X showed in the others, and held them.

    So it goes where rows are separated to within that rounding. `weights` has a row for each
    feature, and `loss_at` takes another X.
    """
    X = samples.X
    scores = X @ weights.reshape(len(weights), -1)
    distances = abs(scores - np.median(scores, axis=0)).max(axis=1)
    is_far = distances > _FAR * max(np.median(distances), 1)
    if (
        not is_far.any()
        or np.median(abs(X) * np.broadcast_to(samples.precision, X.shape[1]) @ abs(weights)) < 1e-3
    ):
        return False
    return bool(np.isclose(loss_at(X * (1.0 + is_far[:, None])), loss_at(X), rtol=1e-9, atol=0))


def keeps_pace(f: Packed, path: Sequence[Array], floor: float) -> bool:
    """Steps to a minimiser shrink. Steps to infinity do not, and the loss stays down ahead."""
    if len(path) < 11:
        return False
    earlier, later = (new - old for old, new in pairwise(path[-11::5]))
    is_steady = np.linalg.norm(later) > 0.3 * np.linalg.norm(earlier)
    is_far = np.linalg.norm(later) > 1e-3 * np.linalg.norm(path[-1])
    value, ahead = f.value(path[-1]), Point.at(f, path[-1] + 2 * later)
    stays_down = ahead.value <= value + 1e-10 * (abs(value) + floor)
    return bool(is_steady and is_far and stays_down and ahead.gradient.any())


def ends_level(f: Packed, start: Array, end: Array, piece: Callable[[Array], object]) -> bool:
    """Whether the loss fell, and has no slope at all further on, with no corner in between.

    One smooth formula never turns level. It seems to where a tail has lost its digits.
    """
    way, first, last = end - start, f.value(start), f.value(end)
    ahead = (Point.at(f, end + times * way) for times in (1, 3, 9))
    behind = [start + way / times for times in (4, 64, 1024)]
    return last < first and any(
        level.value <= last + 1e-6 * (first - last)
        and not level.gradient.any()
        and any(f.value(each) > last and piece(each) == piece(level.theta) for each in behind)
        for level in ahead
    )


def is_on_a_tail(exact: Packed, theta: Array, directions: Iterable[Array], floor: float) -> bool:
    """Whether the loss is level from here on, and nears that level without ever reaching it.

    A hinge reaches its level, so the places where it is ever less above that crowd together. On a
    tail such as exp(−t) they stay apart.
    """
    value = exact.value(theta)
    unit = abs(value) + floor or 1.0
    for direction in directions:

        def rise(length: float, direction: Array = direction) -> float:
            return (exact.value(theta + length * direction) - value) / unit

        if not rise(1) <= _RISES[0] or not rise(-1) > _RISES[-1]:
            continue
        gaps = np.diff([_distance_back(rise, each) for each in _RISES])
        if (gaps[:-1] > gaps[1:] / 2).all() and gaps[-1] > 100 * 2.0**-_HALVINGS:
            return True
    return False


def flat_directions(wide: Packed, sharp: Packed, theta: Array) -> Iterator[Array]:
    """The way from 0, and the part of it along which the loss has lost its curvature.

    `wide` and `sharp` are the loss with its corners rounded at the first and the last widths.
    """
    yield theta
    if sharp.size > DENSE:
        return
    hessian = sharp.hessian(theta)
    scale = np.sqrt(np.fmax(_stiffness(wide, 0 * theta), abs(hessian.diagonal())))
    scale[scale == 0] = 1
    hessian = hessian / scale / scale[:, None]
    if np.isfinite(hessian).all():
        flat = linalg.eigh(hessian, subset_by_value=(-_FLAT, _FLAT))[1]
        yield flat @ (flat.T @ (theta * scale)) / scale


def _stiffness(f: Packed, theta: Array) -> Array:
    """For each coordinate, the curvature, and that at which its slope would gain the whole loss."""
    value, gradient = f.value_and_gradient(theta)
    curvature = abs(f.hessian(theta).diagonal()) if f.size <= DENSE else 0
    return np.asarray(np.nan_to_num(curvature + gradient**2 / (abs(value) or 1.0), posinf=0))


def _distance_back(rise: Callable[[float], float], wanted: float) -> float:
    low, high = 0.0, 1.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if rise(-middle) < wanted else (low, middle)
    return high
