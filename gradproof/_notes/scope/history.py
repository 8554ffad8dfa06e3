"""What a document has said about its names, as seen from each of its statements.

Statements are numbered in reading order. Records are only ever appended, so any statement can be
read again at any time.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from fractions import Fraction
from typing import Any, TypeVar, cast

from gradproof._expression.domains import Domain
from gradproof._expression.sizes import Size
from gradproof._notes.hints import Stack
from gradproof._notes.scope import prose, terms
from gradproof._notes.scope.facts import Fact, head, recurrence
from gradproof._notes.scope.names import Use, word
from gradproof._notes.scope.shapes import Form
from gradproof._notes.scope.standard import standard_word
from gradproof._notes.scope.survey import Survey
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.statements import Side
from gradproof._notes.syntax.tree import Name, Node

ANYTHING = "*"  # among the families that an unreadable definition mentions

_BESIDE = 6  # statements for which "when y = 1" may still hold
_REMEMBERED = 6  # records of one name that a look-up considers
_FACTS = 40  # likewise, about the terms with one head


@dataclass(frozen=True, eq=False)
class Record:
    position: int
    use: Use


Kind = TypeVar("Kind", bound=Record)
Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Declaration(Record):
    """`lengths` has an item for each axis of `form`, or for each axis of a hint's array."""

    form: Form | None = None
    lengths: tuple[Size | None, ...] = ()
    domain: Domain | None = None
    hinted: bool = False
    restricted: bool = False  # it lies in a set that no domain describes
    integer: bool = False  # its domain holds more than its values
    ends: tuple[int, ...] = ()  # of an interval: it holds them, and its domain does not
    semidefinite: bool = False  # its domain says only that it is symmetric
    is_case: bool = False  # it is only supposed, to the end of its sentence
    tuple_like: bool = False  # written (a, b, c), which may be a row or a column

    @property
    def rank(self) -> int:
        return self.use.depth + len(self.lengths)

    def contradicts(self, other: Declaration) -> bool:
        is_alike = (self.use.depth, self.use.bold) == (other.use.depth, other.use.bold)
        return is_alike and None not in (self.form, other.form) and self.lengths != other.lengths

    def __str__(self) -> str:
        lengths = ", ".join(str(length or "?") for length in self.lengths)
        domain = (self.domain or Domain.REAL).value
        return f"{self.use.family}: {domain}" + f"[{lengths}]" * bool(lengths)


class Standing(Enum):
    """How far a definition can be relied on."""

    FIRM = auto()
    LOOSE = auto()  # the name may as well be free: a label, or the solution of an equation
    IMPLIED = auto()  # by a step such as dL/dw = d(...)/dw, which may leave terms out
    CASE = auto()  # it holds in one case only, as in "when y = 1"


@dataclass(frozen=True, eq=False)
class Definition(Record):
    """`forms` are the sides of a chain, all said to be equal."""

    forms: tuple[Side, ...] = ()
    parameters: tuple[Node, ...] | None = None
    standing: Standing = Standing.FIRM
    hinted: bool = False
    mentions: tuple[str, ...] = ()
    is_by_logarithm: bool = False  # as in log L = ...


@dataclass(frozen=True, eq=False)
class Stacking(Record):
    """`use` is the part."""

    stack: Stack


@dataclass(frozen=True, eq=False)
class Renaming(Record):
    target: Use


