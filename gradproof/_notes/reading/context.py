"""The state of one reading of a step, and the names that are bound at a point inside it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, symbol
from gradproof._expression.operations.moments import random_symbol
from gradproof._indexed.labelled import Label, Labelled
from gradproof._notes.reading.choices import Choices
from gradproof._notes.reading.failures import MisfitError, UnclearError, sentence
from gradproof._notes.reading.outline import Outline
from gradproof._notes.reading.sizes import Axis, Sizes
from gradproof._notes.reading.tensors import Index, Tensor
from gradproof._notes.scope.history import Declaration, Definition, Scope
from gradproof._notes.scope.names import Alphabet, Slot, Use
from gradproof._notes.scope.shapes import Form
from gradproof._notes.scope.terms import MARKED
from gradproof._notes.syntax.tree import Name, Node

_LIBERTY = 2  # the cost of reading a formula more loosely than it is written


class Caveat(NamedTuple):
    """A sentence about a reading, and the hint that would make it needless."""

    words: str
    hint: str = ""

    @classmethod
    def because(cls, error: UnclearError) -> Caveat:
        return cls(sentence(error.reason), error.hint)

    @classmethod
    def of(cls, clause: str) -> Caveat:
        return cls(sentence(clause))


@dataclass(eq=False)
class Array:
    """A free symbol. Its axes are those of its indices, then its rows and columns."""

    use: Use
    axes: tuple[Axis, ...]
    declaration: Declaration | None  # of its domain
    name: str = ""
    depends: tuple[str, ...] = ()  # families that it is an unknown function of
    stacked_in: Array | None = None
    as_columns: bool = False
    is_random: bool = False
    is_moving: bool = False  # it is the constant part of an unknown function
    term: Node | None = None  # that it stands for, if that is more than a name
    slope: tuple[Array, Use] | None = None  # it is the derivative of that array by this variable

    @property
    def domain(self) -> Domain:
        stated = self.declaration and self.declaration.domain
        return stated or Domain.REAL

    def symbol(self, sizes: Sizes) -> Expr:
        shape = tuple(map(sizes.extent, self.axes))
        if self.is_random:
            return random_symbol(self.name, shape)
        return symbol(self.name, shape, self.domain)


class Whole(NamedTuple):
    """A name before its `slots` are applied to the axes with these `labels`."""

    tensor: Tensor
    labels: Sequence[Label] = ()
    slots: Sequence[Slot] = ()
    stem: str = ""
    array: Array | None = None  # if it is a free symbol


@dataclass
class Symbols:
    """The symbols of one reading, and how its indices run along them."""

    arrays: dict[tuple[str, int], Array] = field(default_factory=dict)  # by family and rank
    terms: dict[Node, str] = field(default_factory=dict)  # the families of unknown terms
    defined: dict[str, Definition] = field(default_factory=dict)
    counts: dict[str, Use] = field(default_factory=dict)  # names of sizes, used as numbers
    guessed: list[str] = field(default_factory=list)  # families without a declared shape
    forms: dict[Hashable, Form] = field(default_factory=dict)  # that were chosen
    free: dict[str, Index] = field(default_factory=dict)
    accesses: list[tuple[Index, Axis, str]] = field(default_factory=list)
    firsts: list[Axis] = field(default_factory=list)  # axes whose entry 0 is picked
    totals: list[Axis] = field(default_factory=list)  # along which a density sums to 1
    jacobians: list[Node] = field(default_factory=list)  # derivatives of vectors
    unread: dict[str, str] = field(default_factory=dict)  # why a definition is not written out
    held: set[str] = field(default_factory=set)  # definitions that a partial derivative holds fixed


@dataclass
class Assumed:
    """What one reading has assumed.

    | Field       | If the reading is true       | If it is false                |
    |-------------|------------------------------|-------------------------------|
    | `premises`  | a proof lists them           | it counts against the step    |
    | `liberties` | the step is skipped          | it counts against the step    |
    | `doubts`    | the step is proved           | it cannot refute the step     |
    | `unsure`    | the step is proved           | not even by a wrong sign      |
    | `rivals`    | they must not be false       | it counts against the step    |
    """

    premises: list[Caveat] = field(default_factory=list)
    liberties: list[Caveat] = field(default_factory=list)
    doubts: list[Caveat] = field(default_factory=list)
    unsure: list[Caveat] = field(default_factory=list)
    rivals: dict[Hashable, Caveat] = field(default_factory=dict)
    departures: list[Caveat] = field(default_factory=list)  # from the usual way to read it
    conditions: list[str] = field(default_factory=list)  # that the author states it under
    layouts: dict[str, bool] = field(default_factory=dict)  # for each kind: is it the unusual one
    brackets: dict[int, Node] = field(default_factory=dict)  # for the id of each side with several
    soft_shapes: list[Use] = field(default_factory=list)  # declared far away, or in another font
    overruled: bool = False  # it sets such a declaration aside
    sections: int = 0  # how far back its farthest definition is
    is_stacking_guessed: bool = False
    is_fallback: bool = False  # it matters only if nothing better could be judged
    is_tentative: bool = False  # a definition that it leaves aside may contradict a premise
    is_customary: bool = False  # it is read as NumPy would, since it is ill-shaped otherwise
    has_constants: bool = False  # it differentiates something that it takes for a constant
    varies_by_index: bool = False  # its constant is the same for each value of an index
    is_opaque: bool = False  # a part is not understood


@dataclass
class Context:
    """One reading. The outline is given, and the rest is filled in as the step is read."""

    outline: Outline
    choices: Choices
    read: Callable[[Node, Frame], Tensor]
    sizes: Sizes = field(default_factory=Sizes)
    symbols: Symbols = field(default_factory=Symbols)
    assumed: Assumed = field(default_factory=Assumed)

    @property
    def scope(self) -> Scope:
        return self.outline.scope

    def take_liberty(self, cause: str, meaning: str) -> None:
        """The strict reading fails for this cause. A looser one goes on, as `meaning` says."""
        if not self.choices.either("loosely", _LIBERTY):
            raise MisfitError(cause)
        self.assumed.liberties.append(Caveat(meaning))

    def take_custom(self, cause: str, meaning: str) -> None:
        """As `take_liberty`, for a custom of the field. A proof lists it."""
        if not self.choices.either("loosely", _LIBERTY):
            raise MisfitError(cause, is_customary=True)
        self.assumed.premises.append(Caveat(meaning))
        self.assumed.is_customary = True

    def strain(self, meaning: str) -> None:
        """The notation speaks against this reading: it may excuse the step, but not prove it."""
        self.choices.charge("strained", 1)
        self.assumed.liberties.append(Caveat(meaning))

    def rival(self, key: Hashable, assumed: str) -> bool:
        """False, except when a step that holds is read again without what was `assumed`."""
        self.assumed.rivals["rival", key] = Caveat(assumed)
        return ("rival", key) in self.choices.taken

    def rule_out(self, rival: Hashable, cause: str) -> None:
        """That rival, if this is its reading, cannot be what was meant."""
        if ("rival", rival) in self.choices.taken:
            raise MisfitError(cause)

    def unusual(self, key: Hashable, cost: int) -> None:
        """Counts against the shapes that were guessed."""
        if self.symbols.guessed:
            self.choices.charge(("unusual", key), cost)


@dataclass
class Argument:
    parameter: Use
    value: Tensor
    is_used: bool = False


@dataclass(frozen=True)
class Frame:
    context: Context
    indices: Mapping[str, Index] = field(default_factory=dict)
    arguments: Mapping[str, Argument] = field(default_factory=dict)
    unfolding: tuple[Definition, ...] = ()
    sample: tuple[str, bool] | None = None  # a definition is read for the sample with this index
    dropped: str | None = None  # it is read for any one sample, so without this index
    order: int = 0  # how many derivatives are taken of it
    moved: tuple[str, ...] = ()  # unknown functions whose variables are being read

    @property
    def scope(self) -> Scope:
        return self.context.outline.scope

    @property
    def outline(self) -> Outline:
        return self.context.outline

    @property
    def symbols(self) -> Symbols:
        return self.context.symbols

    @property
    def assumed(self) -> Assumed:
        return self.context.assumed

    @property
    def sizes(self) -> Sizes:
        return self.context.sizes

    @property
    def choices(self) -> Choices:
        return self.context.choices

    @property
    def alphabet(self) -> Alphabet:
        return self.scope.survey.alphabet

    def value(self, node: Node) -> Tensor:
        return self.context.read(node, self)

    def variable(self, name: Name) -> Name | None:
        """The variable of an integral that the name stands for, or whose values it counts."""
        if self.outline.has_one_law or name.font == MARKED or not self.outline.bound:
            return None
        return self.outline.variable(name)

    def shared(self, array: Array, labels: Iterable[Label], name: str) -> Tensor:
        """The array, or the one of its family and rank that the reading already has."""
        axes = dict(zip(labels, array.axes, strict=True))
        known = self.symbols.arrays.setdefault((array.use.family, len(axes)), array)
        if not all(a.match(b) for a, b in zip(known.axes, array.axes, strict=True)):
            raise MisfitError(f"{name} has two shapes", certain=False)
        return Tensor(axes, lambda: Labelled(known.symbol(self.sizes), tuple(axes)))

    def index(self, letter: str) -> Index:
        if letter in self.indices:
            return self.indices[letter]
        if letter not in self.symbols.free:
            self.symbols.free[letter] = Index(letter, self.sizes.axis())
        return self.symbols.free[letter]

    def binding(self, *indices: Index) -> Frame:
        return replace(self, indices={**self.indices, **{each.letter: each for each in indices}})
