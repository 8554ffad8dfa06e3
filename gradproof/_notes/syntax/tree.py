"""The syntax tree of one side of a formula. It knows no shapes, and nodes compare by value.

Spacing, colours, boxes, tags, underbraces and redundant braces leave no trace in it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeVar

Value = TypeVar("Value")
Kind = TypeVar("Kind", bound="Node")


class Node:
    """The base of every record below. A step is read many times, so each keeps what was found."""

    __slots__ = ("__dict__", "_found")
    _found: dict[Hashable, Any]

    def cached(self, compute: Callable[[Any], Value]) -> Value:
        try:
            return self._found[compute]  # type: ignore[no-any-return]
        except AttributeError:
            object.__setattr__(self, "_found", {})
        except KeyError:
            pass
        value = self._found[compute] = compute(self)
        return value

    def __hash__(self) -> int:
        return self.cached(_hash)

    def __eq__(self, other: object) -> bool:
        if self is other or type(self) is not type(other):
            return self is other
        return self.__dict__ == other.__dict__


def _hash(node: Node) -> int:
    return hash((type(node).__name__, *vars(node).values()))


@dataclass(frozen=True, eq=False)
class Number(Node):
    """An exact literal, never negative. A bold 0 or 1 has a `font`."""

    value: Fraction
    font: str = ""


@dataclass(frozen=True, eq=False)
class Name(Node):
    r"""A letter or a word, with all that decorates it: `\hat{\mathbf{x}}_j^{(i)}`.

    `text` is "x", "theta", "Sigma", "ell", "infty", "MSE" or "log", however it was spelled.
    `font` is "", "bold", "arrow", "calligraphic", "blackboard" or "fraktur".
    `accents` holds "hat", "bar", "tilde", "dot", "ddot", "check", "star", "plus", "minus" or
    "dagger". `lower` holds the subscripts: two for `x_{ij}`, and one word for `w_{new}`.
    `upper` holds the superscripts that label: `x^{(i)}`, `a^{[l]}`, `w^{(t+1)}`, `w^{new}`,
    `Q^\pi`. A bare `x^i` or `w^{t+1}` is a `Power`.
    """

    text: str
    font: str = ""
    accents: tuple[str, ...] = ()
    lower: tuple[Node, ...] = ()
    upper: tuple[Node, ...] = ()
    primes: int = 0


@dataclass(frozen=True, eq=False)
class Entry(Node):
    r"""Subscripts or labels on what is not a name: `[Wx]_k`, `\sigma(z)_k`, `(Xw)^{(i)}`."""

    base: Node
    lower: tuple[Node, ...] = ()
    upper: tuple[Node, ...] = ()


@dataclass(frozen=True, eq=False)
class Power(Node):
    r"""`x^2`, `A^{-1}`, `e^x` and `\sqrt{x}`; `entrywise` for `x^{\odot 2}`."""

    base: Node
    exponent: Node
    entrywise: bool = False


@dataclass(frozen=True, eq=False)
class Transpose(Node):
    r"""`^T`, `^\top`, `^\intercal`, `^\mathsf{T}` and their kin. `X'` and `X^t` are not here."""

    base: Node


@dataclass(frozen=True, eq=False)
class Prime(Node):
    """A prime on what is not a name, as in `(Xw)'`: a derivative or a transpose."""

    base: Node


@dataclass(frozen=True, eq=False)
class Factorial(Node):
    base: Node


@dataclass(frozen=True, eq=False)
class Negative(Node):
    operand: Node


@dataclass(frozen=True, eq=False)
class Add(Node):
    """Two or more terms. A term that is subtracted is a `Negative`."""

    terms: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Product(Node):
    """Factors that stand side by side. There are two or more, once calls are settled."""

    factors: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Binary(Node):
    r"""A written operator, which binds less tightly than standing side by side.

    `operator` is "cdot", "times", "*", "odot", "circ", "otimes", "oslash", "/" (which is also
    `\frac`) or "binom".
    """

    operator: str
    left: Node
    right: Node


@dataclass(frozen=True, eq=False)
class Call(Node):
    r"""`\log x`, `f(x)`, `P(y | x; \theta)`, `\max\{0, z\}`, and also `a(b + c)`.

    It is `certain` when it cannot be a product: the function is a standard one, or it has several
    arguments. `settle_calls` turns the others into products where the name is no function.
    `separators` holds the ",", ";", "|" or "||" between arguments. `script` is what stood between
    the name and the bracket, as in `f^{-1}(x)` or `x^T(a + b)`: a `Power` or `Transpose` of the
    name. After `settle_calls` it remains only for the inverse of a function.
    """

    function: Name
    arguments: tuple[Node, ...]
    separators: tuple[str, ...] = ()
    opening: str = "("
    certain: bool = False
    script: Node | None = None


@dataclass(frozen=True, eq=False)
class Listing(Node):
    r"""Several items: `(a, b)`, `(w; b)`, `\{0, 1\}`, `[0, 1)`, `\langle a, b \rangle`, `a, b`.

    `brackets` is "()", "[]", "{}", "<>", "[)", "(]" or "". Brackets round one item only group,
    and leave no node. Items set apart by spaces alone have the separator " ".
    """

    brackets: str
    items: tuple[Node, ...]
    separators: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Bars(Node):
    r"""`|x|`, or `\|x\|` when `double`. `order` is the subscript: 1, 2, F, infty."""

    operand: Node
    double: bool = False
    order: Node | None = None


@dataclass(frozen=True, eq=False)
class Big(Node):
    r"""A "sum", "prod", "min", "max", "argmin", "argmax" or "int" over `variables`, perhaps none.

    `\sum_{i=1, i \ne k}^n` has the variable i, the `start` 1, the `stop` n and one condition.
    `\sum_{x \in D}` has the variable x and the condition `x \in D`.
    The variables of an integral are its differentials, and a region is a condition. One over the
    whole line has no bounds.
    """

    operator: str
    variables: tuple[Node, ...]
    body: Node
    start: Node | None = None
    stop: Node | None = None
    conditions: tuple[Node, ...] = ()


@dataclass(frozen=True, eq=False)
class Expectation(Node):
    r"""`\mathbb{E}_{z \sim q}[f | x]`. `under` holds the items of the subscript, and `given` those
    after the bar."""

    body: Node
    under: tuple[Node, ...] = ()
    given: tuple[Node, ...] = ()


@dataclass(frozen=True, eq=False)
class Derivative(Node):
    r"""A derivative written as a fraction, or with `\partial_w` or (`nabla`) `\nabla`.

    `variables` has one item for each differentiation, in the written order, and an item may be a
    `Transpose`. It is empty for `\nabla f` and `\nabla^2 f`, which `order` tells apart.
    """

    operand: Node
    variables: tuple[Node, ...]
    order: int = 1
    nabla: bool = False


@dataclass(frozen=True, eq=False)
class Evaluated(Node):
    r"""`\left. f \right|_{w = 0}`."""

    operand: Node
    at: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Relation(Node):
    """A chain inside an expression or a condition. `relations` are as in `Link`.

    In a subscript there are also `1:T`, `t|t-1` with the relation "|", and `<t` with a `Blank`.
    """

    operands: tuple[Node, ...]
    relations: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Logic(Node):
    """Conditions joined by "and" or "or"."""

    operator: str
    operands: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Indicator(Node):
    r"""`\mathbb{1}[y = k]`, `1\{y = k\}`, `I(y = k)`, `\mathbf{1}_{y = k}` or `[y = k]`."""

    condition: Node


@dataclass(frozen=True, eq=False)
class Cases(Node):
    """A value for each condition, and one value more when the last row says "otherwise"."""

    values: tuple[Node, ...]
    conditions: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Matrix(Node):
    """Rows as written, which may differ in length when they hold `Dots`."""

    rows: tuple[tuple[Node, ...], ...]


@dataclass(frozen=True, eq=False)
class Space(Node):
    r"""`\mathbb{R}^{m \times n}`, `\mathbb{R}_+`, `\mathbb{S}^n_{++}`.

    `letter` is "R", "N", "Z", "C" or "S". `sign` is "", "+", "++", ">0" or ">=0".
    """

    letter: str
    sizes: tuple[Node, ...] = ()
    sign: str = ""


@dataclass(frozen=True, eq=False)
class Dots(Node):
    r"""An ellipsis of any direction, or the placeholder in `f(\cdot)`."""


@dataclass(frozen=True, eq=False)
class Blank(Node):
    r"""Nothing: a side of a formula that begins or ends with a relation, or the body in
    `J \to \min_w`."""


@dataclass(frozen=True, eq=False)
class Unreadable(Node):
    """A whole side that could not be parsed. It never stands inside another node."""

    reason: str


def children(node: Node) -> Iterator[Node]:
    """The nodes directly inside `node`, subscripts and the names of functions included."""
    return iter(node.cached(_children))


def _children(node: Node) -> tuple[Node, ...]:
    return tuple(_nodes(tuple(vars(node).values())))


def walk(node: Node) -> Iterator[Node]:
    """`node` and all that is inside it, from left to right, parents first."""
    return iter(node.cached(_walk))


def _walk(node: Node) -> list[Node]:
    found, pending = [], [node]
    while pending:
        found.append(part := pending.pop())
        pending += reversed(part.cached(_children))
    return found


def terms(node: Node) -> list[Node]:
    """The terms of a sum without their signs. Anything else is one term."""
    listed = node.terms if isinstance(node, Add) else (node,)
    return [each.operand if isinstance(each, Negative) else each for each in listed]


def map_children(node: Kind, change: Callable[[Node], Node]) -> Kind:
    """`node` with each of its children changed."""

    def changed(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(changed, value))
        return change(value) if isinstance(value, Node) else value

    return type(node)(*map(changed, vars(node).values())) if node.cached(_children) else node


def _nodes(values: tuple[object, ...]) -> Iterator[Node]:
    for value in values:
        if isinstance(value, Node):
            yield value
        elif isinstance(value, tuple):
            yield from _nodes(value)


def literal(node: Node) -> Fraction | None:
    match node:
        case Number(value):
            return value
        case Negative(Number(value)):
            return -value
        case Binary("/", Number(above), Number(below)) if below:
            return above / below
    return None
