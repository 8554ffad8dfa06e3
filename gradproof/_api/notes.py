"""The verdicts on a document's formulas, each placed where the author wrote it."""

from __future__ import annotations

from dataclasses import dataclass, fields

from gradproof._api.placed import NoteClaim, Notice
from gradproof._notes.documents import Document, Formula, Line
from gradproof._notes.findings import Findings, Step
from gradproof._notes.hints import Hint
from gradproof._notes.meaning import check_document

_ALIGNMENT = "\\& "


@dataclass(frozen=True)
class CheckedNotes:
    document: Document
    findings: Findings
    claims: tuple[NoteClaim, ...]  # one for each of the findings' steps
    notices: tuple[Notice, ...]  # those of the findings, and then the reader's


def check_notes(document: Document) -> CheckedNotes:
    findings = check_document(document)
    placed = [(_line(found.formula, found.start), found.message) for found in findings.notices]
    placed += [(remark.line, remark.message) for remark in document.remarks]
    notices = (
        Notice(line.file, line.number, message, line.cell or None, line.in_cell or None)
        for line, message in placed
    )
    return CheckedNotes(document, findings, tuple(map(_claim, findings.steps)), tuple(notices))


def _claim(step: Step) -> NoteClaim:
    formula = step.formula
    if isinstance(formula, Hint):
        first = last = _line(formula, 0)
        source, latex = formula.text, ""
    else:
        first, last = formula.extent(step.start, step.end)
        left = formula.written(step.left, step.start) if step.left < step.start else ""
        source = f"{left.rstrip(_ALIGNMENT)} {formula.written(step.start, step.end)}".strip()
        latex = " ".join(formula.latex[min(step.left, step.start) : step.end].split())
    return NoteClaim(
        **{field.name: getattr(step.result, field.name) for field in fields(step.result)},
        file=first.file,
        line=first.number,
        end_line=last.number,
        cell=first.cell or None,
        cell_line=first.in_cell or None,
        source=source,
        latex=latex,
        subject=step.subject,
        reading=step.reading,
        hint=step.hint,
        on_purpose=step.on_purpose,
    )


def _line(origin: Formula | Hint, offset: int) -> Line:
    if isinstance(origin, Hint):
        return Line(origin.place.file, origin.place.line)
    return origin.line_at(offset)
