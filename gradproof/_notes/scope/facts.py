"""Relations that a document has stated, which a later step may use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from gradproof._notes.scope import probability, terms
from gradproof._notes.scope.names import Alphabet
from gradproof._notes.scope.standard import is_definable, standard_word
from gradproof._notes.syntax import offsets, tree
from gradproof._notes.syntax.tree import Call, Derivative, Name, Node

_COUNTERS = ("t", "l", "n", "k", "i", "j")  # a formula with one of these holds for its other values
_ANY = Name("#")


@dataclass(frozen=True, eq=False)
class Fact:
    position: int
    start: int  # of its step in the formula
    left: Node
    relation: str
    right: Node
    defines: bool = False  # it makes `left` a name for `right`, so it holds under a derivative too
    is_case: bool = False  # it is stated under a condition
    is_running: bool = False  # it is the `recurrence` of a sum or a product

    @cached_property
    def is_recursive(self) -> bool:
        """As `x_t = a x_{t-1}` is."""
        return head(self.left) in map(head, terms.values(self.right))


def recurrence(fact: Fact) -> Fact | None:
    """`S_t = S_{t-1} + x_t`, if the fact defines `S_t` as a sum up to t. So for a product."""
    match fact.left, fact.right:
        case Name() as name, tree.Big(
            "sum" | "prod" as kind, (Name() as index,), body, _, Name() as stop, ()
        ):
            if stop in (*name.lower, *name.upper) and stop not in tree.walk(body):
                parts = (
                    terms.with_index(name, stop, offsets.shifted(stop, -1)),
                    terms.with_index(body, index, stop),
                )
                right = tree.Add(parts) if kind == "sum" else tree.Product(parts)
                return replace(fact, right=right, is_running=True)
    return None


def head(node: Node) -> str | None:
    """What all the terms that one fact may be about have in common. None if it is no such term."""
    match node:
        case Name(text, accents=accents):
            return "_".join([text, *accents])
        case Call(function) if is_definable(function):
            return head(function)
        case Call(Name("log" | "ln"), (Call() | Name() as inside,)):
            return f"log {head(inside)}"
        case tree.Power(Name("sigma" | "s") as base, exponent) if tree.literal(exponent) == 2:
            return f"{head(base)} squared"
        case tree.Expectation():
            return "expectation"
        case Derivative(operand):
            return f"derivative {head(operand)}"
    return None


def leaves(node: Node) -> Iterator[Node]:
    """The names, the values of functions that are not standard, and the derivatives of those."""
    is_own = isinstance(node, Call) and standard_word(node.function) is None
    if isinstance(node, Derivative) and isinstance(node.operand, Name | Call):
        is_own = list(leaves(node.operand)) == [node.operand]
    if is_own or (isinstance(node, Name) and node not in map(Name, ("e", "I", "pi"))):
        yield node
    else:
        for part in terms.operands(node):
            yield from leaves(part)


def pattern(node: Node, alphabet: Alphabet) -> Node:
    """The same for two terms that differ only in the letters of their indices."""
    return terms.rewritten(terms.plain(node), lambda part: _ANY if alphabet.index(part) else part)


def instance(fact: Fact, term: Node, alphabet: Alphabet) -> Node | None:
    """What the fact says that the term equals, if it is about such a term."""
    match = _Match(alphabet)
    own, given = terms.plain(fact.left), terms.plain(term)
    if isinstance(own, Call) and isinstance(term, Call) and fact.defines:
        fits = match.call(own, term)
    elif isinstance(own, Call) != isinstance(given, Call) and fact.defines:  # J(w) and J
        call, name = (own, given) if isinstance(own, Call) else (given, own)
        assert isinstance(call, Call)
        is_plain = all(isinstance(x, Name) and not x.accents for x in call.arguments)
        pair = (call.function, name) if call is own else (name, call.function)
        fits = is_plain and not probability.is_density(call) and match.same(*pair)
    else:
        fits = match.same(own, given)
    return match.applied(fact.right) if fits else None


class _Match:
    """The values of the indices and parameters that take a fact's left side to a term."""

    def __init__(self, alphabet: Alphabet) -> None:
        self._alphabet = alphabet
        self._indices: dict[Name, Node] = {}
        self._arguments: dict[Name, Node] = {}

    def same(self, own: Node, given: Node, is_script: bool = False) -> bool:
        if is_script and (moved := offsets.offset(own)) and len(moved.names) == 1:
            (letter, count), *_ = moved.names
            if count == 1 and self._is_counter(letter) and self._is_position(given):
                value = offsets.shifted(given, -moved.step)
                return self._indices.setdefault(letter, value) == value
        if _outline(own) != _outline(given):
            return False
        is_script |= isinstance(own, Name | tree.Relation)
        pairs = zip(tree.children(own), tree.children(given), strict=True)
        return all(self.same(a, b, is_script) for a, b in pairs)

    def call(self, own: Call, given: Call) -> bool:
        if not self.same(own.function, terms.plain(given.function)) or given.script:
            return False
        if probability.is_density(own):  # its variables are part of its name
            first, second = probability.density(own), probability.density(given)
            groups = [(first.subjects, second.subjects), (first.given, second.given)]
            groups += [(first.parameters, second.parameters)] * bool(
                first.parameters and second.parameters
            )
            return all(len(a) == len(b) and all(map(self._variable, a, b)) for a, b in groups)
        if len(own.arguments) != len(given.arguments):
            return all(isinstance(x, Name) and not x.accents for x in given.arguments) and (
                {*own.arguments} <= {*map(terms.plain, given.arguments)}
                or {*own.arguments} >= {*map(terms.plain, given.arguments)}
            )
        return all(map(self._argument, own.arguments, given.arguments))

    def _variable(self, own: Node, given: Node) -> bool:
        """`p(y | x)` also says what `p(y_i | x_i)` is."""
        is_sample = isinstance(given, Name) and own == Name(given.text)
        return self._argument(own, given) if is_sample else self.same(own, terms.plain(given))

    def _argument(self, own: Node, given: Node) -> bool:
        if own == terms.plain(given) or not isinstance(own, Name):
            return self.same(own, terms.plain(given))
        table = self._indices if self._is_counter(own) else self._arguments
        return table.setdefault(own, given) == given

    def _is_counter(self, node: Name) -> bool:
        return node in map(Name, _COUNTERS) or self._alphabet.index(node) is not None

    def _is_position(self, node: Node) -> bool:
        found = offsets.offset(node)
        return found is not None and all(
            self._is_counter(name) or name in map(Name, "TLNKm") for name, _ in found.names
        )

    def applied(self, value: Node) -> Node | None:
        """None if the value does not show how it depends on an argument."""
        moved = {old: new for old, new in self._indices.items() if old != new}
        marks = {old: Name(f"#{number}") for number, old in enumerate([*self._arguments, *moved])}
        used: set[Name] = set()

        def marked(part: Node) -> Node:
            if not isinstance(part, Name):
                return tree.map_children(part, marked)
            for own in self._arguments:
                if terms.plain(part) == own:
                    used.add(own)
                    return marks[own]
                if replace(part, font="", lower=()) == own and part.lower:
                    used.add(own)
                    return tree.Entry(marks[own], part.lower)
            return tree.map_children(part, marked)

        value = marked(value)
        for old in moved:  # in two passes, so that i and j can change places
            value = terms.with_index(value, old, marks[old])
        for old, new in (*moved.items(), *self._arguments.items()):
            value = terms.with_index(value, marks[old], new)
        return terms.rewritten(value, _as_name) if len(used) == len(self._arguments) else None


def _outline(node: Node) -> Node:
    return tree.map_children(node, lambda _: Node())


def _as_name(node: Node) -> Node:
    if isinstance(node, tree.Entry) and isinstance(node.base, Name) and not node.upper:
        return replace(node.base, lower=node.base.lower + node.lower)
    return node
