"""The places in a formula where one term or one factor can be changed."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from gradproof._calculus.build import SUMS, spread
from gradproof._expression.nodes import Expr, substitute, walk, with_args

PRODUCTS = ("mul", "div")

_SITES = 12  # of one kind, in one formula


class Site(NamedTuple):
    """One operand of a sum or a product inside `root`. Each method gives the changed root."""

    root: Expr
    parent: Expr
    position: int

    @property
    def part(self) -> Expr:
        return self.parent.args[self.position]

    @property
    def role(self) -> str:
        if self.parent.op in SUMS:
            return "term"
        return "divisor" if self.parent.op == "div" and self.position == 1 else "factor"

    def replaced(self, new: Expr) -> Expr:
        args = (new if at == self.position else arg for at, arg in enumerate(self.parent.args))
        return substitute(self.root, {self.parent: with_args(self.parent, args)})

    def dropped(self) -> Expr:
        other = self.parent.args[1 - self.position]
        if self.position == 0 and self.parent.op in ("sub", "div"):
            other = -other if self.parent.op == "sub" else 1 / other
        return substitute(self.root, {self.parent: spread(other, self.parent.shape)})

    def flipped(self) -> Expr:
        if self.position == 0:
            return self.replaced(negated(self.part))
        first, second = self.parent.args
        flipped = first - second if self.parent.op == "add" else first + second
        return substitute(self.root, {self.parent: flipped})


def open_parts(root: Expr, other: Expr) -> list[Expr]:
    """Outermost first, without the insides of a derivative or of a definition that both use."""
    shared = set(walk(other))

    def inside(part: Expr) -> tuple[Expr, ...]:
        is_closed = part.op == "grad" or (part.op == "named" and part in shared)
        return () if is_closed else part.args

    return walk(root, into=inside)[::-1]


def sites(parts: list[Expr], ops: Collection[str]) -> list[Site]:
    """The operands of these operations, among the `open_parts` of a formula."""
    return [Site(parts[0], part, at) for part in parts if part.op in ops for at in (1, 0)][:_SITES]


def narrowed(wrong: Expr, right: Expr, context: Expr) -> tuple[Expr, Expr, Expr]:
    """The least part of `wrong` that differs from `right`, its match, and the part around it."""
    while wrong.args and (wrong.op, wrong.data) == (right.op, right.data):
        orders = [right.args, right.args[::-1]][: 1 + (wrong.op in ("add", "mul"))]
        pairings = (
            [p for p in zip(wrong.args, o, strict=True) if p[0] is not p[1]] for o in orders
        )
        differing = min(pairings, key=len)
        if len(differing) != 1:
            break
        context, (wrong, right) = wrong, differing[0]
    return wrong, right, context


def negated(expr: Expr) -> Expr:
    return expr.args[0] if expr.op == "neg" else -expr
