"""Following a suggested hint never turns a true step into a refutation."""

from pathlib import Path

import pytest

from tests.notes.verdicts.marks import _MARK, findings, line_of, notes_in

HERE = Path(__file__).parent
FILES = [*sorted(HERE.glob("never_wrong/*")), HERE / "guards.md"]
NOTES = [note for path in FILES for note in notes_in(path)]
COMMENTS = {".md": "<!-- gradproof: {} -->", ".tex": "% gradproof: {}"}


def harmful_hints(note):
    marked = note.text.split("\n")
    true = {n for n, line in enumerate(marked, 1) if (m := _MARK.search(line)) and m[1] == "true"}
    lines = [_MARK.sub("", line) for line in marked]
    suggested = {
        (step.formula.line, line_of(step), step.hint): step.result.reason
        for step in (findings("\n".join(lines), note.suffix).steps if true else ())
        if line_of(step) in true and str(step.result.verdict) == "skipped"
        if step.hint and "..." not in step.hint
    }
    for (first, number, hint), reason in suggested.items():
        hinted = [*lines[: first - 1], COMMENTS[note.suffix].format(hint), *lines[first - 1 :]]
        steps = findings("\n".join(hinted), note.suffix).steps
        if any(line_of(x) == number + 1 and str(x.result.verdict) == "refuted" for x in steps):
            yield hint, reason, lines[number - 1]


@pytest.mark.parametrize("note", NOTES, ids=lambda note: note.name)
def test_no_suggested_hint_refutes_a_true_step(note):
    assert not list(harmful_hints(note))
