"""The examples of the manual, run in order. A block that starts with a file's name is that file."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from gradproof import _limits

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    "page", ["../README", "tutorial", "sheets", "commands", "report", "notes", "limits"]
)
def test_examples(gradproof, page):
    text, names = (DOCS / f"{page}.md").read_text("utf-8"), {}
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S)
    assert blocks
    for language, block in blocks:
        if named := re.match(r"(?:#|%|<!--) (\S+\.(?:sheet|md|tex|hints))( -->)?\n", block):
            Path(named[1]).write_text(block, "utf-8")
        elif language == "pycon":
            if "import torch" in block:
                pytest.importorskip("torch")
            examples = doctest.DocTestParser().get_doctest(block, names, page, page, 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert not runner.run(examples, clear_globs=False).failed
            names = examples.globs
        elif language == "python" and "Topic(" in block:
            continue  # the tests of topics run it
        elif language not in ("sh", "yaml"):  # the README's `make` commands are what runs this test
            assert language == "console"
            for example in block.split("$ gradproof ")[1:]:
                command, _, expected = example.partition("\n")
                shown = gradproof(*shlex.split(command)).output
                assert doctest.OutputChecker().check_output(expected, shown, doctest.ELLIPSIS), (
                    shown
                )


def test_the_stated_limits_are_the_real_ones():
    page = (DOCS / "limits.md").read_text("utf-8").split("## Notes")[0]
    names = "FILE_BYTES BRACKET_DEPTH OPERATORS EXPONENT NUMBER_BITS AXES SIZE DERIVATIVE_ORDER"
    names += " SIZE_TERMS UNROLLED CALL_DEPTH"
    stated = re.findall(r"\| ([\d,]+) \|$", page, re.M)
    assert stated == [f"{getattr(_limits, name):,}" for name in names.split()]


def test_the_stated_limits_on_notes_are_the_real_ones():
    section = (DOCS / "limits.md").read_text("utf-8").split("## Notes")[1].split("\n## ")[0]
    names = "NOTES_BYTES NOTEBOOK_BYTES INCLUDES INCLUDE_DEPTH MACRO_DEPTH MACRO_TOKENS"
    stated = re.findall(r"\| ([\d,]+) \|", section)
    assert stated == [f"{getattr(_limits, name):,}" for name in names.split()]
