"""Compositions that lose digits, overflow or waste work when they are computed step by step."""

from __future__ import annotations

from collections.abc import Callable, Collection

from gradproof._compile.emitting.code import axes_text, code, slots
from gradproof._compile.internal import INTERNAL
from gradproof._expression.nodes import Expr, symbols, walk, with_args
from gradproof._expression.operations.functions import greater
from gradproof._expression.shapes import Shape, broadcast

Method = Callable[..., Expr]
_METHODS = {"softmax": "p", "log_softmax": "log_p", "logsumexp": "logsumexp"}


def composed(part: Expr, method: Method | None = None) -> Expr | None:
    """The helper call for `part`, if it has one. Its arguments are not yet code.

    `method(softmax, name, *args)` stands in for the calls of the methods of `_Softmax`.
    """
    method = method or _method
    last = part.args[-1] if part.args else part
    if part.op in _METHODS:
        return method(part, _METHODS[part.op])
    if part.op == "whole":
        return last
    if part.op in INTERNAL:
        call = f"${'xp.' if part.op == 'hypot' else '_'}{part.op}({slots(part.args)})"
        return code(call, part.shape, *part.args, stem=part.op.split("_")[-1])
    if part.op == "centred":
        return method(last, part.data, part.args[0])
    if part.op == "sub" and (difference := _beside_peak(part.args[0], last, method)):
        return difference
    if complement := _complement(part, "complement", method):
        return complement
    if part.op == "div" and part.args[0].value == 1 and last.op in ("expm1", "sinh"):
        return code(f"$_over_{last.op}({{0}})", part.shape, *last.args, stem="reciprocal")
    if part.op == "sign" and last.op == "det":
        return code("$xp.linalg.slogdet({0})[0]", last.shape, *last.args, stem="sign")
    if part.op == "mul" and (paired := _with_sigmoids_paired(part)):
        return paired
    if part.op == "where":
        return _residual(part, method)
    return _logarithm(last, method) if part.op == "log" else None


def _with_sigmoids_paired(product: Expr) -> Expr | None:
    """The product, if it ends in sigmoid(x) * sigmoid(-x), with one call for the two."""
    *others, before, last = _ending(product)
    if not before.op == last.op == "sigmoid":
        return None
    x, opposite = sorted((*before.args, *last.args), key=lambda each: each.op == "neg")
    if opposite.op != "neg" or opposite.args[0] is not x:
        return None
    slope = code("$_expit_slope({0})", x.shape, x, stem="slope")
    return others[0] * slope if others else slope


def _ending(product: Expr) -> list[Expr]:
    """Its last two factors, after the product of any others."""
    left, last = product.args
    return [*(left.args if left.op == "mul" else [left]), last]


def without_transpose(part: Expr) -> Expr | None:
    """`A.T @ v` as `v @ A`, and `v @ A.T` as `A @ v`."""
    if part.op != "matmul" or part.ndim != 1 or all(arg.op != "transpose" for arg in part.args):
        return None
    left, right = (arg.args[0] if arg.op == "transpose" else arg for arg in part.args)
    return right @ left


def log_p_diagonal(part: Expr) -> Expr | None:
    """The call for the diagonal of a log-softmax, which needs none of its other entries."""
    if part.op != "diag" or part.ndim != 1 or part.args[0].op != "log_softmax":
        return None
    [log_p] = part.args
    if len(log_p.data.axes) != 1:
        return None
    return code("{0:atom}.log_p_diagonal()", part.shape, _state(log_p), stem="log_p")


def plain_softmaxes(nodes: Collection[Expr]) -> set[Expr]:
    """Those along one axis whose exponentials nothing needs, so that a kernel may hide them."""
    calls = (part for each in map(composed, nodes) if each for part in walk(each))
    sharing = (call for call in calls if call.op == "code" and call.data[1] not in ("p", "centred"))
    shared = {arg for call in sharing for arg in call.args[:1]}
    softmaxes = (part for part in nodes if part.op == "softmax" and len(part.data.axes) == 1)
    return {part for part in softmaxes if _state(part) not in shared}


