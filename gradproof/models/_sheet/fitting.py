"""From a sheet's roles and data to fitted values, in variables that suit Newton's method."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gradproof._errors import InputError
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, size_names
from gradproof._expression.sizes import evaluated, solved
from gradproof.models._evidence import Array, Solution, Stopping, undecided
from gradproof.models._sheet import curves, outliers
from gradproof.models._sheet.change import best_change
from gradproof.models._sheet.packed import Data, Layout, Packed, Values, evaluate
from gradproof.models._sheet.polish import polished
from gradproof.models._sheet.roles import Roles, varying_terms
from gradproof.models._sheet.runaway import rests_on_rounding
from gradproof.models._sheet.search import Search, is_convex, without_optimum
from gradproof.models._solvers.design import Design, Samples, middle, root_mean_square
from gradproof.models._solvers.matrices import Matrix
from gradproof.models._solvers.newton import Point


@dataclass(frozen=True)
class Options:
    sizes: Mapping[str, int]  # those that no array carries
    start: Mapping[Expr, Any]
    random: np.random.RandomState
    stopping: Stopping


def fit_values(
    roles: Roles, samples: Samples, data: Data, options: Options
) -> tuple[Values, Solution]:
    """The value of each fitted symbol, and the solver's account."""
    sizes = _sizes(data, options.sizes)
    given = Layout(roles.variables, tuple(_shape(each, sizes) for each in roles.variables))
    with np.errstate(all="ignore"):
        evaluate([roles.loss], data | given.values(np.full(sum(given.sizes), 0.5)))

    y = data[roles.y]
    if not outliers.has_outliers(roles.y, y):
        return _fitted(roles, samples, given, data, options)
    near = data | {roles.y: outliers.drawn_in(y, outliers.FAR)}
    values, solution = _fitted(roles, samples, given, near, options)
    if all(same := outliers.same_slopes(roles, data | values)):
        return values, solution
    values, solution = _fitted(roles, samples, given, data, options)
    # Some symbol, such as a width, follows the outliers. The others depend on the lost digits.
    is_lost = any(same) and outliers.has_outliers(roles.y, y, outliers.FAR**2)
    return values, undecided(solution, outliers.LOST) if is_lost else solution


def _fitted(
    roles: Roles, samples: Samples, given: Layout, data: Data, options: Options
) -> tuple[Values, Solution]:
    if roles.X.ndim == 1 and not is_convex(roles.loss, roles.variables):
        return _curve(roles, samples, given, data, options)
    values, solution = _searched(roles, samples, given, data, options)
    if roles.linear is None or not all(np.isfinite(each).all() for each in values.values()):
        return values, solution
    weights = values[roles.linear.weights]

    @np.errstate(all="ignore")
    def loss_at(X: Matrix) -> float:
        return float(evaluate([roles.loss], data | values | {roles.X: X})[0])

    weights = weights if roles.linear.is_transposed else weights.T
    if roles.X.domain is Domain.REAL and rests_on_rounding(samples, weights, loss_at):
        return values, without_optimum(solution)
    if not solution.evidence.converged or solution.is_pinned:
        return values, solution
    return polished(roles, samples, data, values, solution, options.stopping)


def _curve(
    roles: Roles, samples: Samples, given: Layout, data: Data, options: Options
) -> tuple[Values, Solution]:
    """The best fit from several starts, unless the user gave a whole one."""
    f, fits = Packed(roles.loss, given, data, len(samples.X)), []

    def add(start: Values) -> None:
        with suppress(InputError):  # the loss or its gradient is not finite there
            fits.append(_searched(roles, samples, given, data, replace(options, start=start)))

    def best() -> tuple[Values, Solution]:
        losses = [f.value(solution.theta) for _, solution in fits]
        least = min(losses) + 1e-6 * abs(min(losses))
        ties = (each for each, loss in zip(fits, losses, strict=True) if not loss > least)
        return max(ties, key=lambda each: each[1].evidence.converged)

    known = _given_start(given, options)
    is_whole = len(known) == len(given.variables)
    starts = [known] if is_whole else curves.guesses(roles, given, data, known, options.random)
    for start in starts:
        add(start)
    if not fits:
        return _searched(roles, samples, given, data, options)
    if not best()[1].evidence.converged:
        most = options.stopping.max_iter
        if nearer := curves.by_gauss_newton(roles, given, data, starts[0], most):
            add(nearer)
    return best()


