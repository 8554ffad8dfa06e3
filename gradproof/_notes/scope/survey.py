"""A first pass over a document: the habits of its notation, and what stands near what."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from gradproof._expression.sizes import names
from gradproof._notes import hints
from gradproof._notes.documents.records import Document
from gradproof._notes.hints import Hint
from gradproof._notes.scope import markov, probability, prose, terms
from gradproof._notes.scope.names import Alphabet, Use, letter_of
from gradproof._notes.scope.passages import Passage, hinted_words, passages_of
from gradproof._notes.scope.shapes import read_size
from gradproof._notes.scope.superscripts import Superscripts
from gradproof._notes.scope.terms import BOLD
from gradproof._notes.syntax import Side, parse_formula, tree
from gradproof._notes.syntax.tree import Big, Call, Name, Node

_NEAR = 25  # statements that make something, within one section
_CLAUSE = 12  # statements in a "where" clause
_AROUND = 6  # statements whose words may be about this one


class Survey:
    def __init__(self, document: Document) -> None:
        self._words = hinted_words(document)
        parsed = list(passages_of(document, self._words))
        self._superscripts = Superscripts(side for each in parsed for side in each.trees)
        parts = (part for each in parsed for side in each.trees for part in terms.values(side))
        self._parameter = probability.policy_parameter(parts)
        self.passages = list(map(self._labelled, parsed))
        nodes = [part for each in self.passages for side in each.trees for part in tree.walk(side)]
        written = [
            part
            for each in self.passages
            if not each.is_hint
            for side in each.trees
            for part in tree.walk(side)
        ]
        has_values = any(_names_a_sigmoid(each.trees) for each in self.passages)
        alphabet = Alphabet(_index_letters(nodes), _in_two_fonts(written), has_values)
        self.alphabet = alphabet.telling_apart(node for node in written if isinstance(node, Name))
        self.sizes: set[str] = set()  # names that count something
        self.transposed: set[str] = set()
        self.variables: set[str] = set()  # families that something is differentiated by
        self.called: set[str] = set()  # names that are certainly functions somewhere
        self.from_zero: set[str] = set()  # stems with an entry 0
        self.sampled: dict[str, set[tuple[str, bool]]] = defaultdict(set)  # letter, is superscript
        self.has_iterates = False  # x^t is no transpose where there is an x^{t+1}
        self.log_bases: set[int] = set()  # that a bare log may have, besides e
        self.has_primes = False  # it transposes with a prime, as in X'X
        self.has_rows = False  # its vectors may be rows, as in x W
        self.random: set[str] = set()  # families that are called random, or averaged alone
        self.cumulative: set[str] = set()  # letters that are called distribution functions
        self.arguments = defaultdict[str, set[str]](set)  # that each letter is shown to take
        self.drawn = defaultdict[int, set[str]](set)  # the families with a law in each section
        for node in nodes:
            self._note(node)
        self.parameters = defaultdict[str, set[str]](set)  # of a law, by its letter or subject
        for node in nodes:
            self._note_law(node)
        self._arrays: dict[Hashable, list[int]] = defaultdict(list)  # where a name shows it is one
        self._numbered: dict[str, list[int]] = defaultdict(list)  # where a letter has ^0 or ^1
        for position, passage in enumerate(self.passages):
            self._note_places(position, passage)
        functions = {id(node.function) for node in nodes if isinstance(node, Call)}
        self.bare = {
            self.alphabet.use(n).family
            for n in nodes
            if isinstance(n, Name) and id(n) not in functions
        }
        for passage in self.passages:
            if isinstance(passage.source, Hint) and isinstance(
                passage.source.directive, hints.Declare
            ):
                self.sizes.update(
                    each for each in passage.source.directive.sizes if isinstance(each, str)
                )
        self._counts = [0]
        for passage in self.passages:
            self._counts.append(
                self._counts[-1] + bool(passage.statement and passage.statement.links)
            )
        words = " ".join(passage.before + passage.after for passage in self.passages)
        self.has_rows |= bool(prose.ROWS.search(words))
        self.log_bases.update((2, 10) * bool(prose.LOG_BASE.search(words)))
        self.layouts = prose.layouts(words)
        self.has_densities = bool(prose.PROBABILITY.search(words)) or any(
            isinstance(node, Call) and "|" in node.separators for node in nodes
        )
        self.states = markov.states(nodes) if prose.MARKOV.search(words) else set()
        self.has_backward_pass = bool(prose.BACKWARD.search(words))
        self.has_variances = bool(prose.VARIANCE.search(words))
        is_averaged = prose.EXPECTATION.search(words) or any(
            isinstance(node, tree.Expectation) for node in nodes
        )
        self.has_plain_expectations = bool(is_averaged) and not any(map(_is_an_error, nodes))
        self.sigma_is_sigmoid = bool(
            prose.SIGMOID.search(words)
        ) or not prose.OTHER_ACTIVATION.search(words)

    def _labelled(self, passage: Passage) -> Passage:
        if passage.statement is None:
            return passage
        sides = tuple(each.changed(self._with_habits) for each in passage.statement.sides)
        return replace(passage, statement=replace(passage.statement, sides=sides))

    def _with_habits(self, node: Node) -> Node:
        node = self._superscripts.labelled(node)
        return probability.by_parameter(node, self._parameter) if self._parameter else node

    def retyped(self, side: Side, latex: str) -> Side | None:
        """The side, if this had been written in its place."""
        statements = parse_formula(latex, self._words)
        if len(statements) != 1 or statements[0].links:
            return None
        own = statements[0].sides[0].changed(self._with_habits)
        return replace(own, start=side.start, end=side.end, latex=latex)

    def is_near(self, first: int, second: int) -> bool:
        apart = abs(self._counts[first] - self._counts[second])
        return self.passages[first].section == self.passages[second].section and apart <= _NEAR

    def is_array(self, use: Use, position: int) -> bool:
        """Whether words call it a vector or a matrix nearby, or it is a transposed capital."""
        return self._any_near(self._arrays.get(_written(use), []), position)

    def is_numbered(self, name: Name, position: int) -> bool:
        return self._any_near(self._numbered.get(name.text, []), position)

    def _any_near(self, places: list[int], position: int) -> bool:
        after = bisect_left(places, position)
        return any(self.is_near(each, position) for each in places[max(0, after - 1) : after + 1])

    def horizon(self, position: int) -> int:
        """The last statement that may explain this one: "..., where p = ..." and the like."""
        here = self.passages[position]
        for later in range(position + 1, min(position + _CLAUSE, len(self.passages))):
            passage = self.passages[later]
            continues = passage.source is self.passages[later - 1].source
            said = prose.sentences(passage.before.strip())
            follows = len(said) <= 2 and (
                not passage.is_display or prose.WHERE.search(passage.before)
            )
            if (
                passage.section != here.section
                or not passage.statement
                or not (continues or follows)
            ):
                return later - 1
        return min(position + _CLAUSE, len(self.passages)) - 1

    def explains(self, later: int, position: int) -> bool:
        """Whether the words between two statements introduce a "where" clause."""
        between = self.passages[position + 1 : later + 1]
        if between[-1].source is self.passages[position].source:
            return any(each.statement and each.statement.connective == "where" for each in between)
        words = next(each.before for each in between if each.opens)
        return bool(prose.WHERE.match(words.lstrip(" \n.,;:。")))

    def companions(self, position: int) -> list[int]:
        """The earlier statements of the sentence that holds this one, the nearest first."""
        found: list[int] = []
        here = self.passages[position]
        for earlier in range(position - 1, max(-1, position - _AROUND), -1):
            passage, later = self.passages[earlier], self.passages[earlier + 1]
            is_apart = passage.is_display and passage.source is not here.source
            if is_apart or passage.section != here.section or len(later.lead) > 1:
                break
            found.append(earlier)
        return found

    def sentence(self, position: int) -> str:
        """The words of the sentence that holds a statement."""
        here = self.passages[position]
        leads = [self.passages[each].lead[-1] for each in reversed(self.companions(position))]
        remarks = here.statement.remarks if here.statement else ()
        return " ".join([*leads, here.lead[-1], *remarks, prose.sentences(here.after)[0]])

    def is_introduced_as_equation(self, position: int) -> bool:
        """Whether it follows "solving", "if" or an arrow, or "if" follows it."""
        passage = self.passages[position]
        if passage.statement and passage.statement.connective in ("implies", "iff", "subject to"):
            return True
        lead, after = passage.lead[-1], passage.after.lstrip(" \n,")
        cues = (
            prose.EQUATION.search(lead),
            prose.CONDITION.search(lead),
            prose.CONDITION.match(after),
        )
        return any(cues)

    def previous_relation(self, position: int) -> int:
        """The last statement before this one that relates something, if it is close by; or -1."""
        for earlier in range(position - 1, max(-1, position - _AROUND), -1):
            passage = self.passages[earlier]
            if passage.section != self.passages[position].section:
                break
            if passage.statement and passage.statement.links:
                return earlier
        return -1

    def is_introduced(self, position: int) -> bool:
        """Whether words or a heading, in whatever language, may single out a case for it."""
        passage = self.passages[position]
        is_first = position > 0 and self.passages[position - 1].section != passage.section
        is_worded = sum(map(str.isalpha, passage.lead[-1])) > 3
        statements = [self.passages[each].statement for each in self.companions(position)]
        relations = {link.relation for each in statements if each for link in each.links}
        is_specific = prose.says_something(passage.before) or relations - {"in", "=", ":="}
        is_conditional = prose.CONDITION.search(self.sentence(position))
        return bool(is_first or (is_worded and is_specific) or is_conditional)

    def _between(self, position: int) -> list[Passage]:
        """From the last displayed relation, which is left out, up to this statement."""
        start = position
        while start and not (self.passages[start - 1].is_display or position - start >= _AROUND):
            start -= 1
        return self.passages[start : position + 1]

    def sequel(self, position: int) -> str:
        """The text from the formula of a statement up to the next display, with its formulas."""
        here, found = self.passages[position], []
        for each in self.passages[position + 1 : position + _AROUND]:
            if each.source is not here.source and each.section == here.section:
                found.append(each.before)
                if each.is_display:
                    break
                found.append(each.latex)
        return " ".join(found)

    def is_contrasted(self, position: int) -> bool:
        """Whether the words before it, or a condition among them, may set it against another."""
        between = self._between(position)
        has_condition = any(x.statement and x.statement.links for x in between[:-1])
        is_other = between[-1].statement and between[-1].statement.connective in (
            "or",
            "and",
            "text",
        )
        return (
            has_condition
            or bool(is_other)
            or any(prose.CONTRASTING.search(x.before) for x in between)
        )

    def carries_on(self, position: int) -> bool:
        """Whether only words such as "so" or "expanding" lead from the line before to it."""
        passage = self.passages[position]
        if passage.statement and passage.statement.connective in ("implies", "iff"):
            return True
        words = " ".join(each.before for each in self._between(position))
        is_plain = not prose.says_something(words) or bool(prose.CONTINUING.search(words))
        is_recalled = prose.RECALLING.search(passage.lead[-1])
        return bool(is_recalled) or (
            is_plain and passage.is_display and not self.is_contrasted(position)
        )

    def may_split_indices(self, position: int) -> bool:
        """Whether the text around a statement treats i = j apart from i != j."""
        around = self.passages[max(0, position - 3 * _AROUND) : position + _AROUND]
        is_written = any(
            len(each.trees) == 2 and all(map(self.alphabet.index, each.trees)) for each in around
        )
        return is_written or self.is_introduced(position)

    def words(self, position: int, reach: int = _AROUND) -> str:
        """The prose on both sides of a statement, within its section."""
        section = self.passages[position].section
        around = self.passages[max(0, position - reach) : position + 3]
        return " ".join(
            f"{each.before[-600:]} {each.after[:300]} {' '.join(each.statement.remarks)}"
            for each in around
            if each.section == section and each.statement
        )

    def _note_places(self, position: int, passage: Passage) -> None:
        arrays: list[Node] = []
        if len(passage.trees) == 1 and prose.calls_random(passage.lead[-1], passage.after):
            named = (self.passages[at].trees for at in (position, *self.companions(position)[:1]))
            self.random.update(
                x for each in named if len(each) == 1 for x in self.alphabet.families(each[0])
            )
        if passage.statement and [x.relation for x in passage.statement.links] == ["sim"]:
            self._note_law(tree.Relation(tuple(passage.trees), ("sim",)))
            self.drawn[passage.section].update(self.alphabet.families(passage.trees[0]))
        if passage.trees and prose.calls_cumulative(passage.lead[-1], passage.after):
            first = passage.trees[0]
            is_event = any(isinstance(each, tree.Relation) for each in terms.operands(first))
            self.cumulative.update(x.text for x in terms.names(first)[:1] if not is_event)
        if len(passage.trees) == 1 and prose.names_an_array(passage.lead[-1], passage.after):
            arrays += getattr(passage.trees[0], "items", passage.trees)
        for node in (part for side in passage.trees for part in tree.walk(side)):
            match node:
                case tree.Power(Name(text), tree.Number(value)) if value in (0, 1) and text != "e":
                    self._numbered[text].append(position)
                case tree.Transpose(base):
                    names = (x for x in getattr(base, "factors", [base]) if isinstance(x, Name))
                    arrays += (name for name in names if name.text[0].isupper() and name.lower)
        for name in arrays:
            if isinstance(name, Name):
                self._arrays[_written(self.alphabet.use(name))].append(position)

    def _note_law(self, node: Node) -> None:
        match node:
            case tree.Relation((subject, law), ("sim",)):
                letters = terms.names(subject)[:1]
                mentioned = terms.names(law)
            case Call() if probability.is_density(node):
                own = probability.density(node)
                letters = [own.law, *terms.names(*own.subjects)[:1]]
                mentioned = terms.names(*own.parameters, *own.law.lower)
            case Name("pi", lower=lower):
                letters, mentioned = [node], terms.names(*lower)
            case _:
                return
        for each in letters:
            self.parameters[each.text].update(self.alphabet.use(x).family for x in mentioned)

    def _note(self, node: Node) -> None:
        use = self.alphabet.use
        match node:
            case Name():
                found = use(node)
                if found.slots and isinstance(found.slots[0], str):
                    self.sampled[found.family].add((found.slots[0], found.upper))
                if node.lower and found.entry and found.entry[-1] == 0:
                    self.from_zero.add(found.stem)
            case tree.Transpose(Name() as name) | tree.Bars(Name() as name, True):
                self.transposed.add(use(name).family)
            case tree.Power(_, tree.Add((Name("t"), _))):
                self.has_iterates = True
            case tree.Product(factors) if any(map(_is_primed_square, factors, factors[1:])):
                self.has_primes = True
            case tree.Product((Name(first), Name(second) | tree.Transpose(Name(second)), *_)):
                self.has_rows |= first in "xhaz" and second in ("W", "U", "V", "A", "Theta")
            case tree.Expectation(body) | Call(Name("Var"), (body,)):
                families = self.alphabet.families(body)
                self.random.update(families if len(families) == 1 else ())
            case Call(Name("Cov"), arguments):
                self.random.update(use(each).family for each in arguments if isinstance(each, Name))
            case tree.Space(_, sizes):
                self.sizes.update(names(*filter(None, map(read_size, sizes))))
            case Big("sum" | "prod", stop=Node() as stop) if count := read_size(stop):
                self.sizes.update(names(count))
            case tree.Derivative(_, variables):
                self.variables.update(f for each in variables for f in self.alphabet.families(each))
            case Call(Name("ln"), (tree.Number(base),)) if base in (2, 10):
                self.log_bases.add(int(base))
            case Call(function, arguments, certain=certain):
                if certain or (isinstance(arguments[0], Name) and node.script is None):
                    self.called.add(use(function).family)
                    shown = (x for x in (*arguments, *function.lower) if isinstance(x, Name))
                    self.arguments[function.text].update(use(x).family for x in shown)


def _names_a_sigmoid(sides: list[Node]) -> bool:
    """As `sigma_n = sigma(w^T x_n)` does."""
    has_name = any(isinstance(x, Name) and x.text == "sigma" and x.lower for x in sides)
    return has_name and any(isinstance(x, Call) and x.function == Name("sigma") for x in sides)


def _is_an_error(node: Node) -> bool:
    """Whether E is a function that is differentiated or minimised."""
    inner = node.operand if isinstance(node, tree.Derivative) else getattr(node, "body", None)
    name = inner.function if isinstance(inner, Call) else inner
    return name == Name("E") and getattr(node, "operator", "") not in ("sum", "int")


def _written(use: Use) -> Hashable:
    return use.family, use.depth, use.bold


def _is_primed_square(first: Node, second: Node) -> bool:
    is_primed = isinstance(first, Name) and first.primes == 1 and first.text[0].isupper()
    return is_primed and first == replace(second, primes=1) if isinstance(second, Name) else False


def _index_letters(nodes: list[Node]) -> set[str]:
    indices = {"i", "j", "k"}
    for node in nodes:
        if isinstance(node, Big) and node.operator in ("sum", "prod"):
            letters = set(filter(None, map(letter_of, node.variables)))
            scripts = (
                letter_of(script)
                for part in tree.walk(node.body)
                if isinstance(part, Name | tree.Entry)
                for script in (*part.lower, *part.upper)
            )
            if node.variables:
                indices |= letters & set(scripts)
            else:
                indices |= {"n", "t"} & set(scripts)
    for node in nodes:  # the a of X_{ia}
        beside = {letter_of(each) for each in node.lower} if isinstance(node, Name) else set()
        if beside & {"i", "j", "k"}:
            indices.update(letter for letter in "alpqrs" if letter in beside)
    return indices | _entry_letters(nodes, indices)


def _entry_letters(nodes: list[Node], indices: set[str]) -> set[str]:
    """The l of a derivative by `w_l`, if l is no value, and w also stands whole or as `w_j`."""
    names = [node for node in nodes if isinstance(node, Name)]
    scripts = {id(each) for name in names for each in (*name.lower, *name.upper)}
    values = {letter_of(name) for name in names if id(name) not in scripts}
    arrays = {name.text for name in names if {*map(letter_of, name.lower)} <= indices}
    variables = [x for node in nodes if isinstance(node, tree.Derivative) for x in node.variables]
    found: set[str] = set()
    for entry in (x for x in variables if isinstance(x, Name) and x.text in arrays):
        letters = {str(letter_of(each)) for each in entry.lower}
        usual = "abmnpqrs" if len(letters) == 2 else "lmnrs" * entry.text[0].islower()
        if letters <= {*usual, *indices} - values:
            found |= letters
    return found


def _in_two_fonts(nodes: list[Node]) -> set[str]:
    names = [node for node in nodes if isinstance(node, Name)]
    plain = {name.text for name in names if name.font in ("", *BOLD)}
    return plain & {name.text for name in names if name.font not in ("", *BOLD)}
