"""Batch, stochastic and mini-batch gradient descent, as the textbook states them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count, repeat
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from gradproof._errors import InputError
from gradproof.models._checks import check_integer, check_number, check_numbers, check_seed
from gradproof.models._evidence import Array, Evidence, Solution, Stopping, undecided
from gradproof.models._losses import Loss, soft_threshold
from gradproof.models._solvers.coordinate import is_lost
from gradproof.models._solvers.design import Design, Samples
from gradproof.models._solvers.matrices import DENSE, row_squares
from gradproof.models._solvers.quadratic import violations
from gradproof.models._solvers.rank import (
    decorrelated,
    is_well_conditioned,
    rank_warning,
    vast_warning,
)

_TOLERANCE = 1e-9
_PATH_ENTRIES = 2**24  # a path that could grow past this holds one row for each epoch


class GradientDescent(BaseEstimator):  # type: ignore[misc]
    """A `solver` that steps against the gradient of the derivation, on the columns as given.

    With an ℓ₁ penalty each step is soft-thresholded. The model records its steps in `path_`.

    Parameters
    ----------
    rate : The step size η, or a function that gives it for step t = 0, 1, ... By default it is set
        from the curvature, and falls with time unless every batch is the whole data.
    epochs : The most passes over the data.
    batch_size : Rows for each step: None for all, 1 for stochastic descent. Rows are shuffled
        before each epoch.
    start : The first point, with the intercept before the weights. Zeros by default.
    tol : The gradient norm at which to stop. None runs every epoch, and warns only of divergence.
    random_state : The seed of the shuffling.
    """

    def __init__(
        self,
        rate: float | Callable[[int], float] | None = None,
        epochs: int = 10_000,
        *,
        batch_size: int | None = None,
        start: Any = None,
        tol: float | None = _TOLERANCE,
        random_state: Any = None,
    ) -> None:
        self.rate = rate
        self.epochs = epochs
        self.batch_size = batch_size
        self.start = start
        self.tol = tol
        self.random_state = random_state


def descend(
    settings: GradientDescent,
    loss: Loss,
    samples: Samples,
    *,
    l1: float = 0.0,
    l2: float = 0.0,
    unit: float = 1.0,
    verbose: bool = False,
) -> Solution:
    """Minimises `loss` + l1·‖w‖₁. `l2` is the penalty within `loss`, and `unit` the size of y."""
    epochs = check_integer("epochs", settings.epochs)
    tol = _TOLERANCE if settings.tol is None else check_number("tol", settings.tol)
    size = loss.count if settings.batch_size is None else settings.batch_size
    size = min(check_integer("batch_size", size), loss.count)
    rates = _rates(settings.rate, loss, samples, size)
    random = check_seed(settings.random_state)
    stopping, design = Stopping(tol, epochs, verbose), Design.of(samples)
    thresholds = np.resize(samples.penalty(l1), loss.size)
    measure = "KKT residual" if l1 else "gradient norm"

    def assess(theta: Array) -> tuple[float, Array, float]:
        value, gradient = loss.value_and_gradient(theta)
        unmet = violations(theta, gradient, thresholds).reshape(loss.shape)
        norm = abs(design.pull(unmet)).max() / unit
        return value + thresholds @ abs(theta), gradient, float(norm)

    def stepped(theta: Array, gradient: Array) -> Array:
        rate = next(rates)
        theta = theta - rate * gradient
        return np.asarray(soft_threshold(theta, rate * thresholds)) if l1 else theta

    path = [_start(settings.start, loss)]
    keeps_steps = epochs * -(-loss.count // size) * loss.size <= _PATH_ENTRIES
    with np.errstate(over="ignore", invalid="ignore"):
        value, gradient, norm = assess(path[0])
        values, overflowed = [value], False
        while len(values) <= epochs and (settings.tol is None or norm > tol):
            steps = [path[-1]]
            if size == loss.count:
                steps.append(stepped(steps[-1], gradient))
            else:
                for rows in np.split(random.permutation(loss.count), range(size, loss.count, size)):
                    steps.append(stepped(steps[-1], loss.on(rows).gradient(steps[-1])))
            assessment = assess(steps[-1])
            if overflowed := not np.isfinite(assessment[0]):
                break
            value, gradient, norm = assessment
            stopping.report(len(values), measure, norm)
            values.append(value)
            path += steps[1:] if keeps_steps else steps[-1:]

    kind = "batch" if size == loss.count else "stochastic" if size == 1 else "mini-batch"
    penalised = Design.of(samples, l2) if l2 else design
    if norm <= tol and not l1:  # nearly parallel columns leave a valley that has next to no slope
        apart = decorrelated(penalised)[0].pull(gradient.reshape(loss.shape))
        norm = steepest if (steepest := float(abs(apart).max() / unit)) > 1e4 * tol else norm
    evidence = Evidence(f"{kind} gradient descent", measure, norm, tol)
    at_zero = assess(np.zeros(loss.size))[0]
    warnings = _divergence(values, overflowed, at_zero, size < loss.count)
    if not warnings and not evidence.converged and settings.tol is not None:
        advice = "Scale the features, or raise epochs or tol. With tol=None this is not checked."
        warnings = (ConvergenceWarning(f"{evidence} {advice}"),)
    rank = None if l1 or l2 else decorrelated(design)[1]
    if rank is not None:
        warnings += rank_warning(design, rank, "depend on the start")
    elif not (l1 or l2 or is_well_conditioned(design)):
        warnings += (vast_warning(design, "depend on the start"),)
    recorded = np.reshape(path, (-1, *loss.shape))
    solution = Solution(recorded[-1], evidence, len(values) - 1, warnings, recorded, rank)
    # From 0, descent on an ℓ₂ penalty alone never enters the directions that the data leaves open.
    if evidence.converged and (l1 or (l2 and path[0].any())):
        scaled = penalised.padded(l1 / unit / penalised.scale)
        if is_lost(penalised, scaled, np.zeros_like(scaled), min(tol, _TOLERANCE)):
            return undecided(solution)
    return solution


def _divergence(
    values: list[float], overflowed: bool, at_zero: float, is_noisy: bool
) -> tuple[Warning, ...]:
    """At a stable rate the batch loss never rises, and a noisy one stays near where it began."""
    most = 2 * max(values[0], at_zero) if is_noisy else min(values) * (1 + 1e-9) + 1e-20 * at_zero
    if not overflowed and values[-1] <= most:
        return ()
    ending = "overflowed" if overflowed else f"rose to {values[-1]:.3g} from {min(values):.3g}"
    return (ConvergenceWarning(f"Descent diverges: the loss {ending}. Lower the rate."),)


def _start(start: Any, loss: Loss) -> Array:
    if start is None:
        return np.zeros(loss.size)
    theta = check_numbers("start", start).flatten()
    if theta.size != loss.size:
        cause = f"start must hold {loss.size} numbers: any intercept, then the weights"
        raise InputError(f"{cause}; it has {theta.size}")
    return theta


def _rates(rate: Any, loss: Loss, samples: Samples, size: int) -> Iterator[float]:
    if callable(rate):
        return (check_number("rate", _rate_at(rate, t)) for t in count())
    if rate is not None:
        return repeat(check_number("rate", rate, positive=True))
    curvature = _largest_curvature(loss)
    if size == loss.count:
        return repeat(1 / curvature)
    heaviest = np.argmax(samples.weights * (row_squares(samples.X) + 1))
    curvature += _largest_curvature(loss.on(np.array([heaviest]))) / size
    return (1 / curvature / np.sqrt(1 + t * size / loss.count) for t in count())


def _rate_at(schedule: Callable[[int], Any], t: int) -> Any:
    try:
        return schedule(t)
    except (TypeError, ArithmeticError) as error:
        wanted = "rate must be a function of the step alone, t = 0, 1, ..."
        raise InputError(f"{wanted}, but rate({t}) failed: {error}") from error


def _largest_curvature(loss: Loss) -> float:
    """A bound for every θ. It is met at 0, but for K classes, where it is K/2 times that at 0."""
    zero = np.zeros(loss.size)
    probe = np.cos(np.arange(loss.size))
    with np.errstate(all="ignore"):
        response = loss.hvp(zero, probe)
    if not np.isfinite(response).all():
        raise InputError("X is too large for gradient descent; scale its columns")
    if not response.any() and loss.size > DENSE:
        return 1.0
    if loss.size <= 200 or not response.any():
        largest = np.linalg.eigvalsh(loss.hessian(zero))[-1]
    else:
        hessian = LinearOperator((loss.size,) * 2, lambda v: loss.hvp(zero, v), dtype=float)
        largest = eigsh(hessian, 1, v0=probe, tol=1e-3)[0][0]
    return float(largest * (loss.shape[0] / 2 if len(loss.shape) > 1 else 1)) or 1.0
