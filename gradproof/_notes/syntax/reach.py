r"""How far `\sum`, `\log`, `\nabla` and `/` reach, in a row of factors, operators and signs."""

from __future__ import annotations

from collections.abc import Sequence

from gradproof import _limits
from gradproof._notes.syntax import operands
from gradproof._notes.syntax.calls import product
from gradproof._notes.syntax.choices import Choices, shallow
from gradproof._notes.syntax.operands import DERIVATIVES, TIGHT, Item, Items, Prefix, Term
from gradproof._notes.syntax.series import gathered
from gradproof._notes.syntax.tokens import TOO_DEEP, Malformed
from gradproof._notes.syntax.tree import (
    Add,
    Binary,
    Dots,
    Negative,
    Node,
    Transpose,
)

_ARGUMENT = "what the function applies to"
_NOUNS = {"int": "integral", "prod": "product", **dict.fromkeys(DERIVATIVES, "derivative")}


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

    def sum(self, terms: Sequence[Term]) -> Node:
        nodes = []
        while terms:
            (sign, items), terms = terms[0], terms[1:]
            for position, prefix in operands.wide_prefixes(items)[:1]:
                body = items[position + 1 :]
                counts = operands.terms_reached(prefix, body, terms)
                if count := self._pick(_how_far(prefix), counts):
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
                first, items = self._applied(first, items, inner=bound[-1:] == ["/"])
            bound.append(first)
        return self._operations(bound)

    def _applied(self, prefix: Prefix, items: Items, inner: bool = False) -> tuple[Node, Items]:
        """The operator on its operand, and the items that are left."""
        if not items or isinstance(items[0], str):
            raise Malformed("an operator has nothing to act on")
        if isinstance(items[0], Prefix) and prefix.kind in TIGHT:
            operand, rest = self._applied(items[0], items[1:], inner=True)
            if items[0].kind != "negative":
                return prefix.apply(operand), rest
            items = [operand, *rest]
        if prefix.kind in DERIVATIVES:
            return self._derivative(prefix, items)
        if prefix.kind == "function":
            if (pair := operands.doubtful(items[0])) and self._pick(_ARGUMENT, (False, True)):
                return prefix.apply(pair[0]), [pair[1], *items[1:]]
            end = self._pick(_ARGUMENT, operands.argument_ends(items))
        elif prefix.kind == "negative":
            end = operands.run_length(items)
        else:
            end = self._pick(_how_far(prefix), operands.body_ends(prefix, items, inner))
        return prefix.apply(self._term(items[:end])), items[end:]

    def _derivative(self, prefix: Prefix, items: Items) -> tuple[Node, Items]:
        first = items[0]
        if isinstance(first, Prefix) and first.kind in ("function", *DERIVATIVES):
            first, rest = self._applied(first, items[1:])
            items = [first, *rest]
        end = self._pick("what is differentiated", operands.derivative_ends(prefix, items))
        if end == 1 and isinstance(first, Transpose) and operands.is_gradient(prefix, first):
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
        if [Dots()] in runs and {*operators} <= {"cdot", "times", "*"}:
            whole = gathered("prod", [*map(product, runs)])
            if Dots() not in whole:
                return product(whole)
        left, *later = (gathered("prod", run) for run in runs)
        for operator, right in zip(operators, later, strict=True):
            left = self._operation(left, operator, right)
        return shallow(product(left)) if len(operators) > 1 else product(left)

    def _operation(self, left: list[Node], operator: str, right: list[Node]) -> list[Node]:
        if operator == "/":
            below, rest = self._pick("what the / divides by", operands.divisors(left[-1], right))
            return [Binary("/", product(left), below), *rest]
        crowded = operator in ("odot", "circ", "oslash") and len(left) + len(right) > 2
        if crowded and self._pick("what the entrywise product applies to", (False, True)):
            return [*left[:-1], Binary(operator, left[-1], right[0]), *right[1:]]
        return [Binary(operator, product(left), product(right))]


def _how_far(prefix: Prefix) -> str:
    return f"how far the {_NOUNS.get(prefix.kind, prefix.kind)} reaches"
