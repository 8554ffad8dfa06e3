"""Conditions as arrays of 0 and 1, and the formulas that branch on them."""

from __future__ import annotations

from functools import reduce
from operator import mul

from gradproof._expression.nodes import Expr, number
from gradproof._expression.operations import functions
from gradproof._notes.reading import tensors
from gradproof._notes.reading.context import Frame
from gradproof._notes.reading.failures import UnclearError
from gradproof._notes.reading.functions import alike
from gradproof._notes.reading.indexing import at_least, delta, is_first, one_hot
from gradproof._notes.reading.tensors import Tensor
from gradproof._notes.syntax.tree import Cases, Logic, Name, Node, Number, Relation

_COMPARISONS = {
    "=": functions.equal,
    "!=": functions.not_equal,
    "<": functions.less,
    "<=": functions.less_equal,
    ">": functions.greater,
    ">=": functions.greater_equal,
}
_OPPOSITES = ({"=", "!="}, {"<", ">="}, {">", "<="})


def condition(node: Node, frame: Frame) -> Tensor:
    match node:
        case Logic(operator, operands):
            parts = [condition(each, frame) for each in operands]
            return reduce(both if operator == "and" else either, parts)
        case Relation(operands, relations):
            links = zip(operands, relations, operands[1:], strict=False)
            return reduce(both, (_link(*link, frame) for link in links))
    raise UnclearError("a condition is not a comparison")


def both(a: Tensor, b: Tensor) -> Tensor:
    return tensors.entrywise(mul, a, b)


def either(a: Tensor, b: Tensor) -> Tensor:
    return tensors.entrywise(lambda p, q: p + q - p * q, a, b)


def opposite(a: Tensor) -> Tensor:
    return tensors.entrywise(lambda p: 1 - p, a)


def _link(left: Node, relation: str, right: Node, frame: Frame) -> Tensor:
    if relation not in _COMPARISONS:
        raise UnclearError("a condition is not a comparison")
    first, second = frame.alphabet.index(left), frame.alphabet.index(right)
    if not (first or second):
        return alike(_COMPARISONS[relation], [frame.value(left), frame.value(right)], frame)
    index, other = (frame.index(first), right) if first else (frame.index(str(second)), left)
    if first and second and relation not in ("=", "!="):
        pair = (index, frame.index(second))[:: 1 if ">" in relation else -1]
        return at_least(pair[0], pair[1], int("=" not in relation), frame)
    if first and second:
        same = delta(index, frame.index(second), frame)
    elif isinstance(other, Name) and other.text not in frame.scope.survey.sizes:
        same = one_hot(other, index, frame)
    elif (
        first
        and isinstance(other, Number)
        and f"{relation} {other.value}" in ("= 0", "!= 0", "> 0", ">= 1")
    ):
        frame.symbols.firsts.append(index.axis)
        same, relation = is_first(index, frame), "=" if relation == "=" else "!="
    else:
        raise UnclearError("this condition on an index is not understood")
    if relation not in ("=", "!="):
        raise UnclearError("an order between indices is not understood")
    return same if relation == "=" else opposite(same)


def branched(node: Cases, frame: Frame) -> Tensor:
    """The last value holds wherever no earlier condition does."""
    values = [frame.value(each) for each in node.values]
    result = values[-1]
    for test, value in reversed(list(zip(node.conditions, values[:-1], strict=False))):
        result = alike(_select, [condition(test, frame), value, result], frame)
    return result


def _select(test: Expr, taken: Expr, otherwise: Expr) -> Expr:
    if test.op in functions.COMPARISONS:
        return functions.where(test, taken, otherwise)
    return test * taken + (1 - test) * otherwise


def covered(node: Node, frame: Frame) -> Tensor | None:
    """Where cases without an "otherwise" say anything. None when that is everywhere."""
    if not isinstance(node, Cases) or len(node.conditions) < len(node.values):
        return None
    match node.conditions:
        case Relation(operands, (first,)), Relation(others, (second,)) if operands == others:
            if {first, second} in _OPPOSITES:
                return None
    return reduce(either, (condition(each, frame) for each in node.conditions))


def restricted(x: Tensor, test: Tensor) -> Tensor:
    """0 where the test fails."""

    def keep(value: Expr, holds: Expr) -> Expr:
        return (
            _select(holds, value, number(0)) if holds.op in functions.COMPARISONS else holds * value
        )

    return tensors.entrywise(keep, x, test)
