"""Expressions in sheet syntax. Reading the text back gives an equal expression."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from gradproof._expression.arrays import NORMALISATIONS, REDUCTIONS
from gradproof._expression.conditions import Condition
from gradproof._expression.functions import COMPARISONS, OPERATORS
from gradproof._expression.nodes import Expr, walk
from gradproof._expression.shapes import Shape

_COMPARE, _SUM, _PRODUCT, _UNARY, _POWER, _ATOM = range(6)


class _Text(NamedTuple):
    text: str
    binding: int = _ATOM

    def at_least(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def text(expr: Expr) -> str:
    """The expression, with each definition shown by its name."""
    done: dict[Expr, _Text] = {}
    for part in walk(expr, into=lambda part: () if part.op == "named" else part.args):
        args = [] if part.op == "named" else [done[arg] for arg in part.args]
        done[part] = _print(part, args)
    return done[expr].text


def declaration(symbol: Expr) -> str:
    sizes = f"[{', '.join(map(str, symbol.shape))}]" if symbol.shape else ""
    return f"{symbol.name}: {symbol.domain.value}{sizes}"


def condition_text(condition: Condition) -> str:
    expr = condition.expr
    if expr.op == "det" and condition.relation == "!=":
        stated = f"{text(expr.args[0])} is invertible"
    else:
        stated = f"{text(expr)} {condition.relation} 0"
    return stated + condition_note(condition)


def condition_note(condition: Condition) -> str:
    """The words that follow a condition, to say when it is needed."""
    if condition.role == "kink" and condition.expr.op != "det":
        return " (away from kinks)"
    notes = {"branch": " where its branch is taken", "base": " unless its exponent is an integer"}
    return notes.get(condition.role, "")


def _print(expr: Expr, args: Sequence[_Text]) -> _Text:
    op = expr.op
    texts = [arg.text for arg in args]
    if op in COMPARISONS:
        left, right = (arg.at_least(_SUM) for arg in args)
        return _Text(f"{left} {COMPARISONS[op]} {right}", _COMPARE)
    if op in REDUCTIONS or op in NORMALISATIONS:
        return _along(expr, args[0])
    match op:
        case "symbol" | "size" | "named":
            return _Text(expr.name)
        case "number":
            return _number(expr.data)
        case "pi":
            return _Text("pi")
        case "eye":
            return _Text(f"eye({expr.shape[0]})")
        case "ones" | "zeros":
            return _Text(f"{op}({_tuple(expr.shape)})")
        case "basis":
            return _Text(f"eye({expr.shape[0]})[{expr.data}]")
        case "add" | "sub":
            left, right = args[0].at_least(_SUM), args[1].at_least(_PRODUCT)
            return _Text(f"{left} {OPERATORS[op]} {right}", _SUM)
        case "mul" | "div" | "matmul":
            return _product(expr, *args)
        case "neg":
            # Python reads -a * b as (-a) * b, which has the same value as -(a * b).
            inner = args[0].at_least(_PRODUCT)
            inner = f"({inner})" if inner.startswith("-") else inner
            return _Text(f"-{inner}", _PRODUCT if args[0].binding == _PRODUCT else _UNARY)
        case "pow":
            return _Text(f"{args[0].at_least(_ATOM)}**{args[1].at_least(_UNARY)}", _POWER)
        case "transpose" if list(expr.data) == sorted(expr.data, reverse=True):
            return _Text(f"{args[0].at_least(_ATOM)}.T")
        case "transpose":
            texts.append(_tuple(expr.data))
        case "expand":
            entries = ("None" if axis in expr.data else ":" for axis in range(expr.ndim))
            target = f"({texts[0]})" if expr.args[0].op == "number" else args[0].at_least(_ATOM)
            return _Text(f"{target}[{', '.join(entries)}]")
        case "einsum":
            texts.insert(0, f'"{",".join(expr.data[0])}->{expr.data[1]}"')
        case "grad" if expr.args[0].op == "grad":
            inner_f, inner_x = map(text, expr.args[0].args)
            return _Text(f"hess({', '.join([inner_f, *dict.fromkeys([inner_x, texts[1]])])})")
    return _Text(f"{op}({', '.join(texts)})")


def _product(expr: Expr, left: _Text, right: _Text) -> _Text:
    first, second = left.at_least(_PRODUCT), right.at_least(_UNARY)
    if expr.op == "matmul":
        # `a * b @ c` is legal but misleads, unless `a` is a scalar.
        head = expr.args[0]
        if head.op in ("mul", "div") and all(arg.shape for arg in head.args):
            first = left.at_least(_UNARY)
        return _Text(f"{first} @ {second}", _PRODUCT)
    scaled = expr.args[1]
    if expr.op == "mul" and not expr.args[0].shape and _is_plain_chain(scaled):
        second = right.text  # c * (A @ B) equals c * A @ B
    elif expr.args[0].op == "matmul" and expr.args[0].shape and scaled.shape:
        first = left.at_least(_UNARY)
    tight = all(arg.op == "size" or arg.value is not None for arg in expr.args)
    tight = tight and not any(arg.op == "named" for arg in expr.args)
    space = "" if tight else " "
    return _Text(f"{first}{space}{OPERATORS[expr.op]}{space}{second}", _PRODUCT)


def _is_plain_chain(expr: Expr) -> bool:
    """Whether it is a chain of @ whose text starts with no sign."""
    head = expr
    while head.op == "matmul":
        head = head.args[0]
    return head is not expr and head.op != "neg"


def _along(expr: Expr, arg: _Text) -> _Text:
    axes, keepdims = expr.data
    x = expr.args[0]
    parts = [arg.text] + ["1"] * (expr.op == "norm1")
    if expr.op == "norm1" and len(axes) != 1:
        name, parts = "sum", [f"abs({arg.text})"]  # NumPy's norm(A, 1) is another norm
    else:
        name = expr.op.removesuffix("1")
    if len(axes) != x.ndim:
        parts.append(f"axis={_tuple(axes)}")
    if keepdims and expr.op in REDUCTIONS:
        parts.append("keepdims=True")
    return _Text(f"{name}({', '.join(parts)})")


def _number(value: Fraction) -> _Text:
    sign = _UNARY if value < 0 else _ATOM
    if value.denominator == 1:
        return _Text(str(value), sign)
    if 10 ** value.denominator.bit_length() % value.denominator:
        return _Text(str(value), _PRODUCT)
    places = next(n for n in range(value.denominator.bit_length()) if not 10**n % value.denominator)
    digits = str(abs(value) * 10**places)
    plain = f"{digits.zfill(places + 1)[:-places]}.{digits.zfill(places)[-places:]}"
    return _Text("-" * (value < 0) + min(plain, f"{digits}e-{places}", key=len), sign)


def _tuple(items: Shape) -> str:
    return str(items[0]) if len(items) == 1 else f"({', '.join(map(str, items))})"
