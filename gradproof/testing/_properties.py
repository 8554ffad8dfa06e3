"""Numerical properties of the derivatives of a sheet or a topic, as a second opinion on a proof."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from gradproof._api import targets
from gradproof._api.sheet import Sheet, parsed
from gradproof._api.topic.scripts import is_script, run_script
from gradproof._checking.result import Verdict
from gradproof._compile.closed_forms import computable
from gradproof._compile.function import compile_function
from gradproof._errors import InputError
from gradproof._expression.claims import Claim, Curvature, parts_of
from gradproof._expression.conditions import needed_sizes
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, loose_sizes, size, size_names, symbols, walk
from gradproof._expression.operations.arrays import grad
from gradproof._expression.sizes import fitted
from gradproof._printing.text import text
from gradproof._refute.balls import Floats
from gradproof._refute.points import Point, contains, gradient_directions, settled, within_domain
from gradproof.testing._calling import arguments_at
from gradproof.testing._points import tame

if TYPE_CHECKING:
    from gradproof._api.topic.authoring import Topic

_LARGEST = 6  # of a size
_STEPS = (1e-5, 1e-6, 1e-7)
_AGREEMENT = 1e-6  # with a finite difference, as a share of the largest entry
_ROUNDING = 1e-12  # likewise, within a Hessian
_NEIGHBOURS = 24  # pairs of points around a fit


def assert_properties(
    subject: Sheet | Topic | SimpleNamespace | str | os.PathLike[str],
    of: str | None = None,
    wrt: targets.Wrt = None,
    *,
    convex: bool = False,
    fit: Mapping[str, Any] | None = None,
    tolerance: float = 1e-4,
    claims: bool = True,
    points: int = 15,
) -> tuple[str, ...]:
    """Test the derivatives of a sheet or a topic in floating point, and list what held.

    `subject` is a sheet, a topic, or the path of either. At random `points`, each gradient and
    Hessian agrees with finite differences, and each Hessian is symmetric. It is semidefinite where
    convexity or concavity is claimed, and with `convex` for every objective. `fit` gives a value
    for each symbol, and the gradient is zero within a share `tolerance` of those parameters.
    With `claims`, no claim of the subject fails. A failure raises `AssertionError`.
    """
    __tracebackhide__ = True
    if not isinstance(points, int) or points < 1 or not 0 < tolerance < 1:
        raise InputError("points is a positive integer, and tolerance lies between 0 and 1")
    study = _study(subject, of, wrt)
    outcomes = [("no claim fails", study.failures())] if claims else []
    curvatures = dict(study.curvatures)
    for each in study.objectives:
        if convex:
            curvatures[each] = 1
        outcomes += [
            (f"the gradient of {each} agrees with finite differences", each.slope_fault(1, points)),
            (f"the Hessian of {each} agrees with finite differences", each.slope_fault(2, points)),
            (f"the Hessian of {each} is symmetric", each.asymmetry(points)),
        ]
    for each, sign in curvatures.items():
        kind = "positive" if sign > 0 else "negative"
        fault = each.wrong_curvature(sign, points)
        outcomes.append((f"the Hessian of {each} is {kind} semidefinite", fault))
    if fit is not None:
        each = _fitted_objective(study.objectives, fit)
        fault = each.slope_at(fit, tolerance, curvatures.get(each, 1))
        outcomes.append((f"the gradient of {each} is zero at the fit", fault))
    if not study.objectives and not curvatures:
        raise InputError("there is no objective that can be computed, so nothing was tested")
    if failed := [f"It is not true that {words}: {fault}" for words, fault in outcomes if fault]:
        raise AssertionError("\n".join(failed))
    return tuple(words for words, _ in outcomes)


@dataclass(frozen=True)
class _Objective:
    """A scalar and its variables, whose entries are taken together as one vector.

    Each test returns what is wrong, or an empty string.
    """

    f: Expr
    variables: tuple[Expr, ...]

    def __str__(self) -> str:
        name = self.f.name if self.f.op == "named" else text(self.f)
        return f"{name} by {', '.join(x.name for x in self.variables)}"

    @cached_property
    def symbols(self) -> list[Expr]:
        return symbols(*computable([self.f], self.variables))

    @cached_property
    def _compiled(self) -> Callable[[int], Callable[..., Any]]:
        arguments = [*self.symbols, *map(size, loose_sizes(self.symbols, self.f))]
        slopes = [grad(self.f, x) for x in self.variables]
        orders = [self.f], slopes, [grad(each, x) for each in slopes for x in self.variables]
        return cache(lambda order: compile_function(arguments, orders[order], refuses=False))

    def derivative(self, order: int, point: Point) -> Floats:
        """The value, the gradient or the Hessian, with one axis for each order."""
        sizes = [point.sizes[name] for name in loose_sizes(self.symbols, self.f)]
        with np.errstate(all="ignore"):
            found = self._compiled(order)(*arguments_at(point).values(), *sizes)
        if order < 2:
            return np.concatenate(list(map(np.ravel, found))) if order else np.asarray(found[0])
        counts, parts = [point.values[x].size for x in self.variables], iter(found)
        return np.block([[np.reshape(next(parts), (a, b)) for b in counts] for a in counts])

    @cached_property
    def _points(self) -> Callable[[int], list[Point]]:
        return cache(self._drawn)

    def _drawn(self, count: int) -> list[Point]:
        """Where it is defined: one with every size 1, and then some with random sizes."""
        random, names = np.random.default_rng(0), size_names(self.f, *self.variables)

        def candidates() -> Iterator[Point]:
            for turn in range(4 * count):
                extents = random.integers(1, (_LARGEST if turn else 1) + 1, len(names)).tolist()
                sizes = fitted(dict(zip(names, extents, strict=True)), needed_sizes(self.f))
                yield from islice(filter(self._is_regular, tame(self.symbols, sizes, random)), 1)

        if found := list(islice(candidates(), count)):
            return found
        raise InputError(f"no random point was found at which {self} has finite derivatives")

    def _is_regular(self, point: Point) -> bool:
        try:
            found = [self.derivative(order, point) for order in range(3)]
        except (ValueError, ArithmeticError):
            return False
        return all(np.abs(each).max() < 1e8 for each in found)  # and so not nearly singular

    def _directions(self, point: Point) -> Floats:
        """As columns, those in which each entry may move within its domain."""
        from scipy.linalg import block_diag

        each = (within_domain(x, gradient_directions(x, point.sizes)) for x in self.variables)
        return np.asarray(block_diag(*(part.reshape(-1, part.shape[-1]) for part in each)))

    def _moved(self, point: Point, step: Floats) -> Point:
        ends = np.cumsum([point.values[x].size for x in self.variables])
        parts = zip(self.variables, np.split(step, ends[:-1]), strict=True)
        moved = {x: point.values[x] + part.reshape(point.values[x].shape) for x, part in parts}
        return point.changed({x: np.asarray(settled(x.domain, v)) for x, v in moved.items()})

    def slope_fault(self, order: int, count: int) -> str:
        """A kink or rounding spoils some steps, so the finite differences must agree to refute."""
        is_confirmed = False
        for point in self._points(count):
            derivative = self.derivative(order, point)
            allowed = _AGREEMENT * (1 + np.abs(derivative).max())
            noise = 4 * np.finfo(float).eps * np.abs(self.derivative(order - 1, point)).max()
            for direction in self._directions(point).T:
                claimed, estimates = derivative @ direction, []
                for step in _STEPS:
                    estimates.append(self._difference(order - 1, point, direction, step))
                    if np.abs(estimates[-1] - claimed).max() <= allowed:
                        is_confirmed = True
                        break
                else:
                    error = np.ptp(estimates[:2], axis=0).max() + noise / _STEPS[1]
                    if np.abs(estimates[1] - claimed).max() > 10 * error + allowed:
                        slopes = f"{_shown(claimed)}, and they give {_shown(estimates[1])}"
                        return f"at {_described(point)}, along {_shown(direction)} it is {slopes}"
        return "" if is_confirmed else "rounding or kinks spoiled every difference"

    def _difference(self, order: int, point: Point, direction: Floats, step: float) -> Floats:
        ends = [self._moved(point, sign * step * direction) for sign in (1, -1)]
        try:
            after, before = (self.derivative(order, end) for end in ends)
        except (ValueError, ArithmeticError):  # the step leaves its domain
            after = before = np.nan * self.derivative(order, point)
        return np.asarray((after - before) / (2 * step))

    def asymmetry(self, count: int) -> str:
        for point in self._points(count):
            hessian = self.derivative(2, point)
            if np.abs(hessian - hessian.T).max() > self._rounding(hessian):
                return f"at {_described(point)} it is {_shown(hessian)}"
        return ""

    def wrong_curvature(self, sign: int, count: int) -> str:
        for point in self._points(count):
            directions, hessian = self._directions(point), self.derivative(2, point)
            least = np.linalg.eigvalsh(sign * directions.T @ hessian @ directions)[0]
            if least < -self._rounding(hessian):
                return f"at {_described(point)} it has the curvature {sign * least:.6g}"
        return ""

    def _rounding(self, hessian: Floats) -> float:
        """A solve loses the digits of its matrix's condition number."""
        solves = any(part.op in ("inv", "solve", "logdet", "pinv") for part in walk(self.f))
        return float(_ROUNDING * (1e5 if solves else 1) * (1 + np.abs(hessian).max()))

    def slope_at(self, fit: Mapping[str, Any], tolerance: float, sign: int) -> str:
        """Each entry of the gradient must pass through 0 near the fit, as it does at a kink too.

        An entry at 0 that cannot go below it may slope towards that bound.
        """
        values = {x: np.asarray(fit[x.name], float) for x in self.symbols}
        values = {
            x: v[:, 0] if x.ndim == 1 and v.shape[1:] == (1,) else v for x, v in values.items()
        }
        point = Point({name: fit[name] for name in loose_sizes(self.symbols, self.f)}, values)
        slope = sign * self._free_slope(point)
        at = np.concatenate([values[x].ravel() for x in self.variables])
        reach = tolerance * (np.abs(at) + np.abs(at).max() / 100 + 1e-4)
        domains = [x.domain for x in self.variables for _ in range(values[x].size)]
        is_free = np.array([each in (Domain.REAL, Domain.SYMMETRIC) for each in domains])
        may_rest = np.array([each in (Domain.NON_NEGATIVE, Domain.SIMPLEX) for each in domains])
        reach_inside = np.where(is_free, reach, tolerance * np.abs(at))
        near = [slope]
        for shares in np.random.default_rng(0).choice((-1, 1), (_NEIGHBOURS, at.size)):
            ends = (self._moved(point, way * shares * reach_inside) for way in (1, -1))
            near += [sign * self._free_slope(end) for end in ends if self._allows(end)]
        is_level = (np.min(near, axis=0) <= 0) | (may_rest & (at <= reach))
        is_level &= np.max(near, axis=0) >= 0
        is_level |= np.abs(slope) <= _ROUNDING * np.abs(near).max()
        return "" if is_level.all() else f"it is {_shown(sign * slope)}"

    def _allows(self, point: Point) -> bool:
        return all(contains(x.domain, point.values[x]) for x in self.variables)

    def _free_slope(self, point: Point) -> Floats:
        """The gradient, less what only the sum of a simplex's shares would gain."""
        ends = np.cumsum([point.values[x].size for x in self.variables])
        parts = []
        for x, flat in zip(self.variables, np.split(self.derivative(1, point), ends), strict=False):
            part = flat.reshape(point.values[x].shape)
            if x.domain.sums_to_one:
                part = part - (part * point.values[x]).sum(axis=-1, keepdims=True)
            parts.append(part.ravel())
        return np.concatenate(parts)


