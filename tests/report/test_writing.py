"""Reports on sheets, the choice of topics and formats, and failures."""

import re
import signal
import subprocess
import sys

import numpy as np
import pytest

from gradproof import _workers
from gradproof._api.topic import blocks, scripts
from gradproof._errors import InputError
from gradproof._read.sheet import read_sheet
from gradproof._report import formats
from gradproof._report.formats import format_names
from gradproof._report.parts import Choice, Part
from gradproof._report.sheets import sheet_chapter
from gradproof._report.writing import write_document, write_report

TOPIC = """
import sympy as sp
import gradproof as gp

x = sp.Symbol("x", real=True)
topic = gp.Topic("Squares")
topic.claim("Powers of $x$ add up.", (x + 1) ** 2, x**2 + 1)
"""


def chapter_on(text, *added):
    return sheet_chapter(read_sheet(text), Choice(added=frozenset(added)), lambda stage: None)


def of_kind(chapter, kind):
    return [block for block in chapter.blocks if isinstance(block, kind)]


def test_a_sheet_gets_derivatives_convexity_code_a_plot_and_verdicts(from_sheet):
    (chapter,) = from_sheet.chapters
    verdicts = [(each.title.split(",")[0], each.standing) for each in chapter.statements]
    assert verdicts == [
        (r"<u>Right</u> \\input{nothing}", "proved"),
        (r"The gradient by $\boldsymbol{\vartheta}^{(1)}$", "refuted"),
        ("A claim", "refuted"),
        ("The gradient", "proved"),
        ("The Hessian", "proved"),
        ("With all else fixed", "proved"),
    ]
    assert len(from_sheet.failures) == 2
    assert "def hessian" in of_kind(chapter, blocks.Code)[0].text
    errors = chapter.plots[0].figure.axes[0].lines[0].get_ydata()
    assert min(errors) < 1e-9 < min(errors[0], errors[-1])


def test_the_code_runs_as_it_is_shown():
    sheet = "X: Real[m, n]\nw: Real[n]\nJ = sum(softplus(X @ w))"
    names = {}
    exec(of_kind(chapter_on(sheet, Part.CODE), blocks.Code)[-1].text, names)
    point = {"X": np.array([[2.0, 4.0]]), "w": np.zeros(2)}
    assert names["value"](**point) == pytest.approx(np.log(2))
    assert names["gradient"](**point).tolist() == [1, 2]
    assert names["hessian"](**point).tolist() == [[1, 2], [2, 4]]


def test_an_objective_that_is_not_convex_is_no_failure():
    statements = chapter_on("x: Real\nJ = sin(x)", Part.HESSIAN, Part.CONVEXITY).statements
    assert [each.standing for each in statements] == ["proved", "proved"]


def test_convexity_in_each_variable_is_not_passed_off_as_joint():
    chapter = chapter_on("a: Real\nb: Real\nJ = (a * b - 1)**2", Part.CONVEXITY)
    titles = [each.title for each in chapter.statements]
    assert [title for title in titles if "global" in title] == [
        f"With all else fixed, a local minimum over ${name}$ is a global one." for name in "ab"
    ]


@pytest.mark.parametrize(
    ("text", "reason"), [("x: Real[n]\ny = 2 * x", "no scalar"), ("J = 3", "Nothing in $J$")]
)
def test_a_chapter_without_derivatives_says_why(text, reason):
    assert reason in of_kind(chapter_on(text), blocks.Paragraph)[-1].text


def test_the_objective_is_the_one_that_the_claims_are_about():
    chapter = chapter_on(
        "x: Real\nJ = x**4\nslope = 4 * x**3\nassert grad(J, x) == slope", Part.CODE
    )
    assert of_kind(chapter, blocks.Heading)[0].text == "Derivatives of $J$ by $x$"


def test_an_objective_with_no_slope_gets_a_sentence_for_its_plot():
    chapter = chapter_on("x: Real\nJ = sign(x)", Part.PLOTS)
    assert chapter.plots == []
    assert "no finite-difference plot" in of_kind(chapter, blocks.Paragraph)[-1].text


