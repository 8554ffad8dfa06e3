"""One reading of a step, as a claim for the engine."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from operator import mul

from gradproof._errors import InputError
from gradproof._expression.claims import (
    Comparison,
    Curvature,
    Relation,
    WellShaped,
    minimiser,
)
from gradproof._expression.nodes import Expr, symbol, walk
from gradproof._indexed.labelled import Label
from gradproof._notes.reading import arithmetic, branches, tensors
from gradproof._notes.reading.assumptions import assumed, index_cases
from gradproof._notes.reading.choices import Choices
from gradproof._notes.reading.closing import close
from gradproof._notes.reading.context import Array, Caveat, Context, Frame
from gradproof._notes.reading.evaluate import evaluate
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.reading.sides import side_value
from gradproof._notes.reading.sizes import Axis
from gradproof._notes.reading.tensors import Index, Tensor
from gradproof._notes.scope import prose
from gradproof._notes.scope.calls import settled
from gradproof._notes.scope.history import Scope
from gradproof._notes.scope.questions import Question, Stance, side_of
from gradproof._notes.scope.shapes import MATRIX, ROW
from gradproof._notes.syntax import Side, tree
from gradproof._notes.syntax.tree import Big, Name

_RELATIONS: dict[str, Relation] = {
    "=": "==",
    "<=": "<=",
    ">=": ">=",
    "preceq": "<=",
    "succeq": ">=",
}
_OPTIMA = ("argmin", "argmax", "min", "max")


@dataclass(frozen=True)
class Read:
    """`claim` is None when the reading failed, and `failure` says why."""

    context: Context
    claim: WellShaped | None = None
    failure: MisfitError | UnclearError | None = None
    labels: tuple[Label, ...] = ()  # of the axes of both sides
    indices: tuple[tuple[Index, ...], tuple[Index, ...]] = ((), ())  # free in each side
    square: tuple[Array, ...] = ()  # matrices that the left side alone makes square

    @property
    def cost(self) -> int:
        return self.context.choices.cost


def read_step(question: Question, scope: Scope, choices: Choices) -> Read:
    context = Context(scope, choices, evaluate, question.hidden)
    context.has_euler = any(
        isinstance(n, tree.Power)
        and n.base == Name("e")
        and not isinstance(n.exponent, tree.Number)
        for n in question.nodes
    )
    context.is_stated = question.stance is Stance.STATED
    kinds = {node.nabla for node in question.nodes if isinstance(node, tree.Derivative)}
    context.derivatives = "partial" if False in kinds else "total" if kinds else ""
    try:
        return _read(question, Frame(context))
    except (MisfitError, UnclearError) as failure:
        return Read(context, failure=failure)
    except InputError as error:
        return Read(context, failure=UnclearError(error.cause))


def _read(question: Question, frame: Frame) -> Read:
    if frame.scope.remembered("differentials", lambda: _has_differentials(question, frame.scope)):
        raise UnclearError("differentials and expectations are not checked")
    if letter := frame.scope.remembered("two forms", lambda: _in_two_forms(question, frame.scope)):
        raise UnclearError(f"it has two forms of the letter {letter}, which are read as one")
    frame, tests = assumed(question, frame)
    if question.relation in ("convex", "concave"):
        return _curvature(question, frame)
    sides = question.left, question.right
    first, second = map(_optimum, sides)
    if first and second and replace(first, body=second.body) == second:
        frame.context.doubts.append(Caveat("Different functions can have one optimum."))
        sides = frame.scope.remembered(
            "bodies", lambda: (side_of(first.body), side_of(second.body))
        )
    elif goal := first or second:
        return _minimiser(goal, sides[bool(first)], question, frame)
    return _comparison(sides, tests, question, frame)


def _comparison(
    sides: tuple[Side, Side], tests: list[Tensor], question: Question, frame: Frame
) -> Read:
    """`tests` say in which entries it is claimed."""
    context = frame.context
    before = len(context.firsts)
    left = side_value(sides[0], frame)
    between, square = len(context.firsts), tuple(filter(_is_square, context.arrays.values()))
    right = side_value(sides[1], frame)
    if (before < between) != (between < len(context.firsts)):
        context.doubts.append(Caveat("An entry 0 may be the constant 1.", "claim"))
    indices = tuple(left.indices), tuple(right.indices)
    left, right = _aligned(left, right, question, frame)
    cases = [settled(side.tree, frame.scope) for side in sides if isinstance(side.tree, tree.Cases)]
    tests += filter(None, [branches.covered(each, frame) for each in cases])
    for test in (*tests, *index_cases(question, [*left.indices, *right.indices], frame)):
        left, right = branches.restricted(left, test), branches.restricted(right, test)
    shared = tensors.shared_axes([left, right])
    order: list[Label] = [*left.indices, *right.indices, *MATRIX]
    axes = {label: shared[label] for label in order if label in shared}
    close(context)
    first, second = (_arranged(each, axes, frame) for each in (left, right))
    claim = Comparison(first, _RELATIONS[question.relation], second)
    return Read(context, claim, None, tuple(axes), indices, square)


def _is_square(array: Array) -> bool:
    """Indices are matched last, so any `A_ij` but a sample's entry may turn out square."""
    is_by_entries = array.use.depth == 2 and array.use.name.text.lower() not in ("x", "y")
    return len(array.axes) == 2 and (is_by_entries or array.axes[0].root is array.axes[1].root)


