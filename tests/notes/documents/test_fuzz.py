"""No input crashes a reader, and the work stays in line with the size."""

import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gradproof._errors import InputError
from gradproof._notes.documents import parse_document

WORDS = r"""
$ $$ ` ``` \ \\ \( \) \[ \] { } [ ] # #1 ##1 % & = x 5 > < -- --> <!-- <pre> * ~ :: ; : ％
\a \b \def \def\a \let \newcommand \newenvironment \DeclarePairedDelimiter \newif \iffalse
\NewDocumentCommand \ifmmode \else \fi \begin \end \begin{align} \end{align} {verbatim} \verb
\ensuremath \section \input \usepackage gradproof: skip off math :math:` &lt; <br> \_
"""
SPACED = (
    " ",
    "    ",
    "\n",
    "\n\n",
    "\r",
    "\t",
    "\u200b",
    "\0",
    ".. ",
    ".. math::",
    "\n===\n",
    "# ",
)
PIECES = [*WORDS.split(), *SPACED]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


@pytest.mark.parametrize("suffix", ["md", "tex", "rst", "ipynb"])
@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(text=TEXTS)
def test_any_text_is_read_or_refused(suffix, text):
    if suffix == "ipynb":
        text = json.dumps({"cells": [{"cell_type": "markdown", "source": text.splitlines(True)}]})
    try:
        document = parse_document(text, f"missing/a.{suffix}")
    except InputError as error:
        assert error.place
        return
    for formula in document.formulas:
        assert len(formula.offsets) == len(formula.latex)
        assert len(formula.lines) == formula.source.count("\n") + 1
        assert formula.line <= formula.line_at(len(formula.latex)).number <= formula.end_line
        assert "\n" not in formula.written(0, len(formula.latex))


def calls(text, path):
    count = 0

    def profile(*_):
        nonlocal count
        count += 1

    sys.setprofile(profile)
    try:
        parse_document(text, path)
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize("suffix", ["md", "tex", "rst"])
@pytest.mark.parametrize(
    "piece", ["so $a=b$\n\n", "$5 ", r"\[ = ", r"\begin{align} ", r"\def\a{", "<!-- ", ".. x::\n "]
)
def test_ten_times_the_text_takes_ten_times_the_steps(suffix, piece):
    calls(piece, f"a.{suffix}")  # compiles the patterns
    assert calls(piece * 300, f"a.{suffix}") < 11 * calls(piece * 30, f"a.{suffix}")
