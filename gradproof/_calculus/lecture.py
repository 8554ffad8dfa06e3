"""Tells a derivative in steps, from the record that the engine kept as it worked.

The story stops at waypoints: the sheet's definitions, and the scores and activations that have no
name. A gradient goes back through them with adjoints, `grad(J, t)`. A Jacobian or Hessian goes
forward with differentials, `dt`, which keeps per-sample diagonal matrices out of sight.
"""

from __future__ import annotations

from collections.abc import Iterator
from string import ascii_lowercase
from typing import NamedTuple

from gradproof._calculus import wording
from gradproof._calculus.build import ZERO, add, hoist, mul, spread, terms
from gradproof._calculus.engine import Engine
from gradproof._calculus.form import Step
from gradproof._calculus.length import written_args
from gradproof._calculus.sweeps import differential, path, reverse
from gradproof._expression import arrays
from gradproof._expression.domains import Domain
from gradproof._expression.functions import FUNCTIONS
from gradproof._expression.nodes import Expr, named, symbol, walk, with_args
from gradproof._kernel import prove_equal

_AFFINE = ("add", "sub", "neg")
_ACTIVATIONS = ("sigmoid", "softmax", "tanh")
_BRIEF = 3  # with more waypoints than this, each gets one step


class Line(NamedTuple):
    rule: str
    before: Expr
    after: Expr
    simplifies: bool = False  # whether the declared facts that it needs are worth naming


def steps(request: Expr, result: Expr, engine: Engine) -> tuple[Step, ...]:
    """The checked steps from the `grad` node `request` to `result`."""
    if request.args[0].shape:
        lines = list(_by_differentials(request, result, engine))
    else:
        lines = list(_by_terms(request, result, engine))
    told: set[str] = set()
    checked = []
    for rule, before, after, simplifies in lines:
        before, after = (
            spread(before, (before + after).shape),
            spread(after, (before + after).shape),
        )
        proof = prove_equal(before, after)
        new = [each for each in engine.namer.definitions(before, after) if each.name not in told]
        told.update(each.name for each in new)
        where = tuple({each.name: each for each in new}.values())
        rule = wording.with_facts(rule, proof) if simplifies else rule
        checked.append(Step(rule, before, after, where, proof))
    return tuple(checked)


class _Story:
    """One derivative's function, with a name at each waypoint."""

    def __init__(self, request: Expr, engine: Engine, unnamed: bool = True) -> None:
        engine.resolved(request)
        self.record = record = engine.records[request]
        self.x = record.x
        self._engine = engine
        self._copies: dict[Expr, Expr] = {}
        self._new: dict[Expr, Expr] = {}
        self.sources: dict[Expr, Expr] = {}  # of each waypoint, its node in the record
        nodes = path(record.f, record.x)
        wanted = _unnamed_waypoints(nodes) if unnamed else []
        for node in nodes[1:]:
            copy = with_args(node, (self._copies.get(arg, arg) for arg in node.args))
            if node in wanted:
                self._new[node] = self._new[engine.polish(node)] = copy = engine.namer.define(copy)
            self._copies[node] = copy
            if copy.op == "named" and node is not record.f and node.args[0].op != "named":
                self.sources[copy] = node
        self.f = self._copies.get(record.f, record.f)
        self.moving = set(path(self.f, self.x))

    def shown(self, expr: Expr) -> Expr:
        """The expression in the names of the waypoints."""
        done = dict(self._new)
        for part in walk(expr, into=lambda part: () if part in done else written_args(part)):
            if part not in done:
                args = [done[arg] for arg in written_args(part)]
                done[part] = with_args(part, args) if args else part
        return done[expr]

    def polished(self, expr: Expr) -> Expr:
        return self.shown(self._engine.polish(expr))

    def recognitions(self) -> Iterator[Line]:
        for spelled, found in self.record.recognitions:
            rule = wording.recognition(found)
            yield Line(
                rule,
                self.shown(spelled),
                self._copies.get(found, found).args[0] if found in self._new else self.shown(found),
            )

    def stretch(self, top: Expr) -> list[Expr]:
        """The nodes from `top` down to the next waypoints, and those."""

        def onward(part: Expr) -> list[Expr]:
            stops = part is not top and (part in self.sources or part is self.x)
            return [] if stops else [arg for arg in part.args if arg in self.moving]

        return walk(top, into=onward)

    def rule(self, tops: list[Expr], bottom: Expr | None) -> str:
        """The rule that crosses from these nodes to a waypoint, or to all that are next."""
        crossed = []
        for top in tops:
            reached = {bottom} if bottom else {self.x, *self.sources} - {top}
            for part in self.stretch(top):
                inner = part is top or part not in self.sources
                if inner and part is not self.x and not reached.isdisjoint(part.args):
                    reached.add(part)
                    crossed.append(part)
        through = [top for top in tops if top in self.sources]
        return wording.chain_rule(through, wording.derivative_of(crossed, self.moving))


