"""Whether `name = ...` defines the name, and how firmly."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

from gradproof._notes.scope import prose, terms
from gradproof._notes.scope.heads import (
    Head,
    head_of,
    is_parameter,
    logarithm_head,
    objective_head,
)
from gradproof._notes.scope.history import ANYTHING, Definition, History, Scope, Standing
from gradproof._notes.scope.names import Use
from gradproof._notes.scope.questions import side_of
from gradproof._notes.scope.standard import standard_word
from gradproof._notes.syntax import Side, Statement, offsets, tree
from gradproof._notes.syntax.tree import Derivative, Name, Node, literal

_RECENT = 12  # earlier statements about a name that are compared with its definition
_CONSTANTS = {"I", "e", "exp", "log", "ln"}
_LAYERS = (Name("l"), Name("ell"))
_STAND_IN = Name("argument")


class Made(NamedTuple):
    definition: Definition
    restated: Definition | None


class Definer:
    """Adds definitions to the history, statement by statement."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._survey = history.survey
        self._company: dict[str, list[list[str]]] = defaultdict(list)  # of each family so far
        self._last: tuple[int, set[str]] | None = None  # the latest equation, and its families
        self._shifted: set[Definition] = set()  # that the document wrote for another layer
        self._unknowns: set[str] = set()  # families that were differentiated by, or minimised over

    def note(self, position: int, trees: Sequence[Node]) -> None:
        """Remembers which names a statement has used together."""
        alphabet, scope = self._survey.alphabet, self._scope(position)
        families = scope.reached(f for each in trees for f in alphabet.families(each))
        is_defined = any(
            x.position == position and x.standing is Standing.FIRM
            for f in families
            for x in scope.definitions(f)
        )
        self._last = None if is_defined else (position, {*families} - _CONSTANTS)
        for family in families:
            self._company[family].append(families)
        for part in (part for each in trees for part in tree.walk(each)):
            if isinstance(part, Derivative | tree.Big):
                self._unknowns.update(f for each in part.variables for f in alphabet.families(each))

    def is_case(self, position: int) -> bool:
        """Whether the statement follows "if" or "when"."""
        return bool(prose.CONDITION.search(self._survey.passages[position].lead[-1][-16:]))

    def is_special(self, position: int, statement: Statement) -> bool:
        """As the second statement of "if a = 0, then m = g", or the first of "m = g if ..."."""
        survey = self._survey
        values = (
            each
            for each in survey.companions(position)
            if len(trees := survey.passages[each].trees) == 2 and literal(trees[1]) is not None
        )
        after = survey.passages[position].after
        is_before_its_case = after[:1].islower() and prose.CONDITION.match(after)
        is_after_one = any(map(self.is_case, (position, *values)))
        return (
            bool(is_before_its_case)
            or is_after_one
            or _is_conditional(statement, self._scope(position))
        )

    def define(
        self, position: int, statement: Statement, trees: Sequence[Node], number: int, is_firm: bool
    ) -> Made | None:
        """The definition that a link makes, if any."""
        scope, sides = self._scope(position), statement.sides
        first, second = trees[number : number + 2]
        left, right = head_of(first, scope), head_of(second, scope)
        if not (left or number):
            left = logarithm_head(first, scope) or objective_head(first, second, scope)
        count = _equal_sides(statement, number)
        is_reversed = statement.links[number].relation == "=:"
        if right and number + 2 == count and self._is_new(right, first, scope):
            is_reversed |= not left or not self._is_new(left, second, scope)
        if right and is_reversed:
            is_used = right.use.family in self._company and not right.use.name.accents
            made = self._add(position, right, [sides[number]], statement, is_firm, is_used)
            if made or all(map(is_parameter, right.parameters or ())):
                return made  # f(x) = g(h(x)) does not define g, and may define f
        is_leading = all(head_of(each, scope) for each in trees[:number])
        known = left and self._known(left, scope)
        is_anew = is_leading and known and not (known.hinted or scope.is_near(known))
        if left and (not number or is_anew or ((is_leading or left.parameters) and not known)):
            forms = sides[number + 1 : count]
            # In J = MSE = ..., both names are new.
            is_alias = (
                right
                and standard_word(right.use.name) in (None, "sigma")
                and not self._known(right, scope)
            )
            return self._add(
                position, left, forms[1:] if is_alias and forms[1:] else forms, statement, is_firm
            )
        return self._implied(position, first, second, sides[number + 1])

    def abbreviate(
        self, position: int, statement: Statement, trees: Sequence[Node], number: int
    ) -> Definition | None:
        """The definition of a new name that takes the place of a sum, and changes nothing else."""
        survey, scope = self._survey, self._scope(position)
        total, name = left, right = trees[number : number + 2]
        is_factor = False  # a term may be any constant
        while not isinstance(name, Name) and (inner := terms.only_difference(total, name)):
            is_factor = not isinstance(name, tree.Add | tree.Negative)
            total, name = inner
        is_sum = isinstance(total, tree.Big) and total.operator in ("sum", "int")
        if not (number and is_sum and is_factor and isinstance(name, Name)):
            return None
        use = survey.alphabet.use(name)
        ahead = survey.passages[position + 1 : survey.horizon(position) + 1]
        is_explained = any(each.trees[1:] and name in each.trees for each in ahead)
        is_known = use.family in (*self._company, *survey.sizes) or scope.declarations(use.family)
        if is_explained or is_known or use.family not in scope.abbreviations(left, right):
            return None
        form = side_of(total, statement.sides[number])
        made = self._add(position, Head(use), [form], statement, is_firm=False)
        return made.definition if made else None

    def _implied(self, position: int, left: Node, right: Node, side: Side) -> Made | None:
        """`dL/dw = d(...)/dw` says what L is."""
        if not (isinstance(left, Derivative) and isinstance(right, Derivative)):
            return None
        scope, families = self._scope(position), self._survey.alphabet.families
        head = head_of(left.operand, scope)
        variables = [[families(each) for each in node.variables] for node in (left, right)]
        if not head or variables[0] != variables[1] or head_of(right.operand, scope):
            return None
        mentions = tuple(families(right.operand))
        if head.use.family in scope.reached(mentions) or not all(
            isinstance(each, Name) for each in head.parameters or ()
        ):
            return None
        earlier = self._known(head, scope)
        if earlier and scope.is_near(earlier) and set(earlier.mentions) == set(mentions):
            return None  # it copies the definition, perhaps with a slip
        forms = (side_of(right.operand, side),)
        made = Definition(
            position, head.use, forms, head.parameters, Standing.IMPLIED, mentions=mentions
        )
        self._history.add(made)
        return Made(made, earlier)

    def _add(
        self,
        position: int,
        head: Head,
        forms: Sequence[Side],
        statement: Statement,
        is_firm: bool,
        is_loose: bool = False,
    ) -> Made | None:
        scope, parameters = self._scope(position), head.parameters
        if head.is_squared or head.log_sign:
            forms = [each.changed(head.solved) for each in forms]
        if parameters and not all(map(is_parameter, parameters)):
            forms = [side_of(_replaced(each.tree, parameters[0]), each) for each in forms]
            parameters = (_STAND_IN,)
            if _STAND_IN not in tree.walk(forms[0].tree):
                return None
        mentions = self._mentions(forms[0])
        own = [
            self._survey.alphabet.use(each).family
            for each in parameters or ()
            if isinstance(each, Name)
        ]
        if head.use.family in scope.reached(each for each in mentions if each not in own):
            return None
        forms = [each for each in forms if head.use.family not in self._mentions(each)]
        standing = Standing.FIRM
        if not is_firm:
            is_conditional = self.is_special(position, statement)
            is_constant = parameters is None and {*mentions} <= {"pi"}
            is_number = not isinstance(forms[0].tree, tree.Matrix | tree.Transpose)
            if is_conditional or ((is_constant or not mentions) and is_number):
                standing = Standing.CASE
            elif parameters is None and (is_loose or self._is_solved(head.use, mentions, scope)):
                standing = Standing.LOOSE
        earlier = self._known(head, scope) if standing is Standing.FIRM else None
        is_hinted = self._survey.passages[position].is_hint
        made = Definition(
            position,
            head.use,
            tuple(forms),
            parameters,
            standing,
            is_hinted,
            mentions,
            bool(head.log_sign),
        )
        self._history.add(made)
        self._add_next_layer(made)
        return Made(made, earlier)

    def _add_next_layer(self, made: Definition) -> None:
        """A definition of `z^l` also defines `z^{l+1}`, and back."""
        name, alphabet = made.use.name, self._survey.alphabet
        if made.standing is not Standing.FIRM or made.parameters is not None:
            return
        for letter, (own, step) in product(_LAYERS, ((0, 1), (1, -1))):
            if alphabet.index(letter) or offsets.shifted(letter, own) not in name.upper:
                continue
            move = partial(terms.with_index, letter=letter, value=offsets.shifted(letter, step))
            other = move(name)
            assert isinstance(other, Name)
            use, form = alphabet.use(other), made.forms[0].changed(move)
            is_used = use.family in self._survey.bare and use.family not in made.mentions
            known = self._scope(made.position).definitions(use.family)
            if is_used and self._shifted.issuperset(known):
                shifted = replace(made, use=use, forms=(form,), mentions=self._mentions(form))
                self._shifted.add(shifted)
                self._history.add(shifted)

    def _mentions(self, side: Side) -> tuple[str, ...]:
        if isinstance(side.tree, tree.Unreadable):
            return (ANYTHING,)
        return tuple(self._survey.alphabet.families(side.tree))

    def _scope(self, position: int) -> Scope:
        return Scope(self._history, position, position)

    def _known(self, head: Head, scope: Scope) -> Definition | None:
        """The firm definition that the head already has."""
        use, is_variable = head.use, head.parameters is None
        for each in scope.definitions(use.family) if is_variable else scope.functions(use):
            is_alike = not use.slots or (each.parameters is None) == is_variable
            if each.standing is Standing.FIRM and each.use.depth <= use.depth and is_alike:
                return each
        return None

    def _is_new(self, head: Head, other: Node, scope: Scope) -> bool:
        """Whether a name on the right may be what the link defines."""
        has_derivative = any(isinstance(part, Derivative) for part in tree.walk(other))
        is_used = head.use.family in self._company
        if head.use.stem == "I" or (standard_word(head.use.name) and head.parameters is not None):
            return False
        if head.use.family in self._survey.sizes and is_used:  # tr(H) = n
            return False
        if has_derivative and (is_used or head.use.name.text not in ("delta", "g", "H")):
            return False
        return not scope.definitions(head.use.family) and bool(
            self._survey.alphabet.families(other)
        )

    def _is_solved(self, use: Use, mentions: Sequence[str], scope: Scope) -> bool:
        """Whether an unknown gets a value in terms of the names that it stood among."""
        declared = [each.domain for each in scope.declarations(use.family) if each.domain]
        if declared and declared[0].is_discrete:
            return True
        before = scope.survey.previous_relation(scope.position)
        if self._last == (before, {use.family, *scope.reached(mentions)} - _CONSTANTS):
            return True  # it rearranges the equation before it
        if use.family not in self._unknowns:
            return False
        if any(
            each.standing is Standing.LOOSE and scope.is_near(each)
            for each in scope.definitions(use.family)
        ):
            return True
        leaves = [each for each in scope.reached(mentions) if not scope.definitions(each)]
        leaves = [
            each
            for each in leaves
            if each not in self._survey.sizes and standard_word(Name(each)) is None
        ]
        company = self._company[use.family][-_RECENT:]
        together = {each.lower() for families in company for each in families}
        return 2 * sum(each.lower() in together for each in leaves) > len(leaves)


def _equal_sides(statement: Statement, number: int) -> int:
    """How many sides of the chain there are until a link after this one is no equality."""
    links = statement.links
    others = (
        n for n in range(number + 1, len(links)) if links[n].relation not in ("=", ":=", "equiv")
    )
    return next(others, len(links)) + 1


def _is_conditional(statement: Statement, scope: Scope) -> bool:
    """Whether it holds only under a condition on values, and not just for each index."""
    for condition in statement.conditions:
        if isinstance(condition, tree.Relation):
            is_range = (
                isinstance(condition.operands[-1], tree.Listing) or "in" in condition.relations
            )
            if not is_range and len(condition.operands) == 2:
                return True
        elif isinstance(condition, tree.Logic | tree.Unreadable):
            return True
    return False


def _replaced(node: Node, pattern: Node) -> Node:
    """`g(a + b) = ...` defines g, when `a + b` stands whole on the right."""
    if node == pattern:
        return _STAND_IN
    return tree.map_children(node, lambda child: _replaced(child, pattern))