def _searched(
    roles: Roles, samples: Samples, given: Layout, data: Data, options: Options
) -> tuple[Values, Solution]:
    change = best_change(roles, samples)
    loss, X = (change.loss, change.X) if change else (roles.loss, roles.X)
    intercept = change.linear.intercept if change else None
    if change:
        data = {each: value for each, value in data.items() if each is not roles.X} | change.data
    for start in _starts(roles, samples, given, options):
        start = change.moved(start, Design.express) if change else start
        layout = Layout(roles.variables, tuple(np.shape(start[each]) for each in roles.variables))
        search = Search(loss, layout, data, len(samples.X), options.stopping, X, intercept)
        f, shifts = search.packed(loss), _intercepts(roles, data[roles.y], options)
        best = Point.at(f, layout.flat(start))
        if np.isinf(best.value) or not is_convex(roles.loss, roles.variables):
            others = (Point.at(f, layout.flat(start | each)) for each in shifts)
            best = min([best, *others], key=lambda point: point.value)
        if np.isfinite(best.value):
            break
    else:
        names = ", ".join(f"'{each.name}': ..." for each in roles.variables)
        raise InputError(
            f"the loss or its gradient is not finite at the start; give start={{{names}}}"
        )
    varying = varying_terms(loss, roles.variables)
    if varying is not loss and is_convex(roles.loss, roles.variables):
        is_dwarfed = abs(search.packed(varying).value(best.theta)) < 1e-6 * abs(best.value)
        search = replace(search, loss=varying) if is_dwarfed else search
    solution = search.run(best.theta)
    values = layout.values(solution.theta)
    if change is None:
        return values, solution
    warnings = solution.warnings + change.warnings
    return change.restored(values, replace(solution, warnings=warnings))


def _sizes(data: Data, given: Mapping[str, int]) -> dict[str, int]:
    sizes = dict(given)
    for each, value in reversed(data.items()):
        pairs = zip(each.shape, value.shape, strict=False)
        sizes |= {name: length for name, length in pairs if isinstance(name, str)}
    for name, length in given.items():
        if sizes[name] != length:
            raise InputError(f"constants has {name} = {length}, but the data has {sizes[name]}")
    return solved([axis for x in data for axis in zip(x.shape, data[x].shape, strict=False)], sizes)


def _intercepts(roles: Roles, y: Array, options: Options) -> list[Values]:
    """Starts for targets that are far from 0, where a loss may be level or undefined."""
    b = roles.linear.intercept if roles.linear else None
    if b is None or options.start or roles.is_classifier or b.shape != roles.y.shape[1:]:
        return []
    return [{b: middle(y)}, {b: y.mean(axis=0)}]


def _shape(variable: Expr, sizes: Mapping[str, int]) -> tuple[int, ...]:
    for size in size_names(variable):
        if size not in sizes:
            cause = f"the data does not tell the size {size} of {variable.name}"
            raise InputError(f"{cause}; give constants={{'{size}': ...}}")
    return tuple(evaluated(size, sizes) for size in variable.shape)


def _given_start(layout: Layout, options: Options) -> Values:
    given = {}
    for each, shape in zip(layout.variables, layout.shapes, strict=True):
        if each in options.start:
            try:
                given[each] = np.broadcast_to(np.asarray(options.start[each], float), shape)
            except (TypeError, ValueError):
                raise InputError(f"the start of {each.name} must have shape {shape}") from None
    return given


def _starts(roles: Roles, samples: Samples, layout: Layout, options: Options) -> Iterator[Values]:
    """Zero suits a convex loss. Any other is often stationary there, so it starts at random."""
    given = _given_start(layout, options)
    # Weights of this size give scores of about 1, whatever the size of the features.
    small = 1 / max(1.0, float(root_mean_square(samples.X).sum()))
    noise = options.random.standard_normal(sum(layout.sizes))
    tries = [0 * noise, 0.5 * small * noise, small + 0 * noise, 1 + 0 * noise]
    for flat in tries if is_convex(roles.loss, roles.variables) else tries[1:]:
        values = layout.values(flat)
        for each in (each for each in values if each.domain is Domain.NON_NEGATIVE):
            values[each] = values[each] + small  # the solver would see no slope at 0
        yield values | given
