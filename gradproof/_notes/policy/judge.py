"""The verdict on one step, from the routes along which it can be read.

| Route | It takes from the document |
|---|---|
| Free | Nothing. An identity needs no definitions, so a stale one cannot spoil it. |
| Defined | Every definition. Only this route and the complete one refute by themselves. |
| Narrowed | As those two, for what differs inside an operator that both sides have |
| Substituted | The relations that bring the same terms to both sides |
| Complete | Those, and the definitions that are close by |
| Assumed | The earlier equations about its terms |
| Solving | The equation that its value is to satisfy |
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from gradproof._notes.policy import signs
from gradproof._notes.policy.answers import Answer, skipped
from gradproof._notes.policy.equations import Equations
from gradproof._notes.policy.refutations import objection, refuted
from gradproof._notes.policy.substitutions import Substitutions, may_balance
from gradproof._notes.policy.trials import BRIEF, THOROUGH, UTMOST, Effort, Results, Trial
from gradproof._notes.reading.context import Caveat
from gradproof._notes.reading.outline import Unfolding
from gradproof._notes.reading.routes import DEFINED, Route, narrowed
from gradproof._notes.scope import terms
from gradproof._notes.scope.calls import likeliest
from gradproof._notes.scope.facts import Fact
from gradproof._notes.scope.history import Scope
from gradproof._notes.scope.questions import Question, Stance
from gradproof._notes.scope.standard import standard_word
from gradproof._notes.syntax import tree


def judge(
    question: Question, scope: Scope, given: Sequence[Fact], fixed: Mapping[Hashable, int]
) -> Answer:
    """`given` are the earlier relations that are no identities, the likeliest first."""
    for side in (question.left, question.right):
        if isinstance(side.tree, tree.Unreadable):
            return skipped(Caveat.of(side.tree.reason))
    return _Judge(question, scope, given, fixed).answer()


class _Judge:
    def __init__(
        self, question: Question, scope: Scope, given: Sequence[Fact], fixed: Mapping[Hashable, int]
    ) -> None:
        self._question, self._scope, self._fixed = question, scope, fixed
        self._sides = [likeliest(each, scope) for each in (question.left, question.right)]
        self._substitutions = Substitutions(question, scope)
        self._equations = Equations(question, scope, given, self._substitutions)
        self._trials: list[Trial] = []
        self._results: Results = {}

    def answer(self) -> Answer:
        question = self._question
        if question.stance is Stance.TENTATIVE:
            return self._tentative()
        if self._has_definitions() and not question.hidden and may_balance(self._sides):
            free = self._try(Route(Unfolding.NONE))
            if free.truth and free.is_proved and not free.is_tentative:
                return free.truth
        is_restated = question.stance is Stance.RESTATED
        whole = self._try(DEFINED, BRIEF if is_restated else THOROUGH)
        if whole.is_cut_short and whole.false and not (whole.truth or whole.doubted or is_restated):
            self._trials.pop()
            whole = self._try(DEFINED, UTMOST)
        if whole.truth and whole.is_proved:
            return whole.truth
        answer = objection(whole)
        if answer.is_refuted:
            return self._unless_given(answer)
        return self._by_other_routes() or answer

    def _try(self, route: Route, effort: Effort = BRIEF) -> Trial:
        trial = Trial(self._question, self._scope, route, self._results).run(effort, self._fixed)
        self._trials.append(trial)
        return trial

    def _is_sound(self, route: Route) -> bool:
        """A mistake neither excuses a later step nor counts against it."""
        return self._scope.history.refuted.isdisjoint(each.position for each in route.facts)

    def _assuming(self, unfolding: Unfolding = Unfolding.NEEDED) -> Iterator[Route]:
        """What is false given several equations is false given one of them."""
        for route in self._equations.assuming(unfolding):
            tried = (
                x
                for x in self._trials
                if x.route.substitutions == route.substitutions and not x.route.solves
            )
            false = (
                x.route for x in tried if (x.false or x.doubted) and not (x.truth or x.unclear)
            )
            if not any({*route.assumptions} <= {*each.assumptions} for each in false):
                yield route

    def _has_definitions(self) -> bool:
        families = self._scope.survey.alphabet.families
        functions = (
            x for each in self._sides for x in terms.values(each) if isinstance(x, tree.Call)
        )
        return any(
            self._scope.definitions(x) for each in self._sides for x in families(each)
        ) or any(
            self._scope.functions(self._scope.survey.alphabet.use(x.function)) for x in functions
        )

    def _tentative(self) -> Answer:
        """It is a definition or an equation, unless it follows from what precedes it."""
        routes = [*self._equations.solving()]
        routes += [Route(Unfolding.NONE)] if self._question.is_about_densities else []
        for route in routes:
            if (trial := self._try(route)).truth and trial.is_proved:
                return trial.truth
        return (routes and self._following()) or skipped(Caveat("It may be a definition."))

    def _following(self) -> Answer | None:
        for route in self._assuming():
            if (trial := self._try(route)).truth and trial.is_proved:
                return trial.truth
        return self._against()

    def _unless_given(self, answer: Answer) -> Answer:
        """An earlier relation excuses a false step only if it makes the step true."""
        own = [*self._trials]
        substituted = filter(self._equations.may_excuse, self._substitutions.balancing())
        routes = chain(substituted, () if answer.is_ill_shaped else self._assuming(Unfolding.ALL))
        for route in filter(self._is_sound, routes):
            trial = self._try(route)
            if trial.truth and trial.is_proved and all(map(self._scope.is_near, route.facts)):
                return trial.truth
            is_dubious = any(map(self._scope.history.is_dubious, route.facts))
            is_true = trial.truth and (trial.is_proved or is_dubious)
            is_open = any(read.claim for read, _ in trial.unclear)
            if is_open and not is_true and (slip := signs.slip(own)):
                return slip
            if is_open or is_true:
                line = self._scope.survey.passages[route.facts[0].position].line
                words = f"It is false in general, and may rely on line {line}."
                return skipped(Caveat(words), answer.reading, differs=True)
        if self._question.stance is Stance.ALONE and not self._question.has_derivative:
            sound = [each for each in self._trials if self._is_sound(each.route)]
            return replace(answer, is_slip=bool(signs.slip(sound)))  # and so is no equation
        return answer

    def _by_other_routes(self) -> Answer | None:
        for route in self._other_routes():
            if (trial := self._try(route)).truth and trial.is_proved and not trial.is_tentative:
                return trial.truth
        defined = [x.best for x in self._trials if x.route is DEFINED and x.best]
        is_contradicted = any(
            x.context.symbols.defined and not x.context.assumed.is_opaque and not x.cost
            for x in defined
        )
        true = [
            x
            for x in self._trials
            if x.truth and x.truth.is_true and not (x.is_tentative and is_contradicted)
        ]
        return min(true, key=lambda each: not each.is_proved).truth if true else self._against()

    def _other_routes(self) -> Iterator[Route]:
        if parts := self._narrowed(DEFINED):
            if may_balance(parts):
                yield Route(Unfolding.NONE, is_narrowed=True)
            if self._has_definitions():
                yield Route(is_narrowed=True)
        if self._has_definitions() and self._may_need_some():
            yield Route(Unfolding.NEEDED)
        for route in chain(self._substitutions.balancing(), self._substitutions.complete()):
            if may_balance(self._along(route), self._question.has_derivative):
                if self._narrowed(route):
                    yield replace(route, is_narrowed=True)
                yield route
        yield from self._equations.solving()
        yield from self._assuming()

    def _may_need_some(self) -> bool:
        """Whether writing out only the needed definitions may give a new reading."""
        nodes, scope = self._question.nodes, self._scope
        functions = [each.function for each in nodes if isinstance(each, tree.Call)]
        is_free = self._trials[0].route.unfolding is Unfolding.NONE
        is_own = any(standard_word(x) and scope.definitions(x.text) for x in functions)
        return self._question.has_derivative or is_own or bool(functions and not is_free)

    def _along(self, route: Route) -> list[tree.Node]:
        return route.sides(self._sides, self._question.relation, self._scope.survey.alphabet)

    def _narrowed(self, route: Route) -> list[tree.Node] | None:
        left, right = self._along(route)
        relation = self._question.relation
        return narrowed(left, right, relation != "=") if relation in ("=", "<=", ">=") else None

    def _against(self) -> Answer | None:
        """A refutation by a route that is not the usual one, or by a sign."""
        if any(x.truth and not x.truth.differs and x.route.facts for x in self._trials):
            return None  # it holds, though in a way that proves nothing
        self._trials = [each for each in self._trials if self._is_sound(each.route)]
        if answer := signs.slip(self._trials):
            return answer
        false = [
            x for x in self._trials if x.false and not (x.truth or x.unclear or x.is_cut_short)
        ]
        answers = (refuted(x.false) for x in false if self._equations.refutes(x, self._trials))
        return next((each for each in answers if each.is_refuted), None)