@dataclass(frozen=True)
class _Study:
    objectives: Sequence[_Objective]
    curvatures: Mapping[_Objective, int]  # the sign that should make each Hessian semidefinite
    failures: Callable[[], str]


def _study(subject: Any, of: str | None, wrt: targets.Wrt) -> _Study:
    if isinstance(subject, str | os.PathLike) and is_script(subject) and "\n" not in str(subject):
        subject = run_script(Path(subject))
    if isinstance(subject, Sheet | str | os.PathLike):
        return _of_sheet(subject if isinstance(subject, Sheet) else Sheet(subject), of, wrt)
    from gradproof._api.topic.authoring import Topic, topic_of  # SymPy is slow to import

    if not isinstance(subject, Topic | SimpleNamespace):
        raise InputError(f"expected a sheet, a topic or a path, not {type(subject).__name__}")
    return _of_topic(subject if isinstance(subject, Topic) else topic_of(subject, "it"), of, wrt)


def _of_sheet(sheet: Sheet, of: str | None, wrt: targets.Wrt) -> _Study:
    read = parsed(sheet)
    f = (None if of else targets.studied_objective(read)) or targets.formula(read, of)
    variables = [targets.variable(read, f, name) for name in targets.names(wrt or ())]
    variables = variables or targets.studied_variables(read, f)
    if f.shape or not variables or any(x.op != "symbol" or x.domain.is_discrete for x in variables):
        raise InputError(f"{read.file}: these tests need a scalar, and symbols that can vary")
    objective = _Objective(targets.minimisable(read, f), tuple(dict.fromkeys(variables)))
    computable([f], variables)  # it says why not

    def failures() -> str:
        return "\n".join(str(each) for each in sheet.check() if each.verdict is Verdict.REFUTED)

    claims = [part for each in read.assertions for part in parts_of(each.claim)]
    return _Study([objective], _curvatures(claims, [objective]), failures)


