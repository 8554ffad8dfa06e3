"""Finds sigmoids, softmaxes and their logarithms, however they are spelled."""

from __future__ import annotations

from collections.abc import Iterator

from gradproof._calculus.build import add, mul, neg
from gradproof._calculus.polish import Polisher
from gradproof._calculus.sweeps import path
from gradproof._calculus.vocabulary import Table
from gradproof._expression import functions as fn
from gradproof._expression.arrays import along
from gradproof._expression.nodes import Expr, with_args

_SPELLED_OUT = ("div", "mul", "pow", "add", "sub", "log", "log1p", "exp")


def recognised(f: Expr, x: Expr, polish: Polisher) -> tuple[Expr, list[tuple[Expr, Expr]]]:
    """`f` with those functions by name, and each part that changed with what it became.

    A definition keeps its name, and polishes back to the sheet's own.
    """
    nodes = path(f, x)
    if x.op == "named" or not any(node.op in ("exp", "tanh") for node in nodes):
        return f, []
    vocabulary = polish.vocabulary
    table = Table(vocabulary.fingerprints, vocabulary.ruler)
    summed = dict.fromkeys(node.data.axes for node in nodes if node.op in ("sum", "mean"))
    done: dict[Expr, Expr] = {}
    found = []
    for node in nodes:
        done[node] = rebuilt = with_args(node, (done.get(arg, arg) for arg in node.args))
        match = table.find(node) if node.op in _SPELLED_OUT else None
        if match and polish.allows(node, match):
            done[node] = match
            found.append((node, match))
        elif node.op == "named":
            polish.identify(rebuilt, node)
        elif node.op in ("exp", "tanh"):
            table.add(_family(rebuilt, list(summed)))
    return done[f], found


def _family(node: Expr, summed: list[tuple[int, ...]]) -> Iterator[Expr]:
    """The named functions that are written with this exp or tanh."""
    score = node.args[0] if node.op == "exp" else mul(2, node.args[0])
    for signed in (score, _opposite(score)):
        yield fn.sigmoid(signed)
        if node.op == "exp":
            yield fn.softplus(signed)
    for axes in summed if node.op == "exp" else ():
        if axes and axes[-1] < score.ndim:
            yield along("softmax", score, axes)
            yield from (along("logsumexp", score, axes, keep) for keep in (False, True))


def _opposite(score: Expr) -> Expr:
    if score.op == "matmul" and score.args[0].op == "neg":  # Python reads -X @ w as (-X) @ w
        return score.args[0].args[0] @ score.args[1]
    return add(*map(_opposite, score.args)) if score.op == "add" else add(neg(score))
