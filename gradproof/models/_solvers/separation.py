"""Whether an unpenalised cross-entropy has no finite minimiser.

That is so exactly when some direction raises a margin and lowers none (Albert and Anderson, 1984).
A margin is the score of a row's own class less that of another class.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import linalg
from scipy.optimize import linprog
from scipy.special import log_softmax

from gradproof.models._evidence import Array
from gradproof.models._solvers.design import root_mean_square
from gradproof.models._solvers.linalg import Factor, sample_rows
from gradproof.models._solvers.matrices import DENSE, Matrix, Sparse, dense
from gradproof.models._solvers.rank import least_norm

_SATURATED = 1e-4  # a solver leaves far less probability than this on a margin that can grow
_PROJECTIONS = 10
_TIE = 1e-7  # beside columns of unit size, a smaller change of a margin counts as none


def is_separated(matrix: Matrix, labels: Array, weights: Array, theta: Array) -> bool | None:
    """`theta` has a row for each class, and is as far as a solver could go on this matrix.

    None if that cannot be told, which takes a sparse matrix of very many columns.
    """
    scores = matrix @ theta.T
    is_rival = labels[:, None] != np.arange(len(theta))
    if (scores[~is_rival][:, None] > scores)[is_rival].all():
        return True
    doubt = log_softmax(scores, axis=1) + np.log(weights)[:, None]
    saturated = is_rival & (doubt < np.log(_SATURATED))
    if not saturated.any():
        return False
    if isinstance(matrix, Sparse) and theta[1:].size > DENSE:
        return _by_projection(matrix, labels, theta, is_rival & ~saturated, saturated)
    # The direction would leave the other margins alone, and seldom does any direction do that.
    margins = _Margins(matrix[:, root_mean_square(matrix) > 0], labels, len(theta))
    free = margins.unchanged(np.argwhere(is_rival & ~saturated))
    if not free.size:
        return False
    changes = np.vstack([rows @ free for rows in margins.rows(np.argwhere(saturated))])
    changes[abs(changes) < _TIE] = 0
    changes = changes[changes.any(axis=1)]
    if not len(changes):
        return False
    found = linprog(-changes.sum(axis=0), -changes, np.zeros(len(changes)), bounds=(-1, 1))
    return bool(found.success and (changes @ found.x).max() > 1e3 * _TIE)


def has_separating_column(matrix: Matrix, labels: Array, classes: int) -> bool:
    """Whether one weight alone is such a direction, as for a word that only one class uses."""
    if not isinstance(matrix, Sparse):
        return False
    members, entries = np.eye(classes)[labels].T, matrix.stored.data
    above, below = (members @ matrix.holding(1.0 * side) for side in (entries > 0, entries < 0))
    is_used = (above + below).any(axis=0)
    return any(
        ((up == up.sum(axis=0)) & (down == 0) & is_used).any()
        for up, down in [(above, below), (below, above)]
    )


def _by_projection(
    matrix: Sparse, labels: Array, theta: Array, is_held: Array, saturated: Array
) -> bool | None:
    """The solver has gone far along any such direction, so it is sought in θ itself.

    θ loses the part that changes a held margin. A margin that the rest would lower is held too.
    """
    own = np.arange(len(labels)), labels

    def margins(direction: Array) -> Array:
        scores = matrix @ direction.reshape(theta.shape).T
        return np.asarray(scores[own][:, None] - scores)

    def held(direction: Array) -> Array:
        return np.asarray(margins(direction)[is_held])

    def pull(on_held: Array) -> Array:
        by_score = np.zeros(is_held.shape)
        by_score[is_held] = -on_held
        by_score[own] = -by_score.sum(axis=1)
        return np.ravel(by_score.T @ matrix)

    direction, is_held = theta.ravel(), is_held.copy()
    for attempt in range(_PROJECTIONS):
        direction = direction - least_norm(held, pull, held(direction), 1e-13)
        changes = margins(direction)
        if abs(changes[is_held]).max(initial=0) > _TIE:
            return None
        if not (abs(changes[saturated]) > 1e3 * _TIE).any():
            return None if attempt else False
        if changes.min() >= -_TIE:
            return True
        is_held |= changes < -_TIE
    return None


class _Margins:
    """Margins as linear functions of the weights, with those of the first class held at zero."""

    def __init__(self, matrix: Matrix, labels: Array, classes: int) -> None:
        self._matrix, self._labels = matrix, labels
        self._codes = np.eye(classes)[:, 1:]
        self._size = (classes - 1) * matrix.shape[1]

    def rows(self, pairs: Array) -> Iterator[Array]:
        """Their coefficients, in blocks, for pairs of a row and a rival class."""
        for start in range(0, len(pairs), 4096):
            row, rival = pairs[start : start + 4096].T
            contrast = self._codes[self._labels[row]] - self._codes[rival]
            yield (contrast[:, :, None] * dense(self._matrix[row])[:, None]).reshape(len(row), -1)

    def unchanged(self, pairs: Array) -> Array:
        """An orthonormal basis of the directions that change none of these margins."""
        sample = pairs[sample_rows(len(pairs), 20 * self._size)]
        gram = self._gram(sample)
        if gram.diagonal().all() and Factor(gram).rcond > _TIE:
            return np.zeros((self._size, 0))
        values, vectors = linalg.eigh(self._gram(pairs) if len(sample) < len(pairs) else gram)
        return np.asarray(vectors[:, values <= 1e-13 * values[-1]])

    def _gram(self, pairs: Array) -> Array:
        return sum((rows.T @ rows for rows in self.rows(pairs)), np.zeros((self._size,) * 2))