def _has_differentials(question: Question, scope: Scope) -> bool:
    """Whether a bare d, delta, Delta or E stands before something on both sides."""

    def signs(side: Side) -> set[str]:
        nodes = list(tree.walk(side.tree))
        before = [
            each for node in nodes if isinstance(node, tree.Product) for each in node.factors[:-1]
        ]
        before += [node.function for node in nodes if isinstance(node, tree.Call)]
        return {sign for sign in ("d", "delta", "Delta", "E") if Name(sign) in before}

    shared = signs(question.left) & signs(question.right)
    return any(not (scope.declarations(sign) or scope.definitions(sign)) for sign in shared)


def _in_two_forms(question: Question, scope: Scope) -> str | None:
    latex = scope.survey.passages[question.position].latex
    written = latex[question.left.start : question.right.end]
    variants = re.findall(r"\\var([a-z]+)", written)
    return next((each for each in variants if re.search(rf"\\{each}(?![a-z])", written)), None)


def _arranged(x: Tensor, axes: dict[Label, Axis], frame: Frame) -> Expr:
    built = x.build()
    return built.array if x.literal else built.arranged(tensors.extents(frame.sizes, axes))


def _aligned(
    left: Tensor, right: Tensor, question: Question, frame: Frame
) -> tuple[Tensor, Tensor]:
    """The sides in one shape. Only 0 stands for an array of any shape."""
    if question.relation != "=" and MATRIX in (left.form, right.form):
        return _quadratic_forms(left, right, frame)
    cause = f"the left side is {left}, and the right side is {right}"
    if left.form == right.form:
        for first, second in ((left.axes[each], right.axes[each]) for each in left.form):
            if not first.match(second):
                raise MisfitError(cause, first.surely_differs(second))
    if left.form == right.form or any(map(_is_zero, (left, right))):
        return left, right
    if question.relation != "=" and (left.literal or right.literal):
        return left, right
    if len(left.form) == len(right.form):
        if frame.context.layouts:  # another reading has the other layout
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


def _is_zero(x: Tensor) -> bool:
    return x.literal and x.build().array.value == 0


def _quadratic_forms(left: Tensor, right: Tensor, frame: Frame) -> tuple[Tensor, Tensor]:
    """An order between matrices is that of their quadratic forms."""
    frame.context.doubts.append(Caveat("An order between matrices has several meanings."))
    frame.context.premises.append(Caveat("the order is that of positive semidefinite matrices"))
    axis = (left if left.form == MATRIX else right).axes[ROW]
    v = tensors.array(frame.sizes, {ROW: axis}, lambda n: symbol("direction", (n,)))

    def form(x: Tensor) -> Tensor:
        if x.form != MATRIX and not _is_zero(x):
            raise MisfitError("a matrix is compared with something else", certain=False)
        return arithmetic.chained([tensors.transposed(v), x, v], frame) if x.form else x

    return form(left), form(right)


def _optimum(side: Side) -> Big | None:
    return side.tree if isinstance(side.tree, Big) and side.tree.operator in _OPTIMA else None


def _minimiser(goal: Big, other: Side, question: Question, frame: Frame) -> Read:
    if "arg" not in goal.operator or len(goal.variables) != 1 or question.relation != "=":
        raise UnclearError("only the optimiser of one variable is checked, and not a least value")
    f = frame.value(settled(goal.body, frame.scope))
    x, point = frame.value(goal.variables[0]), side_value(other, frame)
    if f.axes or x.indices or point.indices:
        raise MisfitError("an objective is a scalar", certain=False)
    if x.form != point.form and not _is_zero(point):
        raise MisfitError(f"the variable is {x}, and its value is {point}")
    axes = tensors.shared_axes([x, point])
    survey = frame.scope.survey
    later = survey.passages[question.position + 1 : question.position + 3]
    is_constrained = any(
        each.statement and each.statement.connective == "subject to" for each in later
    )
    if (
        goal.conditions
        or is_constrained
        or prose.CONSTRAINED.search(survey.words(question.position))
    ):
        frame.context.doubts.append(Caveat("The optimum may be under constraints."))
    close(frame.context)
    objective, variable = f.build().array, _arranged(x, axes, frame)
    value = _arranged(point, axes, frame)
    if variable.op != "symbol" or variable not in walk(objective) or variable in walk(value):
        raise UnclearError("the objective is not shown as a function of its variable")
    claim = minimiser(objective if goal.operator == "argmin" else -objective, variable, value)
    return Read(frame.context, claim, labels=tuple(axes))


def _curvature(question: Question, frame: Frame) -> Read:
    f = side_value(question.left, frame)
    listed = question.right.tree
    xs = [
        frame.value(each)
        for each in (listed.items if isinstance(listed, tree.Listing) else [listed])
    ]
    if f.form:
        raise MisfitError("a convex function is a scalar", certain=False)
    close(frame.context)
    objective, variables = f.build().array, tuple(x.build().array for x in xs)
    if any(each.op != "symbol" or each not in walk(objective) for each in variables):
        raise UnclearError("the function is not shown to depend on its variable")
    return Read(
        frame.context,
        Curvature(objective, "convex" if question.relation == "convex" else "concave", variables),
    )
