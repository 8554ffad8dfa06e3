"""Whether a solver stopped on its way to infinity, where the loss has no minimiser."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy import linalg

from gradproof.models._evidence import Array
from gradproof.models._sheet.packed import Packed
from gradproof.models._solvers.newton import DENSE, Point

_HALVINGS = 45
_FLAT = 1e-7  # of the curvature at 0
_RISES = (1e-11, 1e-9, 1e-7, 1e-5)  # shares of the loss, at equal ratios


def is_unbounded(first: float, last: float) -> bool:
    """From the loss at the start and at the end."""
    return last < first - 1e30 * (1 + abs(first))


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


def is_on_a_tail(exact: Packed, wide: Packed, sharp: Packed, theta: Array, floor: float) -> bool:
    """Whether the loss is level from here on, and nears that level without ever reaching it.

    A hinge reaches its level, so the places where it is ever less above that crowd together. On a
    tail such as exp(−t) they stay apart. `wide` and `sharp` are the loss with its corners rounded
    at the first and the last widths.
    """
    value = exact.value(theta)
    unit = abs(value) + floor or 1.0
    for direction in _directions(wide, sharp, theta):

        def rise(length: float, direction: Array = direction) -> float:
            return (exact.value(theta + length * direction) - value) / unit

        if not rise(1) <= _RISES[0] or not rise(-1) > _RISES[-1]:
            continue
        gaps = np.diff([_distance_back(rise, each) for each in _RISES])
        if (gaps[:-1] > gaps[1:] / 2).all() and gaps[-1] > 100 * 2.0**-_HALVINGS:
            return True
    return False


def _directions(wide: Packed, sharp: Packed, theta: Array) -> Iterator[Array]:
    """The way from 0, and the part of it along which the loss has lost its curvature."""
    yield theta
    if sharp.size > DENSE:
        return
    hessian = sharp.hessian(theta)
    scale = np.sqrt(np.fmax(abs(wide.hessian(0 * theta).diagonal()), abs(hessian.diagonal())))
    scale[scale == 0] = 1
    hessian = hessian / scale / scale[:, None]
    if np.isfinite(hessian).all():
        values, vectors = linalg.eigh(hessian)
        flat = vectors[:, abs(values) < _FLAT]
        yield flat @ (flat.T @ (theta * scale)) / scale


def _distance_back(rise: Callable[[float], float], wanted: float) -> float:
    low, high = 0.0, 1.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if rise(-middle) < wanted else (low, middle)
    return high
