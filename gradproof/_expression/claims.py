"""What a person can claim about expressions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from gradproof._expression.nodes import Expr


@dataclass(frozen=True)
class Comparison:
    """Holds in every entry. A scalar side stands for a constant array."""

    left: Expr
    relation: Literal["==", "<=", ">="]
    right: Expr

    @property
    def exprs(self) -> tuple[Expr, ...]:
        return self.left, self.right


@dataclass(frozen=True)
class Curvature:
    """Each entry of `f` is jointly convex, or concave, in the declared symbols `variables`."""

    f: Expr
    kind: Literal["convex", "concave"]
    variables: tuple[Expr, ...]

    @property
    def exprs(self) -> tuple[Expr, ...]:
        return self.f, *self.variables


@dataclass(frozen=True)
class Minimiser:
    """`point` is a global minimiser of the scalar `f` over the domain of the symbol `variable`."""

    f: Expr
    variable: Expr
    point: Expr

    @property
    def exprs(self) -> tuple[Expr, ...]:
        return self.f, self.variable, self.point


@dataclass(frozen=True)
class IllShaped:
    """A claim with a side whose shapes do not fit, so that it cannot be built.

    `other` is the other side of an equation, when that one is well-shaped.
    """

    cause: str
    other: Expr | None = None


Claim = Comparison | Curvature | Minimiser | IllShaped
