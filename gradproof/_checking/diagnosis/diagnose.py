"""Find the right formula, and compare the given one with it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from gradproof._calculus import Form, derive, textbook
from gradproof._checking.diagnosis.assumptions import missing_assumption
from gradproof._checking.diagnosis.slips import Slip, Suspect
from gradproof._expression.claims import Claim, Comparison, IllShaped, Minimiser
from gradproof._expression.nodes import Expr, walk, with_args
from gradproof._kernel import prove_equal
from gradproof._printing.phrases import joined

_QUESTIONS = 4  # to the kernel, about each group of slips
_READABLE = 1_000  # nodes of a formula that is written out


@dataclass(frozen=True)
class Diagnosis:
    """`reason` is empty when no cause is proved. `correct` is proved right."""

    reason: str = ""
    correct: Expr | None = None


def diagnose(claim: Claim, names: Sequence[Expr] = (), taken: Collection[str] = ()) -> Diagnosis:
    """`names` are the definitions that `correct` may use, and `taken` all names of the sheet."""
    if isinstance(claim, IllShaped):
        return Diagnosis("", claim.other and _derivative(claim.other, _known(names, claim.other)))
    names = _known(names, *claim.exprs)
    match claim:
        case Comparison(left, "==", right):
            is_reversed = _has_derivative(right) and not _has_derivative(left)
            truth, given = (right, left) if is_reversed else (left, right)
            return _compare(claim, given, truth, _derivative(truth, names), taken)
        case Minimiser(f, x, point):
            if closed := _inlined(derive(f, x, names=names).minimiser, names):
                return _compare(claim, point, closed, closed, taken)
    return Diagnosis(missing_assumption(claim))


def _compare(
    claim: Claim, given: Expr, truth: Expr, correct: Expr | None, taken: Collection[str]
) -> Diagnosis:
    suspect = Suspect(given, truth, correct or truth, taken)
    with np.errstate(all="ignore"):  # a guess that overflows or is undefined is just dropped
        overall = _confirmed(suspect.overall_slips())
        slip = overall or _confirmed(suspect.local_slips())
    reasons = [] if overall else [missing_assumption(claim, bold=slip is None)]
    if slip:
        reasons.append(slip.reason)
        correct = correct or (slip.left if slip.right is truth else None)
    return Diagnosis(joined(" ", reasons), correct)


def _confirmed(slips: Iterable[Slip]) -> Slip | None:
    return next((s for s in islice(slips, _QUESTIONS) if prove_equal(s.left, s.right)), None)


def _known(names: Sequence[Expr], *exprs: Expr) -> list[Expr]:
    return list(dict.fromkeys([*names, *(part for part in walk(*exprs) if part.op == "named")]))


def _has_derivative(expr: Expr) -> bool:
    return any(part.op == "grad" for part in walk(expr))


def _derivative(expr: Expr, names: Sequence[Expr]) -> Expr | None:
    if not _has_derivative(expr):
        return None
    return _inlined(textbook(expr, [name for name in names if not _has_derivative(name)]), names)


def _inlined(form: Form | None, names: Sequence[Expr]) -> Expr | None:
    """The proved form without the definitions that it introduces, unless that is too long."""
    if form is None or not form.proof:
        return None
    plain = {name: name for name in names}
    length = dict.fromkeys(names, 1)
    for part in walk(form.expr):
        if part not in plain:
            args = [plain[arg] for arg in part.args]
            plain[part] = args[0] if part.op == "named" else with_args(part, args)
            length[part] = 1 + sum(length[arg] for arg in part.args)
    return plain[form.expr] if length[form.expr] <= _READABLE else None
