"""A loss that sees X only through products, whose Hessian is then about XᵀSX + D.

The rest of the loss is compiled as a function of the scores. That gives S and D for a
preconditioner, and with the chain rule it gives every derivative where X is sparse.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from gradproof._errors import InputError
from gradproof._expression.nodes import Expr, symbols
from gradproof._expression.operations.arrays import einsum, grad
from gradproof.models._evidence import Array
from gradproof.models._sheet.packed import Data, Layout, Packed, Values, joined, matrix_of
from gradproof.models._sheet.products import Cut, cut, inner
from gradproof.models._sheet.roles import fresh, names_in
from gradproof.models._solvers.conjugate import Costs, Map, by_block, by_diagonal, with_common_shift
from gradproof.models._solvers.matrices import (
    DENSE,
    Matrix,
    Sparse,
    column_squares,
    gram,
    with_ones,
)

_MANY = 50  # variables: any fewer are solved in less time than more code is compiled
_FAINT = 0.03  # of the mean curvature: a row that a preconditioner can do without
_PROBES = 6  # for the diagonal of a matrix that has other entries too


def packed(
    loss: Expr,
    layout: Layout,
    data: Data,
    count: int,
    X: Expr | None,
    intercept: Expr | None = None,
) -> Packed:
    """With the structure of its Hessian, if it has one and that can be of use."""
    X = X if X in symbols(loss) and X.ndim == 2 else None
    if X is not None and isinstance(data[X], Sparse):
        return SparseScored(loss, layout, data, X, intercept)
    if X is not None and sum(layout.sizes) > _MANY:
        with suppress(InputError):
            return Scored(loss, layout, data, X, intercept)
    return Packed(loss, layout, data, count)


class _Formulas:
    """The derivatives of the outer function and of the factors, for the chain rule."""

    def __init__(self, parts: Cut, free: tuple[Expr, ...]) -> None:
        (outer,), every = parts.outer, (*free, *parts.scores)
        taken = names_in(outer, *parts.factors, *parts.pulls)

        def changes(name: str, of: tuple[Expr, ...]) -> tuple[Expr, ...]:
            return tuple(fresh(f"{name}{at}", each.shape, taken) for at, each in enumerate(of))

        def slopes(f: Expr, by: tuple[Expr, ...]) -> tuple[Expr, ...]:
            return tuple(grad(f, each) for each in by)

        self.moves, self.shifts = changes("move", free), changes("shift", parts.scores)
        self.tugs, moves = changes("tug", parts.pulls), (*self.moves, *self.shifts)
        self.slopes = slopes(outer, every)
        self.bends = slopes(inner(self.slopes, moves), every)
        self.pulled = slopes(inner(parts.pulls, parts.factors), free)
        along = inner(self.pulled, self.moves)
        self.pushed = slopes(along, parts.pulls)
        self.tugged = slopes(along + inner(self.tugs, parts.factors), free)
        # Each array's own part of the Hessian, times its move.
        own = [inner([slope], [move]) for slope, move in zip(self.slopes, moves, strict=True)]
        self.own = tuple(grad(f + along, x) for f, x in zip(own, free, strict=False))
        self.by_scores = tuple(map(grad, own[len(free) :], parts.scores))


_formulas = lru_cache(maxsize=64)(_Formulas)


@dataclass(frozen=True)
class _State:
    theta: Array
    data: list[Array]
    values: Values  # the scores and the pulls


class Scored(Packed):
    """`intercept` is a variable that is only added to the scores of the only product."""

    def __init__(
        self,
        loss: Expr,
        layout: Layout,
        data: Data,
        X: Expr,
        intercept: Expr | None = None,
    ) -> None:
        super().__init__(loss, layout, data, len(data[X]))
        self._cut = cut((self._loss,), X)
        self._formulas = _formulas(self._cut, self._free)
        self._matrices = [matrix_of(each.matrix, X, data[X]) for each in self._cut.products]
        self._intercept = intercept
        self._state: _State | None = None
        self._shared: dict[str, Any] = {}  # with the copies
        self.weights = self._weights()
        self._is_linear = set(self._cut.factors) <= {*self._free, *(x.T for x in self._free)}

    def _weights(self) -> Array | None:
        """Where in θ each entry of the factor comes from, if there is one and it is a variable."""
        places = self._layout.split(np.arange(self.size))
        for value, at in zip(self._layout.charted.values(), places, strict=True):
            if self._cut.factors == (value,):
                return at.reshape(len(at), -1)
            if value.ndim == 2 and self._cut.factors == (value.T,):
                return at.T
        return None

    @cached_property
    def _places(self) -> Array:
        """The same, after a row for any intercept."""
        assert self.weights is not None
        if self._intercept is None:
            return self.weights
        places = self._layout.split(np.arange(self.size))
        return np.vstack([places[self._layout.variables.index(self._intercept)], self.weights])

    @property
    def _columns(self) -> Matrix:
        """One for each row of `_places`."""
        if "columns" not in self._shared:
            (matrix,) = self._matrices
            self._shared["columns"] = matrix if self._intercept is None else with_ones(matrix)
        columns: Matrix = self._shared["columns"]
        return columns

    def costs(self) -> Costs:
        if self.weights is None:
            return super().costs()
        return Costs.of(self._matrices[0], self.weights.shape[1], self.size)

    def diagonals(self, theta: Array) -> tuple[Array, Array]:
        """About the diagonal of the Hessian, and the part of it that does not come through X."""
        curvatures, own = self._curvatures(theta)
        squares = list(map(column_squares, self._matrices, curvatures))
        if self.weights is not None:
            diagonal = own.copy()
            diagonal[self.weights] += squares[0] * self._stretch(theta) ** 2
            if self._intercept is not None:
                diagonal[self._places[0]] = curvatures[0].sum(axis=0)
            return diagonal, own
        random, diagonal = np.random.default_rng(0), own.copy()
        for _ in range(_PROBES):
            pulls = {
                pull: (np.sqrt(each) * _signs(random, each.shape)).reshape(self._shape(theta, pull))
                for pull, each in zip(self._cut.pulls, squares, strict=True)
            }
            diagonal += joined(self._call(self._formulas.pulled, theta, pulls)) ** 2 / _PROBES
        return diagonal, own

    def leverages(self) -> Array:
        """The sum of the squares of each variable's column, or 0 if it has none."""
        found = np.zeros(self.size)
        if self.weights is not None:
            found[self._places] = column_squares(self._columns, np.ones((self.count, 1)))
        return found

    def preconditioner(self, theta: Array, by_blocks: bool, added: Array | float = 0.0) -> Map:
        if by_blocks:
            solve, own = self._by_blocks(theta, added)
        else:
            diagonal, own = self.diagonals(theta)
            solve = by_diagonal(diagonal + added)
        return (
            with_common_shift(solve, self._places, own + added)
            if self._ignores_shifts(theta)
            else solve
        )

    def _ignores_shifts(self, theta: Array) -> bool:
        """Whether the curvature is 0 along a common shift of the scores in each row."""
        if self.weights is None or self.weights.shape[1] == 1 or not self._is_linear:
            return False
        if "ignores shifts" not in self._shared:
            ones, (shift,) = np.ones((self.count, self.weights.shape[1])), self._formulas.shifts
            moves = (ones, ones * np.arange(ones.shape[1]))
            even, uneven = (self._at(self._formulas.by_scores, theta, {shift: x})[0] for x in moves)
            self._shared["ignores shifts"] = abs(even).max() < 1e-12 * abs(uneven).max()
        return bool(self._shared["ignores shifts"])

    def _by_blocks(self, theta: Array, added: Array | float) -> tuple[Map, Array]:
        """With a block for each score. Also D."""
        (curvature,), given = self._curvatures(theta)
        places, stretch, own = self._places, self._stretches(theta), given + added
        if not all(np.isfinite(each).all() for each in (curvature, own, stretch)):
            return by_diagonal(own), given
        others = by_diagonal(own)
        blocks = []
        for each, by, at in zip(
            np.ascontiguousarray(curvature.T), stretch.T, places.T, strict=True
        ):
            # Of several classes, most rows are out of the running for most.
            kept = each > _FAINT * each.mean()
            rows = kept if len(places.T) > 1 and 0 < kept.mean() < 0.7 else slice(None)
            columns = self._columns if isinstance(rows, slice) else self._columns[rows]
            blocks.append(
                by_block(columns * by if (by != 1).any() else columns, each[rows], own[at])
            )

        def solve(right: Array) -> Array:
            x = others(right)
            x[places.T] = [block(each) for block, each in zip(blocks, right[places.T], strict=True)]
            return x

        return solve, given

    def hessian_of(self, theta: Array, chosen: Array) -> Array:
        """In these coordinates. XᵀSX + D is tried first, and one product shows if that is all."""

        def times(direction: Array) -> Array:
            move = np.zeros(self.size)
            move[chosen] = direction
            return np.asarray(self.hvp(theta, move)[chosen])

        if self.weights is not None:
            hessian = self._structured(theta, chosen)
            for at in np.flatnonzero(~np.isin(chosen, self._places)):
                hessian[at] = hessian[:, at] = times(chosen == chosen[at])
            scale = np.sqrt(abs(hessian.diagonal()))
            probe = np.cos(np.arange(len(chosen))) / np.where(scale > 0, scale, 1)
            error = abs(hessian @ probe - times(probe))
            if not (error > 1e-9 * (abs(hessian) @ abs(probe))).any():
                return hessian
        hessian = np.array([times(chosen == each) for each in chosen])
        return np.asarray((hessian + hessian.T) / 2)

    def _structured(self, theta: Array, chosen: Array) -> Array:
        """As if each row's loss saw only its own scores, and the penalty one weight at a time."""
        places, (shift,), (scores,) = self._places, self._formulas.shifts, self._cut.scores
        where = np.full(self.size, -1)
        where[chosen] = np.arange(len(chosen))
        rows = [np.flatnonzero(each >= 0) for each in where[places].T]
        spots = [where[places[each, k]] for k, each in enumerate(rows)]
        parts = [self._columns[:, at] if len(at) < len(places) else self._columns for at in rows]
        hessian, units = np.zeros((len(chosen),) * 2), np.eye(len(rows))
        for k, c in combinations_with_replacement(range(len(rows)), 2):
            if k == c:
                move = np.tile(units[k], (self.count, 1)).reshape(self._shape(theta, scores))
                (found,) = self._at(self._formulas.by_scores, theta, {shift: move})
                curvature = found.reshape(self.count, -1)
            if len(rows[k]) and len(rows[c]):
                block = gram(parts[k], curvature[:, c], None if k == c else parts[c])
                hessian[np.ix_(spots[k], spots[c])] = block
                hessian[np.ix_(spots[c], spots[k])] = block.T
        stretch = np.ones(self.size)
        stretch[places] = self._stretches(theta)
        own = self._own(theta, np.ones(self.size))
        return np.asarray(
            hessian * np.outer(stretch[chosen], stretch[chosen]) + np.diag(own[chosen])
        )

    def _curvatures(self, theta: Array) -> tuple[list[Array], Array]:
        """S for each product, and D, as magnitudes."""
        curvatures = [self._curvature(theta, at) for at in range(len(self._matrices))]
        return curvatures, _diagonal(lambda move: self._own(theta, move), (self.size,))

    def _curvature(self, theta: Array, at: int) -> Array:
        scores, formulas = self._cut.scores[at], self._formulas
        shape = self._shape(theta, scores)

        def times(move: Array) -> Array:
            return self._at((formulas.by_scores[at],), theta, {formulas.shifts[at]: move})[0]

        # Where rows are coupled, the code for the diagonal might form the whole matrix.
        if len(shape) > 1 and (key := f"coupling{at}") not in self._shared:
            move = np.random.default_rng(0).normal(size=shape)
            move[::2] = 0
            self._shared[key] = times(move)[::2].any()
        if len(shape) == 1 or self._shared[f"coupling{at}"]:
            return _diagonal(times, shape).reshape(self.count, -1)
        diagonal = einsum("ikik->ik", grad(formulas.slopes[len(self._free) + at], scores))
        return abs(self._at((diagonal,), theta, {})[0])

    def _own(self, theta: Array, move: Array) -> Array:
        """What each variable's move does to its own slope, at fixed scores."""
        layout, formulas = self._layout, self._formulas
        moves = dict(zip(formulas.moves, layout.split(move), strict=True))
        is_folded = [self.weights is not None and x is self._intercept for x in layout.variables]
        wanted = tuple(f for f, skip in zip(formulas.own, is_folded, strict=True) if not skip)
        found = iter(self._at(wanted, theta, moves))
        pairs = zip(layout.sizes, is_folded, strict=True)
        return joined([np.zeros(size) if skip else next(found) for size, skip in pairs])

    def _stretch(self, theta: Array) -> Array:
        """The slope of each entry of the factor by its coordinate."""
        moves = dict(zip(self._formulas.moves, self._layout.split(np.ones(self.size)), strict=True))
        (slopes,) = self._at(self._formulas.pushed, theta, moves)
        return slopes.reshape(len(slopes), -1)

    def _stretches(self, theta: Array) -> Array:
        stretch = self._stretch(theta)
        return stretch if self._intercept is None else np.insert(stretch, 0, 1.0, axis=0)

    def _shape(self, theta: Array, of: Expr) -> tuple[int, ...]:
        return np.shape(self._given(theta)[of])

    def _at(self, exprs: tuple[Expr, ...], theta: Array, more: Values) -> list[Array]:
        return self._call(exprs, theta, self._given(theta) | more)

    def _given(self, theta: Array) -> Values:
        """The scores and the pulls, kept for the many calls that follow at the same point."""
        if not self._is_at(self._state, theta):
            values = self._scores(theta)
            if self._is_linear:  # the factors have no curvature for the pulls to scale
                shapes = zip(self._cut.pulls, self._matrices, values.values(), strict=True)
                values |= {x: np.zeros((A.shape[1], *t.shape[1:])) for x, A, t in shapes}
                self._state = _State(theta.copy(), list(self.data.values()), values)
            else:
                self._chained(theta)
        assert self._state is not None
        return self._state.values

    def _is_at(self, state: _State | None, theta: Array) -> bool:
        if state is None or list(map(id, self.data.values())) != list(map(id, state.data)):
            return False
        return np.array_equal(theta, state.theta)

    def _forward(self, factors: list[Array], names: tuple[Expr, ...]) -> Values:
        each = zip(names, self._matrices, factors, strict=True)
        return {name: matrix @ factor for name, matrix, factor in each}

    def _backward(self, slopes: list[Array], names: tuple[Expr, ...]) -> Values:
        each = zip(names, self._matrices, slopes, strict=True)
        return {name: (slope.T @ matrix).T for name, matrix, slope in each}

    def _scores(self, theta: Array) -> Values:
        factors = self._call(self._cut.factors, theta)
        if not all(each.ndim for each in factors):  # the point is outside the domain
            raise np.linalg.LinAlgError
        return self._forward(factors, self._cut.scores)

    def _chained(self, theta: Array) -> tuple[float, Array]:
        """The value and the gradient, by the chain rule."""
        values, count = self._scores(theta), len(self._free)
        value, *slopes = self._call((*self._cut.outer, *self._formulas.slopes), theta, values)
        if not all(each.ndim for each in slopes[count:]):
            raise np.linalg.LinAlgError
        pulls = self._backward(slopes[count:], self._cut.pulls)
        self._state = _State(theta.copy(), list(self.data.values()), values | pulls)
        pulled = self._call(self._formulas.pulled, theta, pulls)
        return float(value), joined(slopes[:count]) + joined(pulled)


