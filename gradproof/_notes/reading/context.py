"""The state of one reading of a step, and the names that are bound at a point inside it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, symbol
from gradproof._indexed.labelled import Label
from gradproof._notes.reading.choices import Choices
from gradproof._notes.reading.failures import MisfitError
from gradproof._notes.reading.sizes import Axis, Sizes
from gradproof._notes.reading.tensors import Index, Tensor
from gradproof._notes.scope.history import Declaration, Definition, Scope
from gradproof._notes.scope.names import Alphabet, Slot, Use
from gradproof._notes.syntax.tree import Node

_LIBERTY = 2  # the cost of reading a formula more loosely than it is written


class Caveat(NamedTuple):
    """A sentence about a reading, and the hint that would make it needless."""

    words: str
    hint: str = ""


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

    @property
    def domain(self) -> Domain:
        stated = self.declaration and self.declaration.domain
        return stated or Domain.REAL

    def symbol(self, sizes: Sizes) -> Expr:
        return symbol(self.name, tuple(map(sizes.extent, self.axes)), self.domain)


class Whole(NamedTuple):
    """A name before its `slots` are applied to the axes with these `labels`."""

    tensor: Tensor
    labels: Sequence[Label] = ()
    slots: Sequence[Slot] = ()
    stem: str = ""


@dataclass
class Context:
    """What one reading has assumed.

    | Field       | If the reading is true       | If it is false                |
    |-------------|------------------------------|-------------------------------|
    | `premises`  | a proof lists them           | it counts against the step    |
    | `liberties` | the step is skipped          | it counts against the step    |
    | `doubts`    | the step is proved           | it cannot refute the step     |
    | `rivals`    | they must not be false       | it counts against the step    |
    """

    scope: Scope
    choices: Choices
    read: Callable[[Node, Frame], Tensor]
    hidden: Definition | None = None  # the definition that the step itself makes
    sizes: Sizes = field(default_factory=Sizes)
    arrays: dict[tuple[str, int], Array] = field(default_factory=dict)  # by family and rank
    free: dict[str, Index] = field(default_factory=dict)
    accesses: list[tuple[Index, Axis, str]] = field(default_factory=list)
    firsts: list[Axis] = field(default_factory=list)  # axes whose entry 0 is picked
    counts: dict[str, Use] = field(default_factory=dict)  # names of sizes, used as numbers
    defined: dict[str, Definition] = field(default_factory=dict)
    guessed: list[str] = field(default_factory=list)  # families without a declared shape
    layouts: dict[str, bool] = field(default_factory=dict)  # for each kind: is it the unusual one
    premises: list[Caveat] = field(default_factory=list)
    liberties: list[Caveat] = field(default_factory=list)
    doubts: list[Caveat] = field(default_factory=list)
    rivals: dict[Hashable, Caveat] = field(default_factory=dict)
    departures: list[Caveat] = field(default_factory=list)  # from the usual way to read it
    conditions: list[str] = field(default_factory=list)  # that the author states it under
    soft_shapes: list[Use] = field(default_factory=list)  # declared far away, or in another font
    overruled: bool = False  # it sets such a declaration aside
    sections: int = 0  # how far back its farthest definition is
    is_stacking_guessed: bool = False
    is_fallback: bool = False  # it matters only if nothing better could be judged
    has_euler: bool = False
    is_stated: bool = False  # a hint calls the step a claim
    derivatives: str = ""  # "partial" if the step has one, else "total" if it has any
    jacobians: list[Node] = field(default_factory=list)  # derivatives of vectors
    held: set[str] = field(default_factory=set)  # definitions that a partial derivative holds fixed

    def take_liberty(self, cause: str, meaning: str) -> None:
        """The strict reading fails for this cause. A looser one goes on, as `meaning` says."""
        if not self.choices.either("loosely", _LIBERTY):
            raise MisfitError(cause)
        self.liberties.append(Caveat(meaning))

    def strain(self, meaning: str) -> None:
        """The notation speaks against this reading: it may excuse the step, but not prove it."""
        self.choices.charge("strained", 1)
        self.liberties.append(Caveat(meaning))

    def rival(self, key: Hashable, assumed: str) -> bool:
        """False, except when a step that holds is read again without what was `assumed`."""
        self.rivals["rival", key] = Caveat(assumed)
        return ("rival", key) in self.choices.taken

    def unusual(self, key: Hashable, cost: int) -> None:
        """Counts against the shapes that were guessed."""
        if self.guessed:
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

    @property
    def scope(self) -> Scope:
        return self.context.scope

    @property
    def sizes(self) -> Sizes:
        return self.context.sizes

    @property
    def choices(self) -> Choices:
        return self.context.choices

    @property
    def alphabet(self) -> Alphabet:
        return self.context.scope.survey.alphabet

    def value(self, node: Node) -> Tensor:
        return self.context.read(node, self)

    def index(self, letter: str) -> Index:
        if letter in self.indices:
            return self.indices[letter]
        if letter not in self.context.free:
            self.context.free[letter] = Index(letter, self.sizes.axis())
        return self.context.free[letter]

    def binding(self, *indices: Index) -> Frame:
        return replace(self, indices={**self.indices, **{each.letter: each for each in indices}})
