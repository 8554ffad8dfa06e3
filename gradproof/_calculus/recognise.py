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
    spelled: set[Expr] = set()  # the nodes in which an exp or a tanh is still bare
    found = []
    for node in nodes:
        done[node] = rebuilt = _sign_outside(with_args(node, (done.get(a, a) for a in node.args)))
        bare = not spelled.isdisjoint(node.args)
        match = table.find(node) if bare and node.op in _SPELLED_OUT else None
        if match and match.op not in ("mul", "div") and polish.allows(node, match):
            done[node] = match
            found.append((node, match))
            continue
        if node.op == "named":
            polish.identify(rebuilt, node)
        if node.op in ("exp", "tanh"):
            table.add(_family(rebuilt, list(summed)))
        if bare or node.op in ("exp", "tanh"):
            spelled.add(node)
    return done[f], found


def _sign_outside(node: Expr) -> Expr:
    """Python reads -X @ w as (-X) @ w, which would hide the score X @ w."""
    if node.op == "matmul" and node.args[0].op == "neg":
        return -(node.args[0].args[0] @ node.args[1])
    return node


def _family(node: Expr, summed: list[tuple[int, ...]]) -> Iterator[Expr]:
    """The named functions that are written with this exp or tanh."""
    score = node.args[0] if node.op == "exp" else mul(2, node.args[0])
    for signed in (score, add(neg(score))):
        yield fn.sigmoid(signed)
        if node.op == "exp":
            yield fn.softplus(signed)
    for axes in summed if node.op == "exp" else ():
        if axes and axes[-1] < score.ndim:
            yield along("softmax", score, axes)
            yield from (along("logsumexp", score, axes, keep) for keep in (False, True))
