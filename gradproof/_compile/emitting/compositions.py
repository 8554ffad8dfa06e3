"""Compositions that lose digits, overflow or waste work when they are computed step by step."""

from __future__ import annotations

from gradproof._compile.emitting.code import axes_text, code, slots
from gradproof._expression.functions import greater
from gradproof._expression.nodes import Expr

_METHODS = {"softmax": "p", "log_softmax": "log_p", "logsumexp": "logsumexp"}


def composed(part: Expr) -> Expr | None:
    """The helper call for `part`, if it has one. Its arguments are not yet code."""
    last = part.args[-1] if part.args else part
    if part.op in _METHODS:
        return _method(part, _METHODS[part.op])
    if part.op == "centred":
        return _method(last, part.data, part.args[0])
    if _is_complement(part):
        return _method(last, "complement")
    if part.op == "div" and part.args[0].value == 1 and last.op in ("expm1", "sinh"):
        return code(f"$_over_{last.op}({{0}})", part.shape, *last.args, stem="reciprocal")
    if part.op == "where":
        return _residual(*part.args)
    return _logarithm(last) if part.op == "log" else None


def _logarithm(x: Expr) -> Expr | None:
    last = x.args[-1] if x.args else x
    if x.op == "cosh":
        return code("$_log_cosh({0})", x.shape, last, stem="log_cosh")
    if x.op == "neg" and last.op == "expm1":
        return code("$_log1mexp({0})", x.shape, *last.args, stem="log")
    if x.op == "abs" and last.op == "det":
        return code("$xp.linalg.slogdet({0})[1]", (), *last.args, stem="logdet")
    return _method(last, "log_complement") if _is_complement(x) else None


def _residual(condition: Expr, taken: Expr, otherwise: Expr) -> Expr | None:
    """p - y for labels y of 0 or 1, which the stabiliser writes as a choice of p - 1 and p."""
    p = otherwise.args[0] if otherwise.op == "neg" else otherwise
    if p.op != "softmax" or condition.op != "greater" or condition.shape != p.shape:
        return None
    labels = source = condition.args[0]
    while source.op in ("slice", "transpose"):
        source = source.args[0]
    is_binary = source.op == "eye" or source.domain.name in ("BINARY", "ONE_HOT")
    if not is_binary or condition is not greater(labels, 0):
        return None
    if (taken, otherwise) == (-(1 - p), p):
        return _method(p, "residual", labels)
    return -_method(p, "residual", labels) if (taken, otherwise) == (1 - p, -p) else None


def _is_complement(part: Expr) -> bool:
    return part.op == "sub" and part.args[0].value == 1 and part.args[1].op == "softmax"


def _method(softmax: Expr, method: str, *args: Expr) -> Expr:
    axes, keepdims = softmax.data
    state = code(f"$_Softmax({{0}}, axis={axes_text(axes)})", (), *softmax.args, stem="softmax")
    template = f"{{0:atom}}.{method}({slots(args, 1)})"
    template += "" if keepdims else f".squeeze({axes_text(axes)})"
    return code(template, softmax.shape, state, *args, stem=method)
