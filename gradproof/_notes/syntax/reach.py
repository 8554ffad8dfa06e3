r"""How far `\sum`, `\log`, `\nabla` and `/` reach, in a row of factors, operators and signs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from gradproof import _limits
from gradproof._notes.syntax.calls import closed, product, unscripted, with_core
from gradproof._notes.syntax.choices import Choices, shallow
from gradproof._notes.syntax.series import gathered
from gradproof._notes.syntax.tokens import TOO_DEEP, Malformed
from gradproof._notes.syntax.tree import (
    Add,
    Bars,
    Big,
    Binary,
    Call,
    Derivative,
    Name,
    Negative,
    Node,
    Number,
    Transpose,
    children,
)


@dataclass(frozen=True)
class Prefix:
    """An operator that waits for its operand.

    `kind` is "function", "negative", "derivative", "nabla" or the operator of a `Big`.
    """

    kind: str
    apply: Callable[[Node], Node]
    variables: tuple[Node, ...] = ()


Item = Node | Prefix | str
Items = Sequence[Item]
_Term = tuple[str, Items]

_TIGHT = ("function", "negative")
_DERIVATIVES = ("derivative", "nabla")
_ARGUMENT = "what the function applies to"
_USUAL_INDICES = tuple(map(Name, "ijk"))
_NOUNS = {"sum": "sum", "prod": "product", **dict.fromkeys(_DERIVATIVES, "derivative")}


def bind(items: Items, choices: Choices) -> Node:
    """The expression that the items make. An operator or a sign is its text."""
    terms: list[tuple[str, list[Item]]] = [("+", [])]
    for position, item in enumerate(items):
        term = terms[-1][1]
        if item not in ("+", "-"):
            term.append(item)
        elif position == 0:
            terms[0] = (str(item), [])
        elif term and isinstance(term[-1], Node):
            terms.append((str(item), []))
        elif item == "-":
            term.append(Prefix("negative", Negative))
    if len(terms) > _limits.FORMULA_TERMS or any(len(t) > _limits.FORMULA_TERMS for _, t in terms):
        raise Malformed(f"it has more than {_limits.FORMULA_TERMS} terms or factors in a row")
    if sum(isinstance(item, Prefix) for item in items) > _limits.FORMULA_DEPTH * 2:
        raise Malformed(TOO_DEEP)
    return _Binder(choices).sum(terms)


class _Binder:
    def __init__(self, choices: Choices) -> None:
        self._pick = choices.pick

    def sum(self, terms: Sequence[_Term]) -> Node:
        nodes = []
        while terms:
            (sign, items), terms = terms[0], terms[1:]
            for position, prefix in _wide_prefixes(items)[:1]:
                body = items[position + 1 :]
                question = f"how far the {_NOUNS.get(prefix.kind, prefix.kind)} reaches"
                if count := self._pick(question, _terms_reached(prefix, body, terms)):
                    whole = prefix.apply(self.sum([("+", body), *terms[:count]]))
                    items, terms = [*items[:position], whole], terms[count:]
            node = self._term(items)
            nodes.append(Negative(node) if sign == "-" else node)
        first, *rest = gathered("sum", nodes)
        return Add((first, *rest)) if rest else first

    def _term(self, items: Items) -> Node:
        bound: list[Node | str] = []
        while items:
            first, items = items[0], items[1:]
            if isinstance(first, Prefix):
                first, items = self._applied(first, items)
            bound.append(first)
        return self._operations(bound)

    def _applied(self, prefix: Prefix, items: Items) -> tuple[Node, Items]:
        """The operator on its operand, and the items that are left."""
        if not items or isinstance(items[0], str):
            raise Malformed("an operator has nothing to act on")
        if isinstance(items[0], Prefix) and prefix.kind in _TIGHT:
            operand, rest = self._applied(items[0], items[1:])
            if items[0].kind != "negative":
                return prefix.apply(operand), rest
            items = [operand, *rest]
        if prefix.kind in _DERIVATIVES:
            return self._derivative(prefix, items)
        if prefix.kind == "function":
            if (pair := _doubtful(items[0])) and self._pick(_ARGUMENT, (False, True)):
                return prefix.apply(pair[0]), [pair[1], *items[1:]]
            end = self._pick(_ARGUMENT, _argument_ends(items))
        elif prefix.kind == "negative":
            end = _run(items)
        else:
            end = self._pick(f"how far the {_NOUNS.get(prefix.kind, prefix.kind)} reaches",
                             _body_ends(prefix, items))  # fmt: skip
        return prefix.apply(self._term(items[:end])), items[end:]

    def _derivative(self, prefix: Prefix, items: Items) -> tuple[Node, Items]:
        first = items[0]
        if isinstance(first, Prefix) and first.kind in ("function", *_DERIVATIVES):
            first, rest = self._applied(first, items[1:])
            items = [first, *rest]
        end = self._pick("what is differentiated", _derivative_ends(prefix, items))
        if end == 1 and isinstance(first, Transpose) and _is_gradient(prefix, first):
            return Transpose(prefix.apply(first.base)), items[1:]
        return prefix.apply(self._term(items[:end])), items[end:]

    def _operations(self, items: Sequence[Node | str]) -> Node:
        runs: list[list[Node]] = [[]]
        operators = []
        for item in items:
            if isinstance(item, str):
                operators.append(item)
                runs.append([])
            else:
                runs[-1].append(item)
        if not all(runs):
            raise Malformed("an operand is missing")
        left, *later = (gathered("prod", run) for run in runs)
        for operator, right in zip(operators, later, strict=True):
            left = self._operation(left, operator, right)
        return shallow(product(left)) if len(operators) > 1 else product(left)

    def _operation(self, left: list[Node], operator: str, right: list[Node]) -> list[Node]:
        if operator == "/":
            pair = _as_factors(right[0])
            splits = [(product(right), ()), (right[0], tuple(right[1:]))]
            if any(isinstance(factor, Big) for factor in right[1:]):
                splits = splits[1:]
            elif isinstance(left[-1], Number) and not all(
                isinstance(x, Number | Name) for x in right
            ):
                splits.reverse()
            splits += [(pair[0], (pair[1], *right[1:]))] if pair else []
            below, rest = self._pick("what the / divides by", splits)
            return [Binary("/", product(left), below), *rest]
        crowded = operator in ("odot", "circ", "oslash") and len(left) + len(right) > 2
        if crowded and self._pick("what the entrywise product applies to", (False, True)):
            return [*left[:-1], Binary(operator, left[-1], right[0]), *right[1:]]
        return [Binary(operator, product(left), product(right))]


def _as_factors(item: Item) -> tuple[Node, Node] | None:
    """A call that may be a product, as that product."""
    call = unscripted(item) if isinstance(item, Node) else None
    if not isinstance(item, Node) or not isinstance(call, Call) or call.certain:
        return None
    return call.script or call.function, with_core(item, closed(call.arguments[0]))


def _doubtful(item: Item) -> tuple[Node, Node] | None:
    r"""The two factors in `\log p(1 - p)`, where the logarithm may end before the bracket."""
    pair = _as_factors(item)
    inside = pair and unscripted(pair[1])
    return pair if isinstance(inside, Add) and isinstance(inside.terms[0], Number) else None


def _wide_prefixes(items: Items) -> list[tuple[int, Prefix]]:
    return [(k, x) for k, x in enumerate(items) if isinstance(x, Prefix) and x.kind not in _TIGHT]


def _terms_reached(prefix: Prefix, body: Items, later: Sequence[_Term]) -> list[int]:
    """How many of the later terms the operator may take in, the most usual count first."""
    rivals = (k for k, (_, term) in enumerate(later) if _has_rival(prefix, term))
    later = later[: next(rivals, len(later))]
    inner = [variable for _, each in _wide_prefixes(body) for variable in each.variables]
    variables = (*(prefix.variables or _USUAL_INDICES * (prefix.kind == "sum")), *inner)
    using = [k + 1 for k, (_, term) in enumerate(later) if _mentions(term, variables)]
    needed = max(using, default=0)
    operand = [item for item in body if not isinstance(item, Prefix)]
    bracketed = len(operand) == 1 and isinstance(operand[0], Add)
    if prefix.kind in _DERIVATIVES:
        named = len(body) == 1 and isinstance(body[0], Call | Name)
        return [0] if bracketed or named else [0, needed, len(later) * bool(needed)]
    if prefix.kind not in ("sum", "prod"):
        over_index = any(variable in _USUAL_INDICES for variable in prefix.variables)
        return [needed, len(later)] if over_index else [len(later), needed]
    return [0] if bracketed and not needed else [needed, *range(len(later) + 1)]


def _has_rival(prefix: Prefix, term: Items) -> bool:
    r"""`\sum_i a_i + \sum_i b_i` is two sums."""
    return any(
        (other.variables == prefix.variables or set(other.variables) & set(prefix.variables))
        and (other.kind in _DERIVATIVES) == (prefix.kind in _DERIVATIVES)
        for _, other in _wide_prefixes(term)
    )


def _body_ends(prefix: Prefix, items: Items) -> list[int]:
    """A factor without the index may stand inside a sum or after it, but not so for a product."""
    using = [k + 1 for k, item in enumerate(items) if _mentions([item], prefix.variables)]
    if prefix.kind == "sum" or "arg" in prefix.kind or not using:
        return [len(items)]
    for position, _ in _wide_prefixes(items):
        end = position - isinstance(items[position - 1], str)
        if using[0] <= position and _has_rival(prefix, items[position : position + 1]):
            return [end]
        if using[-1] <= position:
            return [end, len(items)]
    return [len(items), using[-1]]


def _derivative_ends(prefix: Prefix, items: Items) -> list[int]:
    r"""`\nabla_w w^T A w` takes the whole term, but `\nabla f(x)^T d` only the first factor."""
    first = items[0]
    if _is_gradient(prefix, first) and not prefix.variables:
        return [1]
    ends = [len(items)]
    if _is_named(prefix, first) or isinstance(first, Add):
        constant_after = _is_named(prefix, first) and not _mentions(items[1:], prefix.variables)
        ends.insert(0 if constant_after or _is_gradient(prefix, first) else 1, 1)
    chained = [k for k, item in enumerate(items) if k and _is_derivative(item)]
    dotted = [k for k, item in enumerate(items) if item in ("cdot", "times", "*")]
    before = [k - isinstance(items[k - 1], str) for k in chained[:1]]
    return [*before, *ends, *(k for k in dotted[:1] if _mentions(items[:k], prefix.variables))]


def _is_derivative(item: Item) -> bool:
    return item.kind in _DERIVATIVES if isinstance(item, Prefix) else isinstance(item, Derivative)


def _is_named(prefix: Prefix, item: Item) -> bool:
    """Whether the item is a function or a quantity, other than the variable itself."""
    core = unscripted(item) if isinstance(item, Node) else None
    return isinstance(core, Call | Name) and not _is_one_of(core, prefix.variables)


def _is_gradient(prefix: Prefix, item: Item) -> bool:
    core = unscripted(item) if isinstance(item, Node) else None
    function = isinstance(core, Call) or not prefix.variables
    return prefix.kind == "nabla" and function and _is_named(prefix, item)


def _run(items: Items) -> int:
    """The number of factors before the next operator, derivative or standard function."""
    for position, item in enumerate(items[1:], 1):
        core = unscripted(item) if isinstance(item, Node) else None
        if core is None or _is_derivative(core) or (isinstance(core, Call) and core.certain):
            return position
    return len(items)


def _argument_ends(items: Items) -> list[int]:
    run = _run(items)
    first = items[0]
    whole_first = not isinstance(first, Bars | Binary | Call)
    ends = [run if whole_first else 1, *range(1, run + 1)]
    if run + 1 < len(items) and isinstance(items[run], str) and isinstance(items[run + 1], Node):
        ends.append(run + 1 + _run(items[run + 1 :]))
    return ends


def _is_one_of(node: Node, variables: Sequence[Node]) -> bool:
    """Whether it is one of the variables or an entry of one, in whatever font."""
    return isinstance(node, Name) and any(
        isinstance(other := unscripted(variable), Name) and other.text == node.text
        for variable in variables
    )


def _mentions(items: Items, variables: Sequence[Node]) -> bool:
    def free(node: Node) -> Iterator[Node]:
        pending = [node]
        while pending:
            yield (part := pending.pop())
            if not (
                isinstance(part, Big) and any(_is_one_of(v, variables) for v in part.variables)
            ):
                pending += children(part)

    nodes = (item for item in items if isinstance(item, Node))
    return any(_is_one_of(part, variables) for node in nodes for part in free(node))
