"""The verdicts on a document's formulas, each placed where the author wrote it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any

from gradproof._api.placed import Finding, NoteClaim, NoteFault, NoteRemark, Notice
from gradproof._notes import findings
from gradproof._notes.documents import Document, Formula, Line
from gradproof._notes.findings import Fault, Remark, Role, Step
from gradproof._notes.hints import Hint
from gradproof._notes.policy import findings_in

# What may stand between a side and the relation on the next row.
_LAYOUT = re.compile(r"&|\\\\(\[\w+\])?|\\(nonumber|notag)|\\(label|tag)\{[^{}]*\}")


class CheckedNotes:
    """What was found in a document, each kind in the order of the document."""

    def __init__(self, document: Document, found: Iterable[Finding]) -> None:
        self.document = document
        self.findings = sorted(found, key=lambda each: (each.item, each.start))
        every = [each.what for each in self.findings]
        self.claims = tuple(each for each in every if isinstance(each, NoteClaim))
        self.remarks = tuple(each for each in every if isinstance(each, NoteRemark))
        self.notices = tuple(each for each in every if isinstance(each, Notice))
        self.faults = tuple(each for each in every if isinstance(each, NoteFault))


def check_notes(document: Document) -> CheckedNotes:
    return CheckedNotes(document, findings_of(document))


def findings_of(document: Document) -> Iterator[Finding]:
    """Each as soon as it is final, which is not always in the order of the document."""
    numbers = {
        id(each): number
        for number, item in enumerate(document.items)
        for each in (item, *(item.marks if isinstance(item, Formula) else ()))
    }
    for found in findings_in(document):
        if not (isinstance(found, Remark) and found.role is Role.MENTION):
            yield Finding(numbers[id(found.formula)], found.start, _placed(found))
    for remark in document.remarks:
        yield Finding(len(document.items), 0, _notice(remark.line, remark.message))


def _placed(
    found: Step | Remark | findings.Notice | Fault,
) -> NoteClaim | NoteRemark | Notice | NoteFault:
    if isinstance(found, Step):
        return _claim(found)
    if isinstance(found, Remark):
        written = _written(found)
        return NoteRemark(**written, role=str(found.role), reading=found.reading)
    line = _line(found.formula, found.start)
    if isinstance(found, Fault):
        return NoteFault(line.file, line.number, found.error)
    return _notice(line, found.message)


def _notice(line: Line, message: str) -> Notice:
    return Notice(line.file, line.number, message, line.cell or None, line.in_cell or None)


def _claim(step: Step) -> NoteClaim:
    return NoteClaim(
        **{field.name: getattr(step.result, field.name) for field in fields(step.result)},
        **_written(step),
        subject=step.subject,
        reading=step.reading,
        hint=step.hint,
        on_purpose=step.on_purpose,
    )


def _written(link: Step | Remark) -> dict[str, Any]:
    """Its place and its text, as fields of a claim or a remark."""
    formula = link.formula
    if isinstance(formula, Hint):
        first = last = _line(formula, 0)
        source, latex = formula.text, ""
    else:
        first, last = formula.extent(link.start, link.end)
        spans = _spans(link, formula)
        source = " ".join(formula.written(start, end) for start, end in spans)
        latex = " ".join(word for start, end in spans for word in formula.latex[start:end].split())
    return {
        "file": first.file,
        "line": first.number,
        "end_line": last.number,
        "cell": first.cell or None,
        "cell_line": first.in_cell or None,
        "source": source,
        "latex": latex,
    }


def _spans(link: Step | Remark, formula: Formula) -> list[tuple[int, int]]:
    """A later link of a chain takes its left side from the link before."""
    first = link.start if link.left is None else link.left
    left = _LAYOUT.sub(lambda found: " " * len(found[0]), formula.latex[first : link.start])
    length = len(left.rstrip())
    return [(first, first + length)] * bool(length) + [(link.start, link.end)]


def _line(origin: Formula | Hint, offset: int) -> Line:
    if isinstance(origin, Hint):
        return Line(origin.place.file, origin.place.line)
    return origin.line_at(offset)
