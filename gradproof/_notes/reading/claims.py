"""One reading of a step, as a claim for the engine."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import mul

from gradproof._errors import InputError
from gradproof._expression.claims import (
    MIRRORED,
    Comparison,
    Relation,
    WellShaped,
    bare,
    given,
)
from gradproof._expression.nodes import Expr, symbol, symbols
from gradproof._indexed.labelled import Label
from gradproof._notes.reading import arithmetic, branches, noise, optima, ranges, tensors
from gradproof._notes.reading.assumptions import assumed, index_cases
from gradproof._notes.reading.choices import Choices
from gradproof._notes.reading.closing import close
from gradproof._notes.reading.context import Array, Caveat, Context, Frame
from gradproof._notes.reading.differentials import (
    names_gradients,
    with_differentials,
    with_gradients,
)
from gradproof._notes.reading.evaluate import evaluate
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.reading.outline import Outline
from gradproof._notes.reading.routes import DEFINED, Route, unknown_in
from gradproof._notes.reading.sides import side_tree
from gradproof._notes.reading.sizes import Axis
from gradproof._notes.reading.tensors import Index, Tensor
from gradproof._notes.scope import markov
from gradproof._notes.scope.history import Scope
from gradproof._notes.scope.questions import Question, Stance
from gradproof._notes.scope.shapes import COLUMN, MATRIX, ROW
from gradproof._notes.syntax.tree import Big, Node

_RELATIONS: dict[str, Relation] = {
    "=": "==",
    "propto": "==",
    "<": "<",
    ">": ">",
    "<=": "<=",
    ">=": ">=",
    "preceq": "<=",
    "succeq": ">=",
}
_ORDERS = [written for written, relation in _RELATIONS.items() if relation != "=="]


@dataclass(frozen=True)
class Read:
    """`claim` is None when the reading failed, and `failure` says why."""

    question: Question
    route: Route
    context: Context
    claim: WellShaped | None = None
    failure: MisfitError | UnclearError | None = None
    labels: tuple[Label, ...] = ()  # of the axes of both sides
    indices: tuple[tuple[Index, ...], tuple[Index, ...]] = ((), ())  # free in each side
    square: tuple[Array, ...] = ()  # matrices that the left side alone makes square

    @property
    def cost(self) -> int:
        return self.context.choices.cost

    @property
    def scope(self) -> Scope:
        return self.context.scope

    @cached_property
    def sides(self) -> tuple[Expr, Expr]:
        assert self.claim is not None
        exprs = bare(self.claim).exprs
        return exprs[0], exprs[-1]

    @cached_property
    def arrays(self) -> list[Array]:
        """Those that the claim has."""
        used = {each.name for each in symbols(*self.claim.exprs)} if self.claim else set()
        return [each for each in self.context.symbols.arrays.values() if each.name in used]


def read_step(question: Question, scope: Scope, choices: Choices, route: Route = DEFINED) -> Read:
    read = Read(question, route, Context(Outline((), scope), choices, evaluate))
    try:
        read = _read(read)
    except (MisfitError, UnclearError) as failure:
        read = replace(read, failure=failure.with_traceback(None))
    except InputError as error:
        read = replace(read, failure=UnclearError(error.cause))
    choices.idle = _idle(read)
    return read


def _idle(read: Read) -> set[Hashable]:
    """The shapes that it is no use to change.

    Those outside a part that is ill-shaped do not mend it. And what is false of scalars is false of
    vectors, unless a scalar's letter has other arrays of which it could then be a part.
    """
    choices, found = read.context.choices, read.context.symbols
    if isinstance(read.failure, MisfitError):
        inside = {*choices.log[read.failure.since or 0 :]}
        return {("form", key) for key in found.forms if ("form", key) not in inside}
    letters = [each.use.name.text.lower() for each in found.arrays.values() if not each.slope]
    cases = {each.use.name.text for each in found.arrays.values()}
    families = [family for family, _ in found.arrays]
    is_apart = len(cases) == len({*letters}) and len(families) == len({*families})
    if read.claim is None or choices.cost or read.context.assumed.liberties or not is_apart:
        return set()
    return {("form", key) for key, form in found.forms.items() if not form}


def _read(read: Read) -> Read:
    question, context, scope = read.question, read.context, read.scope
    if letter := scope.remembered("two forms", lambda: _in_two_forms(question, scope)):
        raise UnclearError(f"it has two forms of the letter {letter}, which are read as one")
    context.outline = _outline(read)
    left, right, *_ = context.outline.trees
    frame, tests = assumed(question, Frame(context))
    if question.relation in ("convex", "concave"):
        return replace(read, claim=optima.curvature(left, question.relation, right, frame))
    relation = _RELATIONS[question.relation]
    goals = [isinstance(x, Big) and x.operator in optima.OPTIMA for x in (left, right)]
    goal, other = (left, right) if goals[0] else (right, left)
    is_optimum = goals[0] != goals[1] and not read.route.assumptions
    if is_optimum and isinstance(goal, Big) and not any(map(frame.alphabet.index, goal.variables)):
        relation = relation if goals[0] else MIRRORED[relation]
        claim = optima.optimum(goal, relation, other, question, frame)
        return replace(read, claim=claim, labels=(ROW, COLUMN)[: claim.exprs[-1].ndim])
    return _comparison(read, tests, frame)


def _outline(read: Read) -> Outline:
    """Of the sides as the route leaves them, and then of the sides of what it assumes."""
    question, route, context, scope = read.question, read.route, read.context, read.scope
    choices, alphabet = context.choices, scope.survey.alphabet
    written = [
        side_tree(x, scope, choices, context.assumed) for x in (question.left, question.right)
    ]

    as_gradients = names_gradients(written, scope) and choices.either("d names a gradient")
    if as_gradients:
        context.assumed.premises.append(Caveat("dX is the gradient of the loss by X"))
        context.assumed.doubts.append(Caveat("The name of a gradient may leave out a factor."))

    def prepared() -> tuple[object, list[Node], list[Node]]:
        trees = route.sides(written, question.relation, alphabet)
        trees = with_gradients(trees) if as_gradients else with_differentials(trees, scope)
        if route.assumptions and question.hidden:
            trees[0] = unknown_in(trees[0], route.assumptions[0], scope) or trees[0]
        trees += [x for each in route.assumptions for x in (each.left, each.right)]
        trees = ranges.with_fixed_indices(trees, alphabet)
        peeled = ranges.in_one_range(trees)
        return (written, route), trees, trees if peeled == trees else peeled

    _, trees, peeled = scope.remembered(
        ("sides", id(route), as_gradients, *map(id, written)), prepared
    )
    if peeled is not trees and (not ranges.may_stay_whole(trees) or choices.either("peeled")):
        trees = peeled
    if states := scope.survey.states:
        wider = scope.remembered(("past", *trees), lambda: markov.with_past(trees, states))
        if wider != trees and choices.either("markov"):
            words = f"{' and '.join(sorted(states))} has the Markov property"
            context.assumed.premises.append(Caveat(words))
            trees = wider
    if changes := optima.as_changes(trees[0], trees[1], question, scope, choices, context.assumed):
        trees = [*changes, *trees[2:]]
    is_stated, is_inequality = question.stance is Stance.STATED, question.relation in _ORDERS
    made = Outline(tuple(trees), scope, route.unfolding, question.hidden, is_stated, is_inequality)
    return scope.remembered(("outline", id(route), question.hidden, made.trees), lambda: made)


def _comparison(read: Read, tests: list[Tensor], frame: Frame) -> Read:
    """`tests` say in which entries it is claimed."""
    question, context = read.question, read.context
    sides, firsts = context.outline.trees, context.symbols.firsts
    before = len(firsts)
    left = frame.value(sides[0])
    between, square = len(firsts), tuple(filter(_is_square, context.symbols.arrays.values()))
    right = frame.value(sides[1])
    if (before < between) != (between < len(firsts)):
        context.assumed.doubts.append(Caveat("An entry 0 may be the constant 1."))
    indices = tuple(left.indices), tuple(right.indices)
    left, right = _aligned(left, right, question.relation, frame)
    tests += filter(None, [branches.covered(each, frame) for each in sides[:2]])
    for test in (*tests, *index_cases(question, [*left.indices, *right.indices], frame)):
        left, right = branches.restricted(left, test), branches.restricted(right, test)
    links = [(left, question.relation, right)]
    for fact, first, second in zip(read.route.assumptions, sides[2::2], sides[3::2], strict=True):
        pair = _aligned(frame.value(first), frame.value(second), fact.relation, frame)
        links.append((pair[0], fact.relation, pair[1]))
    orders = [_axes(first, second) for first, _, second in links]
    close(context)
    claim, *others = (
        Comparison(
            _arranged(first, axes, frame), _RELATIONS[relation], _arranged(second, axes, frame)
        )
        for (first, relation, second), axes in zip(links, orders, strict=True)
    )
    if getattr(sides[1], "may_be_scaled", False):
        claim = optima.scaled(claim, frame)
    whole = (
        given([claim], others[0])
        if read.route.solves
        else given([*others, *noise.independence(context)], claim)
    )
    return replace(read, claim=whole, labels=tuple(orders[0]), indices=indices, square=square)


def _axes(left: Tensor, right: Tensor) -> dict[Label, Axis]:
    shared = tensors.shared_axes([left, right])
    order: list[Label] = [*left.indices, *right.indices, *MATRIX]
    return {label: shared[label] for label in order if label in shared}


def _is_square(array: Array) -> bool:
    """Indices are matched last, so any `A_ij` but a sample's entry may turn out square."""
    is_by_entries = array.use.depth == 2 and array.use.name.text.lower() not in ("x", "y")
    return len(array.axes) == 2 and (is_by_entries or array.axes[0].root is array.axes[1].root)