def _unnamed_waypoints(nodes: list[Expr]) -> list[Expr]:
    """The activations, and the affine scores that enter something other than a sum."""
    scores: set[Expr] = set()
    found = []
    for node in nodes:
        if node.op in ("matmul", "einsum") or (node.op in _AFFINE and scores & set(node.args)):
            scores.add(node)
        elif node.op in FUNCTIONS or node.op in ("softmax", "log_softmax", "logsumexp", "norm"):
            found += [arg for arg in node.args if arg in scores and arg.shape]
        found += [node] * (node.op in _ACTIVATIONS)
    bodies = {node.args[0] for node in nodes if node.op == "named"}
    return [node for node in found if node not in bodies and node is not nodes[-1]]


def _by_terms(request: Expr, result: Expr, engine: Engine) -> Iterator[Line]:
    """Splits a function of several scalars, such as a loss and a penalty, and tells each."""
    f, x = request.args
    leaves = _scalar_leaves(f, x)
    stories = [_Story(arrays.grad(leaf, x), engine) for leaf in leaves]
    waypoints = [node.name for story in stories for node in story.sources]
    if len(leaves) < 2 or len(set(waypoints)) < len(waypoints):
        yield from _by_adjoints(_Story(request, engine), result, engine)
        return
    slopes = _slopes(f, x, leaves, engine)
    split = add(*(mul(slope, arrays.grad(leaf, x)) for leaf, slope in slopes.items()))
    constant = not any(x in walk(slope) for slope in slopes.values())
    outer = [
        part for part in walk(f, into=lambda p: () if p in leaves else p.args) if part not in leaves
    ]
    moving = set(path(f, x))
    derivative = wording.derivative_of([part for part in outer if part in moving], moving)
    yield Line("Linearity" if constant else wording.chain_rule([], derivative), request, split)
    for leaf, story in zip(leaves, stories, strict=True):
        own = story.shown(engine.resolved(arrays.grad(leaf, x)))
        yield from _by_adjoints(story, own, engine, brief=True)
    yield Line("Collect the terms", request, result)


def _scalar_leaves(f: Expr, x: Expr) -> list[Expr]:
    """The scalars, made from arrays, of which `f` is an elementwise function."""
    moving = set(path(f, x))

    def onward(part: Expr) -> list[Expr]:
        inside = (part.op in FUNCTIONS or part is f) and not any(arg.shape for arg in part.args)
        return [arg for arg in part.args if arg in moving] if inside else []

    found = [part for part in walk(f, into=onward) if not onward(part)]
    return (
        []
        if x in found or f in found or any(p in walk(*q.args) for p in found for q in found)
        else found
    )


def _slopes(f: Expr, x: Expr, leaves: list[Expr], engine: Engine) -> dict[Expr, Expr]:
    found = {}

    def settle(node: Expr, adjoint: Expr) -> Expr:
        if node in leaves:
            found[node] = engine.polish(adjoint)
        return ZERO if node in leaves else adjoint

    reverse(f, x, settle=settle)
    return {leaf: found[leaf] for leaf in leaves}


