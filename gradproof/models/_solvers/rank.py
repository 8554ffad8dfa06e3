"""Which columns are combinations of the others, to within the rounding of the data."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, lsqr

from gradproof.models._evidence import EPS, Array, RankWarning, Solution, undecided
from gradproof.models._solvers.conjugate import Map
from gradproof.models._solvers.design import WELL_CONDITIONED, Design, Samples
from gradproof.models._solvers.linalg import Factor, graded_qr, sample_rows, triangle
from gradproof.models._solvers.matrices import Matrix, dense, gram, is_vast

SHORTEST = "have the least norm"
FAINT = 1e-12  # a share of a sum that keeps too few digits to decide anything

_PRODUCTS = 5000  # the most iterations of LSQR
_FEW, _MANY = 10, 200  # columns that may always be made dense, and that ever are
_CLEAR = 1000  # times the rounding error
_UNSEEN = 1e-6  # a change of the scores, by a unit change of the weights
_VISIBLE = 1e-6  # an ℓ₂ penalty, beside columns of unit size


class Dependence:
    """The `basis` of independent features, of which the others are combinations."""

    def __init__(self, design: Design, upper: Array) -> None:
        """`upper` is the R of the design's matrix, which may have been weighted or penalised."""
        self._design, start = design, design.start
        self._first_row = upper[0]
        # Each column is measured in its own rounding error: that of its data, and that of QR.
        sizes = np.linalg.norm(upper[:, start:], axis=0)
        noise = 2 * np.sqrt(len(design.matrix)) * design.noise
        noise += 4 * np.sqrt(max(design.matrix.shape)) * EPS * sizes
        noise[noise == 0] = 1.0
        self._columns, self._units = upper[start:, start:] / noise, noise * design.scale
        self.basis = _independent(self._columns, self._units)
        self.rank = len(self.basis)

    @property
    def loose_rank(self) -> int:
        """The rank if every direction above the rounding error counts, however little above."""
        return int(np.sum(linalg.svdvals(self._columns) > 1))

    @cached_property
    def combinations(self) -> Array:
        """The M for which the features are `features[:, basis] @ M`, in the data's units."""
        terms = _combinations(self._columns, self.basis)
        return np.asarray(terms * self._units / self._units[self.basis, None])

    @cached_property
    def _mixing(self) -> tuple[Array, Array, Array]:
        return graded_qr(self.combinations.T)

    @property
    def movable(self) -> Array:
        """The features that take part in some dependence."""
        is_movable = np.ones(len(self._units), dtype=bool)
        if self.rank:
            is_movable[self.basis] = np.delete(self.combinations, self.basis, axis=1).any(axis=1)
        return is_movable

    def null_space(self) -> Array:
        """A basis for the changes of the weights that move no score, or all scores alike."""
        changes = np.eye(len(self._units))
        if self.rank:
            changes[self.basis] -= self.combinations
        return np.delete(changes, self.basis, axis=1)

    def row_space(self) -> Array:
        """An orthonormal basis for the weights that the data can tell from zero."""
        return self._mixing[0]

    def shortest(self, theta: Array) -> Array:
        """The θ of least ‖w‖ that predicts as this one does, which is zero outside the basis."""
        if not self.rank:
            return theta
        design, (Q, R, order) = self._design, self._mixing
        weights = (theta[design.start :] / design.scale)[self.basis][order]
        shortest = design.padded(Q @ linalg.solve_triangular(R, weights, trans="T") * design.scale)
        if design.start:  # a column may equal its combination only up to a constant
            shortest[0] = self._first_row @ (theta - shortest) / self._first_row[0]
        return shortest


def _independent(columns: Array, units: Array) -> Array:
    """As many columns as stand clear of their rounding error, which is 1."""
    _, values, directions = np.linalg.svd(columns, full_matrices=False)
    rank = int(np.sum(values > 1))
    if rank in (0, len(units)):
        return np.arange(rank)
    # Large columns are preferred, since the shortest weights lean on them. Where the singular
    # values fade into the noise with no gap, a subset is worse than the whole, and must be smaller.
    preference = 1e4 ** (np.argsort(np.argsort(units)) / len(units))
    order = linalg.qr(directions[:rank] * preference, mode="r", pivoting=True)[1][:rank]
    if linalg.svdvals(columns[:, order])[-1] < _CLEAR:
        R, order = linalg.qr(columns, mode="r", pivoting=True)
        order = order[: max(1, np.sum(abs(R.diagonal()) > _CLEAR))]
    return np.sort(order)


