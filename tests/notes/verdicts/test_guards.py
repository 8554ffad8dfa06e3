"""Each guard has a note in `guards.md` that gets a wrong verdict without it, and none with it."""

from pathlib import Path

import pytest

from gradproof._notes.policy import guards
from tests.notes.verdicts.marks import notes_in

NOTES = list(notes_in(Path(__file__).with_name("guards.md")))


def guard_of(note):
    """Its heading is the name of a guard, which a colon and a remark may follow."""
    return note.name.split(": ")[1]


def test_the_notes_match_the_table():
    tests = [*(each.test for each in guards.GUARDS), *guards.SIGN_GUARDS]
    assert set(map(guard_of, NOTES)) == {each.__name__ for each in tests}


@pytest.mark.parametrize("note", NOTES, ids=lambda note: note.name)
def test_the_guard_prevents_a_wrong_verdict(note, monkeypatch):
    assert not list(note.faults(may_skip=True))

    name = guard_of(note)
    others = [each for each in guards.GUARDS if each.test.__name__ != name]
    monkeypatch.setattr(guards, "GUARDS", others)
    others = [each for each in guards.SIGN_GUARDS if each.__name__ != name]
    monkeypatch.setattr(guards, "SIGN_GUARDS", others)
    # A crash is a fault too, but shows no need for the guard.
    verdicts = {verdict for _, steps in note.faults(may_skip=True) for verdict, *_ in steps}
    assert verdicts - {"skipped"}
