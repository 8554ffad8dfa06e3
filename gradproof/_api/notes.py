"""The verdicts on a document's formulas, each placed where the author wrote it."""

from __future__ import annotations

import re
from dataclasses import dataclass, fields

from gradproof._api.placed import NoteClaim, Notice
from gradproof._notes.documents import Document, Formula, Line
from gradproof._notes.findings import Findings, Step
from gradproof._notes.hints import Hint
from gradproof._notes.policy import check_document

# What may stand between a side and the relation on the next row.
_LAYOUT = re.compile(r"&|\\\\(\[\w+\])?|\\(nonumber|notag)|\\(label|tag)\{[^{}]*\}")


@dataclass(frozen=True)
class CheckedNotes:
    document: Document
    findings: Findings
    claims: tuple[NoteClaim, ...]  # one for each of the findings' steps
    notices: tuple[Notice, ...]  # those of the findings, and then the reader's
    faults: tuple[tuple[Line, Exception], ...]  # errors of our own, each of which cost one step


def check_notes(document: Document) -> CheckedNotes:
    findings = check_document(document)
    placed = [(_line(found.formula, found.start), found.message) for found in findings.notices]
    placed += [(remark.line, remark.message) for remark in document.remarks]
    notices = (
        Notice(line.file, line.number, message, line.cell or None, line.in_cell or None)
        for line, message in placed
    )
    claims = tuple(map(_claim, findings.steps))
    faults = tuple((_line(fault.formula, fault.start), fault.error) for fault in findings.faults)
    return CheckedNotes(document, findings, claims, tuple(notices), faults)


def _claim(step: Step) -> NoteClaim:
    formula = step.formula
    if isinstance(formula, Hint):
        first = last = _line(formula, 0)
        source, latex = formula.text, ""
    else:
        first, last = formula.extent(step.start, step.end)
        spans = _spans(step, formula)
        source = " ".join(formula.written(start, end) for start, end in spans)
        latex = " ".join(word for start, end in spans for word in formula.latex[start:end].split())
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


def _spans(step: Step, formula: Formula) -> list[tuple[int, int]]:
    """A later step of a chain takes its left side from the step before."""
    left = _LAYOUT.sub(lambda found: " " * len(found[0]), formula.latex[step.left : step.start])
    length = len(left.rstrip())
    return [(step.left, step.left + length)] * bool(length) + [(step.start, step.end)]


def _line(origin: Formula | Hint, offset: int) -> Line:
    if isinstance(origin, Hint):
        return Line(origin.place.file, origin.place.line)
    return origin.line_at(offset)
