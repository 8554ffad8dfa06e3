"""The built-in report, in every format. It is slow to build, so its tests share this file."""

import html
import re
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from gradproof._api.topic import blocks
from gradproof._api.topic.blocks import Role
from gradproof._api.topic.scripts import script_paths
from gradproof._report.document import Document
from gradproof._report.topics import topics_document
from gradproof._report.writing import write_document

COMMITTED = Path(__file__).parents[2] / "reports"
OVERFLOWING = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent)"


@pytest.fixture(scope="module")
def built_in():
    return topics_document(lambda stage: None, pictures="svg")


@pytest.fixture(scope="module")
def both(built_in, from_sheet):
    return Document("Both", built_in.chapters + from_sheet.chapters)


@pytest.fixture
def one_picture(from_sheet, monkeypatch):
    """Each figure is drawn for the web page. Here, one small figure stands for them all."""
    (plot,) = from_sheet.chapters[0].plots
    drawn = {kind: plot.picture(kind) for kind in ("png", "pdf")}
    monkeypatch.setattr(blocks.Plot, "picture", lambda _, kind: drawn[kind])


def of_kind(chapters, kind):
    return [each for chapter in chapters for each in chapter.blocks if isinstance(each, kind)]


def test_every_script_is_in_the_report_and_passes(built_in):
    assert len(built_in.chapters) == len(script_paths("derivations"))
    assert set(script_paths("numeric")) <= set(script_paths("derivations"))
    assert built_in.failures == ()


def test_every_claim_and_step_of_the_derivations_is_proved(built_in):
    statements = of_kind(built_in.chapters, blocks.Statement)
    assert [each.title for each in statements if each.standing == "tested"] == []
    steps = [step for each in of_kind(built_in.chapters, blocks.Steps) for step in each.steps]
    assert {step.standing for step in steps} == {"proved", None}


def test_a_chapter_has_a_question_a_result_a_figure_and_then_its_mistakes(built_in):
    for chapter in built_in.chapters:
        assert chapter.blocks[0].text.strip().endswith("?")
        order = [getattr(block, "role", type(block)) for block in chapter.blocks]
        places = [order.index(part) for part in (Role.RESULT, blocks.Plot, Role.MISTAKE)]
        assert places == sorted(places), chapter.title


def test_a_mistake_shows_why_it_is_wrong_and_what_is_right(built_in):
    for chapter in built_in.chapters:
        for this, after in pairwise([*chapter.statements, None]):
            if this.role is Role.MISTAKE:
                said = {note.label: note.text for note in this.notes}
                assert "Counterexample" in said or "shapes differ" in said["Finding"], this.title
                assert this.correct or after.standing == "proved", this.title


def test_a_name_means_one_thing_in_a_chapter(built_in):
    for chapter in built_in.chapters:
        lines = [line for each in of_kind([chapter], blocks.Formulas) for line in each.lines]
        lines += [each.for_all for each in chapter.statements if each.for_all]
        names = [re.match(r"\w+", part)[0] for line in lines for part in line.text.split("; ")]
        assert len(names) == len(set(names)), chapter.title


def test_a_step_explains_only_the_names_that_it_shows(built_in):
    steps = [step for each in of_kind(built_in.chapters, blocks.Steps) for step in each.steps]
    for step in (step for step in steps if step.where):
        assert step.where.latex.split()[0] in step.formula.latex


def test_the_evidence_is_typeset(built_in):
    prose = [n.typeset for each in of_kind(built_in.chapters, blocks.Statement) for n in each.notes]
    prose += [step.rule for each in of_kind(built_in.chapters, blocks.Steps) for step in each.steps]
    words = [run for each in prose for run, is_maths in blocks.spans(each) if not is_maths]
    assert [run for run in words if re.search(r"[@*\[_]|theta|alpha", run)] == []


def test_figures_have_labelled_axes_and_a_legend_within_their_edges(built_in):
    for plot in of_kind(built_in.chapters, blocks.Plot):
        figure = plot.figure
        assert figure.axes[-1].get_xlabel() and figure.axes[0].get_ylabel(), plot.caption
        assert figure.legends[0].get_window_extent().width <= figure.bbox.width, plot.caption


def lasting_lines(path):
    """Formulas, verdicts and code as they are. Measured numbers may vary between machines."""
    parts = re.split(r"(?ms)(^\$\$$.*?^\$\$$|^```.*?^```$|^\*\*\[[^\n]*)", path.read_text("utf-8"))
    parts[::2] = [re.sub(r"[−-]?\d[\d.,]*(e[+-]\d+)?", "#", prose) for prose in parts[::2]]
    return "".join(parts).splitlines()


