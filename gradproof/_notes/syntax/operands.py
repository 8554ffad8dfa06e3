"""The operands that an operator without brackets may have, the most usual one first."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gradproof._notes.syntax.calls import closed, product, unscripted, with_core
from gradproof._notes.syntax.tree import (
    Add,
    Bars,
    Big,
    Binary,
    Call,
    Derivative,
    Expectation,
    Name,
    Node,
    Number,
    Power,
    children,
)
from gradproof._notes.syntax.vocabulary import FUNCTIONS


@dataclass(frozen=True)
class Prefix:
    """An operator that waits for its operand.

    `kind` is "function", "negative", "derivative", "nabla", "expectation" or that of a `Big`.
    """

    kind: str
    apply: Callable[[Node], Node]
    variables: tuple[Node, ...] = ()


Item = Node | Prefix | str
Items = Sequence[Item]
Term = tuple[str, Items]

TIGHT = ("function", "negative")
DERIVATIVES = ("derivative", "nabla")
ACCUMULATING = ("sum", "prod", "int", "expectation")
_USUAL_INDICES = tuple(map(Name, "ijk"))


def divisors(before: Node, after: Sequence[Node]) -> list[tuple[Node, tuple[Node, ...]]]:
    """What a slash divides by, and the factors that are left: `a/bc`, but `1/2 x^2`."""
    last = next((k for k, each in enumerate(after) if k and isinstance(each, Big)), len(after))
    simple = all(isinstance(factor, Number | Name) for factor in after[:last])
    ends = [1, last] if isinstance(before, Number) and not simple else [last, 1]
    if len(after) > 2 and isinstance(after[0], Number):
        ends.append(2)  # 1/2m x^2
    options = [(product(after[:end]), tuple(after[end:])) for end in ends]
    pair = _as_factors(after[0])
    return [*options, (pair[0], (pair[1], *after[1:]))] if pair else options


def _as_factors(item: Item) -> tuple[Node, Node] | None:
    """A call that may be a product, as that product."""
    call = unscripted(item) if isinstance(item, Node) else None
    if not isinstance(item, Node) or not isinstance(call, Call) or call.certain:
        return None
    return call.script or call.function, with_core(item, closed(call.arguments[0]))


def doubtful(item: Item) -> tuple[Node, Node] | None:
    r"""The two factors in `\log p(1 - p)`, where the logarithm may end before the bracket."""
    pair = _as_factors(item)
    inside = pair and unscripted(pair[1])
    return pair if isinstance(inside, Add) and isinstance(inside.terms[0], Number) else None


def wide_prefixes(items: Items) -> list[tuple[int, Prefix]]:
    return [(k, x) for k, x in enumerate(items) if isinstance(x, Prefix) and x.kind not in TIGHT]


def terms_reached(prefix: Prefix, body: Items, later: Sequence[Term]) -> list[int]:
    """How many of the later terms the operator may take in, the most usual count first."""
    rivals = (k for k, (_, term) in enumerate(later) if _has_rival(prefix, term))
    later = later[: next(rivals, len(later))]
    inner = [variable for _, each in wide_prefixes(body) for variable in each.variables]
    variables = (*(prefix.variables or _USUAL_INDICES * (prefix.kind == "sum")), *inner)
    using = [k + 1 for k, (_, term) in enumerate(later) if _mentions(term, variables)]
    needed = max(using, default=0)
    operand = [item for item in body if not isinstance(item, Prefix)]
    bracketed = len(operand) == 1 and isinstance(operand[0], Add)
    if prefix.kind in DERIVATIVES:
        named = len(body) == 1 and isinstance(body[0], Call | Name)
        return [0] if bracketed or named else [0, needed, len(later) * bool(needed)]
    if prefix.kind not in ACCUMULATING:
        over_index = any(variable in _USUAL_INDICES for variable in prefix.variables)
        return [needed, len(later)] if over_index else [len(later), needed]
    return [0] if bracketed and not needed else [needed, *range(len(later) + 1)]


def _has_rival(prefix: Prefix, term: Items) -> bool:
    r"""`\sum_i a_i + \sum_i b_i` is two sums."""
    if prefix.kind in DERIVATIVES:
        return any(map(_is_derivative, term))
    if prefix.kind == "expectation":
        return any(map(_is_expectation, term))
    if prefix.kind == "int" and any(isinstance(x, Big) and x.operator == "int" for x in term):
        return True
    others = (other.variables for _, other in wide_prefixes(term) if not _is_derivative(other))
    return any(each == prefix.variables or set(each) & set(prefix.variables) for each in others)


def body_ends(prefix: Prefix, items: Items, inner: bool) -> list[int]:
    """Whether a factor without the index is inside a sum matters only if the sum is `inner`:
    a divisor, or the argument of a function."""
    using = [k + 1 for k, item in enumerate(items) if _mentions([item], prefix.variables)]
    if prefix.kind == "expectation":
        rival = next((k for k, item in enumerate(items) if k and _is_expectation(item)), len(items))
        return [rival - isinstance(items[rival - 1], str), len(items), run_length(items), 1]
    if (prefix.kind == "sum" and not inner) or "arg" in prefix.kind or not using:
        return [len(items)]
    for position, _ in wide_prefixes(items):
        end = position - isinstance(items[position - 1], str)
        if using[0] <= position and _has_rival(prefix, items[position : position + 1]):
            return [end]
        if using[-1] <= position:
            return [end, len(items)]
    return [len(items), using[-1]]


def derivative_ends(prefix: Prefix, items: Items) -> list[int]:
    r"""`\nabla_w w^T A w` takes the whole term, but `\nabla f(x)^T d` only the first factor."""
    first = items[0]
    if is_gradient(prefix, first) and not prefix.variables:
        return [1]
    ends = [len(items)]
    if _is_named(prefix, first) or isinstance(first, Add):
        set_off = prefix.kind == "nabla" or isinstance(first, Call) or "cdot" in items[1:2]
        constant_after = _is_named(prefix, first) and not _mentions(items[1:], prefix.variables)
        ends.insert(0 if (set_off and constant_after) or is_gradient(prefix, first) else 1, 1)
    chained = [k for k, item in enumerate(items) if k and _is_derivative(item)]
    dotted = [k for k, item in enumerate(items) if item in ("cdot", "times", "*")]
    before = [k - isinstance(items[k - 1], str) for k in chained[:1]]
    return [*before, *ends, *(k for k in dotted[:1] if _mentions(items[:k], prefix.variables))]


def _is_derivative(item: Item) -> bool:
    return item.kind in DERIVATIVES if isinstance(item, Prefix) else isinstance(item, Derivative)


def _is_expectation(item: Item) -> bool:
    if isinstance(item, Node):
        return isinstance(unscripted(item), Expectation)
    return isinstance(item, Prefix) and item.kind == "expectation"


def _is_named(prefix: Prefix, item: Item) -> bool:
    """Whether the item is a function or a quantity, other than the variable itself."""
    core = unscripted(item) if isinstance(item, Node) else None
    return isinstance(core, Call | Name) and not _is_one_of(core, prefix.variables)


def is_gradient(prefix: Prefix, item: Item) -> bool:
    core = unscripted(item) if isinstance(item, Node) else None
    function = isinstance(core, Call) or not prefix.variables
    return prefix.kind == "nabla" and function and _is_named(prefix, item)


def run_length(items: Items) -> int:
    """The number of factors before the next operator, derivative or standard function."""
    for position, item in enumerate(items[1:], 1):
        core = unscripted(item) if isinstance(item, Node) else None
        if core is None or _is_derivative(core) or (isinstance(core, Call) and core.certain):
            return position
    return len(items)


def argument_ends(items: Items) -> list[int]:
    r"""`\log 2\pi` and `\log p(y|x) p(x)` take every factor, but `\log h(x) y` only the first."""
    run = run_length(items)
    after = items[run:]
    whole = _is_density(items[run - 1]) or not isinstance(items[0], Bars | Binary | Call)
    ends = [run if whole else 1, *range(1, run + 1)]
    if after and isinstance(after[0], Prefix) and after[0].kind in ACCUMULATING:
        return [*ends, len(items)]
    if after and _is_density(after[0]):
        return [run + run_length(after), *ends]
    if after and isinstance(after[0], Call) and after[0].function.text not in FUNCTIONS:
        wide = run + run_length(after)  # \log \pi_k \phi(x; \mu_k), but \log \pi(a|s) Q(s, a)
        return [wide, *ends] if isinstance(items[0], Name) else [*ends, wide]
    if after[1:] and isinstance(after[0], str) and isinstance(after[1], Node):
        return [*ends, run + 1 + run_length(after[1:])]
    return ends


def _is_density(item: Item) -> bool:
    """Whether a factor is of the kind that a logarithm is taken of."""
    if isinstance(item, Call):
        return item.function.text in ("exp", "p", "P", "q", "N")
    return isinstance(item, Power) and item.base == Name("e")


def _is_one_of(node: Node, variables: Sequence[Node]) -> bool:
    """Whether it is one of the variables or an entry of one, in whatever font."""
    return isinstance(node, Name) and any(
        isinstance(other := unscripted(variable), Name) and other.text == node.text
        for variable in variables
    )


def _mentions(items: Items, variables: Sequence[Node]) -> bool:
    """Whether one of the variables is free in the items."""
    pending = [item for item in items if isinstance(item, Node)]
    while pending:
        if _is_one_of(node := pending.pop(), variables):
            return True
        bound = node.variables if isinstance(node, Big) else ()
        if not any(_is_one_of(each, variables) for each in bound):
            pending += children(node)
    return False
