"""The verdicts on a sheet's claims, and their wording."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, fields

from gradproof._checking.check import check_claim
from gradproof._checking.result import Result, Verdict
from gradproof._errors import InputError
from gradproof._read.sheet import Assertion, ParsedSheet


@dataclass(frozen=True, kw_only=True)
class CheckedClaim(Result):
    """A result, with the claim that it is about."""

    file: str
    line: int
    end_line: int
    source: str

    def details(self) -> list[str]:
        """The evidence, a sentence to a line."""
        remedy = f" The right formula is {self.correct}" if self.correct else ""
        lines = [self.reason + remedy, self.example, *self.certificate]
        if self.conditions:
            lines.append(f"Given {'; '.join(self.conditions)}")
        return [line for line in lines if line]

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


def check_assertion(sheet: ParsedSheet, assertion: Assertion) -> CheckedClaim:
    try:
        result = check_claim(assertion.claim, sheet.definitions, tuple(sheet.scope))
    except InputError as error:
        raise InputError(f"{sheet.file}:{assertion.line}: {error.cause}") from None
    return CheckedClaim(
        **{field.name: getattr(result, field.name) for field in fields(result)},
        file=sheet.file,
        line=assertion.line,
        end_line=assertion.end_line,
        source=assertion.source,
    )


def summary(results: Iterable[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    total = counts.total()
    if not total:
        return "No claims were checked."
    shown = [verdict for verdict in Verdict if counts[verdict] or verdict is not Verdict.SKIPPED]
    listed = ", ".join(f"{counts[verdict]} {verdict}" for verdict in shown)
    return f"{total} claim{'s' * (total != 1)}: {listed}"
