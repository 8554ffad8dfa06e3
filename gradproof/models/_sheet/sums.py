"""What kind of sum a loss is: of a term for each row, of squared residuals, or a mean."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gradproof._calculus.rules.raw import derivative
from gradproof._checking.verdicts import are_equal
from gradproof._errors import InputError
from gradproof._expression.conditions import dependent
from gradproof._expression.nodes import Expr, size, substitute, symbols, walk
from gradproof._expression.operations.arrays import ones, total
from gradproof.integrations._rows import split, weighted
from gradproof.models._evidence import Array
from gradproof.models._sheet.packed import Data, evaluate, gradients, joined
from gradproof.models._sheet.products import cut
from gradproof.models._sheet.roles import QUICK_PROOF, Roles, fresh, names_in, varying_terms
from gradproof.models._solvers.linalg import sample_rows
from gradproof.models._solvers.matrices import Sparse

_CANDIDATES = 4  # each costs a proof
_SAMPLE = 256  # rows that show how a loss grows with their number


@dataclass(frozen=True)
class RowSum:
    """In `loss`, the term of each row is multiplied by its entry of `weights`."""

    loss: Expr
    weights: Expr
    outside: tuple[Expr, ...]  # the symbols in terms that belong to no row, as a penalty does


@dataclass(frozen=True)
class Squares:
    """The loss is sum(weights * residuals**2) / 2, and no fitted symbol is in the weights."""

    residuals: Expr
    weights: Expr


def row_sum(roles: Roles, values: Data) -> RowSum:
    """Of a positive multiple of the loss, so that a weighted mean is a sum too."""
    loss, moving = roles.loss, dependent([roles.loss], roles.variables)
    while loss.op in ("mul", "div"):
        term, factor = loss.args if loss.op == "div" or loss.args[0] in moving else loss.args[::-1]
        if factor in moving or not _is_positive(factor, values):
            break
        loss = term
    is_sparse = isinstance(values[roles.X], Sparse)
    return _row_sum(varying_terms(loss, roles.variables), roles.X, is_sparse)


def _is_positive(factor: Expr, values: Data) -> bool:
    """False also for one such as 1/m, which has no array to tell its size and does no harm."""
    try:
        return bool(evaluate([factor], values)[0] > 0)
    except InputError:
        return False


@lru_cache(maxsize=64)
def _row_sum(loss: Expr, X: Expr, is_sparse: bool) -> RowSum:
    rows = str(X.shape[0])
    found = split(loss, rows)
    block, products = found.block, {}
    if is_sparse:  # the weights would turn each product with X into an einsum
        parts = cut((block,), X)
        (block,), products = parts.outer, {p.scores: p.matrix @ p.factor for p in parts.products}
    u, v = (fresh(name, (rows,), names_in(loss)) for name in ("row_weights", "more_weights"))
    if not are_equal(weighted(block, u) + weighted(block, v), weighted(block, u + v)):
        raise InputError("the terms of the rows cannot be told apart, as in a product with diag")
    whole = substitute(weighted(block, u), products) + found.rest
    return RowSum(substitute(whole, {found.count: size(rows)}), u, tuple(symbols(found.rest)))


@lru_cache(maxsize=64)
def squares(roles: Roles) -> Squares | None:
    """If the loss is proved to be a weighted sum of squares, with one residual for each row."""
    loss = varying_terms(roles.loss, roles.variables)
    fitted, seeing = (dependent([loss], each) for each in (roles.variables, (roles.y,)))
    shapes, tries = (roles.X.shape[:1], (roles.X.shape[0], 1)), 0
    for part in walk(loss):
        if part not in fitted or part not in seeing or part.shape not in shapes:
            continue
        r = fresh("residuals", part.shape, names_in(loss))
        outer = substitute(loss, {part: r})
        if set(symbols(outer)).isdisjoint(roles.variables) and (tries := tries + 1) <= _CANDIDATES:
            weights = substitute(derivative(outer, r), {r: ones(r.shape)})
            if are_equal(2 * outer, total(weights * r**2), QUICK_PROOF):
                return Squares(part, weights)
    return None


def is_mean(roles: Roles, values: Data) -> bool:
    """Whether the slope stays bounded as some of the rows are repeated. That of a sum grows."""
    rows, count = roles.X.shape[0], len(values[roles.X])

    def slope(chosen: Array, times: int) -> Array:
        repeated = dict(values)
        for each in values:
            for axis in (axis for axis, extent in enumerate(each.shape) if extent == rows):
                at = np.repeat(chosen, times)
                repeated[each] = repeated[each].take(at, axis) if axis else repeated[each][at]
        return joined(gradients(roles.loss, roles.variables, repeated))

    try:
        # Never all the rows, whose slope is 0. A few of them may all have weight 0.
        few = sample_rows(count, min(_SAMPLE, (count + 1) // 2))
        for chosen in (few, np.arange(0, count, 2), np.arange(1, count, 2)):
            if np.isfinite(first := slope(chosen, 1)).all() and first.any():
                break
        once, twice, often = (slope(chosen, times) for times in (1, 2, 4))
    except (InputError, np.linalg.LinAlgError):  # such rows cannot be repeated
        return False
    return bool((abs(often - twice) <= abs(twice - once) + 1e-9 * abs(once).max()).all())