@dataclass
class History:
    survey: Survey
    records: dict[tuple[type, str], list[Record]] = field(default_factory=lambda: defaultdict(list))
    forgotten: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))  # "": all
    redeclared: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))  # by hints
    functions: dict[str, str] = field(default_factory=dict)  # the latest family of each stem
    layouts: list[tuple[int, bool]] = field(default_factory=list)
    facts: dict[str, list[Fact]] = field(default_factory=lambda: defaultdict(list))  # by their head
    forms: dict[Hashable, Form] = field(default_factory=dict)  # with which steps were proved
    brackets: dict[int, Node] = field(default_factory=dict)  # likewise, for the id of a side
    proved: set[int] = field(default_factory=set)  # statements of which every step is proved
    refuted: set[int] = field(default_factory=set)  # statements of which one is refuted
    dubious: dict[int, int] = field(default_factory=dict)  # where a statement seems to go wrong
    redeclares: bool = False  # it uses its letters again for other shapes

    def add(self, record: Record) -> None:
        earlier = self.records[type(record), record.use.family]
        if isinstance(record, Declaration) and not record.hinted:
            self.redeclares |= any(
                isinstance(each, Declaration) and record.contradicts(each) for each in earlier[-1:]
            )
        earlier.append(record)
        if isinstance(record, Definition) and record.parameters is not None:
            self.functions[record.use.stem] = record.use.family

    def is_dubious(self, fact: Fact) -> bool:
        """Whether it rests on a step that is false as it is read."""
        start = self.dubious.get(fact.position)
        return start is not None and not fact.defines and not 0 <= fact.start < start

    def note(self, fact: Fact) -> None:
        """Keeps it if it says what a term equals. A derivative that is set to 0 is still none."""
        key, value = head(fact.left), terms.plain(fact.right)
        is_set = isinstance(fact.left, tree.Derivative) and tree.literal(value) == 0
        is_whole = not any(
            isinstance(x, tree.Unreadable | tree.Space | tree.Blank | tree.Dots)
            for x in terms.values(value)
        )
        if key and is_whole and not is_set and terms.plain(fact.left) not in terms.values(value):
            self.facts[key] += filter(None, (fact, recurrence(fact)))


