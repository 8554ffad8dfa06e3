"""Three published notes, mistakes included. They are not in the repository."""

from pathlib import Path

import pytest

from gradproof._notes.documents import read_document, read_hint_file, with_hints
from tests.notes.verdicts.marks import check_document

NOTES = Path(__file__).parents[4] / "shared" / "notes"
HINTS = Path(__file__).parent / "hints"

pytestmark = pytest.mark.skipif(not NOTES.is_dir(), reason="the published notes are absent")


def verdicts(name, hinted=False):
    """The verdicts of the steps that start on each line."""
    document = read_document(str(NOTES / f"{name}.md"))
    if hinted:
        hints = read_hint_file(str(HINTS / f"{name}.hints"))
        assert len(hints) <= 30
        document = with_hints(document, hints)
    lines = {}
    for step in check_document(document).steps:
        line = step.formula.line_at(step.start).number
        lines.setdefault(line, []).append(str(step.result.verdict))
    return lines


def refuted(lines):
    return [line for line, found in lines.items() if "refuted" in found]


def unproved(lines, wanted):
    return [line for line in wanted if set(lines[line]) != {"proved"}]


def test_linear_models_without_hints():
    lines = verdicts("linear-models")
    assert refuted(lines) == [73]
    assert not unproved(lines, [67, 83, 87, 134, 256, 270, 278])


def test_linear_models_with_hints():
    lines = verdicts("linear-models", hinted=True)
    # On line 319 one exponent has k for i.
    assert refuted(lines) == [73, 159, 163, 197, 266, 317, 319]
    assert not unproved(lines, [67, 83, 87, 134, 155, 171, 187, 252, 256, 270, 278, 323, 329])
    assert lines[266][1:] == ["proved"] * 2
    assert lines[319][2:] == ["proved"] * 3


def test_margin_notes_need_hints():
    plain = verdicts("svm-margin")
    assert not refuted(plain)
    assert not unproved(plain, [27])
    lines = verdicts("svm-margin", hinted=True)
    assert refuted(lines) == [8, 23, 27, 34]
    assert lines[27] == ["refuted", "proved"]
    assert lines[34] == ["refuted"]


def test_pumpkin_book():
    lines = verdicts("pumpkin-book-chapter3")
    assert refuted(lines) == [569]
    assert sum(found.count("proved") for found in lines.values()) >= 90
