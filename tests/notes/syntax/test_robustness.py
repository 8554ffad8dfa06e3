"""Any text gives statements, quickly."""

import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gradproof import _limits
from gradproof._notes.syntax import parse_formula, settle_calls
from gradproof._notes.syntax import vocabulary as known
from gradproof._notes.syntax.tree import Unreadable, walk
from tests.notes.syntax.test_spellings import SPELLINGS
from tests.notes.syntax.test_trees import NAMES, OPERATORS, READINGS, STATEMENTS

EXAMPLES = [*NAMES, *OPERATORS, *READINGS, *STATEMENTS]
EXAMPLES += [latex for each in SPELLINGS.values() for latex in each]
COMMANDS = sorted({*known.SYMBOLS, *known.FONTS, *known.ACCENTS, *known.WRAPPERS, *known.SIZES})
PIECES = st.sampled_from(COMMANDS) | st.sampled_from(
    [*"xdeT12{}()[]|^_'&,.=+-/ ", r"\\", r"\frac", r"\sum", r"\text", r"\partial", r"\quad"]
)


@st.composite
def damaged(draw):
    latex = " ".join(draw(st.lists(st.sampled_from(EXAMPLES), min_size=1, max_size=3)))
    for piece in draw(st.lists(PIECES, max_size=3)):
        start = draw(st.integers(0, len(latex)))
        latex = latex[:start] + piece + latex[start + draw(st.integers(0, 4)) :]
    return latex


def assert_sound(latex):
    for statement in parse_formula(latex):
        assert len(statement.sides) == len(statement.links) + 1
        for side in statement.sides:
            assert 0 <= side.start <= side.end <= len(latex)
            assert 1 <= len(side.readings) <= _limits.READINGS
            inside = list(walk(settle_calls(side.tree, lambda call: False)))[1:]
            assert not any(isinstance(node, Unreadable) for node in inside)


@settings(derandomize=True, deadline=None, database=None, max_examples=600)
@given(damaged() | st.lists(PIECES, max_size=12).map(" ".join) | st.text(max_size=20))
def test_nothing_raises(latex):
    assert_sound(latex)


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("{", "}"), ("(", ")"), ("f(", ")"), ("x^{", "}"), (r"\frac{1}{", "}"), (r"\hat ", ""),
        (r"\log ", ""), (r"\sum_i ", ""), ("x/", ""), ("", "'"), ("x -", ""), (r"\text{$", "$}"),
        (r"\begin{matrix}", r"\end{matrix}"), ("", "|_{x=1}"), ("- ", "x"), (r"\nabla ", ""),
    ],
)  # fmt: skip
def test_deep_nesting_is_refused(opening, closing):
    (statement,) = parse_formula("a = " + opening * 1000 + "x" + closing * 1000)
    assert isinstance(statement.sides[-1].tree, Unreadable)


def test_a_long_formula_is_refused():
    (statement,) = parse_formula("x = " * _limits.FORMULA_CHARACTERS)
    assert "longer than" in statement.sides[0].tree.reason


def test_too_many_readings_are_not_exhaustive():
    (statement,) = parse_formula(" + ".join([r"\log x y"] * 6))
    assert len(statement.sides[0].readings) == _limits.READINGS
    assert not statement.sides[0].exhaustive


def calls(latex):
    count = 0

    def tally(*_):
        nonlocal count
        count += 1

    sys.setprofile(tally)
    try:
        parse_formula(latex)
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize(
    "piece",
    [
        r"&= \sum_i (w^T x_i - y_i)^2 + \lambda \|w\|^2 \\", r"a = b, \quad", r"x_1, ", "(", "| = ",
        r"a = b \text{ if } c > 0 \\", r"a \to ", r"\\ + x", r"= x \\ (n)", r"+ \sum_i x_i y",
    ],
)  # fmt: skip
def test_work_is_linear(piece):
    assert calls("a = " + piece * 100) < 12 * calls("a = " + piece * 10)
