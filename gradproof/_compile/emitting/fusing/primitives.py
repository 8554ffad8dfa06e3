"""Spells out softmaxes, norms and range checks in elementwise steps and reductions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import reduce
from operator import add

from gradproof._compile.emitting import indexing
from gradproof._compile.emitting.code import code
from gradproof._compile.emitting.compositions import composed, without_transpose
from gradproof._compile.internal import EPSILON, INFINITY, LOWEST, TINY, function_named
from gradproof._expression.nodes import Expr, node, rewrite
from gradproof._expression.operations import functions as f
from gradproof._expression.operations.arrays import expand, total

_HELPER = re.compile(r"\$(?:_|xp\.)(\w+)\(\{0\}(, \{\d\})*\)")


def helper_name(part: Expr) -> str | None:
    """The name of the elementwise helper that a `code` node from `composed` calls."""
    found = _HELPER.fullmatch(part.data[0]) if part.op == "code" else None
    return found[1] if found else None


def is_elementwise(part: Expr) -> bool:
    return bool(function_named(part.op) or helper_name(part))


class Primitives:
    """Calling it gives what an expression becomes. `names` has those of the parts that it made."""

    def __init__(self) -> None:
        self.names: dict[Expr, str] = {}
        self._done: dict[Expr, Expr] = {}
        self._lost: list[Expr] = []

    def __call__(self, expr: Expr) -> Expr:
        return rewrite(expr, self._rule, done=self._done)

    def results(self, roots: Sequence[Expr]) -> list[Expr]:
        """A kernel counts the numbers that leave the range, and the first result refuses them."""
        first, *others = map(self, roots)
        if self._lost:
            lost = reduce(add, self._lost)
            self.names[lost] = "lost"
            template = '$_refused({0}, {1:atom} > 0, "a power or a sum of squares")'
            first = code(template, first.shape, first, lost)
        return [first, *others]

    def _rule(self, old: Expr, new: Expr) -> Expr:
        if old.op == "range_checked" and old.shape:
            self._lost.append(self._named("lost", total(_is_lost(*new.args))))
            return new.args[0]
        if old.op == "norm":
            return self(self._norm(old.args[0], old.data.axes))
        simpler = composed(old, self._softmax) or indexing.respelled(old) or without_transpose(old)
        return self(simpler) if simpler else new

    def _named(self, name: str, part: Expr) -> Expr:
        self.names.setdefault(self(part), name)
        return part

    def _norm(self, x: Expr, axes: tuple[int, ...]) -> Expr:
        """Scaled by a power of 2 if a square may overflow or underflow."""
        peak = self._named("peak", _peak(f.absolute(x), axes))
        low, down = f.sqrt(f.sqrt(TINY)), f.sqrt(TINY) * EPSILON
        scale = f.where(f.less(peak, low), 1 / down, f.where(f.less(peak, 1 / low), 1, down))
        self._named("scale", scale)
        return f.sqrt(self._named("squares", total((x * _spread(scale, axes)) ** 2, axes))) / scale

    def _softmax(self, softmax: Expr, method: str, *args: Expr) -> Expr:
        """What that method of the helper `_Softmax` gives."""
        (z,), (axes, keepdims), named = softmax.args, softmax.data, self._named

        def summed(a: Expr) -> Expr:  # an operand may have more axes than z
            return total(a, tuple(axis + a.ndim - z.ndim for axis in axes))

        def spread(a: Expr) -> Expr:
            return _spread(a, tuple(axis + a.ndim + len(axes) - z.ndim for axis in axes))

        peak = named("peak", _peak(z, axes))
        shifted = named("shifted", z - spread(peak))
        terms = named("terms", code("$_decay({0})", z.shape, shifted, stem="terms"))
        # The largest term is 1. It is kept out of the sum, or it would swamp the rest.
        is_top = named("is_top", f.equal(terms, 1))
        ties = named("ties", summed(is_top))
        rest = named("rest", named("others", summed(terms - is_top)) + (ties - 1))
        share, excess = named("share", 1 / (1 + rest)), named("excess", f.log1p(rest))
        kept = 1 - terms + spread(rest)
        match method, args:
            case "p", _:
                return terms * spread(share)
            case "log_p", _:
                return shifted - spread(excess)
            case "complement", _:
                return kept * spread(share)
            case "residual", [labels]:
                return named("residual", (terms - labels - labels * spread(rest)) * spread(share))
            case "log_complement", _:
                is_alone = is_top * spread(f.equal(ties, 1))
                others = f.where(is_alone, LOWEST, shifted)
                second = _peak(others, axes)
                log_rest = second + f.log(summed(f.exp(others - spread(second))))
                small = f.log1p(-f.where(is_alone, 0, terms) * spread(share))
                return f.where(is_alone, spread(log_rest - excess), small)
            case "balanced", [a]:
                top = is_top * a
                others = (spread(summed(a - top)) - (a - top)) + (spread(summed(top)) - top)
                return (a * kept - terms * others) * spread(share)
            case "centred", [u]:
                u = u - spread(summed(is_top * u) / ties)
                return u - spread(summed(terms * u) * share)
        top = f.where(f.equal(peak, LOWEST), -INFINITY, peak)  # a masked score
        result = {"top": top, "excess": excess, "logsumexp": top + excess}[method]
        return expand(result, axes) if keepdims else result


def _peak(x: Expr, axes: tuple[int, ...]) -> Expr:
    summed = total(x, axes)
    return node("peak", (x,), summed.shape, summed.data)


def _spread(reduced: Expr, axes: tuple[int, ...]) -> Expr:
    return expand(reduced, axes) if reduced.shape else reduced


def _is_lost(x: Expr, witness: Expr | None = None) -> Expr:
    size = f.absolute(x)
    is_nonzero = f.not_equal(witness or x, 0)
    return f.greater(size, -LOWEST) + f.less(size, TINY) * is_nonzero
