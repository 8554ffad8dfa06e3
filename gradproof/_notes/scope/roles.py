"""What each statement does: declare, define, update, constrain or claim."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

from gradproof._errors import InputError
from gradproof._expression.domains import Domain
from gradproof._notes import hints
from gradproof._notes.documents.records import Formula
from gradproof._notes.findings import Remark, Role
from gradproof._notes.scope import declarations, probability, prose
from gradproof._notes.scope.calls import likeliest, settled
from gradproof._notes.scope.definitions import Definer
from gradproof._notes.scope.directives import apply_hint, marked_question
from gradproof._notes.scope.facts import Fact
from gradproof._notes.scope.heads import head_of, is_update, optimised
from gradproof._notes.scope.history import Declaration, Definition, History, Scope, Standing
from gradproof._notes.scope.passages import Passage
from gradproof._notes.scope.questions import ZERO, Question, Stance, side_of
from gradproof._notes.scope.survey import Survey
from gradproof._notes.syntax import Side, Statement, tree
from gradproof._notes.syntax.tree import Name, Node

# Words right after a set, as in \text{, one-hot}.
_WORDS = re.compile(r"(?:[\s,]|\\[,; ]|\\q?quad)*\\text\w*\s*\{([^{}]*)\}")
_ON_A_LINE = 40  # statements
_EQUALS = ("=", "equiv", ":=", "=:")
_CHECKED = (*_EQUALS, "<=", ">=", "succeq", "preceq", "convex", "concave")
_CONDITIONS = ("<", ">", "!=", "<<", ">>", "succ", "prec", "perp")


@dataclass
class Plan:
    history: History
    questions: list[Question] = field(default_factory=list)
    remarks: list[tuple[int, Remark]] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    relations: list[Fact] = field(default_factory=list)  # all but the definitions and declarations
    faults: list[tuple[int, Exception]] = field(default_factory=list)  # that broke the reader


def plan(survey: Survey) -> Plan:
    reader = _Reader(survey)
    for position, passage in enumerate(survey.passages):
        if passage.statement:
            try:
                reader.read(position, passage, passage.statement)
            except InputError:
                raise  # a hint's
            except Exception as error:
                reader.plan.faults.append((position, error))
        elif isinstance(passage.source, hints.Hint):
            reader.plan.questions += apply_hint(passage.source, position, reader.plan.history)
    return reader.plan


def marks_on(passage: Passage, start: int, end: int) -> list[hints.Hint]:
    marks = passage.source.marks if isinstance(passage.source, Formula) else ()
    return [mark for mark in marks if mark.covers(start, end)]


def _is_copy(definition: Definition, earlier: Definition) -> bool:
    """Proving a definition equal to its own copy would look like approval of it."""
    trees = [reading.tree for reading in earlier.forms[0].readings]
    return definition.parameters == earlier.parameters and definition.forms[0].tree in trees


class _Reader:
    def __init__(self, survey: Survey) -> None:
        self.plan = Plan(History(survey))
        self._survey = survey
        self._definer = Definer(self.plan.history)
        self._head: Node = tree.Blank()  # of the chain that is being read
        self._defines = False  # that chain defines its head

    def read(self, position: int, passage: Passage, statement: Statement) -> None:
        self._position, self._passage, self._statement = position, passage, statement
        self._scope = Scope(self.plan.history, position, position)
        self._made: dict[int, Definition] = {}  # by the number of their link
        self._trees = [settled(side.tree, self._scope) for side in statement.sides]
        first = statement.sides[0].tree
        is_call = isinstance(first, tree.Call) and all(isinstance(x, Name) for x in first.arguments)
        if is_call and isinstance(first, tree.Call) and not first.script:  # a(x) = ...
            is_mean = isinstance(self._trees[0], tree.Expectation)
            self._trees[0] = self._trees[0] if is_mean else replace(first, certain=True)
        sides = statement.sides
        if sides[0].start < sides[0].end and (statement.links or passage.is_display):
            self._head = self._trees[0]
        marks = marks_on(passage, sides[0].start, sides[-1].end)
        if any(isinstance(mark.directive, hints.Skip) and not mark.span for mark in marks):
            for number in range(len(statement.links)):  # it is counted, and changes nothing
                self._ask(number, Stance.STATED)
            return
        marks = [
            each
            for each in marks
            if not isinstance(each.directive, hints.Equals) or self._is_longest(each)
        ]
        asked = [marked_question(mark, position, statement) for mark in marks]
        for given in (*statement.conditions, *(g for link in statement.links for g in link.given)):
            if isinstance(given, tree.Relation):
                self._declare_from(list(given.operands), list(given.relations), is_aside=True)
        if any(asked):
            self.plan.questions += filter(None, asked)
        elif not statement.links:
            self._remark(Role.MENTION)
        elif not self._declare_from(self._trees, [link.relation for link in statement.links]):
            for number in range(len(statement.links)):
                self._link(number)
            if not (statement.links and self._is_initial(0)):
                self._note_facts()
        self._declare_from_words()
        if statement.links:
            self._definer.note(position, self._trees)

    def _note_facts(self) -> None:
        statement, position = self._statement, self._position
        trees = [likeliest(each, self._scope) for each in statement.sides]
        trees[0] = self._trees[0] if isinstance(self._trees[0], tree.Call) else trees[0]
        is_said = prose.SUPPOSING.search(self._survey.sentence(position))
        is_case = bool(is_said) or self._definer.is_special(position, statement)
        for number, link in enumerate(statement.links):
            relation = "=" if link.relation in _EQUALS else link.relation
            left, right = trees[number : number + 2]
            made = self._made.get(number)
            if relation == "propto":
                proportion = Fact(position, self._start(number), self._head, relation, right)
                self.plan.history.note(proportion)
                self._defines = False
                continue
            if relation == "sim":
                for term, value in probability.of_a_law(left, right):
                    self.plan.history.note(Fact(position, -1, term, "=", value))
            if relation not in ("=", "<", "<=", ">", ">=") or self._is_about_an_index(number):
                break
            is_firm = made is not None and made.standing is Standing.FIRM
            is_special = made.standing is Standing.CASE if made else is_case
            fact = Fact(position, self._start(number), left, relation, right, is_case=is_special)
            if not is_firm and not any(isinstance(x, tree.Unreadable) for x in (left, right)):
                self.plan.relations.append(fact)
            if relation == "=" and number == len(trees) - 2 and self._is_zero(number, right):
                end = statement.sides[-1].end
                self.plan.relations.append(replace(fact, start=end, left=right, right=ZERO.tree))
            if relation != "=":
                self._head = tree.Blank()
                continue
            if number == 0 and statement.sides[0].start < statement.sides[0].end:
                self._defines = (
                    is_firm and made is not None and statement.sides[0] not in made.forms
                )
            is_turned = is_firm and made is not None and statement.sides[number] in made.forms
            right = probability.at_subject(left, right)
            self.plan.history.note(replace(fact, right=right, defines=is_firm and not is_turned))
            self.plan.history.note(replace(fact, left=right, right=left, defines=is_turned))
            if self._head != left:
                self._defines &= not self._scope.abbreviations(left, right)
                value = probability.at_subject(self._head, right)
                whole = replace(fact, left=self._head, right=value, defines=self._defines)
                self.plan.history.note(whole)

    def _is_zero(self, number: int, last: Node) -> bool:
        """Whether a chain starts at 0, or is a derivative that the words go on to set to 0."""
        if tree.literal(last) is not None or tree.literal(self._head) == 0:
            return number > 0 and tree.literal(last) is None
        is_derivative = isinstance(self._head, tree.Derivative)
        return is_derivative and bool(prose.ZEROING.search(self._survey.sequel(self._position)))

    def _declare_from_words(self) -> None:
        """As in "the covariance matrix S" and "y is one-hot"."""
        passage, links = self._passage, self._statement.links
        if passage.is_display or passage.is_hint or any(x.relation != "in" for x in links):
            return
        earlier = (
            self._survey.passages[at].lead[-1] for at in self._survey.companions(self._position)
        )
        words = " ".join([*reversed(list(earlier)), passage.lead[-1]])
        later = self._survey.passages[self._position + 1 : self._position + 2]
        is_paired = passage.after.strip() == "and" and later and len(later[0].trees) == 1
        after = later[0].after if is_paired else passage.after  # U and V are orthogonal matrices
        after = after if not is_paired or re.match(r"\s*(?:are|have)\b", after) else ""
        kind, is_case = prose.kind_of(words, after), bool(prose.SUPPOSING.search(words))
        for name in declarations.names_in(self._trees[0]) if kind else ():
            use = self._survey.alphabet.use(name)
            if kind is Domain.SYMMETRIC and declarations.is_a_block(name):
                continue
            if isinstance(kind, Domain):
                said = Declaration(self._position, use, domain=kind, is_case=is_case)
                self.plan.history.add(said)
            else:
                square = tree.Product((tree.Transpose(name), name))
                one = Name("I") if use.capital else tree.Number(Fraction(1))
                self.plan.relations.append(
                    Fact(self._position, -1, square, "=", one, is_case=is_case)
                )

    def _is_longest(self, mark: hints.Hint) -> bool:
        """Of the formulas on one line, `equals` is about the longest."""
        around = self._survey.passages[
            max(0, self._position - _ON_A_LINE) : self._position + _ON_A_LINE
        ]
        formulas = [each.source for each in around if isinstance(each.source, Formula)]
        marked = [each for each in formulas if any(m.place == mark.place for m in each.marks)]
        return max(marked, key=lambda each: len(each.latex)) is self._passage.source

    def _declare_from(
        self, trees: list[Node], relations: list[str], is_aside: bool = False
    ) -> bool:
        """Whether all that the chain says is a domain."""
        if is_aside and relations == ["in"]:
            self._declare_members(trees[0], trees[1])
        found = declarations.bounded(self._position, trees, relations, self._survey.alphabet)
        if any(self._is_defined(each.use.family) for each in found) or self._role(0) == "claim":
            return False
        is_case = relations[0] in (">", ">=") and (
            is_aside
            or self._statement.connective == "subject to"
            or self._definer.is_case(self._position)
        )
        if not found or is_case:
            return False
        self._declare(found, is_aside)
        return True

    def _is_defined(self, family: str) -> bool:
        return any(each.standing is Standing.FIRM for each in self._scope.definitions(family))

    def _declare_members(self, subject: Node, group: Node) -> None:
        alphabet = self._survey.alphabet
        words = _WORDS.match(self._passage.latex, self._statement.sides[-1].end)
        remarks = words[1] if words else ""
        uses = [
            alphabet.use(name)
            for name in declarations.names_in(subject)
            if isinstance(group, tree.Space) or not alphabet.index(name)
        ]
        self._declare([declarations.member(self._position, use, group, remarks) for use in uses])

    def _declare(self, found: Sequence[Declaration], is_aside: bool = False) -> None:
        for declaration in found:
            self.plan.history.add(replace(declaration, hinted=self._passage.is_hint))
        if found and not is_aside:
            self._remark(Role.DECLARATION, "; ".join(map(str, found)))

    def _link(self, number: int) -> None:
        relation, trees = self._statement.links[number].relation, self._trees
        role = self._role(number)
        if relation == "in":
            self._declare_members(trees[0], trees[number + 1])
        elif relation == "<-" or role == "update" or self._is_initial(number):
            self._remark(Role.UPDATE, number=number)
        elif relation in _CONDITIONS or role == "equation" or self._is_about_an_index(number):
            self._remark(Role.EQUATION, number=number)
        elif relation in ("approx", "propto"):
            self._ask(number, Stance.CHAINED if number else Stance.ALONE)
        elif relation not in _CHECKED or tree.Blank() in trees[number : number + 2]:
            self._remark(Role.MENTION, number=number)
        elif role == "claim":
            self._ask(number, Stance.STATED)
        elif relation not in _EQUALS or not self._define(number, is_stated=role == "definition"):
            is_chained = (
                number > 0 or self._statement.sides[0].start == self._statement.sides[0].end
            )
            self._ask(number, Stance.CHAINED if is_chained else Stance.ALONE)

    def _is_initial(self, number: int) -> bool:
        is_number = tree.literal(self._trees[number + 1]) is not None
        return is_number and bool(prose.STARTING.search(self._passage.lead[-1]))

    def _is_about_an_index(self, number: int) -> bool:
        first, second = self._trees[number : number + 2]
        names = declarations.names_in(first)
        is_simple = isinstance(second, Name | tree.Number | tree.Listing | tree.Unreadable)
        return is_simple and bool(names) and all(map(self._survey.alphabet.index, names))

    def _define(self, number: int, is_stated: bool) -> bool:
        """Whether the link is a definition, a declaration or an update rule."""
        trees, sides = self._trees, self._statement.sides
        head = head_of(trees[number], self._scope)
        is_plain = number == 0 and isinstance(trees[0], Name)
        alphabet = self._survey.alphabet
        if (
            head
            and is_plain
            and (found := declarations.listed(self._position, head.use, trees[1], alphabet))
        ):
            self._declare([found])
            return True
        is_leading = all(head_of(each, self._scope) for each in trees[:number])
        is_firm = is_stated or self._statement.links[number].relation != "="
        if head and is_leading and is_update(head, trees[number + 1], self._scope):
            self._remark(Role.UPDATE, number=number)
            return True
        made = self._definer.define(self._position, self._statement, trees, number, is_firm)
        if made is None:
            return self._abbreviates(number)
        definition, earlier = made
        self.plan.definitions.append(definition)
        self._made[number] = definition
        is_copy = earlier is not None and _is_copy(definition, earlier)
        if earlier is None or is_stated or is_copy or self._passage.is_hint:
            role = Role.DEFINITION if definition.standing is not Standing.LOOSE else Role.EQUATION
            remark = self._remarked(role, f"defines {definition.use.family}", number)
            if is_stated or is_copy or self._passage.is_hint:
                self._keep(remark)
            elif goal := optimised(definition, self._scope):
                self._ask(number, Stance.CHAINED, definition, side_of(goal, sides[number]), remark)
            else:
                self._ask(number, Stance.TENTATIVE, definition, remark=remark)
        elif sought := self._optimum(definition, earlier):
            self._ask(
                number, Stance.CHAINED, definition, replace(sought, start=sides[number].start)
            )
        else:
            self._ask(number, Stance.RESTATED, definition)
        return True

    def _abbreviates(self, number: int) -> bool:
        """Whether the link only names a sum, as `e^s / sum e^s = e^s / Z` does."""
        made = self._definer.abbreviate(self._position, self._statement, self._trees, number)
        if made:
            self.plan.definitions.append(made)
            self._remark(Role.DEFINITION, f"defines {made.use.family}", number)
        return made is not None

    def _optimum(self, made: Definition, earlier: Definition) -> Side | None:
        """The argmin that the name stands for, though a value may have been given since."""
        near = filter(self._scope.is_near, self._scope.definitions(made.use.family))
        forms = (each.forms[0] for each in (earlier, *near) if each is not made)
        goals = (x for x in forms if isinstance(x.tree, tree.Big) and "arg" in x.tree.operator)
        return next(goals, None)

    def _ask(
        self,
        number: int,
        stance: Stance,
        hidden: Definition | None = None,
        left: Side | None = None,
        remark: Remark | None = None,
    ) -> None:
        statement = self._statement
        own, right = statement.sides[number : number + 2]
        link = statement.links[number]
        relation = "=" if link.relation in _EQUALS else link.relation
        if link.note.strip() in ("!", r"\text{set}", r"\text{!}", "set"):
            self._remark(Role.EQUATION, number=number)
            return
        conditions = (
            *statement.conditions,
            *(each for each in link.given if isinstance(each, tree.Relation)),
        )
        start = self._start(number)
        asked = Question(self._position, left or own, relation, right, stance, start, conditions)
        self.plan.questions.append(replace(asked, hidden=hidden, head=self._head, remark=remark))

    def _start(self, number: int) -> int:
        """A later link starts at its relation, so that it lies on its own row."""
        side = self._statement.sides[number]
        if not number:
            return side.start
        between = self._passage.latex[side.end : self._statement.sides[number + 1].start]
        row = between.rfind("\\\\")
        rest = between[row + 2 if row >= 0 else 0 :]
        if "=" in between[: max(row, 0)]:  # the relation ends the row above
            rest = ""
        return side.end + len(between) - len(rest.lstrip(" \t\n&"))

    def _role(self, number: int) -> str | None:
        sides = self._statement.sides
        if number + 1 >= len(sides):
            return None
        marks = marks_on(self._passage, self._start(number), sides[number + 1].end)
        kinds = [mark.directive.kind for mark in marks if isinstance(mark.directive, hints.Role)]
        if kinds and kinds[-1] in ("definition", "update") and number and not marks[-1].span:
            return None  # the rest of the chain is a calculation
        if (
            kinds[-1:] == ["claim"]
            and isinstance(sides[0].tree, Name)
            and isinstance(sides[-1].tree, tree.Number)
            and not self._is_defined(sides[0].tree.text)
        ):
            return None  # n = 1, on the line of the formula that is meant
        is_wrong = any(isinstance(mark.directive, hints.Wrong) for mark in marks)
        return kinds[-1] if kinds else "claim" if is_wrong and len(sides) == 2 else None

    def _remark(self, role: Role, reading: str = "", number: int | None = None) -> None:
        self._keep(self._remarked(role, reading, number))

    def _keep(self, remark: Remark | None) -> None:
        self.plan.remarks += [(self._position, remark)] if remark else []

    def _remarked(self, role: Role, reading: str, number: int | None) -> Remark | None:
        sides = self._statement.sides
        start, end = (
            (sides[0].start, sides[-1].end)
            if number is None
            else (self._start(number), sides[number + 1].end)
        )
        source, left = self._passage.source, sides[number].start if number else None
        return (
            Remark(source, start, end, role, reading, left) if isinstance(source, Formula) else None
        )
