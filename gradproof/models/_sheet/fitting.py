"""From a sheet's roles and data to fitted values, in variables that suit Newton's method."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gradproof._errors import InputError
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, walk
from gradproof.models._evidence import Array, Solution, Stopping
from gradproof.models._sheet.packed import Layout, evaluate
from gradproof.models._sheet.roles import Linear, Roles
from gradproof.models._sheet.search import Search, is_convex
from gradproof.models._solvers.design import Design, Samples, root_mean_square
from gradproof.models._solvers.newton import Point
from gradproof.models._solvers.rank import decorrelated, rank_warning

Values = dict[Expr, Array]


@dataclass(frozen=True)
class Options:
    sizes: Mapping[str, int]  # those that no array carries
    start: Mapping[Expr, Any]
    random: np.random.RandomState
    stopping: Stopping


def fit_values(
    roles: Roles, samples: Samples, data: Values, options: Options
) -> tuple[Values, Solution]:
    """The value of each fitted symbol, and the solver's account."""
    sizes = dict(options.sizes)
    for each, value in reversed(data.items()):
        sizes |= {
            name: n
            for name, n in zip(each.shape, value.shape, strict=False)
            if isinstance(name, str)
        }
    given = Layout(roles.variables, tuple(_shape(each, sizes) for each in roles.variables))
    with np.errstate(all="ignore"):
        evaluate([roles.loss], data | given.values(np.full(sum(given.sizes), 0.5)))

    change = _Change.of(roles, samples)
    for start in _starts(roles, samples, given, options):
        start = change.moved(start, Design.express) if change else start
        layout = Layout(roles.variables, tuple(np.shape(start[each]) for each in roles.variables))
        features = {roles.X: np.ascontiguousarray(change.design.features)} if change else {}
        search = Search(roles.loss, layout, data | features, len(samples.X), options.stopping)
        theta = layout.flat(start)
        if np.isfinite(Point.at(search.packed(roles.loss), theta).value):
            break
    else:
        names = ", ".join(f"'{each.name}': ..." for each in roles.variables)
        raise InputError(
            f"the loss or its gradient is not finite at the start; give start={{{names}}}"
        )
    solution = search.run(theta)
    values = layout.values(solution.theta)
    if change is None:
        return values, solution
    warnings = solution.warnings + change.warnings
    return change.moved(values, Design.restore), replace(solution, warnings=warnings)


def _shape(variable: Expr, sizes: Mapping[str, int]) -> tuple[int, ...]:
    for size in variable.shape:
        if isinstance(size, str) and size not in sizes:
            cause = f"the data does not tell the size {size} of {variable.name}"
            raise InputError(f"{cause}; give constants={{'{size}': ...}}")
    return tuple(sizes[size] if isinstance(size, str) else size for size in variable.shape)


def _starts(roles: Roles, samples: Samples, layout: Layout, options: Options) -> Iterator[Values]:
    """Zero suits a convex loss. Any other is often stationary there, so it starts at random."""
    given = {}
    for each, shape in zip(layout.variables, layout.shapes, strict=True):
        if each in options.start:
            try:
                given[each] = np.broadcast_to(np.asarray(options.start[each], float), shape)
            except (TypeError, ValueError):
                raise InputError(f"the start of {each.name} must have shape {shape}") from None
    # Weights of this size give scores of about 1, whatever the size of the features.
    small = 1 / max(1.0, float(root_mean_square(samples.X).sum()))
    noise = options.random.standard_normal(sum(layout.sizes))
    tries = [0 * noise, 0.5 * small * noise, small + 0 * noise, 1 + 0 * noise]
    for flat in tries if is_convex(roles.loss, roles.variables) else tries[1:]:
        values = layout.values(flat)
        for each in (each for each in values if each.domain is Domain.NON_NEGATIVE):
            values[each] = values[each] + small  # the solver would see no slope at 0
        yield values | given


@dataclass(frozen=True)
class _Change:
    """Other features, on which other weights give the same scores and the same loss."""

    linear: Linear
    design: Design
    warnings: tuple[Warning, ...] = ()

    @classmethod
    def of(cls, roles: Roles, samples: Samples) -> _Change | None:
        """Any basis will do if the weights appear only in the scores. Else X is just centred."""
        linear = roles.linear
        if linear is None:
            return None
        rest = walk(roles.loss, into=lambda part: () if part is linear.product else part.args)
        if roles.X in rest:
            return None
        design = Design.of(replace(samples, fit_intercept=linear.intercept is not None))
        width = roles.X.shape[1]
        counts_features = any(width in part.shape or part.data == width for part in rest)
        if (
            counts_features
            or linear.weights.domain is not Domain.REAL
            or not isinstance(width, str)
        ):
            return cls(linear, design.unscaled())
        best, rank = decorrelated(design)
        return cls(linear, best, rank_warning(design, rank))

    def moved(self, values: Values, way: Any) -> Values:
        """`way` is `Design.express` or `Design.restore`."""
        linear, start = self.linear, self.design.start
        weights = values[linear.weights].T if linear.is_transposed else values[linear.weights]
        intercept = [np.asarray(values[linear.intercept])[..., None]] if linear.intercept else []
        theta = way(self.design, np.concatenate([*intercept, weights], axis=-1))
        weights = theta[..., start:].T if linear.is_transposed else theta[..., start:]
        moved = values | {linear.weights: weights}
        return moved | {linear.intercept: theta[..., 0]} if linear.intercept else moved