@dataclass(frozen=True)
class Scope:
    """The history at one statement. Records up to `horizon` belong to its "where" clause."""

    history: History
    position: int
    horizon: int
    memo: dict[Hashable, Any] | None = None  # given once the history is complete

    def remembered(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """For what all readings of a step have in common."""
        if self.memo is None:
            return compute()
        if key not in self.memo:
            self.memo[key] = compute()
        return cast(Value, self.memo[key])

    @property
    def survey(self) -> Survey:
        return self.history.survey

    def declarations(self, family: str) -> list[Declaration]:
        """The likeliest first."""
        return [x for x in self._visible(Declaration, family) if self.holds(x)]

    def definitions(self, family: str) -> list[Definition]:
        return self._visible(Definition, family)

    def functions(self, use: Use) -> list[Definition]:
        """The definitions of a called name. `h(x)` may be short for `h_theta(x)`, and back."""
        if found := self.definitions(use.family):
            return found
        other = self.history.functions.get(use.stem, use.stem)
        labels = (use.family if other == use.stem else other).removeprefix(use.stem)
        is_short = use.stem in (use.family, other) and not any(map(str.isdigit, labels))
        is_count = labels.lstrip("_") in self.survey.sizes
        if not is_short or is_count or use.name.text in ("P", "p", "q"):
            return []
        return [each for each in self.definitions(other) if each.parameters is not None]

    def abbreviations(self, earlier: Node, later: Node) -> list[str]:
        """The names that a later side brings in, as Z in `e^s / sum e^s = e^s / Z`."""
        families = self.survey.alphabet.families
        known = {*self.reached(families(earlier)), "e", "I"}
        new = (x for x in families(self.without_constant(later, earlier)) if x not in known)
        return [x for x in new if not (self.definitions(x) or standard_word(Name(x)))]

    def without_constant(self, side: Node, other: Node) -> Node:
        """A last term C or C(x) is a constant if only this side has it."""

        def is_constant(node: Node) -> bool:
            name = node.function if isinstance(node, tree.Call) else node
            if name in [*map(Name, "CcK")] and node is tree.terms(side)[-1]:
                is_said = prose.CONSTANT.search(self.survey.words(self.position, 1))
                is_alone = [*tree.walk(side), *tree.walk(other)].count(name) == 1
                is_usual = name == Name("C") and (name is node or terms.operands(node)[1:])
                return bool(is_usual or is_said) and is_alone and not self.definitions(word(name))
            return isinstance(node, Name) and node.text == "const"

        if not isinstance(side, tree.Add):
            return side
        pairs = zip(side.terms, tree.terms(side), strict=True)
        kept = tuple(term for term, unsigned in pairs if not is_constant(unsigned))
        if len(kept) == len(side.terms):
            return side
        return tree.Add(kept) if kept[1:] else (*kept, tree.Number(Fraction(0)))[0]

    def facts(self, term: Node, start: int = 0) -> list[Fact]:
        """Those that may say what the term equals at that offset, the likeliest first."""
        known = self.history.facts.get(head(term) or "", [])
        now = bisect_left(known, self.position, key=lambda fact: fact.position)
        family = self.survey.alphabet.use(term).family if isinstance(term, Name) else ""
        since = max(self._last(self.history.forgotten.get(each, [])) for each in (family, ""))
        behind = [x for x in known[max(0, now - _FACTS) : now][::-1] if x.position > since]
        ahead = [x for x in known[now : now + _FACTS] if self.position < x.position <= self.horizon]
        where = [x for x in ahead if self.survey.explains(x.position, self.position)]
        own = [
            x for x in known[now : now + _FACTS] if x.position == self.position and x.start < start
        ]
        found = [
            *(x for x in own[:1] if x.defines and x.is_recursive),
            *where,
            *behind,
            *(x for x in ahead if x.defines and x not in where),
        ]
        return [*filter(self.holds, found)]

    def holds(self, fact: Fact | Declaration) -> bool:
        """A special case holds to the end of its sentence."""
        return not fact.is_case or fact.position in (
            *self.survey.companions(self.position),
            *range(self.position, self.horizon + 1),
        )

    def stacking(self, part: str) -> Stack | None:
        return next((each.stack for each in self._visible(Stacking, part)), None)

    def renamed(self, family: str) -> Use | None:
        return next((each.target for each in self._visible(Renaming, family)), None)

    def numerator_layout(self) -> bool | None:
        """The layout, if a hint has stated it."""
        stated = [each for position, each in self.history.layouts if position <= self.position]
        return stated[-1] if stated else None

    def is_near(self, record: Record | Fact) -> bool:
        return self.survey.is_near(record.position, self.position)

    def is_beside(self, record: Record | Fact) -> bool:
        return abs(self.position - record.position) <= _BESIDE and self.is_near(record)

    def sections_since(self, record: Record | Fact) -> int:
        passages = self.survey.passages
        return passages[self.position].section - passages[record.position].section

    def reached(self, families: Iterable[str]) -> list[str]:
        """These families, and all that their definitions rest on."""
        given = tuple(families)
        return self.remembered(given, lambda: self._reached(given))

    def _reached(self, families: Iterable[str]) -> list[str]:
        found = dict.fromkeys(families)
        pending = list(found)
        while pending:
            known = self.definitions(pending.pop())
            for definition in [each for each in known if each.standing is Standing.FIRM][:1]:
                fresh = [family for family in definition.mentions if family not in found]
                found.update(dict.fromkeys(fresh))
                pending += fresh
        return list(found)

    def _visible(self, kind: type[Kind], family: str) -> list[Kind]:
        return self.remembered((kind.__name__, family), lambda: self._look_up(kind, family))

    def _look_up(self, kind: type[Kind], family: str) -> list[Kind]:
        records = self.history.records.get((kind, family), [])
        now = bisect_right(records, self.position, key=lambda record: record.position)
        ends = [self.history.forgotten.get(each, []) for each in (family, "")]
        if kind in (Declaration, Definition):
            ends.append(self.history.redeclared.get(family, []))
        since = max(map(self._last, ends))
        behind = [r for r in records[max(0, now - _REMEMBERED) : now][::-1] if r.position > since]
        ahead = [r for r in records[now : now + 1] if r.position <= self.horizon]
        is_where = bool(ahead) and self.survey.explains(ahead[0].position, self.position)
        ahead = [x for x in ahead if is_where or getattr(x, "standing", None) is not Standing.LOOSE]
        ordered = [*ahead, *behind] if is_where else [*behind, *ahead]
        return [record for record in ordered if isinstance(record, kind)]

    def _last(self, positions: list[int]) -> int:
        count = bisect_right(positions, self.position)
        return positions[count - 1] if count else -1
