"""Which earlier relations a step may have used: those that make its two sides speak of the same."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gradproof._notes.reading.outline import Unfolding
from gradproof._notes.reading.routes import Route, Substitution, substituted, tidied
from gradproof._notes.scope import facts, probability, terms
from gradproof._notes.scope.calls import likeliest
from gradproof._notes.scope.facts import Fact
from gradproof._notes.scope.history import Scope
from gradproof._notes.scope.questions import Question
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Derivative, Name, Node

_EXPANDED = 10  # states of the search
_TRIED = 3  # facts about one term, and routes
_DEEPEST = 8  # substitutions in one route
_COUNTS = ("m", "n", "d", "c")  # which may be the length of an array, or a constant
_LARGEST = 600  # parts of the sides, once they are written out


class _State(NamedTuple):
    sides: tuple[Node, ...]
    made: tuple[Substitution, ...] = ()


def may_balance(sides: Sequence[Node], has_derivative: bool = False) -> bool:
    """False if a letter stands only once, where nothing can take it away."""
    counts = Counter(each.text.lower() for each in terms.names(*sides))

    def exposed(node: Node) -> Iterator[str]:
        is_summed = isinstance(node, tree.Big) and isinstance(node.body, Name | tree.Call)
        is_density = isinstance(node, tree.Call) and probability.is_density(node)
        if isinstance(node, Name | tree.Call) and not is_density and node in facts.leaves(node):
            yield terms.names(node)[0].text.lower()
        elif not (is_summed or is_density or isinstance(node, Derivative | tree.Expectation)):
            for part in terms.operands(node):
                yield from exposed(part)

    is_loose = has_derivative or any(each.text == "const" for each in terms.names(*sides))
    return is_loose or all(counts[x] > 1 or x in _COUNTS for each in sides for x in exposed(each))


class Substitutions:
    def __init__(self, question: Question, scope: Scope) -> None:
        self._scope, self._alphabet = scope, scope.survey.alphabet
        sides = tidied([likeliest(each, scope) for each in (question.left, question.right)])
        self._start = self._best = _State(tuple(sides))
        self._offset = question.start
        self._is_proportion = question.relation == "propto"
        parts = (part for each in sides for part in terms.values(each))
        variables = (x for part in parts if isinstance(part, Derivative) for x in part.variables)
        self._variables = {family for each in variables for family in self._alphabet.families(each)}

    def balancing(self) -> list[Route]:
        """Routes that leave fewer terms on one side only, the best first."""
        found: dict[tuple[Node, ...], tuple[int, _State]] = {}
        waiting = [(self._lonely(self._start), self._start)]
        limit = max(waiting[0][0] - 1, 0)
        for _ in range(_EXPANDED):
            if not waiting:
                break
            _, state = waiting.pop(min(range(len(waiting)), key=lambda at: waiting[at][0]))
            for after in self._next(state):
                if after.sides not in found:
                    found[after.sides] = ranked = self._lonely(after), after
                    waiting += [ranked] if ranked[0] and len(after.made) < _DEEPEST else []
        ranked_all = sorted(found.values(), key=lambda each: (each[0], len(each[1].made)))
        best = [state for count, state in ranked_all if count <= limit][:_TRIED]
        self._best = best[0] if best else self._start
        return [Route(Unfolding.NEEDED, each.made) for each in best]

    def complete(self) -> Iterator[Route]:
        """With definitions written out: those that bring in nothing new, then all near ones."""
        seen = {self._start, self._best}
        for state, is_tight in ((self._start, True), (self._best, True), (self._best, False)):
            for _ in range(_DEEPEST):
                state = next(self._unfolded(state, is_tight), state)
            if state not in seen:
                seen.add(state)
                yield Route(Unfolding.NEEDED, state.made)

    def _unfolded(self, state: _State, is_tight: bool) -> Iterator[_State]:
        known = self._leaves(state)
        for term in self._terms(*state.sides).values():
            known_facts = self._facts(term)
            for fact in known_facts[: 1 + sum(each.is_running for each in known_facts[:1])]:
                is_plain = not (is_tight or fact.is_recursive) and self._scope.is_near(fact)
                after = self._after(state, term, fact) if fact.defines else None
                if after and (is_plain or len(self._leaves(after) - known) <= self._is_step(fact)):
                    yield after

    def _is_step(self, fact: Fact) -> bool:
        """Whether it adds a term to a running sum or product that the step has."""
        return fact.is_running and self._pattern(terms.operands(fact.right)[0]) in self._leaves(
            self._start
        )

    def _leaves(self, state: _State) -> set[Node]:
        return {self._pattern(leaf) for each in state.sides for leaf in facts.leaves(each)}

    def assuming(
        self, equations: Sequence[Fact]
    ) -> Iterator[tuple[tuple[Substitution, ...], list[Fact]]]:
        """The equations that are about nothing but the step's terms, as written or substituted."""
        for state in dict.fromkeys([self._start, self._best]):
            own = self.families(*state.sides)
            found = [x for x in equations if set() < self.families(x.left, x.right) <= own]
            yield state.made, found

    def families(self, *nodes: Node) -> set[str]:
        """The free symbols, with a matrix and its samples taken as one."""
        scope = self._scope
        leaves = (
            x
            for node in nodes
            for leaf in facts.leaves(node)
            for x in self._alphabet.families(leaf)
        )
        others = (*scope.survey.sizes, *self._alphabet.indices)
        return {each.lower() for each in scope.reached(leaves) if each not in others}

    def _next(self, state: _State) -> Iterator[_State]:
        left, right = map(self._terms, state.sides)
        for own, other in ((right, left), (left, right)):
            for pattern, term in own.items():
                if pattern not in other:
                    afters = (self._after(state, term, fact) for fact in self._facts(term)[:_TRIED])
                    yield from filter(None, afters)

    def _after(self, state: _State, term: Node, fact: Fact) -> _State | None:
        step = Substitution(fact, facts.pattern(term, self._alphabet))
        is_circular = any(
            (each.fact.position, each.fact.start) == (fact.position, fact.start)
            and (each.fact.left != fact.left or each.pattern == step.pattern)
            for each in state.made
        )
        if is_circular:
            return None
        sides = tuple(substituted(each, step, self._alphabet) for each in state.sides)
        is_large = sum(1 for each in sides for _ in tree.walk(each)) > _LARGEST
        return None if sides == state.sides or is_large else _State(sides, (*state.made, step))

    def _terms(self, *nodes: Node) -> dict[Node, Node]:
        parts = (part for node in nodes for part in terms.values(node) if facts.head(part))
        return {self._pattern(part): part for part in parts}

    def _pattern(self, node: Node) -> Node:
        return self._scope.remembered(
            ("pattern", node), lambda: facts.pattern(node, self._alphabet)
        )

    def _facts(self, term: Node) -> list[Fact]:
        return self._scope.remembered(("facts", term), lambda: self._look_up(term))

    def _look_up(self, term: Node) -> list[Fact]:
        if isinstance(term, Name) and self._alphabet.use(term).family in self._variables:
            return []
        found: dict[Node, Fact] = {}
        for fact in self._scope.facts(term, self._offset):
            value = facts.instance(fact, term, self._alphabet)
            is_alike = fact.relation == "=" or (self._is_proportion and term in self._start.sides)
            if value is not None and is_alike and not self._hides_an_argument(fact, term):
                found.setdefault(terms.plain(value), fact)
        return list(found.values())

    def _hides_an_argument(self, fact: Fact, term: Node) -> bool:
        """As `J(w) = r^T r + w^T w` does at another w, if r is defined by w."""
        pairs = zip(terms.operands(fact.left), terms.operands(term), strict=False)
        families = self._alphabet.families
        moved = {
            x
            for own, given in pairs
            if terms.plain(own) != terms.plain(given)
            for x in families(own)
        }
        names = (x for x in terms.values(fact.right) if isinstance(x, Name))
        others = (x for name in names for x in families(name) if x not in moved)
        return not moved.isdisjoint(self._scope.reached(others))

    def _lonely(self, state: _State) -> int:
        """How many terms stand on one side only. What is differentiated may vanish."""
        left, right = ({*map(self._pattern, facts.leaves(each))} for each in state.sides)
        is_differentiated = isinstance(state.sides[0], Derivative) and state.sides[0] not in left
        return len(right - left) + (0 if is_differentiated else len(left - right))
