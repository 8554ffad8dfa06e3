"""The annotated page shows nothing private of a file outside the project."""

import os
from pathlib import Path

import pytest

from gradproof._api.notes import check_notes
from gradproof._notes.documents import read_document
from gradproof._report.annotated import annotated_page
from gradproof._report.annotated.privacy import Project

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links")

LATEX = r"""SECRET \section{SECRET} \def\word{SECRET} SECRET $SECRET$ SECRET
% gradproof: skip SECRET
$a = SECRET$ \[ \frac{d}{dt} t^3 = 2 t^2 % SECRET
\] \input{SECRET} $ \SECRET = 1 $ SECRET"""
RST = "SECRET\n======\n\nSECRET :math:`SECRET` SECRET :math:`\\frac{d}{dt} t^3 = 2 t^2` SECRET"


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("home", "home/deep", "project", "project/paper", "project/.private"):
        Path(folder).mkdir()
    for suffix, text in ((".tex", LATEX), (".rst", RST)):
        for stem in ("home/diary", "project/.private/diary", "project/common"):
            Path(stem + suffix).write_text(text)
        os.symlink(tmp_path / f"home/diary{suffix}", f"project/paper/link{suffix}")
    os.symlink(tmp_path / "home/deep", "project/paper/door")


def page_of(suffix, included, *named):
    main = Path(f"project/paper/main{suffix}")
    if suffix == ".tex":
        uses = r"\word \input{\word} \section{On \word} $\word$ \[\text{\word} = \oint\] after $y$"
        main.write_text(rf"Before $x$ \input{{{included}}} {uses}")
    else:
        main.write_text(f"Before :math:`x`\n\n.. include:: {included}.rst\n\nafter :math:`y`")
    project = Project(named or [str(main)])
    return annotated_page([check_notes(read_document(main))], project)


@pytest.mark.parametrize("suffix", [".tex", ".rst"])
@pytest.mark.parametrize(
    "included", ["../../home/diary", "{}/home/diary", "link", "door/../diary", "../.private/diary"]
)
def test_an_outside_file_gives_verdicts_and_no_words(suffix, included, tmp_path):
    Path("project/.git").mkdir()
    page = page_of(suffix, included.format(tmp_path))
    assert "SECRET" not in page and "<mi>S</mi>" not in page
    assert "Before" in page and "after" in page and "Outside the project" in page
    assert page.count('<li class="refuted">') == 1


@pytest.mark.parametrize("suffix", [".tex", ".rst"])
def test_the_project_is_the_folder_that_was_named_or_its_repository(suffix, monkeypatch, tmp_path):
    assert "SECRET" not in page_of(suffix, "../common")
    assert "SECRET" in page_of(suffix, "../common", "project")
    Path("project/.git").mkdir()
    assert "SECRET" in page_of(suffix, "../common")
    monkeypatch.setenv("HOME", str(tmp_path / "project"))
    assert "SECRET" not in page_of(suffix, "../common")


def test_a_diagnosis_quotes_no_outside_file():
    step = r"\[ \frac{d}{dt} (t g(t)) = g(t) - \underbrace{t g'(t)}_{\text{SECRET}} \]"
    Path("home/diary.tex").write_text(step)
    page = page_of(".tex", "../../home/diary")
    assert "SECRET" not in page and page.count('<li class="refuted">') == 1
    assert "SECRET" in page_of(".tex", "../../home/diary", "project", "home")


def test_a_notice_on_the_project_is_shown():
    assert "there is no file project/paper/gone.tex" in page_of(".tex", "gone")


def test_a_link_that_a_folder_holds_is_outside_unless_it_is_named():
    notes = [check_notes(read_document("project/paper/link.rst"))]
    assert "SECRET" not in annotated_page(notes, Project(["project"]))
    assert "SECRET" in annotated_page(notes, Project(["project/paper/link.rst"]))
