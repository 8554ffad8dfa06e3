"""What a fit knows about its own optimality, and how it says so."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

Array = NDArray[Any]
EPS = float(np.finfo(float).eps)


class RankWarning(UserWarning):
    """The columns are dependent, so the data does not determine the weights."""


class SeparationWarning(ConvergenceWarning):  # type: ignore[misc]
    """The loss keeps falling as the weights grow, so no finite optimum exists."""


@dataclass(frozen=True)
class Evidence:
    """How near a fit is to its optimum. `value` has no units, and is 0 at the optimum.

    `optimum` is "local" for a loss that is not proved convex, and "none" when none is finite.
    """

    solver: str
    measure: str
    value: float
    tolerance: float
    optimum: Literal["global", "local", "none"] = "global"

    @property
    def converged(self) -> bool:
        return bool(self.value <= self.tolerance) and self.optimum != "none"

    def __str__(self) -> str:
        if self.optimum == "none":
            return f"No finite optimum exists, so {self.solver} stopped on the way."
        figures = f"the {self.measure} is {self.value:.1e}, and the tolerance {self.tolerance:.1e}"
        if not self.converged:
            return f"Not converged by {self.solver}: {figures}."
        return f"A {self.optimum} optimum, by {self.solver}: {figures}."


@dataclass(frozen=True)
class Solution:
    """A solver's answer. The estimator issues its warnings."""

    theta: Array
    evidence: Evidence
    iterations: int
    warnings: tuple[Warning, ...] = ()
    path: Array | None = None
    rank: int | None = None  # of the columns, where no penalty makes the fit unique
    is_pinned: bool = False  # whether a penalty is seen to hold every weight, whatever the rank


def shortfall(evidence: Evidence, out_of_iterations: bool) -> tuple[Warning, ...]:
    """The warning for a solver that stopped early, if it did."""
    if evidence.converged:
        return ()
    stalled = "It could make no more progress: the problem is too ill-conditioned or irregular."
    advice = "Raise max_iter." if out_of_iterations else stalled
    return (ConvergenceWarning(f"{evidence} {advice}"),)


@dataclass(frozen=True)
class Stopping:
    """When an iterative solver stops, and whether it shows its progress."""

    tol: float
    max_iter: int
    verbose: bool = False

    def report(self, iteration: int, measure: str, value: float) -> None:
        """Prints iterations 1 to 9, then 10, 20 and so on, so that a long fit stays readable."""
        if self.verbose and len(str(iteration).rstrip("0")) == 1:
            print(f"iteration {iteration}: {measure} {value:.1e}", file=sys.stderr, flush=True)


FAINT_PENALTY = (
    "The columns are dependent or nearly so, and the penalty that should choose among weights "
    "that fit equally well is too faint beside the data for this solver. These weights may not "
    "be the optimal ones. Raise the penalty, or scale X and y down."
)
FAINT_ROWS = (
    "Some weights are decided only by rows whose sample_weight is lost in rounding beside the "
    "others', so they may not be the optimal ones. Narrow the range of sample_weight."
)


def undecided(solution: Solution, cause: str = FAINT_PENALTY) -> Solution:
    """A fit in which what should have chosen the weights was lost in rounding."""
    warning = ConvergenceWarning(cause)
    optimum = "local" if solution.evidence.optimum == "none" else solution.evidence.optimum
    evidence = replace(solution.evidence, value=math.inf, optimum=optimum)
    return replace(solution, evidence=evidence, warnings=(warning,))
