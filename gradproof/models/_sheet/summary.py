"""The table of estimates and their errors."""

from __future__ import annotations

import numpy as np
from scipy import special

from gradproof.models._evidence import Array, Evidence
from gradproof.models._sheet.covariance import Errors

_SOURCES = {
    "sandwich": "the sandwich formula (HC0)",
    "likelihood": "the inverse Hessian of a negative log-likelihood",
    "least_squares": "classical least squares",
}


class _Text(str):
    """It shows as itself at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)


def summary(errors: Errors, estimates: Array, loss: float, evidence: Evidence) -> str:
    deviations, freedom = np.sqrt(errors["covariance"].diagonal()), errors["freedom"]
    with np.errstate(all="ignore"):
        ratios = estimates / deviations
    if freedom is None:
        name, chances, reach = "z", 2 * special.ndtr(-abs(ratios)), special.ndtri(0.975)
    else:
        chances, reach = 2 * special.stdtr(freedom, -abs(ratios)), special.stdtrit(freedom, 0.975)
        name = "t"
    table = [["", "estimate", "std. error", name, f"P>|{name}|", "[0.025", "0.975]"]]
    for at, label in enumerate(errors["labels"]):
        value, error = estimates[at], deviations[at]
        # This test does not hold for a 0 that is on the edge of the domain.
        test = ["", ""] if errors["is_bounded"][at] else [f"{ratios[at]:.2f}", f"{chances[at]:.3f}"]
        ends = (f"{value + side * reach * error:#.5g}" for side in (-1, 1))
        table.append([label, f"{value:#.5g}", f"{error:#.4g}", *test, *ends])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for label, *cells in table
    ]
    left = "" if freedom is None else f", with {freedom:,} degrees of freedom"
    lines.append(f"Errors by {_SOURCES[errors['method']]}{left}.")
    if names := ", ".join(errors["penalised"]):
        lines.append(f"They leave out the bias from any penalty on {names}, as do the tests.")
    lines.append(
        f"The loss is {loss:.6g} on {errors['rows']:,} rows, at a {evidence.optimum} optimum."
    )
    return _Text("\n".join(lines))
