"""Steps between binomials, factorials and sums of numbers, which SymPy's types can state."""

from __future__ import annotations

from typing import Any

from gradproof._checking.result import Verdict
from gradproof._notes.policy.answers import Answer, skipped
from gradproof._notes.policy.doubts import EQUATION
from gradproof._notes.scope.calls import settled
from gradproof._notes.scope.history import Scope, Standing
from gradproof._notes.scope.names import letter_of
from gradproof._notes.scope.questions import Question, Stance
from gradproof._notes.syntax import Side, tree
from gradproof._notes.syntax.tree import Big, Binary, Name, Node, literal

_PLAIN = (tree.Number, tree.Add, tree.Negative, tree.Product, tree.Power, tree.Factorial)
_OPERATORS = ("cdot", "times", "*", "/", "binom")


def is_counting(question: Question, scope: Scope) -> bool:
    sides = [settled(side.tree, scope) for side in (question.left, question.right)]
    parts = [part for side in sides for part in tree.walk(side)]
    return (
        question.relation == "="
        and any(map(_counts_something, parts))
        and all(_is_plain(part, scope) for part in parts)
    )


def _is_plain(node: Node, scope: Scope) -> bool:
    match node:
        case Name(text):
            is_defined = any(each.standing is Standing.FIRM for each in scope.definitions(text))
            is_array = any(each.lengths for each in scope.declarations(text))
            return (
                letter_of(node) is not None
                and text not in ("infty", "e")
                and not (is_defined or is_array)
            )
        case Binary(operator):
            return operator in _OPERATORS
        case Big(operator, variables, body, start, stop, conditions):
            is_whole = (
                operator == "sum" and len(variables) == 1 and start and stop and not conditions
            )
            return bool(is_whole) and variables[0] in tree.walk(body)
    return isinstance(node, _PLAIN)


def judge_counting(question: Question, scope: Scope) -> Answer:
    from gradproof._checking.counting import check_counting  # SymPy is slow to import

    counts = _counts(question)

    def readings(side: Side) -> list[Any]:
        return [_translated(settled(each.tree, scope), counts) for each in side.readings]

    pairs = [
        (left, right) for left in readings(question.left) for right in readings(question.right)
    ]
    left, right = pairs[0]
    result, reading = check_counting(left, right), f"{left} == {right}"
    if result.verdict is not Verdict.REFUTED:
        return Answer(result, reading)
    is_identity = left.free_symbols == right.free_symbols and not question.conditions
    is_identity &= not scope.survey.is_introduced_as_equation(question.position)
    is_certain = all(check_counting(*pair).verdict is Verdict.REFUTED for pair in pairs[1:])
    if question.stance is Stance.STATED or (is_identity and is_certain):
        return Answer(result, reading, differs=True)
    return skipped(EQUATION, reading, differs=True)


def _counts(question: Question) -> dict[Node, bool]:
    """The names that stand for integers, and whether each is at least 1."""
    found: dict[Node, bool] = {}
    for node in question.nodes:
        counted = (
            [node.stop] if isinstance(node, Big) else [node] if _counts_something(node) else []
        )
        found |= {part: True for each in counted if each for part in tree.walk(each)}
    sums = [node for node in question.nodes if isinstance(node, Big)]
    return found | {node.variables[0]: False for node in sums}


def _counts_something(node: Node) -> bool:
    return isinstance(node, Big | tree.Factorial) or (
        isinstance(node, Binary) and node.operator == "binom"
    )


def _translated(node: Node, counts: dict[Node, bool]) -> Any:
    import sympy

    parts = [_translated(child, counts) for child in tree.children(node)]
    match node:
        case tree.Number(value):
            return sympy.Rational(value.numerator, value.denominator)
        case Name() if node in counts:
            sign = "positive" if counts[node] else "nonnegative"
            return sympy.Symbol(str(letter_of(node)), integer=True, **{sign: True})
        case Name():
            return sympy.Symbol(str(letter_of(node)))
        case tree.Add():
            return sympy.Add(*parts)
        case tree.Negative():
            return -parts[0]
        case tree.Power(_, exponent):
            return sympy.Pow(*parts, evaluate=literal(exponent) in (-1, 2, 3))
        case tree.Factorial():
            return sympy.factorial(*parts, evaluate=False)
        case Binary("binom"):
            return sympy.binomial(*parts, evaluate=False)
        case Binary("/"):
            return parts[0] / parts[1]
        case Big():
            index, body, start, stop = parts
            return sympy.Sum(body, (index, start, stop))
    return sympy.Mul(*parts)