def _of_topic(topic: Topic, of: str | None, wrt: targets.Wrt) -> _Study:
    from gradproof._api.derivatives import read_problem
    from gradproof._api.topic import blocks, entries
    from gradproof._read.sympy_claims import read_claim
    from gradproof._read.sympy_nodes import Concave, Convex

    if wrt is not None:
        raise InputError("wrt is for a sheet; a topic's variables are those of its derive calls")
    objectives, claims = [], []
    for entry in topic._entries:
        if isinstance(entry, entries.Objective | entries.Optimisation):
            by = [entry.x] if isinstance(entry, entries.Objective) else entry.variables
            f, variables, *_ = read_problem(entry.f, by, entry.assume)
            objectives.append(_Objective(f, tuple(variables)))
        elif isinstance(entry, entries.Assertion) and isinstance(entry.left, Convex | Concave):
            is_meant = entry.role is not blocks.Role.MISTAKE
            claims += [read_claim(entry.left, None, assume=entry.assume)[0]] if is_meant else []
    objectives = list(filter(_is_testable, dict.fromkeys(objectives)))
    if of is not None:
        objectives = [each for each in objectives if each.f.op == "named" and each.f.name == of]
        if not objectives:
            raise InputError(f"the topic derives no objective {of} that can be computed")

    def failures() -> str:
        failed = (each for each in topic._chapter().statements if each.failed)
        return "; ".join(f"{blocks.plain(each.title)} ({each.standing})" for each in failed)

    return _Study(objectives, _curvatures(claims, objectives), failures)


