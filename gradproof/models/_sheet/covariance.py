"""The covariance of the fitted values, or the reason why they have none that can be trusted."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from textwrap import shorten
from typing import TypedDict

import numpy as np
from scipy import linalg

from gradproof._errors import InputError
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, symbols
from gradproof._expression.sizes import names
from gradproof._printing.text import text
from gradproof.models._evidence import EPS, Array, Evidence
from gradproof.models._sheet.derivatives import LeastSquares, Likelihood, OwnLayout, Sandwich
from gradproof.models._sheet.kinks import Kink, kinks
from gradproof.models._sheet.packed import Data, Values, evaluate, joined
from gradproof.models._sheet.roles import Roles
from gradproof.models._sheet.sums import is_mean, row_sum, squares
from gradproof.models._solvers.linalg import Factor, sample_rows
from gradproof.models._solvers.matrices import DENSE

METHODS = ("sandwich", "likelihood", "least_squares")

_CLEAR = 1e-5  # an eigenvalue of the scaled Hessian that keeps nearly all its digits
_INFLATED = 1e11  # times the error that a value would have if the others were known
_NEAR = 0.01  # standard errors: no distance at all
_STEADY = 1e-3  # the share by which the Hessian may be in doubt
_LISTED = 6  # names in a message


class Errors(TypedDict):
    """Plain data, for a pickle. The entries are those of `values_`, flattened in turn."""

    method: str
    covariance: Array
    labels: list[str]
    is_bounded: Array  # whether 0 is at the edge of an entry's domain
    rows: int
    freedom: int | None  # of the residuals, where their variance is estimated
    penalised: list[str]


@dataclass(frozen=True, eq=False)
class Fit:
    """What a fit leaves behind, so that errors cost nothing until they are asked for."""

    method: str
    roles: Roles
    data: Data
    values: Values
    loss: float
    evidence: Evidence
    is_deficient: bool  # whether the solver found dependent columns
    columns: Sequence[str]

    @property
    def is_small(self) -> bool:
        """Whether its errors take little time, and little room."""
        size = len(self._theta)
        return size <= 200 and len(self.data[self.roles.X]) * size**2 <= 1e8

    @np.errstate(all="ignore")
    def errors(self) -> Errors:
        """Raises an `InputError` with the reason, if there are none."""
        self._check_problem()
        self._check_edges(self._room <= 0)
        found = kinks(self.roles, self.data | self.values)
        for kink in found:
            sides = kink.sides(self.data | self.values)
            if not sides.all() or (kink.is_per_row and np.ptp(sides)):
                raise self._at_kink(kink, sides == 0)
            self._check_reach(kink, 1e-7 * self._theta[:, None])  # on it, but for rounding

        f, outside = self._derivatives()
        theta, gradient = self._theta, f.gradient(self._theta)
        hessian = self._hessian(f, np.eye(len(theta)))
        self._check_optimum(gradient, hessian)
        basis = self._whitening(f, hessian)
        step = -gradient @ basis
        self._check_steady(f, basis, step)
        inner = f.covariance(theta, basis)
        if not np.isfinite(inner).all():
            raise InputError("the scores of the rows are not finite in floating point")
        variances, axes = linalg.eigh((inner + inner.T) / 2)
        root = basis @ axes * np.sqrt(variances.clip(0))  # each column is one standard error long

        self._check_edges(self._room <= _NEAR * np.linalg.norm(root, axis=1))
        for kink in found:
            self._check_reach(kink, root * (2 if kink.is_per_row else _NEAR))
        if isinstance(f, Sandwich):
            still = (basis @ axes)[:, variances <= 1e-13 * variances[-1]]
            self._check_scores(np.sqrt(hessian.diagonal())[:, None] * still, outside)
        rounding = abs(np.linalg.inv(basis)) @ (16 * EPS * abs(theta))
        if (is_off := abs(step) > _NEAR * np.sqrt(abs(inner.diagonal())) + rounding).any():
            moves = abs(basis @ (step * is_off)) / np.linalg.norm(basis, axis=1)
            raise InputError(
                f"the loss still has a slope in {self._largest(moves)}: the solver's own error is "
                "not small beside the noise in the data, as when a fit is exact"
            )
        if not isinstance(f, LeastSquares):
            self._check_quadratic(f, root)
        return Errors(
            method=self.method,
            covariance=root @ root.T,
            labels=self._labels,
            is_bounded=np.isfinite(self._room),
            rows=len(self.data[self.roles.X]),
            freedom=f.freedom if isinstance(f, LeastSquares) else None,
            penalised=[each.name for each in outside if each.shape or each.domain is Domain.REAL],
        )

    def _check_problem(self) -> None:
        roles, size = self.roles, len(self._theta)
        rows, count = roles.X.shape[0], len(self.data[roles.X])
        if size > DENSE:
            raise InputError(
                f"{size:,} numbers are fitted, and a covariance takes {DENSE:,} at most"
            )
        if not isinstance(rows, str):
            raise InputError(f"the sheet must name the number of rows, as m, and not say {rows}")
        for each in (each for each in roles.variables if rows in names(*each.shape)):
            raise InputError(
                f"{each.name} has an entry for each row, so more rows do not settle it, and the "
                "usual formulas fail for the other symbols too"
            )
        if not np.isfinite(self._theta).all() or not np.isfinite(self.loss):
            raise InputError(f"the fit did not converge. {self.evidence}")
        now = np.nan
        with suppress(InputError):
            now = float(evaluate([roles.loss], self.data | self.values)[0])
        if not np.isclose(now, self.loss, rtol=1e-10, atol=0):
            raise InputError("the training data was changed after the fit; fit again")
        if count <= size and self.method != "likelihood":
            raise InputError(f"{count} rows cannot show the spread of {size} fitted numbers")

    def _derivatives(self) -> tuple[Likelihood, list[Expr]]:
        """Also the fitted symbols that are seen to be in terms outside the sum over the rows."""
        roles, known = self.roles, self.data | self.values
        given = self._layout, self.data, roles.X
        if self.method == "likelihood":
            if is_mean(roles, known):
                raise InputError(
                    "covariance='likelihood' needs the sum over the rows, and this loss is a "
                    "mean; write sum, or use covariance='sandwich'"
                )
            return Likelihood(roles.loss, *given), []
        if self.method == "least_squares":
            f = LeastSquares(found, *given) if (found := squares(roles)) else None
            if f is None or (f.weights < 0).any():
                raise InputError(
                    "covariance='least_squares' needs a sum or mean of squares, with one residual "
                    "for each row, no penalty and no fitted width; use covariance='sandwich'"
                )
            if f.freedom < 1:
                raise InputError("the rows of positive weight are no more than the fitted numbers")
            return f, []
        try:
            terms = row_sum(roles, known)
        except InputError as error:
            raise InputError(
                f"the sandwich formula needs a term for each row, and {error}. If the loss is a "
                "negative log-likelihood, use covariance='likelihood'"
            ) from None
        return Sandwich(terms, *given), [x for x in roles.variables if x in terms.outside]

    def _hessian(self, f: Likelihood, basis: Array) -> Array:
        hessian = np.array([f.hvp(self._theta, each) for each in basis.T]) @ basis
        if not np.isfinite(hessian).all():
            if not self.evidence.converged:
                raise InputError(f"the fit did not converge. {self.evidence}")
            lost = self._listed(~np.isfinite(hessian).all(axis=1))
            raise InputError(f"the Hessian is not finite in {lost}")
        return np.asarray((hessian + hessian.T) / 2)

    def _check_optimum(self, gradient: Array, hessian: Array) -> None:
        """In its own coordinates, the loss still slopes towards an edge that holds a value."""
        reached = self._distances(self._theta - 2 * gradient / abs(hessian.diagonal()))
        is_held = (reached <= 0) & np.isfinite(self._room)
        if self.evidence.converged or self.evidence.optimum == "none":
            self._check_edges(is_held)
        if not self.evidence.converged:
            step = abs(Factor(hessian).solve(gradient))
            moving = self._largest(np.nan_to_num(step / (abs(self._theta) + step)))
            raise InputError(f"the fit did not converge in {moving}. {self.evidence}")

    def _whitening(self, f: Likelihood, hessian: Array) -> Array:
        """A basis in which the Hessian is the identity.

        Nearly parallel columns cost a Hessian twice the digits that they cost the data. So it is
        formed again in the basis that it gave, where it has them all.
        """
        basis, first = np.eye(len(hessian)), np.sqrt(abs(hessian.diagonal()))
        if not first.all():
            raise self._singular(1.0 * (first == 0))
        for attempt in range(3):
            hessian = self._hessian(f, basis) if attempt else hessian
            if not (scale := np.sqrt(abs(hessian.diagonal()))).all():
                break
            values, vectors = linalg.eigh(hessian / scale / scale[:, None])
            if values[0] < -_CLEAR and not attempt:
                down = self._largest(abs(vectors[:, 0]))
                raise InputError(f"the Hessian is indefinite: the loss bends down along {down}")
            basis = basis / scale @ vectors / np.sqrt(np.maximum(abs(values), EPS))
            inflation = first * np.linalg.norm(basis, axis=1)
            if inflation.max() > _INFLATED or self.is_deficient:
                break
            if values[0] > _CLEAR:
                return np.asarray(basis)
        raise self._singular(first * np.linalg.norm(basis, axis=1), 1e-3)

    def _check_steady(self, f: Likelihood, basis: Array, step: Array) -> None:
        """A curvature that is only rounding, or only the solver's last error, changes with those.

        So it does in a*b*x, along the curve on which a*b is constant.
        """
        random = np.random.default_rng(0)
        for _ in range(3):
            nudge, probe = random.normal(size=(2, len(step)))
            point = (self._theta + basis @ step) * (1 + 16 * EPS * nudge)
            change = np.nan_to_num(f.hvp(point, basis @ probe) @ basis - probe, nan=1.0)
            if abs(change).max() > _STEADY:
                raise self._singular(abs(basis @ change) / np.linalg.norm(basis, axis=1))

    def _check_scores(self, still: Array, outside: list[Expr]) -> None:
        """No row's score has a part along the columns of `still`. Only a penalty excuses that."""
        sizes = np.linalg.norm(still, axis=1)
        if still.size and (sizes > 0.1 * sizes.max())[~self._entries(outside)].any():
            raise InputError(
                f"the rows' scores do not vary along {self._largest(sizes)}, as when one row alone "
                "decides a value or the fit is exact, so the sandwich formula sees no error there"
            )

    def _check_quadratic(self, f: Likelihood, root: Array) -> None:
        """A corner that is barely rounded gives a Hessian that holds nowhere else."""
        theta = self._theta
        for move in root.T[sample_rows(len(theta), 8)]:
            if (abs(move) <= 1e-10 * abs(theta)).all() or (abs(move) >= self._room).any():
                continue
            secant = move @ (f.gradient(theta + move) - f.gradient(theta - move)) / 2
            if 0 < secant < move @ f.hvp(theta, move) / 2:
                along = self._largest(abs(move) / np.linalg.norm(root, axis=1))
                raise InputError(
                    f"the loss is nearly a kink along {along}: it loses over half of its "
                    "curvature within one standard error"
                )

    def _check_edges(self, is_on_edge: Array) -> None:
        if is_on_edge.any():
            raise InputError(
                f"the fit is on the boundary of the domain of {self._listed(is_on_edge)}, where an "
                "estimate is not normal; give that value in constants, or drop it from the model"
            )

    def _check_reach(self, kink: Kink, moves: Array) -> None:
        sides = kink.sides(self.data | self.values)
        for point in self._theta + np.r_[moves.T, -moves.T]:
            try:
                crossed = kink.sides(self.data | self._layout.values(point)) == -sides
            except InputError:  # the point is outside the domain
                continue
            if crossed.any():
                raise self._at_kink(kink, crossed)

    def _at_kink(self, kink: Kink, is_on: Array) -> InputError:
        shown = shorten(text(kink.part), 80, placeholder=" ...")
        chosen = self._entries(symbols(kink.zero))
        if kink.is_per_row:
            return InputError(
                f"the loss has a kink at {shown}, which rows cross as {self._listed(chosen)} "
                "move, and a Hessian misses that curvature; use a smooth loss, or the bootstrap"
            )
        if kink.zero in self.values:
            chosen[chosen] = is_on.ravel()
        return InputError(f"the fit is on the kink of {shown}, in {self._listed(chosen)}")

    def _singular(self, sizes: Array, share: float = 0.1) -> InputError:
        return InputError(
            f"the Hessian is singular, so the data does not determine "
            f"{self._largest(sizes, share)}; drop a dependent column, or fix or remove a symbol"
        )

    @cached_property
    def _layout(self) -> OwnLayout:
        return OwnLayout(tuple(self.values), tuple(map(np.shape, self.values.values())))

    @cached_property
    def _theta(self) -> Array:
        return joined(list(self.values.values()))

    @cached_property
    def _room(self) -> Array:
        return self._distances(self._theta)

    def _distances(self, theta: Array) -> Array:
        """From each entry to the edge of its domain."""
        real, unit = (
            self._entries([each for each in self.values if each.domain is domain])
            for domain in (Domain.REAL, Domain.UNIT)
        )
        return np.where(real, np.inf, np.where(unit, np.minimum(theta, 1 - theta), theta))

    def _entries(self, chosen: Sequence[Expr]) -> Array:
        return np.repeat([each in chosen for each in self.values], self._layout.sizes)

    @cached_property
    def _labels(self) -> list[str]:
        """As `w[2]`, or with the names of the columns as `w[age]`."""
        labels, X = [], self.roles.X
        for each, shape in zip(self.values, self._layout.shapes, strict=True):
            axis, linear = None, self.roles.linear
            if linear and each is linear.weights:
                axis = 0 if linear.is_transposed else each.ndim - 1
            elif X.ndim == 2 and isinstance(X.shape[1], str) and each.shape.count(X.shape[1]) == 1:
                axis = each.shape.index(X.shape[1])
            for index in np.ndindex(shape):
                parts = [
                    self.columns[at] if self.columns and k == axis else str(at)
                    for k, at in enumerate(index)
                ]
                labels.append(f"{each.name}[{', '.join(parts)}]" if parts else each.name)
        return labels

    def _largest(self, sizes: Array, share: float = 0.1) -> str:
        return self._listed(~(sizes < share * sizes.max()))

    def _listed(self, chosen: Array) -> str:
        labels = [self._labels[at] for at in np.flatnonzero(chosen)]
        more = f" and {len(labels) - _LISTED} more" if len(labels) > _LISTED else ""
        return ", ".join(labels[:_LISTED]) + more
