"""The annotated page of a user's notes."""

import shutil
from html.parser import HTMLParser

import pytest

from gradproof._api.notes import check_notes
from gradproof._notes.documents import parse_document
from gradproof._report.annotated import annotated_page, typesetting

NOTES = r"""
# Squares
<!-- gradproof: x: Real[n]; assert x @ x >= 0 -->
Let $f(x) = \|x\|^2$ for a vector $x$ in $\R^n$.
$$\begin{aligned} \nabla_x f &= x + x \\ &= 3x \tag{1} \end{aligned}$$
$$\oint_C f = \mystery$$
"""


def page_of(text, path="notes.md"):
    return annotated_page([check_notes(parse_document(text, path))])


def elements(page):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


def test_each_formula_has_its_reading_and_verdict():
    page = page_of(NOTES)
    found = elements(page)
    cards = [attributes for tag, attributes in found if tag == "article"]
    assert [card["class"] for card in cards] == ["plain", "proved", "plain", "refuted", "skipped"]
    assert [each["href"] for tag, each in found if tag == "a"] == [f"#{cards[3]['id']}"]
    assert "Squares</h2>" in page and ">definition<" in page and "Read as" in page
    assert page.count("Not checked: taken as a definition.") == 1


@pytest.mark.parametrize(
    "latex",
    [
        r"\text{<img src=x onerror=f()></math><script>f()</script>}",
        r"\text{&#x3C;img src=x&#x3E;}",
        r"\href{javascript:f()}{x}",
        r"\style{position:fixed}{x} \class{img}{x}",
        r'\color{red" onclick="f()}{x}',
        r"\operatorname{<img>}",
    ],
)
def test_the_authors_text_stays_text(latex):
    text = rf"\section{{<img>}} <img> ${latex}$ \[{latex} = 1\] % gradproof: skip <img>"
    found = elements(page_of(text, "<img>.tex"))
    assert not {"img", "script", "a"} & {tag for tag, _ in found}
    attributes = {name for tag, each in found if tag.startswith("m") for name in each}
    assert not {"href", "style", "class", "onclick"} & attributes


@pytest.mark.parametrize("latex", [r"a^", r"\left( a", r"\unheardof x", r"\def\a{\a}\a"])
def test_what_cannot_be_typeset_is_shown_as_written(latex):
    assert typesetting.inline(latex) == f"<code>{latex}</code>"


def test_a_diagnosis_is_typeset():
    page = page_of("$$(a + b)^2 = a^2 + 2 a b - b^2$$")
    assert "The term <math" in page and "$b^{2}$" not in page


def test_rows_are_split_outside_matrices_only():
    latex = r"\begin{align} a &= \begin{bmatrix} 1 \\ 2 \end{bmatrix} \\[2pt] &= b \end{align}"
    first, second = typesetting.lines(latex)
    assert (first.count("<mtr>"), second.count("<mtr>")) == (2, 0)


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_works_offline_and_fits_a_phone(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    (path := tmp_path / "page.html").write_text(page_of(NOTES), "utf-8")
    events = []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 740})
        page.on("console", lambda message: events.append(message.text))
        page.on("request", lambda request: events.append(request.url))
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.check("#attention")
        assert page.locator("article:visible").count() == 2
    assert events == [path.as_uri()]