@pytest.mark.parametrize(
    ("text", "label", "typeset"),
    [
        ("x: Real\nassert exp(log(x)) == x", "Using", "$x > 0$"),
        (
            "eta: Real\nassert eta**2 == eta",
            "Counterexample",
            r"At $\eta = -1$, the left side is $1$ and the right side is $-1$.",
        ),
        ("A: Real[2, 2]\nassert A == A.T", "Counterexample", r"$A = \begin{bmatrix} 0 & "),
        ("x: Real[9]\nassert x**2 == x", "Counterexample", "At x = ["),
        ("x: Real\nassert convex(-x**2, x)", "Counterexample", "Midway between $x = "),
        ("x: Real\nassert argmin(x**2, x) == 1", "Counterexample", "claimed minimiser $1$"),
        ("X: Real[m, n]\nassert X == X.T", "Finding", r"left is $m \times n$"),
        ("w: Real[n]\nassert convex(w @ w, w)", "Because", r"$2 v^{\top} v$"),
    ],
)
def test_evidence_is_typeset(text, label, typeset):
    (statement,) = chapter_on(text).statements
    assert typeset in {note.label: note.typeset for note in statement.notes}[label]


def test_punctuation_stays_with_its_formula(from_sheet, tmp_path):
    page = write_document(from_sheet, tmp_path, "html").read_text(encoding="utf-8")
    assert page.count("</math>,") == page.count("</math>,</span>") > 0


@pytest.mark.parametrize("text", ["$x$", "\\", "\\$", "a $ b \\\\ $$"])
def test_escaped_text_is_never_maths(text):
    assert list(blocks.spans(f"{blocks.escaped(text)}$y$")) == [(text, False), ("y", True)]


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_a_users_text_stays_text(from_sheet, format, tmp_path):
    page = write_document(from_sheet, tmp_path, format).read_text(encoding="utf-8")
    assert "&lt;b&gt;a_$1$" in page or r"&lt;b&gt;a\_<span>\$</span>1" in page
    assert re.findall("<script>alert|<b>[aA]|<[iu]>|<h1>A|href=.x", page) == []


@pytest.mark.parametrize("format", format_names())
@pytest.mark.parametrize("text", ["", "x: Real[n]\ny = 2 * x"])
def test_a_sheet_with_little_to_show_still_gets_a_report(text, format, tmp_path):
    seen = []
    report = write_report([read_sheet(text, "little")], tmp_path / "new", format, seen.append)
    assert "little" in report.path.read_text(encoding="utf-8")
    assert (report.failures, seen) == ((), ["little"])


@pytest.fixture
def one_wrong_topic(tmp_path, monkeypatch):
    (tmp_path / "derivations").mkdir()
    (tmp_path / "derivations" / "wrong_squares.py").write_text(TOPIC)
    (tmp_path / "derivations" / "unused.py").write_text("raise AssertionError")
    monkeypatch.setattr(scripts, "_PACKAGE", tmp_path / "gradproof")


def test_one_topic_is_built_alone_and_its_failure_is_reported(one_wrong_topic, tmp_path):
    seen = []
    report = write_report((), tmp_path, progress=seen.append, topics=["Wrong-squares"])
    assert report.failures == ("Squares: Powers of x add up. (refuted)",)
    assert "Failed checks: 1" in report.path.read_text(encoding="utf-8")
    assert seen[-1] == "[1/1] Squares"


def test_a_worker_leaves_ctrl_c_to_its_parent():
    probe = "import signal; print(signal.getsignal(signal.SIGINT).name)"
    before = signal.getsignal(signal.SIGINT)
    with _workers.starting():
        assert subprocess.check_output([sys.executable, "-c", probe]).strip() == b"SIG_IGN"
    assert signal.getsignal(signal.SIGINT) is before


def test_a_new_format_is_one_file(one_wrong_topic, tmp_path, monkeypatch):
    source = 'PICTURES = "png"\nrender = lambda document: {"summary.txt": document.summary}'
    (tmp_path / "plain.py").write_text(source)
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
    report = write_report((), tmp_path, "plain", topics=["wrong_squares"])
    assert report.path.read_text() == "1 refuted. Failed checks: 1."


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"format": "docx"}, "html, latex, markdown"),
        ({"topics": ["svn"]}, "no topic svn; the topics are conventions, .*, svm"),
        ({"topics": ["svm"], "sources": [read_sheet("")]}, "not both"),
    ],
)
def test_a_bad_choice_is_refused_with_the_good_ones(arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        write_report(out=tmp_path, **arguments)
