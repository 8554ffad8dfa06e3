"""Claims about optima and curvature, and those that hold up to a constant or a factor."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from itertools import dropwhile
from operator import add

import numpy as np

from gradproof._calculus import build
from gradproof._checking.diagnosis.factors import factors
from gradproof._expression.claims import (
    Comparison,
    Curvature,
    Optimiser,
    Optimum,
    Problem,
    Relation,
)
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, size, size_names, symbol, symbols, walk
from gradproof._notes.reading import derivatives, tensors
from gradproof._notes.reading.choices import Choices
from gradproof._notes.reading.closing import close
from gradproof._notes.reading.context import Assumed, Caveat, Frame
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.reading.tensors import Tensor
from gradproof._notes.scope import facts, probability, prose, terms
from gradproof._notes.scope.history import Scope
from gradproof._notes.scope.questions import Question
from gradproof._notes.scope.standard import WEIGHTS, standard_word
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Add, Big, Binary, Call, Derivative, Name, Negative, Node
from gradproof._refute.guesses import Samples

OPTIMA = ("argmin", "argmax", "min", "max")
_SAID = 4  # statements before a step that may name its variable
_DATA = ("X", "Y", "y", "t", "n", "N")  # in which nothing is up to a constant
_ZERO = tree.Number(Fraction(0))


@dataclass(frozen=True, eq=False)
class Change(Derivative):
    """How a scalar changes when its variables move, in any direction."""

    may_be_scaled: bool = False  # by a positive factor, against the other side


def change(node: Change, frame: Frame) -> Tensor:
    value = replace(frame, order=frame.order + 1).value(node.operand)
    if value.form:
        raise MisfitError("what is known up to a constant is a scalar", certain=False)
    if len(node.variables) == 1:
        return derivatives.by_one(value, node.variables[0], frame, is_fixed=True)
    parts = []
    for number, each in enumerate(node.variables):
        slope = derivatives.by_one(value, each, frame, is_fixed=True)
        axes = {label: axis for label, axis in slope.axes.items() if label not in value.axes}
        step = tensors.array(frame.sizes, axes, lambda *n, at=number: symbol(f"step{at + 1}", n))
        parts.append(tensors.contracted(frame.sizes, [slope, step], axes))
    return reduce(lambda a, b: tensors.entrywise(add, a, b), parts)


def as_changes(
    left: Node, right: Node, question: Question, scope: Scope, choices: Choices, assumed: Assumed
) -> tuple[Node, Node] | None:
    """Sides that are equal just if these differ by a constant or a factor, or have one optimum."""
    if isinstance(left, Big) and isinstance(right, Big) and question.relation == "=":
        is_alike = list(map(terms.plain, left.variables)) == list(map(terms.plain, right.variables))
        if is_alike and left.variables and {left.operator, right.operator} <= {*OPTIMA[:2]}:
            if _constraints(left) != _constraints(right):
                raise UnclearError("its optima are under different constraints")
            assumed.doubts.append(Caveat("Different functions can have one optimum."))
            named = " and ".join(
                x for each in left.variables for x in scope.survey.alphabet.families(each)
            )
            assumed.premises.append(Caveat(f"only what shows {named} depends on it"))
            way = choices.choose("monotone", [("", 0), *_logarithms(left.body, right.body)])
            first = _log(left.body) if way in ("left", "both") else left.body
            first = first if left.operator == right.operator else Negative(first)
            second = _log(right.body) if way in ("right", "both") else right.body
            return Change(first, left.variables), Change(second, left.variables, may_be_scaled=True)
    is_proportion = question.relation == "propto"
    sides = (left, right) if is_proportion else _around_constant(left, right)
    rests = scope.without_constant(*sides), scope.without_constant(*sides[::-1])
    if not is_proportion and (rests == sides or question.relation != "="):
        return None
    lasts = (tree.terms(x)[-1] for x, rest in zip(sides, rests, strict=True) if x != rest)
    calls = [x for x in lasts if isinstance(x, Call) and x not in tree.walk(Add(rests))]
    stated = _not_shown(calls[0], rests[1]) if len(calls) == 1 else ()
    if calls and not stated:
        raise UnclearError(f"{calls[0].function.text} is not defined")
    if calls or sides != (left, right):
        assumed.doubts.append(Caveat("It is not sure that its last term is a constant."))
    left, right = rests
    options = [(stated, 0)] if stated else _variables(left, right, question, scope)
    index = None if stated else _free_index(left, right, question, scope)
    if index and (not options or not choices.either("constant in a name")):
        assumed.premises.append(Caveat(f"it is meant as a function of {index.text}"))
        assumed.varies_by_index = True
        gap = _log(Binary("/", left, right)) if is_proportion else Add((left, Negative(right)))
        return gap, terms.with_index(gap, index, replace(index, primes=index.primes + 1))
    if not options:
        raise UnclearError("it does not say in what its constant is constant")
    variables = choices.choose("constant in", options)
    named = " and ".join(scope.survey.alphabet.use(each).family for each in variables)
    assumed.premises.append(Caveat(f"it is meant as a function of {named}"))
    # What stays as a factor after a proportion may be a variable too.
    kept = right.factors if is_proportion and isinstance(right, tree.Product) else (right,)
    is_partial = len(options) > 1 and not all(
        _is_needed(x, variables, scope) for x in kept if terms.names(x)
    )
    if is_partial or (is_proportion and _is_over_an_index(question.head, scope)):
        assumed.liberties.append(Caveat(f"it is meant as a function of {named} alone"))
    if is_proportion and not choices.either("up to a constant"):
        ratio = Change(_log(Binary("/", left, right)), variables)
        return ratio, _ZERO
    return Change(left, variables), Change(right, variables, may_be_scaled=is_proportion)


def _constraints(goal: Big) -> set[Node]:
    return {
        terms.plain(each)
        for each in goal.conditions
        if not (isinstance(each, tree.Relation) and isinstance(each.operands[-1], tree.Space))
    }


def _is_over_an_index(head: Node | None, scope: Scope) -> bool:
    """As `r_k` and `p(y = k | x)` are, which are normalised over k."""
    if isinstance(head, Call) and isinstance(head.arguments[0], tree.Relation):
        head = head.arguments[0].operands[-1]
    return isinstance(head, Name) and any(map(scope.survey.alphabet.index, terms.names(head)))


def _free_index(left: Node, right: Node, question: Question, scope: Scope) -> Name | None:
    """The last that both sides and the head of their chain have, as the k of `r_{ik}`."""
    sides = left, right, question.head or left
    letters = (each for each in terms.names(right) if scope.survey.alphabet.index(each))
    free = [x for x in letters if all(terms.with_index(side, x, _ZERO) != side for side in sides)]
    return max(free, key=lambda each: each.text) if free else None


def _log(node: Node) -> Node:
    return Call(Name("ln"), (node,), certain=True)


def _is_power_of_norms(node: Node) -> bool:
    match node:
        case tree.Power(base, exponent):
            return tree.literal(exponent) is not None and _is_power_of_norms(base)
        case tree.Product() | Binary("/" | "cdot"):
            return all(map(_is_power_of_norms, tree.children(node)))
    return isinstance(node, tree.Number) or (isinstance(node, tree.Bars) and node.double)


def _logarithms(left: Node, right: Node) -> list[tuple[str, int]]:
    if _is_power_of_norms(left) and _is_power_of_norms(right):
        return [("both", 0)]
    first, second = (
        sum(
            isinstance(x, Call) and standard_word(x.function) in ("log", "ln")
            for x in tree.walk(side)
        )
        - sum(isinstance(x, Call) and standard_word(x.function) == "exp" for x in tree.walk(side))
        - sum(isinstance(x, Big) and x.operator == "prod" for x in tree.walk(side))
        for side in (left, right)
    )
    return [("left" if first < second else "right", 0)] if first != second else []


def _around_constant(left: Node, right: Node) -> tuple[Node, Node]:
    """The a and b + C of `exp(-a / 2) = exp(-(b + C) / 2)`, if the sides differ only so."""
    pair = left, right
    while not isinstance(right, Add):
        is_exp = isinstance(right, Call) and standard_word(right.function) == "exp"
        is_scaled = isinstance(right, Negative | tree.Product | Binary)
        if not (is_exp or is_scaled) or not (inner := terms.only_difference(left, right)):
            return pair
        left, right = inner
    return left, right


def _not_shown(constant: Node, side: Node) -> tuple[Name, ...]:
    """The `x_1` of the side, if its constant is written as `C(x_0, x_2)`."""
    shown = [terms.plain(x) for x in terms.operands(constant) if isinstance(x, Name)]
    letters = {x.text for x in terms.names(*shown)[:1]}
    alike = {terms.plain(x): x for x in terms.values(side) if getattr(x, "text", "") in letters}
    return tuple(x for key, x in alike.items() if key not in shown and isinstance(x, Name))


def _variables(
    left: Node, right: Node, question: Question, scope: Scope
) -> list[tuple[tuple[Name, ...], int]]:
    """Those of the function at the head of the chain, or else each name that both sides have."""
    alphabet = scope.survey.alphabet
    shared = [
        {x.lower() for x in scope.reached(alphabet.use(x).family for x in terms.names(side))}
        for side in (left, right)
    ]

    def usable(nodes: Sequence[Node]) -> list[Name]:
        found = {terms.plain(x): x for x in nodes if isinstance(x, Name) and not alphabet.index(x)}
        return [
            each
            for each in found.values()
            if all(alphabet.use(each).family.lower() in names for names in shared)
            if (each.text not in (*scope.survey.sizes, "pi", "e", "I") and not standard_word(each))
            or each.text == "sigma"
        ]

    is_likelihood = prose.is_likelihood(scope.survey.sentence(question.position))
    heads = list(facts.leaves(question.head or left))
    if len(heads) == 1 and isinstance(call := heads[0], Call):
        own = probability.density(call)
        stated = own.subjects if probability.is_density(call) else call.arguments
        groups = [usable([*map(probability.variable, stated)]), usable(own.parameters)]
        if is_likelihood and probability.is_density(call):
            groups = [usable([*own.given, *own.parameters])]
        if found := [(tuple(each), 0) for each in groups if each]:
            return found
    inside = (x for part in facts.leaves(right) for x in (*terms.values(part), *terms.names(part)))
    names = usable(list(inside))
    before = scope.survey.passages[max(0, question.position - _SAID) : question.position]
    after_cue = dropwhile(lambda x: not prose.FUNCTION_OF.search(x.lead[-1][-24:]), before)
    said = [x.trees[0] for x in after_cue if len(x.trees) == 1]
    if stated := tuple(usable(said)):
        return [(stated, 0)]
    # Beside weights, lambda scales a penalty, and is no rate.
    data = {*_DATA, *["x"] * is_likelihood, *["lambda"] * any(x.text in WEIGHTS for x in names)}
    likely = [x for x in names if x.text in scope.survey.variables or x.text not in data]
    return [((each,), 0) for each in likely or names]


def _is_needed(node: Node, variables: Sequence[Name], scope: Scope) -> bool:
    """Whether each term depends on the variables. If one does not, they may be the wrong ones."""
    families = scope.survey.alphabet.families
    wanted = {family for each in variables for family in families(each)}

    def depends(part: Node) -> bool:
        mentioned = (family for each in terms.names(part) for family in families(each))
        return not wanted.isdisjoint(scope.reached(mentioned))

    if isinstance(node, Add):
        return all(_is_needed(each, variables, scope) for each in node.terms)
    parts = [each for each in terms.operands(node) if depends(each)]
    is_linear = isinstance(node, Negative | Big | tree.Product | Binary) or (
        isinstance(node, Call) and standard_word(node.function) == "exp"
    )
    return (
        _is_needed(parts[0], variables, scope) if is_linear and len(parts) == 1 else depends(node)
    )


def scales(claim: Comparison, fixed: Sequence[Expr] = ()) -> Iterator[Expr]:
    """Guesses at a factor, free of the `fixed` symbols, that takes the right side to the left."""
    scalars = [x for x in symbols(*claim.exprs) if not x.shape and x not in fixed]
    pool = [*map(size, size_names(*claim.exprs)), *scalars]
    with np.errstate(all="ignore"):
        values = Samples(claim.left, claim.right).values([*claim.exprs, *pool])
        found = list(factors(values[claim.left], values[claim.right], {x: values[x] for x in pool}))
    yield from found


def scaled(claim: Comparison, frame: Frame) -> Comparison:
    """With the positive factor, if there is one, that may make it true."""
    variables = [part.args[1] for part in walk(*claim.exprs) if part.op == "grad"]
    unsigned = [
        each.symbol(frame.sizes)
        for each in frame.symbols.arrays.values()
        if each.name
        if each.slope
        or each.is_moving
        or each.domain is Domain.SIGN
        or (each.depends and not each.term)
    ]
    for factor in scales(claim, [*symbols(*variables), *unsigned]):
        coefficient, powers = build.factors(factor)
        if coefficient > 0:
            odd = [x.name for x, power in powers.items() if x.op == "symbol" and power % 2]
            frame.assumed.premises += [Caveat(f"{name} > 0") for name in odd]
            return replace(claim, right=factor * claim.right)
    return claim


def optimum(
    goal: Big, relation: Relation, other: Node, question: Question, frame: Frame
) -> Optimiser | Optimum:
    is_point = goal.operator.startswith("arg")
    listed = other.items if isinstance(other, tree.Listing) and is_point else (other,)
    if not goal.variables or (
        is_point and (relation != "==" or len(listed) != len(goal.variables))
    ):
        raise UnclearError("this claim about an optimum is not understood")
    f = frame.value(goal.body)
    xs, values = ([*map(frame.value, each)] for each in (goal.variables, listed))
    if f.axes or any(each.indices for each in (*xs, *values)) or (values[0].form and not is_point):
        raise MisfitError("an objective is a scalar", certain=False)
    for x, point in zip(xs, values, strict=True) if is_point else ():
        if x.form != point.form and not tensors.is_zero(point):
            raise MisfitError(f"the variable is {x}, and its value is {point}")
        tensors.shared_axes([x, point])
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
        frame.assumed.doubts.append(Caveat("The optimum may be under constraints."))
        frame.assumed.liberties += [] if is_point else [Caveat("it has no constraints")]
    close(frame.context)
    objective = f.build().array
    variables, points = (
        tuple(tensors.plain(frame.sizes, x) for x in each) for each in (xs, values)
    )
    if any(x.op != "symbol" or x not in walk(objective) or x in walk(*points) for x in variables):
        raise UnclearError("the objective is not shown as a function of its variable")
    problem = Problem(objective, variables, (), 1 if goal.operator.endswith("min") else -1)
    if is_point:
        return Optimiser(problem, points)
    assert relation in ("==", "<=", ">=")
    return Optimum(problem, relation, points[0])


def curvature(function: Node, kind: str, listed: Node, frame: Frame) -> Curvature:
    f = frame.value(function)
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
    return Curvature(objective, "convex" if kind == "convex" else "concave", variables)
