"""Claims about SymPy expressions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.assumptions import check_assumptions

from gradproof._api.verdicts import stated
from gradproof._checking.check import check_claim
from gradproof._checking.counting import check_counting, is_counting
from gradproof._checking.result import Result, Verdict
from gradproof._errors import InputError
from gradproof._expression.nodes import Expr
from gradproof._printing import notebook
from gradproof._printing.phrases import maths
from gradproof._printing.sympy_names import Sympy, Vocabulary, assumptions, sympy_input
from gradproof._read.sympy_claims import read_claim, sides
from gradproof._read.sympy_nodes import Argmin, Concave, Convex, MatrixArgmin

_ALREADY_TRUE = (
    "Not proved: SymPy had reduced the claim to True, so its sides were not seen, and were "
    "compared at 0 points. To have them checked, write check(left, right)."
)


@dataclass(frozen=True, kw_only=True, repr=False)
class SympyResult(Result):
    """A result that a notebook shows with its claim."""

    claim: str = field(compare=False)

    def _heading(self) -> str:
        return f"\n\n{notebook.formulas(self.claim)}"


def check(left: Sympy, right: Sympy = None, *, relation: str = "==") -> Result:
    """The verdict on a claim, for all sizes and all values in the domains.

    Give two sides and their `relation` ("==", "<=" or ">="), or one claim: `Eq(a, b)`, `a <= b`,
    `a >= b`, `convex(f, x)` or `concave(f, x)`. A side may be `argmin(f, x)`.
    """
    if right is None and sympy_input(left) is sp.true:
        return Result(Verdict.TESTED, _ALREADY_TRUE)
    first, second, compared = sides(left, right, relation)
    if second is not None and compared == "==" and is_counting(first, second):
        formula = maths("the claim", lambda: f"{sp.latex(first)} = {sp.latex(second)}")
        return SympyResult(**vars(check_counting(first, second)), claim=formula)
    claim, vocabulary = read_claim(first, second, compared)
    result = check_claim(claim, vocabulary.names, vocabulary.taken)
    if result.counterexample and (name := _outside(result.counterexample, vocabulary)):
        reason = f"No proof. The only counterexample found breaks an assumption on {name}."
        result = Result(Verdict.TESTED, reason)
    return SympyResult(**vars(result), claim=stated("the claim", claim, vocabulary.taken))


def convex(expr: Sympy, *variables: Sympy) -> Sympy:
    """The claim that `expr` is jointly convex in the variables."""
    return Convex(sympy_input(expr), *_listed(variables))


def concave(expr: Sympy, *variables: Sympy) -> Sympy:
    """The claim that `expr` is jointly concave in the variables."""
    return Concave(sympy_input(expr), *_listed(variables))


def argmin(expr: Sympy, variable: Sympy) -> Sympy:
    """A global minimiser, to be one side of an equation in `check`."""
    kind = MatrixArgmin if isinstance(variable, sp.MatrixExpr) else Argmin
    return kind(sympy_input(expr), sympy_input(variable))


def _listed(variables: tuple[Sympy, ...]) -> list[Sympy]:
    several = list | tuple | sp.MatrixBase
    found = [x for each in variables for x in (each if isinstance(each, several) else [each])]
    if not found:
        raise InputError("name the variable, as in convex(f, x)")
    return list(map(sympy_input, found))


def _as_given(values: Any, symbol: Expr, vocabulary: Vocabulary) -> Any:
    """Labels are one-hot in a counterexample, and numbers to the user."""
    if symbol not in vocabulary.labels:
        return values
    return (np.argmax(values, axis=-1) + vocabulary.origins.get(symbol.shape[-1], 0)).tolist()


def _outside(counterexample: dict[str, Any], vocabulary: Vocabulary) -> str | None:
    """A symbol whose value breaks an assumption that no domain states, such as `integer`."""
    points = [counterexample.get("values", {}), *counterexample.get("ends", ())]
    found = [
        (user, _as_given(point[node.name], node, vocabulary))
        for node, user in vocabulary.objects.items()
        for point in points
        if node.op == "symbol" and node.name in point
    ]
    for name, size in counterexample.get("sizes", {}).items():
        offset, symbol = vocabulary.extent(name).as_coeff_Add()
        found.append((symbol, size - offset))
    for user, values in found:
        facts = {
            key: truth for key, truth in assumptions(user).items() if hasattr(sp.S.One, f"is_{key}")
        }
        if any(check_assumptions(sp.Rational(x), **facts) is False for x in sp.flatten([values])):
            return str(user)
    return None