class SparseScored(Scored):
    def costs(self) -> Costs:
        if self.weights is None and self.size <= DENSE:
            return Costs(math.inf, self.size)
        return super().costs()

    def value(self, theta: Array) -> float:
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            value = float(self._call(self._cut.outer, theta, self._scores(theta))[0])
            return math.inf if math.isnan(value) else value
        return math.inf

    def value_and_gradient(self, theta: Array) -> tuple[float, Array]:
        with suppress(np.linalg.LinAlgError):
            return self._chained(theta)
        return math.nan, np.full(self.size, math.nan)

    def gradient(self, theta: Array) -> Array:
        return self.value_and_gradient(theta)[1]

    def hessian(self, theta: Array) -> Array:
        return self.hessian_of(theta, np.arange(self.size))

    def hvp(self, theta: Array, direction: Array) -> Array:
        formulas, count = self._formulas, len(self._free)
        moves = dict(zip(formulas.moves, self._layout.split(direction), strict=True))
        values = self._given(theta) | moves
        shifts = self._forward(self._call(formulas.pushed, theta, values), formulas.shifts)
        bends = self._call(formulas.bends, theta, values | shifts)
        tugs = self._backward(bends[count:], formulas.tugs)
        return joined(bends[:count]) + joined(self._call(formulas.tugged, theta, values | tugs))


def _diagonal(times: Callable[[Array], Array], shape: tuple[int, ...]) -> Array:
    """Its magnitudes: exact for a diagonal matrix, and otherwise about the size of each row."""
    random = np.random.default_rng(0)
    found = [abs(times(_signs(random, shape))) for _ in range(2)]
    if not np.array_equal(found[0], found[1]):
        found += [abs(times(_signs(random, shape))) for _ in range(_PROBES - 2)]
    return np.asarray(np.mean(found, axis=0))


def _signs(random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    return np.where(random.random(shape) < 0.5, -1.0, 1.0)