def _curvatures(claims: Sequence[Claim], known: Sequence[_Objective]) -> dict[_Objective, int]:
    """A claim under assumptions is left out, since a random point would not meet them."""
    compiled = {each: each for each in known}
    found = {}
    for claim in claims:
        if isinstance(claim, Curvature) and _is_testable(
            new := _Objective(claim.f, claim.variables)
        ):
            found[compiled.get(new, new)] = 1 if claim.kind == "convex" else -1
    return found


def _is_testable(objective: _Objective) -> bool:
    if objective.f.shape or any(x.op != "symbol" for x in objective.variables):
        return False
    try:
        computable([objective.f], objective.variables)
    except InputError:
        return False
    return all(part.op != "stop_gradient" for part in walk(objective.f))


def _fitted_objective(objectives: Sequence[_Objective], fit: Mapping[str, Any]) -> _Objective:
    if not isinstance(fit, Mapping):
        raise InputError('fit gives each symbol its value, as in {"X": X, "y": y, "w": w}')
    if len(objectives) != 1:
        raise InputError(f"a fit is of one objective; choose with of= among {len(objectives)}")
    (objective,) = objectives
    names = [*(x.name for x in objective.symbols), *loose_sizes(objective.symbols, objective.f)]
    if missing := [name for name in names if name not in fit]:
        raise InputError(f"fit needs a value for {', '.join(missing)}")
    return objective


def _shown(array: Floats) -> str:
    return " ".join(np.array2string(np.asarray(array), separator=", ", threshold=40).split())


def _described(point: Point) -> str:
    return ", ".join(f"{x.name} = {_shown(value)}" for x, value in point.values.items())
