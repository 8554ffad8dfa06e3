"""A handout from the user's own sheets and scripts."""

import re
from pathlib import Path

import pytest

import gradproof as gp
from gradproof._api.topic import blocks
from gradproof._errors import InputError
from gradproof._read.outline import Text, outline
from gradproof._read.sheet import read_sheet
from gradproof._report.document import Document
from gradproof._report.formats import markdown
from gradproof._report.handout import handout
from gradproof._report.parts import Choice, parts_named
from gradproof._report.writing import write_report

NET = r'''"""A layer with $\xi$.

Gauss–Markov and
more.
"""
x, a: Real  # the input  # noqa
## Forward
h = tanh(a * x)
J = h**2
# Now backward.
assert grad(J, h) == 2*h, "The output"  # true
dh = 2*h
assert grad(J, a) == dh * (1 - h**2) * x  # by the chain rule
'''
SCRIPT = """import sympy as sp
import gradproof as gp
x = sp.Symbol("x", real=True)
topic = gp.Topic("Squares")
topic.mistake("Powers add up.", (x + 1) ** 2, x**2 + 1)
"""


def chapter_on(text, progress=lambda stage: None, **choice):
    choice |= {key: parts_named([choice[key]]) for key in {"added", "omitted"} & set(choice)}
    return handout([read_sheet(text, "net.sheet")], progress, Choice(**choice)).chapters[0]


def kinds(chapter):
    return " ".join(type(block).__name__ for block in chapter.blocks)


def words(text):
    return [(each.kind, each.text) for each in outline(read_sheet(text)) if isinstance(each, Text)]


def test_a_sheet_is_shown_in_its_order_and_its_words():
    chapter = chapter_on(NET)
    assert chapter.title == r"A layer with $\xi$"
    assert kinds(chapter) == (
        "Paragraph Formulas Heading Formulas Paragraph Statement Steps Formulas Statement Steps"
    )
    assert chapter.blocks[0].text == "Gauss–Markov and more."
    assert chapter.blocks[1].lines[0].gloss == "the input"
    assert [(each.title, each.comment) for each in chapter.statements] == [
        ("The output", ""),
        ("The derivative by $a$", "by the chain rule"),
    ]
    first, second = ({step.formula.latex for step in each.steps} for each in chapter.blocks[6::3])
    assert not first & second and r"\mathrm{d}h" not in "".join(first)


def test_parts_are_added_and_left_out():
    assert kinds(chapter_on(NET, omitted="claims, prose")) == "Formulas Heading Formulas Formulas"
    chapter = chapter_on(NET, of="h", wrt="x", added="hessians", omitted="claims,steps")
    assert [each.formula.text.split(" == ")[0] for each in chapter.statements] == [
        "grad(h, x)",
        "hess(h, x)",
    ]
    with pytest.raises(InputError, match="no part plit; the parts are prose, "):
        parts_named(["plit"])


@pytest.mark.parametrize(("name", "is_read_back"), [("x", True), ("dx", False), ("x_prime", False)])
def test_markdown_is_offered_to_the_checker_of_notes_only_in_its_notation(name, is_read_back):
    page = markdown.render(Document("", (chapter_on(f"{name}: Real"),)))["report.md"]
    assert ("gradproof: on" in page) == is_read_back


def test_wrt_is_for_the_sheets_that_have_the_name():
    sheets, said = [read_sheet(f"{x}: Real\nJ = exp({x})") for x in "ab"], []
    assert len(handout(sheets, said.append, Choice(wrt="b")).chapters) == 2
    assert "has no symbol b" in said[0]
    with pytest.raises(InputError, match="has no symbol c"):
        handout(sheets, said.append, Choice(wrt="c"))


@pytest.mark.parametrize(
    "comment",
    [
        "# net.sheet",
        "#!/usr/bin/env gradproof",
        "# -*- coding: utf-8 -*-",
        "# fmt: off",
        "# TODO: ask whether\n# this is right",
        "# J = sum(e**2)  # an old try",
        "## x: Real[n]",
        "# assert (a ==\n#     b)",
        "# def f(x):\n#     return x",
        "# Chain rule (proved)\n#   grad(J, w) = r\n#   where r = w",
        "##########",
    ],
)
def test_a_comment_for_tools_or_with_code_is_no_prose(comment):
    assert words(comment) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "# Part (a)\n\n# Note: convex",
            [("paragraph", "Part (a)"), ("paragraph", "Note: convex")],
        ),
        ("# m = the number of rows", [("paragraph", "m = the number of rows")]),
        ("# True labels\n# - one", [("paragraph", "True labels"), ("paragraph", "- one")]),
        ("# $$\n# a = b\n# - c\n# $$", [("paragraph", "$$ a = b - c $$")]),
        ("# == A ==\n# B\n# ---", [("heading", "A"), ("heading", "B")]),
        ('"""It runs\non. More."""', [("title", "It runs on"), ("paragraph", "More.")]),
        (r'"a # $\\nu$"', [("title", r"a # $\nu$")]),
        (r'"$\nu \\ b$"', [("title", r"$\nu \\ b$")]),
    ],
)
def test_words_are_kept(text, expected):
    assert words(text) == expected


def test_maths_that_is_not_allowed_is_text_with_a_warning():
    said = []
    chapter = chapter_on("x: Real\n# $5 or $6, $x_i$ and $\\input{a}$", said.append)
    assert list(blocks.spans(chapter.blocks[1].text)) == [
        ("$5 or $6, ", False),
        ("x_{i}", True),
        (r" and $\input{a}$", False),
    ]
    assert said[1].startswith(r"net.sheet:2: warning: $\input{a}$ is shown as text, since \input")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine/numeric").mkdir(parents=True)
    return Path("mine")


def test_a_script_is_run_with_its_experiment(home):
    (home / "a.py").write_text(SCRIPT)
    (home / "numeric/a.py").write_text(
        "import gradproof as gp\ntopic = gp.Topic('Trial')\n"
        "topic.confirm('Real.', gp.load_derivation('../a.py').x.is_real)"
    )
    (home / "b.py").write_text(
        f"{SCRIPT}experiment = gp.Topic('Own')\nexperiment.confirm('No.', 0)"
    )
    report = write_report([home / "a.py", home / "b.py"], "out", "markdown")
    assert re.findall("### (.*)", report.path.read_text("utf-8")) == ["Trial", "Own"]
    assert report.failures == ("Squares: No. (refuted)",)
    assert gp.load_derivation(home / "a.py").x.name == "x"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 / 0", "a.py:6:1: error: ZeroDivisionError"),
        ("def f(:", "a.py:6:1: error: SyntaxError"),
        ("raise SystemExit", "a.py:6:1: error: the script exits here"),
        ("topic.claim('Checked later.', sp.zeta(x), x)", "a.py:6:1: error: in zeta"),
        ("topic.table(['a'], [[1, 2]])", "a.py:6:1: error: the header has 1"),
        ("gp.load_derivation('a.py')", "a.py:6:1: error: .* still running"),
        ("del topic", "a.py: defines no topic"),
    ],
)
def test_an_error_in_a_script_has_its_line(home, line, message):
    (home / "a.py").write_text(SCRIPT + line)
    with pytest.raises(InputError, match=message):
        handout([home / "a.py"], lambda stage: None)