def _combinations(columns: Array, basis: Array) -> Array:
    """Each column in terms of the basis, without the terms that are only rounding error.

    Such a term, on a column of a much smaller scale, would decide which weights are shortest.
    """
    Q, R = linalg.qr(columns[:, basis], mode="economic")
    projected = Q.T @ columns
    terms = linalg.solve_triangular(R, projected)
    terms[:, basis] = np.eye(len(basis))
    doubt = np.linalg.norm(terms, axis=0) + 1
    inverse = linalg.solve_triangular(R, np.eye(len(R)))
    is_clear = abs(terms) > np.outer(np.linalg.norm(inverse, axis=1), doubt)
    cleaned = terms * is_clear

    def holds() -> Array:
        return np.asarray(np.linalg.norm(R @ (terms - cleaned), axis=0) <= doubt)

    for j in np.flatnonzero(~holds() & is_clear.any(axis=0)):
        cleaned[is_clear[:, j], j] = np.linalg.lstsq(R[:, is_clear[:, j]], projected[:, j], 0)[0]
    return np.asarray(np.where(holds(), cleaned, terms))


def rank_warning(design: Design, rank: int | None, chosen: str = SHORTEST) -> tuple[Warning, ...]:
    """A constant column beside an intercept simply gets no weight, so it is no cause to warn."""
    count, width = len(design.matrix), len(design.scale)
    is_wide = width + design.start > count
    if design.l2 or rank is None or (rank >= design.live.sum() and not is_wide):
        return ()
    cause = "there are too few rows" if is_wide else "they are dependent"
    message = (
        f"The {width} columns of X have rank {rank}{' once centred' * design.start}: {cause}. "
        f"Many weights fit equally well, and these {chosen}. A penalty makes the fit unique."
    )
    return (RankWarning(message),)


def decorrelated(design: Design) -> tuple[Design, int | None]:
    """A design on which a Hessian keeps its digits, and the rank of the features.

    Its weights span only what the data determines, so an unpenalised fit has the least norm.
    A vast design has no rank, and its fit is then `shortened`.
    """
    if is_vast(design.matrix):
        return largest_apart(design, design.l2), None
    design = design.narrowed() if design.l2 else design
    if is_well_conditioned(design):
        return design, int(design.live.sum())
    dependence = Dependence(design, triangle(design.matrix))
    if not dependence.rank:
        return design.rotated(np.zeros((len(design.scale), 1))), 0
    if dependence.rank < len(design.scale):
        design = design.rotated(dependence.row_space())
    return rotated_apart(design), dependence.rank


def largest_apart(design: Design, l2: float) -> Design:
    """A sparse design, decorrelated among the large columns that this ℓ₂ penalty hardly holds.

    Those are the likes of prices and times, beside the words or the categories.
    """
    chosen, part = largest(design, design.scale > np.sqrt(l2 / _VISIBLE))
    if chosen.sum() < 2 or (part := decorrelated(part)[0]).rotation is None:
        return design
    return design.with_part(chosen, part)


