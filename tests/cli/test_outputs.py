"""No command loses a file."""

import os
import shutil
import stat
import threading
from pathlib import Path

import pytest
from PIL import Image

from gradproof import Sheet, _outputs
from gradproof._api import notes
from gradproof._report import writing

UNSIGNED = Path(__file__).parent / "unsigned"  # as the release without checksums wrote them
EXPORT = "export small.sheet --out loss.py"
WRITERS = {
    "loss.py": EXPORT,
    "page.html": "check notes.md --html page.html",
    "index.html": "report small.sheet --out .",
    "report.md": "report small.sheet --out . --format markdown",
    "report.tex": "report small.sheet --out . --format latex",
    "figures/1-1.png": "report small.sheet --with plots --out . --format markdown",
    "figures/1-1.pdf": "report small.sheet --with plots --out . --format latex",
}
each_writer = pytest.mark.parametrize(("name", "command"), WRITERS.items(), ids=WRITERS)
posix = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")


@pytest.fixture
def run(gradproof):
    Path("small.sheet").write_text("x: Real\nJ = x**4")
    Path("notes.md").write_text("$1 + 1 = 2$")
    Path("figures").mkdir()
    return lambda command: gradproof(*command.split())


@pytest.fixture
def no_work(monkeypatch):
    def work(*_):
        pytest.fail("the work began before the destination was tested")

    monkeypatch.setattr(Sheet, "export", work)
    monkeypatch.setattr(notes, "findings_of", work)
    monkeypatch.setattr(writing, "handout", work)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(run, command):
    before, done = contents(), run(command)
    assert (done.exit_code, contents()) == (2, before)
    return done.stderr


@each_writer
def test_a_users_file_is_refused_before_the_work(run, no_work, name, command):
    Path(name).write_text("Mine, with results from gradproof.")
    assert "gradproof did not write it" in refused(run, command)


@each_writer
def test_our_file_is_replaced_until_it_is_edited(run, name, command):
    assert run(command).exit_code == 0
    first = Path(name).read_bytes()
    Path("small.sheet").write_text("x: Real\nJ = exp(x)")
    Path("notes.md").write_text("$2 + 2 = 4$")
    assert run(command).exit_code == 0
    second = Path(name).read_bytes()
    assert second != first
    for edited in (second + b"# mine\n", second[:99] + b"?" + second[99:]):
        Path(name).write_bytes(edited)
        assert "changed after gradproof wrote it" in refused(run, command)
    assert run(f"{command} --force").exit_code == 0
    assert Path(name).read_bytes() == second


@each_writer
def test_a_file_from_before_checksums_is_replaced_and_its_text_kept(run, name, command):
    old = Path(shutil.copy(UNSIGNED / f"{name}.old", name)).read_bytes()
    assert run(command).exit_code == 0
    assert Path(name).read_bytes() != old
    copies = [path.read_bytes() for path in Path().rglob("*.bak")]
    assert copies == ([] if name.startswith("figures") else [old])


def test_an_old_module_is_spared_if_it_has_grown_or_cannot_be_kept(run):
    old = (UNSIGNED / "loss.py.old").read_text()
    Path("loss.py").write_text(f"{old}\n\ndef train():\n    pass\n")
    assert "--force" in refused(run, EXPORT)
    Path("loss.py").write_text(old)
    Path("loss.py.bak").write_text("mine")
    assert "loss.py.bak is taken" in refused(run, EXPORT)


def test_an_empty_file_or_one_with_gits_line_endings_is_replaced(run):
    module = Sheet("small.sheet").export()
    for text in ("", module.replace("\n", "\r\n")):
        Path("loss.py").write_bytes(text.encode())
        assert run(EXPORT).exit_code == 0
        assert Path("loss.py").read_bytes() == module.encode()


def test_a_signed_figure_is_a_sound_png(run):
    run(WRITERS["figures/1-1.png"])
    with Image.open("figures/1-1.png") as image:
        image.verify()


def test_a_users_file_is_found_past_a_missing_folder(run):
    assert "did not write it" in refused(run, "export small.sheet --out missing/../notes.md")


def test_a_report_writes_all_of_its_files_or_none(run):
    Path("figures/2-1.png").write_text("mine")
    assert "2-1.png" in refused(
        run, "report small.sheet small.sheet --out . --format markdown --with plots"
    )


@posix
@pytest.mark.parametrize(
    "command",
    [
        "export small.sheet --out ./small.sheet",
        "export small.sheet --out missing/../small.sheet",
        "export small.sheet --out soft",
        "export small.sheet --out hard",
        "check --html notes.md main.tex",
        "check main.tex --html missing/../notes.md",
        "check main.tex --html style.sty",
        "check notes.md --hints hints --html hints",
        "report index.html --out .",
    ],
)
def test_an_input_is_never_written_over(run, command):
    os.symlink("small.sheet", "soft")
    os.link("small.sheet", "hard")
    shutil.copy("small.sheet", "index.html")
    Path("main.tex").write_text(r"\usepackage{style} $1 = 1$")
    Path("style.sty").write_text(r"\def\a{b}")
    Path("hints").write_text("x: Real")
    assert "choose another name" in refused(run, f"{command} --force")


@pytest.mark.parametrize(
    "command",
    [
        "export small.sheet --out figures",
        "export small.sheet --out new/",
        "export small.sheet --out=",
        f"export small.sheet --out {'x' * 300}",
        "check notes.md --html small.sheet/page.html",
        "report small.sheet --out notes.md",
        "report small.sheet --out notes.md/inner",
    ],
    ids=range(7),
)
def test_a_bad_destination_is_refused_before_the_work(run, no_work, command):
    assert refused(run, command).startswith("error: ")


@posix
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_links_and_the_mode_are_kept(run, link):
    (real := Path("real.py")).touch()
    real.chmod(0o750)
    link(real, "loss.py")
    assert run(EXPORT).exit_code == 0
    assert real.samefile("loss.py") and "def hvp" in real.read_text()
    assert stat.S_IMODE(real.stat().st_mode) == 0o750


@posix
def test_a_pipe_is_written_through(run):
    os.mkfifo(pipe := Path("loss.py"))
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    assert run(EXPORT).exit_code == 0
    reader.join(60)
    assert pipe.is_fifo() and "def hvp" in received[0]


def test_a_failed_write_leaves_the_old_file_and_no_draft(run, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    run(EXPORT)
    Path("small.sheet").write_text("x: Real\nJ = exp(x)")
    monkeypatch.setattr(_outputs.shutil, "copymode", full)
    assert "loss.py: cannot write it: No space" in refused(run, EXPORT)