def _by_adjoints(
    story: _Story, result: Expr, engine: Engine, brief: bool = False
) -> Iterator[Line]:
    yield from story.recognitions()
    f, x = story.f, story.x
    stops = [*reversed(story.sources), x]
    arriving: dict[Expr, Expr] = {}

    def settle(node: Expr, adjoint: Expr) -> Expr:
        arriving[node] = adjoint
        return arrays.grad(f, node) if node in story.sources else adjoint

    reverse(f, x, settle=settle)
    for stop in stops:
        tops = [
            top for top in (f, *story.sources) if top is not stop and stop in story.stretch(top)
        ]
        rule, left = story.rule(tops, stop), arrays.grad(f, stop)
        final = result if stop is x else story.polished(story.record.adjoints[story.sources[stop]])
        chained = tops != [f]
        found = arriving.get(stop, ZERO)
        middle = story.polished(found) if chained else _plain(found)
        ruler = engine.vocabulary.ruler
        if len(stops) > _BRIEF + 1 - brief or (
            not chained and ruler(middle) > 3 * ruler(final) + 30
        ):
            yield Line(rule, left, final, simplifies=True)
        elif _reads_alike(middle, final):
            yield Line(rule, left, final)
        else:
            yield Line(rule, left, middle)
            yield Line("Substitute and simplify" if chained else "Simplify", left, final, True)


def _plain(expr: Expr) -> Expr:
    """As the rules gave it, with a scalar that all terms share taken out."""
    from gradproof._calculus.entrywise import common_factor

    scalar = hoist(common_factor(terms(expr)))[0] if terms(expr) and expr.shape else mul()
    return mul(scalar, add(*(mul(term, 1 / scalar) for term in terms(expr))))


def _reads_alike(a: Expr, b: Expr) -> bool:
    from gradproof._printing.text import text

    return sorted(text(a)) == sorted(text(b))


def _by_differentials(request: Expr, result: Expr, engine: Engine) -> Iterator[Line]:
    inner, x = request.args
    story = _Story(request, engine, unnamed=inner.op != "grad")
    namer = engine.namer
    f = story.f
    if inner.op == "grad":
        f = namer.define(engine.presented(engine.resolved(inner)), "g" if inner.ndim < 2 else "G")
        yield Line("Differentiate the gradient", request, arrays.grad(f, x))
    domain = Domain.SYMMETRIC if x.domain.is_symmetric else Domain.REAL
    direction = symbol(namer.fresh(f"d{x.name}"), x.shape, domain)
    lines = []

    def differential_of(node: Expr) -> Expr:
        name = node.name if node.op == "named" else "f"
        return namer.define(_along(arrays.grad(node, x), direction), f"d{name}")

    def settle(node: Expr, change: Expr) -> Expr:
        if node not in story.sources:
            return change
        rule = story.rule([node], None).replace("Chain rule through", "Differential of")
        lines.append(Line(rule, differential_of(node), story.polished(change)))
        return differential_of(node)

    change = story.polished(differential(story.f, x, direction, settle))
    yield from story.recognitions()
    yield from lines
    whole = story.polished(differential(story.f, x, direction))
    yield Line("Take the differential", differential_of(f), change)
    if lines:
        yield Line("Substitute and simplify", differential_of(f), whole, True)
    yield Line(f"Read off the factor of {direction.name}", request, result)


def _along(derivative: Expr, direction: Expr) -> Expr:
    if direction.ndim < 2:
        return derivative @ direction if direction.shape else derivative * direction
    letters = ascii_lowercase[: derivative.ndim]
    kept = len(letters) - direction.ndim
    return arrays.einsum(f"{letters},{letters[kept:]}->{letters[:kept]}", derivative, direction)
