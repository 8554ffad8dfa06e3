"""Each guard has a note in `guards.md` that gets a wrong verdict without it, and none with it."""

from pathlib import Path

import pytest

from gradproof._notes.policy import excuses, guards
from tests.notes.verdicts.marks import notes_in

NOTES = list(notes_in(Path(__file__).with_name("guards.md")))


def guard_of(note):
    """Its heading is the name of a guard, which a colon and a remark may follow."""
    return note.name.split(": ")[1]


def test_the_notes_match_the_table():
    names = {each.test.__name__ for each in guards.GUARDS}
    assert set(map(guard_of, NOTES)) == {*names, "meant_sign"}


@pytest.mark.parametrize("note", NOTES, ids=lambda note: note.name)
def test_the_guard_prevents_a_wrong_verdict(note, monkeypatch):
    assert not list(note.faults(may_skip=True))

    name = guard_of(note)
    if name == "meant_sign":
        monkeypatch.setattr(excuses, name, lambda read, mended: None)
    else:
        others = tuple(each for each in guards.GUARDS if each.test.__name__ != name)
        monkeypatch.setattr(guards, "GUARDS", others)
    # A crash is a fault too, but shows no need for the guard.
    verdicts = {verdict for _, steps in note.faults(may_skip=True) for verdict, *_ in steps}
    assert verdicts - {"skipped"}
