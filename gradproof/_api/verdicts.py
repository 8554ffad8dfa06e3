"""The verdicts on a sheet's claims, and their wording."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from gradproof._checking.check import check_claim
from gradproof._checking.result import Result, Verdict
from gradproof._errors import InputError, Place
from gradproof._expression.claims import (
    Claim,
    Comparison,
    Conjunction,
    Given,
    IllShaped,
    Optimiser,
    Optimum,
)
from gradproof._expression.nodes import Expr, has_grad
from gradproof._printing import notebook
from gradproof._printing.latex import claim_latex
from gradproof._printing.notation import spelled
from gradproof._printing.phrases import maths
from gradproof._read.sheet import Assertion, ParsedSheet


@dataclass(frozen=True, kw_only=True)
class CheckedClaim(Result):
    """A result, with the claim that it is about."""

    file: str
    line: int
    end_line: int
    source: str
    subject: str = "right formula"  # what `correct` is, such as "gradient"

    def _subject(self) -> str:
        return self.subject

    def _heading(self) -> str:
        written = f"{notebook.code(self.source)}, line {self.line}"
        return notebook.paragraphs(written, notebook.formulas(self.source))

    def __str__(self) -> str:
        heading = f"{self.file}:{self.line}: {self.verdict}  {self.source}"
        return "\n  ".join([heading, *self.details()])


class Verdicts(tuple[CheckedClaim, ...]):
    """In the order of the sheet. True only when there are claims, and all are proved."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return len(self) > 0 and all(self)

    def __str__(self) -> str:
        return "\n".join([*map(str, self), summary(self)])

    def _repr_markdown_(self) -> str:
        return notebook.paragraphs(*(each._repr_markdown_() for each in self), summary(self))


class BadClaim(InputError):
    """The first claim of a sheet that cannot be read, with the `verdicts` of those that can."""

    def __init__(
        self, cause: str, place: Place | None = None, verdicts: Iterable[CheckedClaim] = ()
    ) -> None:
        super().__init__(cause, place)
        self.verdicts = Verdicts(verdicts)


def check_assertion(sheet: ParsedSheet, assertion: Assertion) -> CheckedClaim:
    taken = sheet.taken
    try:
        with spelled(sheet.spellings):
            result = check_claim(assertion.claim, sheet.definitions, taken)
            source = stated(assertion.source, assertion.claim, taken)
    except InputError as error:
        raise InputError(f"{sheet.file}:{assertion.line}: {error.cause}") from None
    return CheckedClaim(
        **vars(result),
        file=sheet.file,
        line=assertion.line,
        end_line=assertion.end_line,
        source=source,
        subject=_subject(assertion.claim),
    )


def stated(written: str, claim: Claim | Conjunction, taken: Collection[str]) -> str:
    """The words for a claim, remembering its formula unless it has none."""
    if isinstance(claim, IllShaped):
        return written
    return maths(written, lambda: claim_latex(claim, taken))


def _subject(claim: Claim | Conjunction) -> str:
    match claim:
        case Given(_, inner):
            return _subject(inner)
        case Optimiser(problem):
            return "minimiser" if problem.sense > 0 else "maximiser"
        case Optimum(problem):
            return "infimum" if problem.sense > 0 else "supremum"
        case Comparison(left, _, right) if not has_grad(left):
            return _derivative_name(right)
        case Comparison(side) | IllShaped(_, side) if side:
            return _derivative_name(side)
    return CheckedClaim.subject


def _derivative_name(expr: Expr) -> str:
    if expr.op != "grad":
        return CheckedClaim.subject
    f, x = expr.args
    if f.op == "grad":
        is_hessian = f.args[1] is x and x.shape and not f.args[0].shape
        return "Hessian" if is_hessian else "derivative"
    return "derivative" if not x.shape else "Jacobian" if f.shape else "gradient"


def summary(results: Iterable[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    total = counts.total()
    if not total:
        return "No claims were checked."
    always = (Verdict.PROVED, Verdict.REFUTED, Verdict.TESTED)
    shown = [verdict for verdict in Verdict if counts[verdict] or verdict in always]
    listed = ", ".join(f"{counts[verdict]} {verdict}" for verdict in shown)
    return f"{total} claim{'s' * (total != 1)}: {listed}"
