"""The earlier equations from which a step may follow, and the one that it may solve."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gradproof._notes.policy.substitutions import Substitutions
from gradproof._notes.policy.trials import Trial
from gradproof._notes.reading.outline import Unfolding
from gradproof._notes.reading.routes import Route, Substitution, unknown_in
from gradproof._notes.scope import facts, prose, terms
from gradproof._notes.scope.calls import likeliest
from gradproof._notes.scope.facts import Fact
from gradproof._notes.scope.history import Scope
from gradproof._notes.scope.questions import Question, Stance
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Call, Derivative, Name

_ASSUMED = 3  # equations at a time
_PIECEWISE = ("max", "min", "sign", "sgn", "relu", "ReLU")


class Equations:
    def __init__(
        self, question: Question, scope: Scope, given: Sequence[Fact], terms_of: Substitutions
    ) -> None:
        self._question, self._scope, self._terms = question, scope, terms_of
        self._sides = [likeliest(each, scope) for each in (question.left, question.right)]
        own = {*map(terms.plain, self._sides)}
        self._given = [x for x in given if {terms.plain(x.left), terms.plain(x.right)} != own]
        variables = (
            x
            for part in question.nodes
            if isinstance(part, Derivative)
            for x in part.variables or [part]
        )
        self._variables = terms_of.families(*variables)

    def may_excuse(self, route: Route) -> bool:
        """Whether it uses what the definitions lack. Nothing excuses a step by repeating it."""
        is_copied = any(x.pattern in map(self._pattern, self._sides) for x in route.substitutions)
        is_new = any(not x.fact.defines or self._is_shifted(x) for x in route.substitutions)
        return is_new and not is_copied and self._question.stance is not Stance.STATED

    def _is_shifted(self, made: Substitution) -> bool:
        """Whether it takes a definition for each step t at another step, or as a recurrence."""
        fact, pattern = made
        are_names = isinstance(pattern, Name) and isinstance(fact.left, Name)
        own, given = (
            {x.text for x in terms.names(each)} for each in (self._pattern(fact.left), pattern)
        )
        return (
            are_names
            and own == given
            and (fact.is_recursive or self._pattern(fact.left) != pattern)
        )

    def _pattern(self, node: tree.Node) -> tree.Node:
        return facts.pattern(node, self._scope.survey.alphabet)

    def solving(self) -> Iterator[Route]:
        """For `w = ...`, the last equations that have w in them."""
        left, right = self._sides
        is_circular = self._question.stance is Stance.ALONE and left not in tree.walk(right)
        if not (self._question.hidden or is_circular) or self._question.relation != "=":
            return  # a value may rest on its own name, as a mean does on the responsibilities
        found = [x for x in self._before() if unknown_in(left, x, self._scope)]
        for each in found[:2]:
            has_derivative = any(isinstance(x, Derivative) for x in tree.walk(each.left))
            yield Route(
                Unfolding.ALL if has_derivative else Unfolding.NONE, (), (each,), solves=True
            )

    def _before(self) -> list[Fact]:
        position = self._question.position
        beside = (x for x in self._given if x.position < position and self._scope.is_beside(x))
        return [each for each in beside if each.relation == "=" and not each.is_case]

    def assuming(self, unfolding: Unfolding = Unfolding.NEEDED) -> Iterator[Route]:
        sentence = self._scope.survey.sentence(self._question.position)
        if self._question.stance is Stance.STATED or prose.GENERAL.search(sentence):
            return
        usable = [*filter(self._is_usable, self._given)]
        seen: set[tuple[object, ...]] = set()
        for made, found in self._terms.assuming(usable):
            if self._question.stance is not Stance.CHAINED and not (
                made or self._question.has_derivative
            ):
                own = self._terms.families(*self._sides)
                last = [
                    x for x in self._before()[:1] if own & self._terms.families(x.left, x.right)
                ]
                found = list(dict.fromkeys([*filter(self._is_usable, last), *found]))
            distinct = {(terms.plain(x.left), terms.plain(x.right)): x for x in reversed(found)}
            found = [each for each in found if each in distinct.values()][:_ASSUMED]
            for group in (found, *([each] for each in found)):
                if group and (key := (made, *group)) not in seen:
                    seen.add(key)
                    yield Route(unfolding, made, tuple(group))

    def _is_usable(self, fact: Fact) -> bool:
        """A gradient is not right just because it is right where it vanishes."""
        question, scope = self._question, self._scope
        if fact.relation != "=":
            has_pieces = question.relation != "=" or any(map(_is_piecewise, question.nodes))
            return has_pieces and scope.is_near(fact)
        is_apart = self._variables.isdisjoint(self._terms.families(fact.left, fact.right))
        return is_apart or fact.position in scope.survey.companions(question.position)

    def refutes(self, trial: Trial, trials: Sequence[Trial]) -> bool:
        """Whether it counts against the step that it is false along this route."""
        route, scope = trial.route, self._scope
        if route.is_narrowed or any(not scope.is_near(each) for each in route.facts):
            return False
        if route.assumptions:  # it neither follows from the last equation nor satisfies it
            solving = [x for x in trials if x.route.solves][:1]
            equation = solving[0].route.assumptions[0] if solving else None
            if route.solves or equation is None or equation not in route.assumptions:
                return False
            return (
                bool(solving[0].false) and not solving[0].truth and self._is_said_to_solve(equation)
            )
        if not route.substitutions or self._question.hidden:
            return False
        running = {facts.head(each.left) for each in route.facts if each.is_running}
        names = [each.use.name for each in trial.false[0].arrays]
        is_complete = not any(
            scope.facts(x, self._question.start) for x in names if facts.head(x) not in running
        )
        is_open = any(x.truth or x.unclear for x in trials if x.route.assumptions)
        is_shifted = any(map(self._is_shifted, route.substitutions))
        return is_complete and is_shifted and not is_open and all(x.defines for x in route.facts)

    def _is_said_to_solve(self, equation: Fact) -> bool:
        """Whether it is the next line of a solution, with the same symbols and no other unknown."""
        survey, position = self._scope.survey, self._question.position
        statement = survey.passages[position].statement
        is_implied = statement and statement.connective in ("implies", "iff")
        is_said = is_implied or (
            survey.carries_on(position) and prose.SOLVING.search(survey.words(position))
        )
        sides = equation.left, equation.right
        indices = filter(survey.alphabet.index, terms.names(*sides))
        if any(terms.with_index(side, x, Name("#")) != side for x in indices for side in sides):
            return False  # it is one of many
        families = self._terms.families(equation.left, equation.right)
        is_alone = len(families & {each.lower() for each in survey.variables}) < 2
        is_next = survey.previous_relation(position) == equation.position
        return (
            bool(is_said)
            and is_next
            and is_alone
            and families == self._terms.families(*self._sides)
        )


def _is_piecewise(node: tree.Node) -> bool:
    if isinstance(node, Call):
        return node.function.text in _PIECEWISE
    return isinstance(node, tree.Cases | tree.Indicator) or (
        isinstance(node, tree.Bars) and not node.double
    )
