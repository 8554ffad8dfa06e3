"""Cuts an expression at its products with X, so that compiled code never has to see X.

In `softplus(X @ w)`, a new symbol stands for the scores `X @ w`, and `w` is the factor.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import add
from textwrap import shorten

from gradproof._errors import InputError
from gradproof._expression.conditions import dependent
from gradproof._expression.nodes import Expr, rewrite, symbols, walk
from gradproof._expression.operations.arrays import total
from gradproof._expression.operations.functions import FUNCTIONS
from gradproof._printing.text import text
from gradproof.models._sheet.roles import fresh, names_in, unfolded


@dataclass(frozen=True)
class Product:
    """`scores` stands for `matrix @ factor`, and `pull` for the gradient by the factor."""

    matrix: Expr  # X, or a function of each of its entries
    factor: Expr
    scores: Expr
    pull: Expr


@dataclass(frozen=True)
class Cut:
    outer: tuple[Expr, ...]
    products: tuple[Product, ...]

    @property
    def factors(self) -> tuple[Expr, ...]:
        return tuple(each.factor for each in self.products)

    @property
    def scores(self) -> tuple[Expr, ...]:
        return tuple(each.scores for each in self.products)

    @property
    def pulls(self) -> tuple[Expr, ...]:
        return tuple(each.pull for each in self.products)


@lru_cache(maxsize=256)
def cut(exprs: tuple[Expr, ...], X: Expr) -> Cut:
    """Refuses any other use of X."""
    taken = names_in(*exprs)
    products: dict[Expr, Product] = {}

    def product(matrix: Expr, factor: Expr) -> Expr:
        whole, at = matrix @ factor, len(products)
        if not _is_entrywise(matrix, X) or factor.ndim > 2:
            return whole
        if any(each is X or each.name not in taken for each in symbols(factor)):
            return whole
        scores, pull = (
            fresh(f"scores{at}", whole.shape, taken),
            fresh(f"pull{at}", factor.shape, taken),
        )
        return products.setdefault(whole, Product(matrix, factor, scores, pull)).scores

    def rule(_: Expr, part: Expr) -> Expr:
        if part.op != "matmul":
            return part
        left, right = part.args
        if right.op == "transpose" and left.ndim == 2 and _is_entrywise(right.args[0], X):
            return product(right.args[0], left.T).T
        if left.op == "matmul" and left.args[1] is X and left.ndim <= 2:  # r @ X @ w
            return left.args[0] @ product(X, right)
        return product(left, right)

    outer = tuple(rewrite(unfolded(each), rule) for each in exprs)
    if X in symbols(*outer):
        whole = walk(*map(unfolded, exprs))
        uses = (part for part in whole if _misuses(part, X))
        raise refusal(X, next(uses, exprs[0]), f"is not of the form {X.name} @ weights")
    return Cut(outer, tuple(products.values()))


def refusal(X: Expr, part: Expr, cause: str) -> InputError:
    return InputError(
        f"{X.name} is sparse, and cannot stay so in {shorten(text(part), 80)}, which {cause}. "
        f"Use {X.name} only in products such as {X.name} @ w, or pass {X.name}.toarray()."
    )


def inner(lefts: Iterable[Expr], rights: Sequence[Expr]) -> Expr:
    """The sum of the products of all their entries."""
    terms = (left * right for left, right in zip(lefts, rights, strict=True))
    return reduce(add, (total(each) if each.shape else each for each in terms))


def _is_entrywise(part: Expr, X: Expr) -> bool:
    if part.shape != X.shape or symbols(part) != [X]:
        return False
    moving = dependent([part], (X,))
    return all(
        each is X or (each.op in FUNCTIONS if each in moving else each.op in (*FUNCTIONS, "number"))
        for each in walk(part)
    )


def _misuses(part: Expr, X: Expr) -> bool:
    """For a message. The transpose is not at fault, but what is done with it."""
    given = [arg for arg in part.args if _is_entrywise(arg, X) or arg is X.T]
    if not given or _is_entrywise(part, X) or part is X.T:
        return False
    is_product = part.op == "matmul" and _is_entrywise(part.args[0], X)
    return not is_product or X in symbols(part.args[1])