def largest(design: Design, is_wanted: Array | bool = True) -> tuple[Array, Design]:
    """Which features are the largest, and a dense design of about as many as a row holds."""
    count = len(design.matrix)
    most = min(max(design.matrix.size // count, _FEW), count // 2, _MANY)
    sizes = np.where(design.live & is_wanted, design.scale, 0)
    chosen = np.zeros(len(sizes), dtype=bool)
    chosen[np.argsort(-sizes, kind="stable")[:most]] = True
    part = design.only(chosen := chosen & (sizes > 0))
    return chosen, replace(part, matrix=dense(part.matrix))


def hides_a_direction(design: Design) -> bool:
    """Whether the data determines a combination of weights that a Hessian would lose."""
    if not design.live.any() or is_well_conditioned(design):
        return False
    sizes = linalg.svdvals(triangle(design.matrix))
    return bool(np.sum(sizes > 1e-7 * sizes[0]) < design.start + (decorrelated(design)[1] or 0))


def shortened(design: Design, solution: Solution) -> Solution:
    """A fit on a vast design, with the shortest weights if neither data nor penalty chose them."""
    count, width = design.matrix.shape
    if not is_vast(design.matrix):
        return solution
    if is_shortest := bool(design.l2 or width <= count) and is_well_conditioned(design):
        if design.rotation is None or abs(design.rotation).sum(axis=0).all():  # none was dropped
            return solution
    else:
        theta = np.atleast_2d(design.express(solution.theta))
        found = [each for row in theta if (each := _shortest(design, row)) is not None]
        if is_shortest := len(found) == len(theta):
            theta = design.restore(np.reshape(found, solution.theta.shape))
            solution = replace(solution, theta=theta)
    if design.l2:
        return solution if is_shortest else undecided(solution)
    warning = vast_warning(design, SHORTEST if is_shortest else "are not the shortest")
    return replace(solution, warnings=(*solution.warnings, warning))


def vast_warning(design: Design, chosen: str) -> Warning:
    return RankWarning(
        f"The {len(design.scale)} columns of X are dependent, or nearly so. Many weights fit "
        f"equally well, and these {chosen}. A penalty makes the fit unique."
    )


def _shortest(design: Design, theta: Array) -> Array | None:
    """The θ of least ‖w‖ with the same scores. None if LSQR does not reach them."""
    features, start = design.features, design.start
    units = (design.live * design.scale) / design.scale[design.live].max(initial=1e-300)

    def centred(scores: Array) -> Array:
        return np.asarray(scores - start * scores.mean())

    scores = features @ theta[start:]
    w = units * least_norm(
        lambda w: centred(features @ (units * w)),
        lambda r: units * (centred(r) @ features),
        centred(scores),
        1e-14,
    )
    lost = scores - features @ w
    if not np.linalg.norm(centred(lost)) <= 1e-11 * np.linalg.norm(scores):
        return None
    return np.concatenate([theta[:start] + lost.mean(), w])


def least_norm(times: Map, times_transposed: Map, right: Array, accuracy: float) -> Array:
    """The shortest x with times(x) = right, to this share of `right` if the iterations suffice."""
    shape = len(right), len(times_transposed(right))
    matrix = LinearOperator(shape, times, times_transposed, dtype=float)
    return np.asarray(lsqr(matrix, right, atol=0, btol=accuracy, conlim=0, iter_lim=_PRODUCTS)[0])


def determined(design: Design) -> Design:
    """Without the changes of weights that move no score, if the ℓ₂ penalty on them is faint.

    Rounding would drive such a change. Columns that fade into it with no clear gap are all kept.
    """
    if design.penalty[design.start :].min() > _VISIBLE or is_well_conditioned(design):
        return design
    dependence = Dependence(design, triangle(design.matrix))
    is_clear = 0 < dependence.rank == dependence.loose_rank < len(design.scale)
    return design.rotated(dependence.row_space()) if is_clear else design


def rests_on_faint_rows(samples: Samples, l2: float, least: float) -> bool:
    """Whether some weights are chosen only by rows with under `least` of the others' weight."""
    if samples.weights.min() > least * samples.weights.max():
        return False
    design = decorrelated(Design.of(samples, l2))[0]
    if is_vast(design.matrix):
        return not is_well_conditioned(replace(design, matrix=samples.weighted(design.matrix)))
    penalty = np.diag(np.sqrt(len(design.matrix) * design.penalty))

    def rank(rows: Matrix) -> int:
        upper = triangle(np.vstack([triangle(rows), penalty]))
        sizes = np.linalg.norm(upper, axis=0)
        return int(np.sum(linalg.svdvals(upper[:, sizes > 0] / sizes[sizes > 0]) ** 2 > least))

    return rank(samples.weighted(design.matrix)) < rank(design.matrix)


def rotated_apart(design: Design) -> Design:
    """With nearly parallel columns turned to be nearly orthogonal."""
    if is_well_conditioned(design):
        return design
    # Two pivoted QR factorisations come close to an SVD, and keep the small columns' digits.
    upper = triangle(design.matrix)[design.start :, design.start :] * design.scale
    R, order = linalg.qr(upper, mode="r", pivoting=True)
    return design.rotated(graded_qr(R[:, np.argsort(order)].T)[0])


def is_well_conditioned(design: Design) -> bool:
    """Whether the rows clearly determine every weight. A sample of them may do."""
    count, width = design.matrix.shape
    if count < design.live.sum() and not design.l2:
        return False
    if is_vast(design.matrix):
        return _recovers_weights(design)
    sample = sample_rows(count, max(1024, 4 * width))
    for part in [design.matrix[sample], design.matrix][: 1 + (len(sample) < count)]:
        mean = gram(part) / len(part) + np.diag(design.penalty)
        has_every_column = mean.diagonal()[design.start :][design.live].all()
        if has_every_column and design.is_resolved_by(Factor(mean)):
            return True
    return False


def _recovers_weights(design: Design) -> bool:
    """Whether random weights can be found from their scores, where no penalty would hold them."""
    is_loose = design.live & (design.penalty[design.start :] < WELL_CONDITIONED)
    if not is_loose.any():
        return True
    loose = design.only(is_loose)
    if not is_vast(matrix := loose.matrix):
        return is_well_conditioned(loose)
    if matrix.shape[1] > len(matrix):
        return False
    theta = np.random.default_rng(0).normal(size=matrix.shape[1:])
    # The scores are matched only so far that a direction with no more effect than this is missed.
    scores, level = matrix @ theta, max(_UNSEEN, 10 * loose.noise.max())
    accuracy = level * np.sqrt(len(matrix)) / np.linalg.norm(scores)
    found = least_norm(lambda w: matrix @ w, lambda r: r @ matrix, scores, accuracy)
    return bool(abs(found - theta).max() < 1e-3)
