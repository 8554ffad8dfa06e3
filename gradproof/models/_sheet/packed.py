"""A sheet's loss as a function of one flat vector without constraints."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gradproof._api.charts import CHARTS, Chart
from gradproof._compile.switching import Switch, shared_function
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import (
    Expr,
    elementwise,
    loose_sizes,
    rewrite,
    substitute,
    symbol,
    symbols,
)
from gradproof._expression.operations.arrays import grad
from gradproof.models._checks import as_input_errors
from gradproof.models._evidence import EPS, Array
from gradproof.models._sheet.products import Cut, cut, inner, refusal
from gradproof.models._sheet.roles import fresh, names_in
from gradproof.models._solvers.conjugate import Costs, Map
from gradproof.models._solvers.matrices import Matrix, Sparse

Values = dict[Expr, Array]
Data = dict[Expr, Any]  # arrays, and features that may be sparse

CALLS = 10  # about how often a fit by Newton's method needs each derivative
_CHARTS = CHARTS | {Domain.NON_NEGATIVE: Chart(lambda t: t**2, np.sqrt)}
# Far along a chart, a value rounds onto the edge that its domain leaves out.
_INSIDE = {Domain.POSITIVE: (1e-300, 1e300), Domain.UNIT: (1e-300, 1 - EPS / 2)}


def evaluate(exprs: Sequence[Expr], values: Data) -> list[Array]:
    """Checks the shapes and the domains of the values that the expressions use."""
    args = tuple(symbols(*exprs))
    if X := _sparse_among(args, values):
        parts = cut(tuple(exprs), X)
        return _checked(parts.outer, _with_scores(parts, X, values, args)[0])
    with as_input_errors():
        return list(shared_function(args, tuple(exprs))(*(values[each] for each in args)))


def gradients(f: Expr, variables: Sequence[Expr], values: Data) -> list[Array]:
    """As `evaluate` would give them, and by the chain rule where X is sparse."""
    if not (X := _sparse_among(args := symbols(f), values)):
        return evaluate([grad(f, each) for each in variables], values)
    parts = cut((f,), X)
    (outer,), (known, matrices) = parts.outer, _with_scores(parts, X, values, args)
    slopes = _checked([grad(outer, each) for each in parts.scores], known)
    for pull, matrix, slope in zip(parts.pulls, matrices, slopes, strict=True):
        known[pull] = (slope.T @ matrix).T
    whole = outer + inner(parts.pulls, parts.factors)
    return _checked([grad(whole, each) for each in variables], known)


def without_sparse(data: Data) -> Values:
    """A row and a column of zeros stand for a sparse matrix, so that its sizes are still told."""
    values, taken = {}, names_in(*data)
    for each, value in data.items():
        if isinstance(value, Sparse):
            for axis, part in enumerate(("column", "row")):
                line = fresh(f"a_{part}_of_{each.name}", (each.shape[axis],), taken)
                values[line] = np.zeros(value.shape[axis])
        else:
            values[each] = value
    return values


def matrix_of(part: Expr, X: Expr, value: Matrix) -> Matrix:
    """`part` is X, or a function of each of its entries."""
    if part is X:
        return value
    if not isinstance(value, Sparse):
        return evaluate([part], {X: value})[0]
    entries = symbol(X.name, ("entries",))
    each = rewrite(
        part, lambda _, x: elementwise(x.op, *x.args) if x.args else x, done={X: entries}
    )
    with np.errstate(all="ignore"):
        (found,) = evaluate([each], {entries: np.r_[0, value.stored.data]})
    if found[0] != 0:
        raise refusal(X, part, f"is not 0 where {X.name} is")
    return value.holding(found[1:])


def _sparse_among(args: Sequence[Expr], values: Data) -> Expr | None:
    return next((each for each in args if isinstance(values[each], Sparse)), None)


def _checked(exprs: Sequence[Expr], values: Values) -> list[Array]:
    with as_input_errors():
        return list(shared_function(tuple(values), tuple(exprs))(*values.values()))


def _with_scores(
    parts: Cut, X: Expr, values: Data, args: Sequence[Expr]
) -> tuple[Values, list[Matrix]]:
    """The values of `args` with the scores in place of X, and the matrix of each product."""
    features, known = values[X], without_sparse({each: values[each] for each in args})
    assert isinstance(features, Sparse)
    _check_domain(X, features)
    matrices = [matrix_of(each.matrix, X, features) for each in parts.products]
    found = zip(parts.scores, matrices, _checked(parts.factors, known), strict=True)
    return known | {scores: matrix @ factor for scores, matrix, factor in found}, matrices


def _check_domain(X: Expr, value: Sparse) -> None:
    """Of the stored entries, of a zero for all the others, and of the sum of each row."""
    if X.domain is Domain.REAL:
        return
    if X.domain.is_symmetric:
        raise refusal(X, X, f"is {X.domain.value}")
    by_entry = {Domain.ONE_HOT: Domain.BINARY, Domain.SIMPLEX: Domain.NON_NEGATIVE}
    entries = symbol(X.name, ("entries",), by_entry.get(X.domain, X.domain))
    evaluate([entries], {entries: np.r_[0, value.stored.data]})
    if X.domain.sums_to_one:
        sums = symbol(X.name, ("rows", 1), X.domain)
        evaluate([sums], {sums: value @ np.ones((value.shape[1], 1))})


@dataclass(frozen=True)
class Layout:
    """Where each fitted symbol lies in the flat vector."""

    variables: tuple[Expr, ...]
    shapes: tuple[tuple[int, ...], ...]

    @property
    def sizes(self) -> list[int]:
        return [math.prod(shape) for shape in self.shapes]

    def split(self, theta: Array) -> list[Array]:
        parts = np.split(theta, np.cumsum(self.sizes)[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    @property
    def free(self) -> tuple[Expr, ...]:
        """The coordinates of each variable, which may take any value."""
        return tuple(symbol(each.name, each.shape) for each in self.variables)

    @property
    def charted(self) -> dict[Expr, Expr]:
        """Each variable in terms of its coordinates."""
        pairs = zip(self.variables, self.free, strict=True)
        return {each: _CHARTS[each.domain].value(free) for each, free in pairs}

    def values(self, theta: Array) -> Values:
        layout = self
        if loose_sizes(self.free):  # an axis of size n//2 or n + k does not tell n
            pairs = zip(self.variables, self.shapes, strict=True)
            fixed = tuple(symbol(each.name, shape, each.domain) for each, shape in pairs)
            layout = Layout(fixed, self.shapes)
        charts = shared_function(layout.free, tuple(layout.charted.values()))
        parts = charts.unchecked(*self.split(theta))
        return {
            each: np.clip(part, *_INSIDE.get(each.domain, (-math.inf, math.inf)))
            for each, part in zip(self.variables, parts, strict=True)
        }

    def flat(self, values: Mapping[Expr, Array]) -> Array:
        """A value outside its domain gives entries that are not finite."""
        with np.errstate(all="ignore"):
            parts = [_CHARTS[each.domain].coordinates(values[each]) for each in self.variables]
        return joined(parts)


class Packed:
    """`data` may be changed between calls, and is not checked."""

    def __init__(self, loss: Expr, layout: Layout, data: Data, count: int) -> None:
        self.count, self.size = count, sum(layout.sizes)
        self.data, self._layout = without_sparse(data), layout
        self._free, self._loss = layout.free, substitute(loss, layout.charted)
        self._slopes = tuple(grad(self._loss, each) for each in self._free)
        self._switch = Switch(CALLS)

    def copy(self) -> Packed:
        """One whose `data` can change apart from this one's."""
        other = copy(self)
        other.data = dict(self.data)
        return other

    def value(self, theta: Array) -> float:
        """Infinite outside the domain of the loss."""
        with np.errstate(all="ignore"):
            value = float(self._call((self._loss,), theta)[0])
        return math.inf if math.isnan(value) else value

    def value_and_gradient(self, theta: Array) -> tuple[float, Array]:
        value, *slopes = self._call((self._loss, *self._slopes), theta)
        return float(value), joined(slopes)

    def gradient(self, theta: Array) -> Array:
        return joined(self._call(self._slopes, theta))

    def hessian(self, theta: Array) -> Array:
        sizes, edges = self._layout.sizes, np.r_[0, np.cumsum(self._layout.sizes)]
        pairs = [(a, b) for a in range(len(sizes)) for b in range(a + 1)]
        blocks = self._call(tuple(grad(self._slopes[a], self._free[b]) for a, b in pairs), theta)
        hessian = np.empty((self.size, self.size))
        for (a, b), block in zip(pairs, blocks, strict=True):
            rows, columns = slice(*edges[a : a + 2]), slice(*edges[b : b + 2])
            hessian[rows, columns] = np.reshape(block, (sizes[a], sizes[b]))
            hessian[columns, rows] = hessian[rows, columns].T.copy()
        return hessian

    def hvp(self, theta: Array, direction: Array) -> Array:
        moves, bends = self._bends
        given = dict(zip(moves, self._layout.split(direction), strict=True))
        return joined(self._call(bends, theta, given))

    def costs(self) -> Costs:
        return Costs.plain(self.size)

    def preconditioner(self, theta: Array, by_blocks: bool, added: Array | float = 0.0) -> Map:
        """For the Hessian with `added` on its diagonal. Here nothing is known of it."""
        return lambda right: right

    @cached_property
    def _bends(self) -> tuple[list[Expr], tuple[Expr, ...]]:
        """A move of each variable, and the Hessian times those."""
        taken = names_in(self._loss)
        moves = [fresh(f"move{at}", each.shape, taken) for at, each in enumerate(self._free)]
        return moves, tuple(grad(inner(self._slopes, moves), each) for each in self._free)

    def _call(
        self, exprs: tuple[Expr, ...], theta: Array, more: Mapping[Expr, Array] | None = None
    ) -> list[Array]:
        point = dict(zip(self._free, self._layout.split(theta), strict=True))
        values = self.data | point | dict(more or {})
        function = self._switch.function(tuple(values), exprs, list(values.values()))
        try:
            return list(function.unchecked(*values.values()))
        except np.linalg.LinAlgError:  # a singular matrix: the point is outside the domain
            return [np.array(math.nan) for _ in exprs]


def joined(parts: Sequence[Array]) -> Array:
    return np.concatenate([np.ravel(part) for part in parts])
