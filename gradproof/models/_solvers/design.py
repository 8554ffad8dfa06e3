"""A change of variables that makes the columns centred and of unit size.

Solvers work in these variables, where an offset or a choice of units costs no digits. In both
the old and the new variables, θ is the weights, after the intercept if there is one.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from gradproof.models._evidence import EPS, Array
from gradproof.models._solvers.linalg import Factor, graded_qr, power_of_two, sample_rows
from gradproof.models._solvers.matrices import (
    Matrix,
    Sparse,
    column_squares,
    dense,
    is_vast,
    less,
    mixed,
    with_ones,
)

Rows = TypeVar("Rows", Array, Matrix)

WELL_CONDITIONED = 1e-8  # the least reciprocal condition number of a Gram matrix that is trusted
_SAMPLE = 255  # rows from which the centre and the scale are taken
_BLOCK = 2**15  # entries that stay in the cache
_NARROW = 200  # so few columns cost little, however few the rows


@dataclass(frozen=True)
class Samples:
    """The rows to fit, in float64."""

    X: Matrix
    fit_intercept: bool
    weights: Array  # positive, with mean 1
    total: float  # the sum of the weights as given
    precision: Array | float = EPS  # of the type that each column came in

    @property
    def is_vast(self) -> bool:
        """Whether their design is."""
        return is_vast(self.X, int(self.fit_intercept))

    def penalty(self, strength: float) -> Array:
        """`strength` for each weight, and 0 for the intercept."""
        return np.repeat([0.0, strength], [self.fit_intercept, self.X.shape[1]])

    def with_ones(self) -> Matrix:
        return with_ones(self.X) if self.fit_intercept else self.X

    def weighted(self, array: Rows) -> Rows:
        """Rows whose plain sum of squares is the weighted one."""
        if (self.weights == 1).all():
            return array
        if isinstance(array, Sparse):
            return array * np.sqrt(self.weights)[:, None]
        return np.asarray(array.T * np.sqrt(self.weights)).T


@dataclass(frozen=True)
class Design:
    """`matrix` is `(X - centre) @ rotation / scale`, after a column of ones if one is wanted.

    The rotation has orthonormal columns, so it keeps the norm of the weights.
    """

    matrix: Matrix
    start: int  # the first column that is a feature
    centre: Array
    scale: Array
    live: Array  # which features are not all zero
    noise: Array  # the rounding error in the data of each feature, on its new scale
    l2: float  # the strength of the penalty l2·‖w‖²/2, in the old variables
    rotation: Any = None  # an array, which is sparse if only a few columns are turned

    @classmethod
    def of(cls, samples: Samples, l2: float = 0.0) -> Design:
        X, start = samples.X, int(samples.fit_intercept)
        centre = middle(X) if start else np.zeros(X.shape[1])
        matrix, spread, scale = _standardised(X, centre, start, l2)
        noise = samples.precision * (abs(centre) / scale + spread / scale)
        return cls(matrix, start, centre, scale, spread > 0, noise, l2)

    @property
    def features(self) -> Matrix:
        return self.matrix[:, self.start :]

    @property
    def penalty(self) -> Array:
        """The factor of θⱼ²/2, for each new variable."""
        return self.padded((np.sqrt(self.l2) / self.scale) ** 2)

    def padded(self, per_feature: Array) -> Array:
        return np.concatenate([np.zeros(self.start), per_feature])

    def rotated(self, basis: Array) -> Design:
        """The design for weights that are combinations of the orthonormal columns of `basis`."""
        mixing = self.scale[:, None] * basis
        centre = np.zeros(basis.shape[1])
        features = mixed(self.features, mixing)
        matrix, spread, scale = _standardised(features, centre, self.start, self.l2)
        return replace(
            self,
            matrix=matrix,
            scale=scale,
            live=spread > 0,
            noise=np.linalg.norm(self.noise[:, None] * (mixing / scale), axis=0),
            rotation=basis if self.rotation is None else self.rotation @ basis,
        )

    def only(self, chosen: Array) -> Design:
        """With these features alone, for a design that is not rotated."""
        matrix = self.matrix[:, np.r_[np.ones(self.start, dtype=bool), chosen]]
        each = (self.centre, self.scale, self.live, self.noise)
        centre, scale, live, noise = (values[chosen] for values in each)
        return Design(matrix, self.start, centre, scale, live, noise, self.l2)

    def with_part(self, chosen: Array, part: Design) -> Design:
        """A sparse design, with `part`, a rotation of `only(chosen)`, in place of those features.

        Any that the rotation drops become zeros.
        """
        assert isinstance(self.matrix, Sparse)
        at = np.flatnonzero(chosen)
        to, places = at[: len(part.scale)], sparse.eye_array(len(chosen), format="csr")
        turned = places[at].T @ sparse.csr_array(part.rotation) @ places[to]
        rotation = sparse.csr_array(places * ~chosen + turned)
        columns = sparse.eye_array(self.matrix.shape[1], format="csr")[self.start + to]
        others = self.matrix * np.r_[np.ones(self.start), ~chosen]
        matrix = Sparse(others.stored + sparse.csr_array(part.features) @ columns)
        scale, live, noise = self.scale.copy(), self.live & ~chosen, self.noise.copy()
        scale[to], live[to], noise[to] = part.scale, part.live, part.noise
        return replace(self, matrix=matrix, scale=scale, live=live, noise=noise, rotation=rotation)

    def unscaled(self) -> Design:
        """Only centred, so that the weights keep their units."""
        matrix = self.matrix * np.r_[np.ones(self.start), self.scale]
        scale, noise = np.ones_like(self.scale), self.noise * self.scale
        live = np.ones_like(self.live)  # a penalty may want a weight on a column of zeros
        return replace(self, matrix=matrix, scale=scale, noise=noise, live=live)

    def narrowed(self) -> Design:
        """No more features than rows: a penalised fit is a combination of the rows."""
        count, width = self.features.shape
        if width <= max(count, _NARROW) or isinstance(self.matrix, Sparse):
            return self
        return self.rotated(graded_qr(dense(self.features * self.scale).T)[0])

    def is_resolved_by(self, gram: Factor) -> bool:
        """Whether a factor of the mean Gram matrix shows the columns to be clearly independent."""
        noise = (self.noise / gram.scale[self.start :])[self.live].max(initial=0)
        has_all = len(gram.scale) <= len(self.matrix) or self.l2 > 0
        return has_all and bool(gram.rcond > max(WELL_CONDITIONED, 100 * noise**2))

    def restore(self, theta: Array) -> Array:
        """From the new variables to the old, along the last axis."""
        w = np.where(self.live, theta[..., self.start :], 0) / self.scale
        w = w if self.rotation is None else w @ self.rotation.T
        b = theta[..., : self.start] - (w @ self.centre)[..., None]
        return np.concatenate([b, w], axis=-1)

    def express(self, theta: Array) -> Array:
        """From the old variables to the new, along the last axis."""
        w = theta[..., self.start :]
        b = theta[..., : self.start] + (w @ self.centre)[..., None]
        w = w if self.rotation is None else w @ self.rotation
        return np.concatenate([b, w * self.scale], axis=-1)

    def pull(self, gradient: Array) -> Array:
        """A gradient by the old variables as one by the new, along the last axis."""
        by_b = gradient[..., : self.start]
        by_w = gradient[..., self.start :] - by_b.sum(axis=-1, keepdims=True) * self.centre
        by_w = by_w if self.rotation is None else by_w @ self.rotation
        return np.concatenate([by_b, by_w / self.scale], axis=-1)


def middle(values: Matrix) -> Array:
    """Roughly the median of each column, and one of its entries, so a constant cancels exactly.

    For a sparse column that is 0 unless it is over half full, so centring keeps a matrix sparse.
    """
    if isinstance(values, Sparse):
        centre = np.zeros(values.shape[1])
        full = np.flatnonzero(2 * np.bincount(values.stored.indices) > len(values))
        centre[full] = middle(dense(values[sample_rows(len(values), _SAMPLE)][:, full]))
        return centre
    sample = values[sample_rows(len(values), _SAMPLE)]
    return np.asarray(np.sort(sample, axis=0)[len(sample) // 2])


def root_mean_square(matrix: Matrix) -> Array:
    """Of each column, without overflow or underflow."""
    if isinstance(matrix, Sparse):
        mixing, shares = matrix.mixing, np.full((len(matrix), 1), 1 / len(matrix))
        unit = power_of_two(matrix.largest() if mixing is None else abs(mixing).max(axis=0))
        return np.asarray(unit * np.sqrt(column_squares(matrix * (1 / unit), shares)[:, 0]))
    with np.errstate(over="ignore"):
        sizes = np.sqrt(np.einsum("ij,ij->j", matrix, matrix) / len(matrix))
    for j in np.flatnonzero((sizes < 1e-140) | (sizes > 1e140)):
        unit = power_of_two(abs(matrix[:, j]).max())
        sizes[j] = unit * np.sqrt(np.mean((matrix[:, j] / unit) ** 2))
    return np.asarray(sizes)


def _standardised(X: Matrix, centre: Array, start: int, l2: float) -> tuple[Matrix, Array, Array]:
    """The design's matrix, the size of each centred column, and what it was divided by.

    A column too small to matter beside the penalty is scaled for the penalty. The sizes are guessed
    from a sample, so that one pass over X does all the work unless a guess is far off.
    """

    def scale_for(spread: Array) -> Array:
        return power_of_two(np.maximum(spread, np.sqrt(l2)))

    if isinstance(X, Sparse):
        spread = root_mean_square(centred := less(X, centre))
        scaled = centred * (1 / scale_for(spread))
        return with_ones(scaled) if start else scaled, spread, scale_for(spread)
    scale = scale_for(root_mean_square(X[sample_rows(len(X), _SAMPLE)] - centre))
    matrix = np.empty((len(X), start + X.shape[1]))
    squares, step = np.zeros(matrix.shape[1]), min(max(1, _BLOCK // X.shape[1]), len(X))
    # Repeated for a whole block, so that NumPy runs one long loop in place of one for each row.
    centres = np.tile(np.r_[np.zeros(start), centre], (step, 1))
    factors = np.tile(np.r_[np.ones(start), 1 / scale], (step, 1))
    with np.errstate(over="ignore"):
        for first in range(0, len(X), step):
            block = matrix[first : first + step]
            block[:, :start], block[:, start:] = 1.0, X[first : first + step]
            block -= centres[: len(block)]
            block *= factors[: len(block)]
            squares += np.einsum("ij,ij->j", block, block)
        spread = np.sqrt(squares[start:] / len(X)) * scale
    for j in np.flatnonzero((spread < scale / 4) | (spread > scale * 8)):
        column = X[:, j] - centre[j]
        spread[j] = root_mean_square(column[:, None])[0]
        scale[j] = scale_for(spread[j])
        matrix[:, start + j] = column / scale[j]
    return matrix, spread, scale
