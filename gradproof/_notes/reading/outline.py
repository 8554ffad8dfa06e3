"""What is known of a whole step before any part of it is read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from gradproof._notes.scope import facts, probability, terms
from gradproof._notes.scope.calls import settled
from gradproof._notes.scope.history import ANYTHING, Definition, Scope, Standing
from gradproof._notes.scope.names import Use, word
from gradproof._notes.scope.standard import standard_word
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Big, Call, Derivative, Expectation, Name, Node

OUTCOME = Name("outcome")  # the variable of an expectation that names none


class Unfolding(Enum):
    """Which definitions a reading writes out. The other names are unknown."""

    NONE = auto()
    NEEDED = auto()  # those through which a variable acts on what is differentiated
    ALL = auto()


class Place(NamedTuple):
    node: Node
    under: frozenset[Name]  # the variables of the integrals and expectations around it


@dataclass(frozen=True, eq=False)
class Outline:
    trees: tuple[Node, ...]
    scope: Scope
    unfolding: Unfolding = Unfolding.ALL
    hidden: Definition | None = None  # the definition that the step itself makes
    is_stated: bool = False  # a hint calls the step a claim
    is_inequality: bool = False

    def unfolds(self, family: str) -> bool:
        if self.unfolding is Unfolding.NEEDED:
            is_function = any(x.parameters for x in self.scope.definitions(family)[:1])
            is_primed = is_function and any(
                x.primes and x.text == family for x in terms.names(*self.trees)
            )
            is_standard = is_function and standard_word(Name(family)) is not None
            is_on_the_way = self._own_variables.intersection(self.reach(family)) - {family}
            return is_primed or is_standard or bool(is_on_the_way)
        return self.unfolding is Unfolding.ALL

    def reach(self, family: str) -> list[str]:
        return self.scope.reached([family])

    def use(self, node: Name | Call) -> Use:
        alphabet = self.scope.survey.alphabet
        return alphabet.use(node) if isinstance(node, Name) else alphabet.called(node)[0]

    @cached_property
    def places(self) -> list[Place]:
        """Its parts, and those of the definitions that it writes out."""
        found: list[Place] = []
        seen: set[tuple[str, frozenset[Name]]] = set()
        pending = [Place(each, frozenset()) for each in reversed(self.trees)]
        while pending:
            found.append(place := pending.pop())
            node, under = place
            inside = under | {*self.bound_by(node)}
            parts = [*terms.operands(node)]
            if isinstance(node, Expectation):
                parts += [x for x in probability.law_of(node)[1:] if isinstance(x, Call)]
                pending += [Place(each, under) for each in node.given]
            if (
                isinstance(node, Name | Call)
                and (key := (self.use(node).family, under)) not in seen
            ):
                seen.add(key)
                parts += self._body(node)
            pending += [Place(each, inside) for each in reversed(parts)]
        return found

    def _body(self, node: Name | Call) -> list[Node]:
        use = self.use(node)
        if not self.unfolds(use.family):
            return []
        known = self.scope.functions(use) if isinstance(node, Call) else None
        known = self.scope.definitions(use.family) if known is None else known
        firm = [x for x in known if x is not self.hidden and x.standing is not Standing.CASE]
        return [settled(each.forms[0].tree, self.scope) for each in firm[:1]]

    @cached_property
    def nodes(self) -> list[Node]:
        return [place.node for place in self.places]

    @cached_property
    def has_euler(self) -> bool:
        return any(
            isinstance(each, tree.Power)
            and each.base == Name("e")
            and not isinstance(each.exponent, tree.Number)
            for each in self.nodes
        )

    @cached_property
    def is_entrywise(self) -> bool:
        """Whether it multiplies by the slope of an activation, as is done entry by entry."""
        calls = (
            x.function for each in self.trees for x in terms.values(each) if isinstance(x, Call)
        )
        return any(x.primes or x.text in ("sigma", "tanh") for x in calls)

    @cached_property
    def squares_a_vector(self) -> bool:
        """Whether its chain has a bold `(x - m)^2`, and no transpose or norm."""
        chain = self.scope.survey.passages[self.scope.position].trees
        nodes = [node for side in chain for node in tree.walk(side)]
        squares = (x for x in nodes if isinstance(x, tree.Power) and tree.literal(x.exponent) == 2)
        names = (x for each in squares for x in tree.terms(each.base) if isinstance(x, Name))
        is_bold = any(x.font in terms.BOLD and x.text.islower() for x in names)
        return is_bold and not any(isinstance(x, tree.Transpose | tree.Bars) for x in nodes)

    # Sums, integrals and expectations

    def bound_by(self, node: Node) -> list[Name]:
        """The variables that it runs through. An index of a sum is none."""
        if isinstance(node, Expectation):
            return self.drawn(node)
        if not (isinstance(node, Big) and node.operator in ("sum", "prod", "int")):
            return []
        listed = [x for each in node.variables for x in getattr(each, "items", [each])]
        if node.operator == "int":
            listed = listed or self._subjects(node.body)
        else:
            inside = {each.text for each in terms.values(node.body) if isinstance(each, Name)}
            index = self.scope.survey.alphabet.index
            listed = [x for x in listed if getattr(x, "text", "") in inside and not index(x)]
        return [replace(each, font="") for each in listed if isinstance(each, Name)]

    def _subjects(self, body: Node) -> list[Node]:
        """An integral without a differential is over what its first density is about."""
        calls = [x for x in terms.values(body) if isinstance(x, Call) and probability.is_density(x)]
        return [*probability.density(calls[0]).subjects] if calls else []

    def drawn(self, node: Expectation) -> list[Name]:
        listed, law = probability.law_of(node)
        if not listed and isinstance(law, Name) and (call := self.density_of(law, ())):
            listed = probability.density(call).subjects
        found = [terms.plain(each) for each in listed]
        names = [each for each in found if isinstance(each, Name)]
        return names if names and len(names) == len(found) else [OUTCOME]

    def density_of(self, law: Name, subjects: tuple[Node, ...]) -> Call | None:
        """The `q(z | x)` that `z ~ q` is short for, if the step has just one."""
        calls = {
            terms.plain(call): call
            for each in self.trees
            for call in tree.walk(each)
            if isinstance(call, Call) and call.function.text == law.text
            if law.lower in ((), call.function.lower) and law.accents == call.function.accents
            if subjects in ((), tuple(map(terms.plain, probability.density(call).subjects)))
        }
        return next(iter(calls.values())) if len(calls) == 1 else None

    @cached_property
    def bound(self) -> list[Name]:
        return list(dict.fromkeys(x for node in self.nodes for x in self.bound_by(node)))

    @cached_property
    def has_one_law(self) -> bool:
        """Whether its expectations are all alike, and none is also written as an integral."""
        kinds = {(x.under, x.given) for x in self.nodes if isinstance(x, Expectation)}
        is_integrated = any(isinstance(x, Big) and self.bound_by(x) for x in self.nodes)
        is_named = any(under for under, _ in kinds) and bool(self.densities or self.variables)
        return len(kinds) == 1 and not is_integrated and not is_named

    def variable(self, name: Name) -> Name | None:
        """The variable of an integral or an expectation that the name is, or is an entry of."""
        return self.scope.remembered((self, "variable", name), lambda: self._variable(name))

    def _variable(self, name: Name) -> Name | None:
        name = replace(name, font="") if name.font in terms.BOLD else name
        unprimed = {replace(each, primes=0) for each in self.bound}
        if replace(name, primes=0) in unprimed:
            return name
        alphabet = self.scope.survey.alphabet
        use = alphabet.use(name)
        alike = [each for each in self.bound if alphabet.use(each).family == use.family]
        return (
            alike[0]
            if len(alike) == 1 and not (use.slots and alphabet.use(alike[0]).slots)
            else None
        )

    def varies(self, name: Name, variable: Name) -> bool:
        """Whether a name may depend on a variable, as a reward does on the trajectory."""
        family = self.use(name).family
        if self.use(variable).family in self.reach(family):
            return True
        return family not in self._apart[variable] and family not in self.variables

    @cached_property
    def _apart(self) -> dict[Name, set[str]]:
        """For each variable, the names that stand outside its reach, or beside it in a density."""
        found: dict[Name, set[str]] = defaultdict(set)
        for node, under in self.places:
            beside: set[Node] = set()
            names = [node] if isinstance(node, Name) else []
            if isinstance(node, Call) and probability.is_density(node):
                beside = {terms.plain(probability.variable(each)) for each in node.arguments}
                names = terms.names(*node.arguments, *node.function.lower)
                for each in terms.names(
                    *probability.density(node).parameters, *node.function.lower
                ):
                    for variable in self.bound:
                        found[variable].add(self.use(each).family)
            for variable in self.bound:
                if variable not in under or variable in beside:
                    found[variable].update(self.use(each).family for each in names)
        others = [each for each in self.bound if each is not OUTCOME]
        for variable in others:
            found[variable].update(self.use(each).family for each in others)
        found[OUTCOME] -= self.scope.survey.random
        return found

    @cached_property
    def densities(self) -> list[Call]:
        return [x for x in self.nodes if isinstance(x, Call) and probability.is_density(x)]

    # Derivatives

    @cached_property
    def derivatives(self) -> str:
        """ "partial" if the step itself has one, else "total" if it has any."""
        parts = (part for each in self.trees for part in terms.values(each))
        kinds = {part.nabla for part in parts if isinstance(part, Derivative)}
        return "partial" if False in kinds else "total" if kinds else ""

    @cached_property
    def _own_variables(self) -> set[str]:
        parts = (part for each in self.trees for part in terms.values(each))
        return {self.use(x).family for part in parts for x in self._by(part)}

    @cached_property
    def variables(self) -> dict[str, Name | Call]:
        """What it differentiates by."""
        found: dict[str, Name | Call] = {}
        for node in self.nodes:
            for each in self._by(node):
                found.setdefault(self.use(each).family, each)
        return found

    def _by(self, node: Node) -> Iterator[Name | Call]:
        if not isinstance(node, Derivative):
            return
        implied = node.operand.arguments[:1] if isinstance(node.operand, Call) else ()
        for each in node.variables or implied:
            for leaf in facts.leaves(each):
                if isinstance(leaf, Name | Call):
                    yield leaf

    @cached_property
    def differentiated(self) -> dict[str, list[tuple[Name | Call, Name | Call]]]:
        """For a name or a function: each of its derivatives, as what is above and what below."""
        found: dict[str, list[tuple[Name | Call, Name | Call]]] = defaultdict(list)
        for node in self.nodes:
            if not isinstance(node, Derivative):
                continue
            leaves = [
                leaf
                for leaf in dict.fromkeys(facts.leaves(node.operand))
                if not (isinstance(leaf, Name) and leaf.text in self.scope.survey.sizes)
            ]
            if len(leaves) == 1 and isinstance(leaf := leaves[0], Name | Call):
                own = self.use(leaf).family
                if own not in (self.use(x).family for x in self._by(node)):
                    found[own] += [(leaf, x) for x in self._by(node)]
        return found

    def causes(self, family: str) -> list[str]:
        """The variables that a name depends on, by its definition or by a derivative of it."""
        reached = {each.lower() for each in self.reach(family)[1:]}
        is_open = ANYTHING in reached
        found = [x for x in self.variables if x != family and (is_open or x.lower() in reached)]
        found += [self.use(x).family for _, x in self.differentiated.get(family, [])]
        return list(dict.fromkeys(found))

    def acts_entrywise(self, call: Call) -> bool | None:
        """Whether a function that is not defined acts on each entry. None if it may."""
        function = replace(call.function, primes=0)
        if len(call.arguments) != 1 or self.use(function).slots or standard_word(function):
            return False
        if any(self.use(each).family in self.variables for each in terms.names(function)):
            return False
        alike = [x for x in self.nodes if isinstance(x, Call) and x.function.text == function.text]
        if any(each.function.primes for each in alike):
            return True
        is_plain = all(isinstance(each.arguments[0], Name) for each in alike)
        return False if is_plain and not self.variables else None


def letter(variable: Name) -> str:
    """Of the index that runs through the values of a variable."""
    return word(replace(variable, primes=0)) + "'" * variable.primes
