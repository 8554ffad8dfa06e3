"""LaTeX for the parts of a certificate that the kernel gives as text: names, and sums of terms."""

from __future__ import annotations

import ast

from gradproof._printing.names import name_latex
from gradproof._printing.phrases import joined, maths
from gradproof._printing.terms import bracket

_SUM, _PRODUCT, _ATOM = range(3)


class _Unknown(Exception):
    """Syntax with no notation here."""


def certificate_part(written: str) -> str:
    """The same text, typeset where it is understood."""
    return joined(" and ", map(_typeset, written.split(" and ")))


def _typeset(written: str) -> str:
    try:
        typeset = _latex(ast.parse(written, mode="eval").body, _SUM)
    except (SyntaxError, _Unknown):
        return written
    return maths(written, lambda: typeset)


def _latex(node: ast.expr, at_least: int) -> str:
    written, binding = _written(node)
    return written if binding >= at_least else bracket(written)


def _written(node: ast.expr) -> tuple[str, int]:
    match node:
        case ast.Name(name):
            return name_latex(name), _ATOM
        case ast.Constant(int(number)):
            return str(number), _ATOM
        case ast.Tuple(items):
            return ", ".join(_latex(item, _SUM) for item in items), _SUM
        case ast.Subscript(ast.Name(name), ast.Name(index)):
            return _entry(name, index), _ATOM
        case ast.Subscript(ast.Name(name), ast.Tuple(indices)) if all(map(_is_name, indices)):
            return _entry(name, "".join(map(ast.unparse, indices))), _ATOM
        case ast.UnaryOp(ast.USub(), operand):
            return f"-{_latex(operand, _PRODUCT)}", _SUM
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            between = "+" if isinstance(sign, ast.Add) else "-"
            return f"{_latex(left, _SUM)} {between} {_latex(right, _PRODUCT)}", _SUM
        case ast.BinOp(left, ast.Mult(), right):
            return rf"{_latex(left, _PRODUCT)} \, {_latex(right, _PRODUCT)}", _PRODUCT
        case ast.BinOp(left, ast.Div(), right):
            return rf"\frac{{{_latex(left, _SUM)}}}{{{_latex(right, _SUM)}}}", _PRODUCT
        case ast.BinOp(left, ast.Pow(), right):
            base = _latex(left, _ATOM)
            base = f"{{{base}}}" if "^" in base else base
            return f"{base}^{{{_latex(right, _SUM)}}}", _PRODUCT
        case ast.Call(ast.Name(name), [argument]) if name.startswith("sum_"):
            return rf"\sum_{{{name.removeprefix('sum_')}}} {_latex(argument, _PRODUCT)}", _SUM
        case ast.Call(ast.Name(name), [argument]) if name.isalpha() and name.isascii():
            return rf"\operatorname{{{name}}}{bracket(_latex(argument, _SUM))}", _ATOM
    raise _Unknown


def _entry(name: str, indices: str) -> str:
    typeset = name_latex(name)
    return f"{bracket(typeset) if '_' in typeset else typeset}_{{{indices}}}"


def _is_name(node: ast.expr) -> bool:
    return isinstance(node, ast.Name)
