"""Many files and long notes: workers, the progress bar, and a listing that stays short."""

import io
import json
import multiprocessing
import os
import signal
import sys
from pathlib import Path

import pytest
from joblib.externals.loky import get_reusable_executor

from gradproof._api import notes
from gradproof._api.placed import NoteClaim
from gradproof._checking.result import Verdict
from gradproof._cli import jobs, skips, terminal
from gradproof._cli.commands import app
from gradproof._cli.pool import Crash, streamed
from gradproof._notes.documents import parse_document
from tests.cli.test_streams import Terminal

NOTES = r"""$$f(x) = x^3$$

$$\frac{d}{dx} f(x) = 3 x^2$$

$$\frac{d}{dx} \log x = \frac{2}{x}$$

$$\frac{d}{dx} \log x = \frac{1}{x}$$
"""


@pytest.fixture
def book(gradproof):
    for name in ("a.md", "b.md"):
        Path(name).write_text(NOTES)


@pytest.fixture
def no_workers():
    """joblib keeps those of an earlier test alive, to use them again."""
    get_reusable_executor().shutdown(wait=True)


def test_workers_change_nothing(gradproof, book, no_workers):
    Path("bad.sheet").write_text("x: Real\nassert x == nothing")
    Path("b.md").write_text(f"<!-- gradproof: x: Positive; v: Real[n + 1] -->\n{NOTES}")

    def run(count):
        files = "a.md", "bad.sheet", "-", "gone.sheet", "b.md"
        options = "--verbose", "--html", "page.html", "--jobs", count
        done = gradproof("check", *files, *options, stdin="assert 1 == 1")
        return done.output, done.exit_code, Path("page.html").read_text("utf-8")

    assert run(1) == run(2)
    assert multiprocessing.active_children() == []


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_worker_ignores_ctrl_c_and_its_death_costs_one_job(no_workers):
    interrupted = filter(signal.raise_signal, [signal.SIGINT])
    killed = map(signal.raise_signal, [signal.SIGKILL])
    queue = enumerate([interrupted, killed, map(int, "1x"), range(2, 9)])
    arrivals = streamed(queue, 1, int)
    assert [next(arrivals) for _ in range(7)] == [
        (0, None),
        (1, Crash("the process that checked it was killed by signal 9")),
        (1, None),
        (2, 1),
        (2, Crash("ValueError: invalid literal for int() with base 10: 'x'")),
        (2, None),
        (3, 2),
    ]
    arrivals.close()
    assert multiprocessing.active_children() == []


def test_only_enough_work_in_several_files_gets_workers(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    short, long = (jobs.NotesJob(parse_document(f"${'a = ' * n}b$")) for n in (5, 500))
    found = map(jobs._worthwhile_workers, [[long], [long, short], [short] * 3, [long] * 3])
    assert list(found) == [1, 1, 1, 2]


def test_a_note_prints_as_it_goes_and_keeps_what_it_found(gradproof, book, monkeypatch):
    findings_in = notes.findings_in

    def cut_short(document):
        yield from reversed(list(findings_in(document)))
        raise RuntimeError("no more")

    monkeypatch.setattr(notes, "findings_in", cut_short)
    run = gradproof("check", "a.md", "--html", "page.html")
    assert run.output.index("a.md:5: refuted") < run.output.index("a.md: internal error")
    assert (run.exit_code, Path("page.html").exists()) == (3, False)
    claims = json.loads(gradproof("check", "a.md", "--json").stdout)["claims"]
    assert [claim["line"] for claim in claims] == [3, 5, 7]


def test_a_definition_is_visible_as_such(gradproof, book):
    (remark,) = json.loads(gradproof("check", "a.md", "--json").stdout)["remarks"]
    assert (remark["line"], remark["source"], remark["role"]) == (1, "f(x) = x^3", "definition")
    brief, verbose = (gradproof("check", "a.md", *options).stdout for options in ([], ["-v"]))
    for text in ("a.md:1: definition", "a.md:3: proved", "Not checked: 1 definition\n"):
        assert text in verbose and text not in brief


def test_a_long_listing_ends_with_its_refutations(gradproof, book):
    assert "Refuted above" not in gradproof("check", "a.md").stdout
    Path("a.md").write_text("$$\\frac{d}{dx} x^3 = 2 x^2$$\n\n" * 7)
    shown = gradproof("check", "wrong.sheet", "a.md").stdout.splitlines()
    assert shown[-2] == "Refuted above: wrong.sheet:6; a.md:1, 3, 5, 7, 9, 11, 13"


def test_a_thousand_skips_are_grouped_with_the_commonest_first():
    def skip(line, hint):
        place = {"file": "a.md", "line": line, "end_line": line, "source": ""}
        return NoteClaim(Verdict.SKIPPED, f"It is odd: {line}.", hint=hint, **place)

    hints = [f"x{n}: Real" for n in range(500)] + ["y: Binary"] * 300 + [""] * 200
    lines = list(skips.account([skip(line, hint) for line, hint in enumerate(hints)]))
    assert len(lines) < 40
    assert lines[1] == " 300  <!-- gradproof: y: Binary -->"
    assert lines[3].strip() == "a.md:500, 501, 502, 503, 504, 505, and 294 more lines"
    assert lines[-4].startswith(" 493  with 493 other hints")
    assert lines[-2] == " 200  It is odd."


def test_the_bar_goes_only_to_a_terminal(book, monkeypatch):
    monkeypatch.setattr(terminal, "_PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")

    def run(errors):
        monkeypatch.setattr(sys, "stdout", output := io.StringIO())
        monkeypatch.setattr(sys, "stderr", errors)
        app(["check", "a.md", "b.md"], standalone_mode=False)
        return output.getvalue(), errors.getvalue()

    (plain, nothing), (output, shown) = run(io.StringIO()), run(Terminal())
    assert (output, nothing) == (plain, "")
    assert "2/2 files" in shown and shown.endswith("\x1b[2K")
