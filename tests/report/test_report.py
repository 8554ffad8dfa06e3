import re
import shutil
import subprocess
from pathlib import Path

import pytest

from gradproof._api.topic import blocks
from gradproof._api.topic.scripts import script_paths
from gradproof._errors import InputError
from gradproof._read.sheet import read_sheet
from gradproof._report import format_names, write_document, write_report
from gradproof._report.document import Document
from gradproof._report.sheets import sheets_document
from gradproof._report.topics import topics_document

ROOT = Path(__file__).parents[2]

SHEET = """
X: Real[m, n]
y: NonNegative[m]
θ: Real[n]
速度 = exp(X @ θ)
J = mean(速度 - y * (X @ θ))
assert grad(J, θ) == X.T @ (速度 - y) / m
assert (grad(J, θ) ==  # <script>alert(1)</script> $x$ \\input{nothing} ``` %
        X.T @ (y - 速度) / m)
assert hess(J, θ) == X @ X @ X
"""
NAME = "<b>a_$1$ & \\end{document}.sheet"


@pytest.fixture(scope="module")
def built_in():
    return topics_document(lambda title: None)


@pytest.fixture(scope="module")
def from_sheet():
    return sheets_document([read_sheet(SHEET, NAME)], lambda title: None)


@pytest.fixture(scope="module")
def both(built_in, from_sheet):
    return Document("Both", built_in.chapters + from_sheet.chapters)


def of_kind(document, kind):
    return [each for part in document.chapters for each in part.blocks if isinstance(each, kind)]


def test_every_script_is_in_the_report_and_passes(built_in):
    assert len(built_in.chapters) == len(script_paths("derivations"))
    assert set(script_paths("numeric")) <= set(script_paths("derivations"))
    assert built_in.failures == ()


def test_every_claim_and_step_of_the_derivations_is_proved(built_in):
    statements = of_kind(built_in, blocks.Statement)
    assert [each.title for each in statements if each.standing == "tested"] == []
    steps = [step for each in of_kind(built_in, blocks.Steps) for step in each.steps]
    assert {step.text for step in steps if step.text} == {"(proved)"}


def test_figures_have_labelled_axes_and_a_legend(both):
    for plot in of_kind(both, blocks.Plot):
        (axes,) = plot.figure.axes
        assert axes.get_xlabel() and axes.get_ylabel() and axes.get_legend(), plot.caption


def test_the_committed_markdown_is_current(built_in, tmp_path):
    """To renew it: gradproof report --format markdown"""

    def checked_parts(path):
        pattern = r"^\$\$\n.*\n\$\$$|^\*\*\[.*$|^!\[.*$"
        return re.findall(pattern, path.read_text(encoding="utf-8"), re.MULTILINE)

    fresh = checked_parts(write_document(built_in, tmp_path, "markdown"))
    assert len(fresh) > 100
    assert checked_parts(ROOT / "reports" / "report.md") == fresh
    assert all((ROOT / "reports" / "figures" / each.name).exists() for each in tmp_path.glob("*/*"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(both, tmp_path):
    path = write_document(both, tmp_path, "latex")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", path.name]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stdout[-2000:].decode(errors="replace")


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_is_typeset_offline_and_fits_a_phone(both, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    address = write_document(both, tmp_path, "html").as_uri()
    events = []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("console", lambda message: events.append(message.text))
        page.on("request", lambda request: events.append(request.url))
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert not any("\\" in text for text in page.locator("math").all_text_contents())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        too_wide = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.dataset.latex)"
        assert page.eval_on_selector_all(".formula", too_wide) == []
        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert events == [address]


def test_a_sheet_gets_derivatives_code_a_plot_and_verdicts(from_sheet):
    verdicts = [(each.title, each.standing) for each in of_kind(from_sheet, blocks.Statement)]
    assert verdicts == [
        ("The derived gradient.", "proved"),
        ("The derived Hessian.", "proved"),
        ("Line 7", "proved"),
        ("Line 8", "refuted"),
        ("Line 10", "refuted"),
    ]
    assert len(from_sheet.failures) == 2
    assert "def hessian" in of_kind(from_sheet, blocks.Code)[0].text
    (plot,) = of_kind(from_sheet, blocks.Plot)
    errors = plot.figure.axes[0].lines[0].get_ydata()
    assert min(errors) < 1e-9 < min(errors[0], errors[-1])


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_a_users_text_stays_text(from_sheet, format, tmp_path):
    page = write_document(from_sheet, tmp_path, format).read_text(encoding="utf-8")
    assert "&lt;b&gt;a_$1$" in page or r"&lt;b&gt;a\_\$1\$" in page
    assert "<script" not in page and "<b>a" not in page


@pytest.mark.parametrize("format", format_names())
@pytest.mark.parametrize("text", ["", "x: Real[n]\ny = 2 * x"])
def test_a_sheet_with_little_to_show_still_gets_a_report(text, format, tmp_path):
    seen = []
    report = write_report([read_sheet(text, "little")], tmp_path / "new", format, seen.append)
    assert "little" in report.path.read_text(encoding="utf-8")
    assert (report.failures, seen) == ((), ["little"])


def test_an_objective_with_no_slope_gets_a_sentence_for_its_plot():
    document = sheets_document([read_sheet("x: Real\nJ = sign(x)")], lambda title: None)
    assert of_kind(document, blocks.Plot) == []
    assert "no finite-difference plot" in of_kind(document, blocks.Paragraph)[0].text


def test_an_unknown_format_is_refused_with_the_known_ones(tmp_path):
    with pytest.raises(InputError, match="html, latex, markdown"):
        write_report((), tmp_path, "docx")
