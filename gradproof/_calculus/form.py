"""What the calculus hands back: formulas and steps, each with the kernel's answer."""

from __future__ import annotations

from dataclasses import dataclass

from gradproof._expression.nodes import Expr
from gradproof._kernel.proof import Proof, Unproved


@dataclass(frozen=True)
class Form:
    """A formula. `where` holds the definitions that it introduces, each after those it uses."""

    expr: Expr
    where: tuple[Expr, ...]
    proof: Proof | Unproved


@dataclass(frozen=True)
class Step:
    """`before == after` by `rule`. `where` holds the definitions that first appear here."""

    rule: str
    before: Expr
    after: Expr
    where: tuple[Expr, ...]
    proof: Proof | Unproved
