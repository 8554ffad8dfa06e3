"""What a reading takes from the rest of the document, and the sides that this leaves it with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from gradproof._notes.reading.outline import Unfolding
from gradproof._notes.scope import facts, probability, terms
from gradproof._notes.scope.facts import Fact
from gradproof._notes.scope.history import Scope
from gradproof._notes.scope.names import Alphabet, letter_of
from gradproof._notes.scope.standard import standard_word
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Big, Call, Derivative, Evaluated, Expectation, Name, Node


class Substitution(NamedTuple):
    fact: Fact
    pattern: Node  # of the terms that it replaces


@dataclass(frozen=True, eq=False)
class Route:
    unfolding: Unfolding = Unfolding.ALL
    substitutions: tuple[Substitution, ...] = ()
    assumptions: tuple[Fact, ...] = ()
    is_narrowed: bool = False  # it compares only the parts in which the sides differ
    solves: bool = False  # the step is assumed, and its one assumption is claimed

    @property
    def facts(self) -> list[Fact]:
        return [*(each.fact for each in self.substitutions), *self.assumptions]

    def sides(self, trees: Sequence[Node], relation: str, alphabet: Alphabet) -> list[Node]:
        found = tidied(trees)
        for each in self.substitutions:
            found = [substituted(x, each, alphabet) for x in found]
        if self.is_narrowed:
            found = narrowed(found[0], found[1], relation != "=") or found
        return found if self.unfolding is Unfolding.ALL else _with_arguments(tidied(found))


DEFINED = Route()


def unknown_in(name: Node, equation: Fact, scope: Scope) -> Node | None:
    """The name in an equation for which this one, such as `w^*`, is the solution."""
    if isinstance(name, tree.Power) and (base := unknown_in(name.base, equation, scope)):
        return replace(name, base=base)  # sigma^2
    if not isinstance(name, Name):
        return None
    use = scope.survey.alphabet.use
    families = {use(each).family for each in terms.names(equation.left, equation.right)}
    lower, upper = (
        tuple(x for x in scripts if isinstance(x, tree.Number) or scope.survey.alphabet.index(x))
        for scripts in (name.lower, name.upper)
    )
    options = [name, replace(name, accents=()), Name(name.text, name.font, (), lower, upper)]
    is_marked = {*name.accents} <= {"hat", "star"}
    return next((x for x in options[: 3 if is_marked else 1] if use(x).family in families), None)


def substituted(node: Node, substitution: Substitution, alphabet: Alphabet) -> Node:
    fact, pattern = substitution
    if type(node) is type(pattern) and facts.pattern(node, alphabet) == pattern:
        return facts.instance(fact, node, alphabet) or node
    if isinstance(node, Derivative) and not fact.defines:
        return node  # an equation holds at a point, and not around it
    if isinstance(node, Call) and probability.is_density(node) and not probability.is_normal(node):
        return node  # its arguments are names of variables
    if isinstance(node, Big) and terms.plain(fact.left) in map(terms.plain, node.variables):
        return node
    return terms.map_operands(node, lambda part: substituted(part, substitution, alphabet))


def tidied(trees: Sequence[Node]) -> list[Node]:
    return _with_one_subscript(_evaluated(trees))


def _evaluated(trees: Sequence[Node]) -> list[Node]:
    """`f|_{w = v}` as `f` at v. If all of a step is at v, a derivative by w becomes one by v."""
    found = list(trees)
    points = {x.at for each in found for x in terms.values(each) if isinstance(x, Evaluated)}
    if not points:
        return found

    def put_in(node: Node) -> Node:
        match node:
            case Evaluated(operand, (tree.Relation((Name() as name, value), ("=",)),)):
                has_derivative = any(isinstance(x, Derivative) for x in tree.walk(operand))
                if not has_derivative or (isinstance(value, Name) and len(points) == 1):
                    is_shown = name in tree.walk(operand)
                    return terms.with_index(operand, name, value) if is_shown else node
        return node

    return [terms.rewritten(each, put_in) for each in found]


def _with_one_subscript(trees: Sequence[Node]) -> list[Node]:
    """A bare E is under the one law that the step names."""
    laws = {x.under for each in trees for x in terms.values(each) if isinstance(x, Expectation)}
    if len(laws) != 2 or () not in laws:
        return list(trees)
    (under,) = laws - {()}

    def filled(node: Node) -> Node:
        return replace(node, under=under) if isinstance(node, Expectation) else node

    return [terms.rewritten(each, filled) for each in trees]


def _with_arguments(trees: Sequence[Node]) -> list[Node]:
    """`J` as `J(w)`, where the step has both."""
    parts = [part for each in trees for part in terms.values(each)]
    calls: dict[Node, set[Call]] = {}
    for part in parts:
        if isinstance(part, Call) and not probability.is_density(part):
            calls.setdefault(part.function, set()).add(part)
    single = {name: each.pop() for name, each in calls.items() if len(each) == 1 and name in parts}
    single = {
        name: call for name, call in single.items() if name not in terms.names(*call.arguments)
    }

    return [terms.replaced(each, single) for each in trees] if single else list(trees)


def narrowed(left: Node, right: Node, is_order: bool) -> list[Node] | None:
    """What is inside the last operator that both sides apply alike. If that is equal, they are.

    An order between the sides is kept only by sums, expectations and optima.
    """
    found = None
    while inner := terms.only_difference(left, right):
        is_monotone = isinstance(left, tree.Add | Expectation) or (
            isinstance(left, Big) and left.operator in ("sum", "int", "min", "max")
        )
        if is_order and not is_monotone:
            break
        is_operator = isinstance(left, Big | Expectation | Derivative | Evaluated) or (
            isinstance(left, Call) and standard_word(left.function) is None
        )
        indices = filter(letter_of, left.variables) if is_order and isinstance(left, Big) else ()
        left, right = inner
        for each in terms.names(*indices):  # an inequality is sooner proved for one term
            if each not in (*terms.values(left), *terms.values(right)):
                left, right = (
                    terms.with_index(x, each, replace(each, font=terms.FIXED))
                    for x in (left, right)
                )
        found = [left, right] if is_operator else found
    return found
