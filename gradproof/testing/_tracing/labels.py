"""Integer labels, which code takes from a one-hot matrix and uses as indices.

No expression holds a position. So a label and a row number stay opaque until an index spends them,
as `p[np.arange(m), y]` and `np.eye(k)[y]` do.
"""

from __future__ import annotations

from typing import Any

from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, node, walk
from gradproof.testing._tracing.layout import as_size
from gradproof.testing._tracing.terms import INT, Term, Unsupported, expression


def argmax(a: Any, axis: Any = None) -> Term:
    x = expression(a)
    if x.domain is not Domain.ONE_HOT or x.ndim != 2 or axis not in (1, -1):
        raise Unsupported("uses argmax, other than on the rows of a OneHot matrix")
    return Term(node("labels", (x,), x.shape[:1]), INT)


def arange(stop: Any) -> Term:
    return Term(node("rows", (), (as_size(stop),)), INT)


def one_hot(key: Any) -> Expr | None:
    """The matrix whose labels `key` is."""
    return key.expr.args[0] if isinstance(key, Term) and key.expr.op == "labels" else None


def picked(key: Any, x: Expr) -> Expr | None:
    """The one-hot matrix of the entries of `x` at `key`, when that is a label in each row."""
    marks = one_hot(key[1]) if type(key) is tuple and len(key) == 2 else None
    if marks is None or marks.shape != x.shape:
        return None
    is_each_row = isinstance(key[0], Term) and key[0].expr is node("rows", (), x.shape[:1])
    return marks if is_each_row else None


def without_labels(root: Expr) -> Expr:
    if any(part.op in ("labels", "rows") for part in walk(root)):
        raise Unsupported("computes with positions")
    return root