def by_softmax_kernel(part: Expr, plain: Collection[Expr]) -> Expr | None:
    """The call for one of the `plain` softmaxes, or for a product with its Jacobian."""

    def call(name: str, shape: Shape, *args: Expr, p: Expr) -> Expr:
        return code(f"$_{name}({slots(args)}, axis={_axes(p)})", shape, *args, stem=name)

    if part in plain:
        return call("softmax", part.shape, *part.args, p=part)
    if part.op == "centred" and part.args[1] in plain:
        return call("centred", part.shape, *part.args, p=part.args[1])
    if part.op == "mul":
        *others, before, last = _ending(part)
        for p, centred in ((before, last), (last, before)):
            if p in plain and centred.op == "centred" and centred.args[1] is p:
                pulled = call("pulled", centred.shape, *centred.args, p=p)
                return others[0] * pulled if others else pulled
    return None


def _beside_peak(left: Expr, right: Expr, method: Method) -> Expr | None:
    """A difference with a log-sum-exp, in which a large peak cancels before the rest is added."""
    above, below = _peak_and_rest(left, method), _peak_and_rest(right, method)
    if not (above or below) or not (symbols(left) and symbols(right)):
        return None
    result = (above[0] if above else left) - (below[0] if below else right)
    result = result + above[1] if above else result
    return result - below[1] if below else result


def _peak_and_rest(part: Expr, method: Method) -> list[Expr]:
    if part.op == "expand" or (part.op == "div" and part.args[1].value):
        inner = _peak_and_rest(part.args[0], method)
        return [with_args(part, [each, *part.args[1:]]) for each in inner]
    if part.op == "mul" and part.args[0].value:
        return [part.args[0] * each for each in _peak_and_rest(part.args[1], method)]
    return [method(part, each) for each in ("top", "excess") if part.op == "logsumexp"]


def _logarithm(x: Expr, method: Method) -> Expr | None:
    last = x.args[-1] if x.args else x
    if x.op == "cosh":
        return code("$_log_cosh({0})", x.shape, last, stem="log_cosh")
    if x.op == "neg" and last.op == "expm1":
        return code("$_log1mexp({0})", x.shape, *last.args, stem="log")
    if x.op == "abs" and last.op == "det":
        return code("$xp.linalg.slogdet({0})[1]", last.shape, *last.args, stem="logdet")
    return _complement(x, "log_complement", method)


def _residual(choice: Expr, method: Method) -> Expr | None:
    """p - y for labels y of 0 or 1, which the stabiliser writes as a choice of p - 1 and p."""
    condition, taken, otherwise = choice.args
    p = otherwise.args[0] if otherwise.op == "neg" else otherwise
    if p.op != "softmax" or condition.op != "greater" or condition.shape != p.shape:
        return None
    labels = source = condition.args[0]
    while source.op in ("block", "transpose"):
        source = source.args[0]
    is_binary = source.op == "eye" or source.domain.name in ("BINARY", "ONE_HOT")
    if not is_binary or condition is not greater(labels, 0):
        return None
    if (taken, otherwise) == (-(1 - p), p):
        return method(p, "residual", labels)
    return -method(p, "residual", labels) if (taken, otherwise) == (1 - p, -p) else None


def _complement(part: Expr, name: str, method: Method) -> Expr | None:
    """The method's call, if `part` is 1 - p for a softmax p or for its diagonal."""
    if part.op != "sub" or part.args[0].value != 1:
        return None
    p = part.args[1]
    if p.op == "diag" and p.args[0].op == "softmax" and p.ndim == 1:
        return with_args(p, [method(p.args[0], name)])
    return method(p, name) if p.op == "softmax" else None


def _axes(softmax: Expr) -> str:
    """Counted from the end, since an operand may have more."""
    return axes_text(tuple(axis - softmax.args[0].ndim for axis in softmax.data.axes))


def _state(softmax: Expr) -> Expr:
    return code(f"$_Softmax({{0}}, axis={_axes(softmax)})", (), *softmax.args, stem="softmax")


def _method(softmax: Expr, method: str, *args: Expr) -> Expr:
    template = f"{{0:atom}}.{method}({slots(args, 1)})"
    template += "" if softmax.data.keepdims else f".squeeze({_axes(softmax)})"
    shape = broadcast(softmax.shape, *(arg.shape for arg in args))
    return code(template, shape, _state(softmax), *args, stem=method)
