"""The verdicts on a document's formulas, each placed where the author wrote it."""

from __future__ import annotations

from dataclasses import dataclass, fields

from gradproof._api.placed import NoteClaim, Notice
from gradproof._notes.documents import Document, Formula, Line
from gradproof._notes.findings import Findings, Step
from gradproof._notes.meaning import check_document


@dataclass(frozen=True)
class CheckedNotes:
    document: Document
    findings: Findings
    claims: tuple[NoteClaim, ...]  # one for each of the findings' steps
    notices: tuple[Notice, ...]  # those of the findings, and then the reader's


def check_notes(document: Document) -> CheckedNotes:
    findings, formulas = check_document(document), document.formulas
    notices = []
    for found in findings.notices:
        if found.formula is None:
            notices.append(Notice(document.path, found.line, found.message))
        else:
            notices.append(_notice(_line(formulas[found.formula], found.line), found.message))
    notices += [_notice(remark.line, remark.message) for remark in document.remarks]
    claims = tuple(_claim(step, formulas[step.formula]) for step in findings.steps)
    return CheckedNotes(document, findings, claims, tuple(notices))


def _claim(step: Step, formula: Formula) -> NoteClaim:
    line = _line(formula, step.line)
    return NoteClaim(
        **{field.name: getattr(step.result, field.name) for field in fields(step.result)},
        file=line.file,
        line=step.line,
        end_line=step.end_line,
        cell=line.cell or None,
        cell_line=line.in_cell or None,
        source=" ".join(step.source.split()),
        latex=" ".join(step.source.split()),
        subject=step.subject,
        reading=step.reading,
        hint=step.hint,
        on_purpose=step.on_purpose,
    )


def _line(formula: Formula, number: int) -> Line:
    return next((line for line in formula.lines if line.number == number), formula.lines[0])


def _notice(line: Line, message: str) -> Notice:
    return Notice(line.file, line.number, message, line.cell or None, line.in_cell or None)
