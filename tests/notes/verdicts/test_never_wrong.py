"""Notes that invite a misreading. A skip is fine; the wrong verdict is not."""

from pathlib import Path

import pytest

from tests.notes.verdicts.marks import notes_in

FILES = sorted(Path(__file__).parent.glob("never_wrong/*"))
NOTES = [note for path in FILES for note in notes_in(path)]


@pytest.mark.parametrize("note", NOTES, ids=lambda note: note.name)
def test_no_formula_gets_the_wrong_verdict(note):
    assert not list(note.faults(may_skip=True))
