"""The kernel's entry points. Every `Proof` about expressions is made here."""

from __future__ import annotations

from collections.abc import Callable

from gradproof import _limits
from gradproof._expression.claims import Claim, Comparison
from gradproof._expression.conditions import conditions
from gradproof._expression.nodes import Expr, walk
from gradproof._kernel.atoms import Signs
from gradproof._kernel.attempt import Attempt, NowhereDefinedError
from gradproof._kernel.polynomials import OutOfStepsError
from gradproof._kernel.proof import _SEAL, Proof, Unproved
from gradproof._printing.text import condition_text

_WRITTEN_OUT = 4  # integer sizes up to this are also tried entry by entry


def prove(claim: Claim, steps: int = _limits.KERNEL_STEPS) -> Proof | Unproved:
    match claim:
        case Comparison(left, "==", right):
            return prove_equal(left, right, steps)
        case Comparison(left, relation, right) if _comparable(left, right):
            return prove_nonnegative(
                left - right if relation == ">=" else right - left, steps=steps
            )
    return Unproved("the shapes differ")


def prove_equal(left: Expr, right: Expr, steps: int = _limits.KERNEL_STEPS) -> Proof | Unproved:
    if not _comparable(left, right):
        return Unproved("the shapes differ")
    return _run((left, right), steps, lambda attempt: attempt.is_zero(left - right))


def prove_nonnegative(
    expr: Expr, strict: bool = False, steps: int = _limits.KERNEL_STEPS
) -> Proof | Unproved:
    allowed = Signs.POSITIVE if strict else Signs.NONNEGATIVE
    return _run((expr,), steps, lambda attempt: attempt.signs.within(expr, allowed))


def _comparable(left: Expr, right: Expr) -> bool:
    return left.shape == right.shape or not (left.shape and right.shape)


def _run(exprs: tuple[Expr, ...], steps: int, argue: Callable[[Attempt], bool]) -> Proof | Unproved:
    sizes = {size for part in walk(*exprs) for size in part.shape}
    small = not sizes.isdisjoint(range(2, _WRITTEN_OUT + 1))
    for written_out in (1, _WRITTEN_OUT)[: 1 + small]:
        attempt = Attempt(steps, written_out)
        try:
            attempt.assume(conditions(*exprs))
            if argue(attempt):
                return Proof(_SEAL, tuple(attempt.conditions), attempt.domains(*exprs))
        except (OutOfStepsError, RecursionError):
            return Unproved("the kernel spent its work budget")
        except NowhereDefinedError as error:
            return Unproved(f"it is defined nowhere, since it needs {condition_text(*error.args)}")
        steps = attempt.ring.steps
    return Unproved("the kernel found no proof")
