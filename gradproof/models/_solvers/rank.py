"""Which columns are combinations of the others, to within the rounding of the data."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from gradproof.models._evidence import EPS, Array, RankWarning
from gradproof.models._solvers.design import Design
from gradproof.models._solvers.linalg import Factor, graded_qr, sample_rows, triangle


@dataclass(frozen=True)
class Dependence:
    """The features are `features[:, basis] @ mixing`, in the units of the data."""

    basis: Array
    mixing: Array

    @classmethod
    def of(cls, design: Design, upper: Array) -> Dependence:
        """`upper` is the R of the design's matrix, which may have been weighted or penalised."""
        count, start = len(design.matrix), design.start
        # Each column is measured in its own rounding error: that of its data, and that of QR.
        sizes = np.linalg.norm(upper[:, start:], axis=0)
        noise = 2 * np.sqrt(count) * design.noise
        noise += 4 * np.sqrt(max(design.matrix.shape)) * EPS * sizes
        noise[noise == 0] = 1.0
        columns = upper[start:, start:] / noise
        if not columns.size:
            return cls(np.arange(0), np.zeros((0, len(noise))))
        _, values, directions = linalg.svd(columns, full_matrices=False, lapack_driver="gesvd")
        rank = int(np.sum(values > 1))
        if rank in (0, len(noise)):
            return cls(np.arange(rank), np.eye(rank, len(noise)))
        basis = np.sort(linalg.qr(directions[:rank], mode="r", pivoting=True)[1][:rank])
        units = noise * design.scale
        return cls(basis, _combinations(columns, basis) * units / units[basis, None])

    @property
    def rank(self) -> int:
        return len(self.basis)

    def row_space(self) -> Array:
        """An orthonormal basis for the weights that the data can tell from zero."""
        return graded_qr(self.mixing.T)[0]

    def shortest(self, weights: Array) -> Array:
        """The weights of least norm that predict as these do, which are zero outside the basis."""
        if self.rank in (0, len(weights)):
            return weights
        Q, R, order = graded_qr(self.mixing.T)
        return np.asarray(Q @ linalg.solve_triangular(R, weights[self.basis][order], trans="T"))


def _combinations(columns: Array, basis: Array) -> Array:
    """Each column in terms of the basis, without the terms that are only rounding error.

    Such a term, on a column of a much smaller scale, would decide which weights are shortest.
    """
    Q, R = linalg.qr(columns[:, basis], mode="economic")
    inverse = linalg.solve_triangular(R, np.eye(len(R)))
    terms = linalg.solve_triangular(R, Q.T @ columns)
    terms[:, basis] = np.eye(len(basis))
    doubt = np.linalg.norm(terms, axis=0) + 1
    cleaned = np.where(abs(terms) > np.outer(np.linalg.norm(inverse, axis=1), doubt), terms, 0)
    holds = np.linalg.norm(R @ (terms - cleaned), axis=0) <= doubt
    return np.where(holds, cleaned, terms)


def rank_warning(design: Design, rank: int, shortest: bool = True) -> Warning | None:
    """A constant column beside an intercept simply gets no weight, so it is no cause to warn."""
    if design.l2 or rank >= design.live.sum():
        return None
    count, width = design.features.shape
    cause = "there are too few rows" if width + design.start > count else "they are dependent"
    chosen = "have the least norm" if shortest else f"use {rank} of the columns"
    return RankWarning(
        f"The {width} columns of X have rank {rank}{' once centred' * design.start}: {cause}. "
        f"Many weights fit equally well, and these {chosen}. A penalty makes the fit unique."
    )


def decorrelated(design: Design) -> tuple[Design, int]:
    """A design on which a Hessian keeps its digits, and the rank of the features.

    Its weights span only what the data determines, so an unpenalised fit has the least norm.
    """
    design = design.narrowed()
    if is_well_conditioned(design):
        return design, int(design.live.sum())
    dependence = Dependence.of(design, triangle(design.matrix))
    if not dependence.rank:
        return design.rotated(np.zeros((len(design.scale), 1))), 0
    if dependence.rank < len(design.scale):
        design = design.rotated(dependence.row_space())
    if not is_well_conditioned(design):
        # Two pivoted QR factorisations come close to an SVD, and keep the small columns' digits.
        upper = triangle(design.matrix)[design.start :, design.start :] * design.scale
        R, order = linalg.qr(upper, mode="r", pivoting=True)
        design = design.rotated(graded_qr(R[:, np.argsort(order)].T)[0])
    return design, dependence.rank


def is_well_conditioned(design: Design, rows: Array | None = None) -> bool:
    """Whether these rows, by default all, clearly determine every weight. A sample may do."""
    rows = np.arange(len(design.matrix)) if rows is None else rows
    width = design.matrix.shape[1]
    if not len(rows) or (len(rows) < design.live.sum() and not design.l2):
        return False
    sample = rows[sample_rows(len(rows), max(1024, 4 * width))]
    for chosen in [sample, rows][: 1 + (len(sample) < len(rows))]:
        part = design.matrix[chosen]
        gram = part.T @ part / len(part) + np.diag(design.penalty)
        if gram.diagonal()[design.start :][design.live].all() and design.is_resolved_by(
            Factor(gram)
        ):
            return True
    return False