def test_the_committed_markdown_is_current(built_in, one_picture, tmp_path):
    """To renew it: gradproof report --format markdown"""
    fresh = write_document(built_in, tmp_path, "markdown")
    assert lasting_lines(COMMITTED / "report.md") == lasting_lines(fresh)
    figures = [{path.name for path in home.glob("figures/*.png")} for home in (COMMITTED, tmp_path)]
    assert figures[0] == figures[1]


@pytest.mark.parametrize(
    ("before", "after", "is_noticed"),
    [
        ("2.21509616", "2.21509617", False),
        (r"\frac{2}{m}", r"\frac{1}{m}", True),
        ("**[proved]**", "**[tested]**", True),
    ],
)
def test_that_comparison_ignores_only_measurements(before, after, is_noticed, tmp_path):
    committed, changed = COMMITTED / "report.md", tmp_path / "report.md"
    assert before in committed.read_text("utf-8")
    changed.write_text(committed.read_text("utf-8").replace(before, after), "utf-8")
    assert (lasting_lines(changed) != lasting_lines(committed)) == is_noticed


def test_the_markdown_keeps_to_the_rules_of_github(both, one_picture, tmp_path):
    """GitHub reads Markdown first, so a formula between plain dollars must survive that."""
    text = write_document(both, tmp_path, "markdown").read_text("utf-8")
    text = re.sub(r"(?ms)^```python$.*?^```$|<!--.*?-->|<span>\\\$</span>", "", text)
    assert re.findall(r"(?<!\\)\\(?:operatorname|mbox|phantom|def|href)\b", text) == []
    text = re.sub(r"(?ms)^```math$.*?^```$|\$`[^`]+`\$", "", text)  # these keep their escapes
    maths = re.compile(r"(?s)\$\$\n.+?\n\$\$|(?<![^\s(])\$[^\s$][^$\n]*(?<! )\$(?!\w)")
    assert "$" not in maths.sub("", text)
    written = maths.findall(text)
    assert len(written) > 1000 and re.findall(r"\\[^A-Za-z ]|[<>*]", "".join(written)) == []
    rendered = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)
    found = re.findall(r"(?s)\$\$\n.+?\n\$\$|\$[^$]+\$", rendered)
    assert list(map(html.unescape, found)) == written


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_and_keeps_to_its_margins(both, one_picture, tmp_path):
    path = write_document(both, tmp_path, "latex")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", path.name]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=300)
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log[-2000:]
    assert re.findall(r"Overfull \\hbox.*", log) == []


@pytest.fixture(scope="module")
def opened(both, tmp_path_factory):
    """The page in Chromium with everything unfolded, and each thing that it logged or fetched."""
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    playwright = pytest.importorskip("playwright.sync_api")
    address = write_document(both, tmp_path_factory.mktemp("page"), "html").as_uri()
    events = []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
        page.set_default_timeout(120_000)
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(error.message))
        page.on("request", lambda request: events.append(request.url))
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        yield page, events


def test_the_page_is_offline_and_silent_and_its_links_lead_somewhere(opened):
    page, events = opened
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    lost = "all => all.filter(a => !document.getElementById(a.hash.slice(1))).map(a => a.href)"
    assert page.locator("nav a").count() > 50
    assert page.eval_on_selector_all("a", lost) == []
    assert events == [page.url]


def test_the_page_shows_no_raw_latex(opened):
    page, _ = opened
    assert not any("\\" in text for text in page.locator("math").all_text_contents())
    prose = page.locator("section:not(:last-child) :is(p, li, td, th, h3, figcaption)")
    assert [text for text in prose.all_text_contents() if re.search(r"[\\$]", text)] == []


def test_a_button_copies_the_latex_or_the_code(opened):
    page, _ = opened
    for holder, part in [(".formula", r"X \in \mathbb{R}"), (".listing", "def value(")]:
        page.locator(holder).first.hover()
        page.locator(f"{holder} button").first.click()
        assert part in page.evaluate("navigator.clipboard.readText()")


@pytest.mark.parametrize("width", [1280, 360])
def test_no_formula_is_cut_off(opened, width):
    page, _ = opened
    page.set_viewport_size({"width": width, "height": 740})
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert page.eval_on_selector_all(".formula, p, li, figcaption", OVERFLOWING) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
