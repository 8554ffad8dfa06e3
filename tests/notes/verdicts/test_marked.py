"""Short notes in many styles get the verdicts that they are marked with."""

from pathlib import Path

import pytest

from tests.notes.verdicts.marks import notes_in

FILES = [path for name in ("cases", "marked") for path in Path(__file__).parent.glob(f"{name}/*")]
NOTES = [note for path in sorted(FILES) for note in notes_in(path)]


@pytest.mark.parametrize("note", NOTES, ids=lambda note: note.name)
def test_each_formula_gets_its_verdict(note):
    assert not list(note.faults())