def _in_two_forms(question: Question, scope: Scope) -> str | None:
    latex = scope.survey.passages[question.position].latex
    written = latex[question.left.start : question.right.end]
    variants = re.findall(r"\\var([a-z]+)", written)
    return next((each for each in variants if re.search(rf"\\{each}(?![a-z])", written)), None)


def _arranged(x: Tensor, axes: dict[Label, Axis], frame: Frame) -> Expr:
    built = x.build()
    return built.array if x.literal else built.arranged(tensors.extents(frame.sizes, axes))


def _aligned(left: Tensor, right: Tensor, relation: str, frame: Frame) -> tuple[Tensor, Tensor]:
    """The sides in one shape. Only 0 stands for an array of any shape."""
    if relation in _ORDERS and MATRIX in (left.form, right.form):
        return _quadratic_forms(left, right, frame)
    cause = f"the left side is {left}, and the right side is {right}"
    if left.form == right.form:
        for first, second in ((left.axes[each], right.axes[each]) for each in left.form):
            if not first.match(second):
                raise MisfitError(cause, first.surely_differs(second))
    if left.form == right.form or any(map(tensors.is_zero, (left, right))):
        return left, right
    if relation in _ORDERS and (left.literal or right.literal):
        return left, right
    if len(left.form) == len(right.form):
        if frame.assumed.layouts:  # another reading has the other layout
            raise MisfitError(cause)
        frame.context.take_liberty(cause, "rows and columns are not told apart")
        return left, tensors.transposed(right)
    if left.form and right.form:
        raise MisfitError(cause)
    small, large = (left, right) if right.form else (right, left)
    if small.literal and large.form == MATRIX:
        frame.context.take_liberty(cause, "a scalar stands for a multiple of the identity")
        small = tensors.entrywise(mul, small, tensors.identity(frame.sizes, large.axes[ROW]))
    else:
        frame.context.take_liberty(cause, "a scalar stands for every entry")
    return (small, large) if right.form else (large, small)


def _quadratic_forms(left: Tensor, right: Tensor, frame: Frame) -> tuple[Tensor, Tensor]:
    """An order between matrices is that of their quadratic forms."""
    frame.assumed.doubts.append(Caveat("An order between matrices has several meanings."))
    frame.assumed.premises.append(Caveat("the order is that of positive semidefinite matrices"))
    axis = (left if left.form == MATRIX else right).axes[ROW]
    v = tensors.array(frame.sizes, {ROW: axis}, lambda n: symbol("direction", (n,)))

    def form(x: Tensor) -> Tensor:
        if x.form != MATRIX and not tensors.is_zero(x):
            raise MisfitError("a matrix is compared with something else", certain=False)
        return arithmetic.chained([tensors.transposed(v), x, v], frame) if x.form else x

    return form(left), form(right)
