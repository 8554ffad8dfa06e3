"""`gradproof check` on notes, and its output for other tools."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gradproof._errors import InternalError
from gradproof._files import NOTES_FORMATS
from gradproof._notes.policy import check

HOOKS = Path(__file__).parents[2] / ".pre-commit-hooks.yaml"
RIGHT = r"\frac{d}{dx} x^3 = 3 x^2"
WRONG = r"\frac{d}{dx} x^3 = 2 x^2"
UNREADABLE = r"\oint_C f = \mystery"


def found(gradproof, *args):
    return json.loads(gradproof("check", "--json", *args).stdout)


def notebook(*cells):
    listed = [{"cell_type": "markdown", "source": cell.splitlines(True)} for cell in cells]
    return json.dumps({"cells": listed}, indent=1)


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("a.md", f"${RIGHT}$\n\n$$\n{WRONG}\n$$", [1, 4]),
        ("a.tex", f"\\({RIGHT}\\)\n\\begin{{equation}}\n{WRONG}\n\\end{{equation}}", [1, 3]),
        ("a.rst", f":math:`{RIGHT}`\n\n.. math::\n\n   {WRONG}", [1, 5]),
        ("a.ipynb", notebook(f"${RIGHT}$", f"So\n${WRONG}$"), [6, 13]),
    ],
)
def test_each_format(gradproof, name, text, lines):
    Path(name).write_text(text)
    right, wrong = found(gradproof, name)["claims"]
    assert (right["verdict"], right["source"], right["line"]) == ("proved", RIGHT, lines[0])
    assert (wrong["verdict"], wrong["source"], wrong["line"]) == ("refuted", WRONG, lines[1])
    assert wrong["counterexample"].keys() >= {"sizes", "values", "left", "right"}
    run = gradproof("check", name)
    assert f"is {wrong['correct_latex']}\n" in run.stdout
    assert ("(cell 2, line 2)" in run.stdout) == name.endswith("ipynb")
    assert run.stdout.endswith("2 claims: 1 proved, 1 refuted, 0 tested, 0 skipped\n")
    assert run.exit_code == 1


def test_each_step_has_its_own_lines_and_the_authors_macros(gradproof):
    steps = r"\sq{(x+1)} &= (x+1)(x+1) \\", r"&= \sq{x} + x", r"+ 1"
    text = "\n".join([r"\def\sq#1{#1^2}\begin{align}", *steps, r"\end{align}"])
    Path("a.tex").write_text(text)
    first, second = found(gradproof, "a.tex")["claims"]
    assert (first["line"], first["end_line"], first["verdict"]) == (2, 2, "proved")
    assert (second["line"], second["end_line"], second["verdict"]) == (3, 4, "refuted")
    assert second["source"] == r"(x+1)(x+1) = \sq{x} + x + 1"


def test_a_skip_is_counted_and_fails_only_a_strict_run(gradproof):
    Path("a.md").write_text(f"${UNREADABLE}$\n\n${RIGHT}$")
    run = gradproof("check", "a.md", "--quiet")
    assert (run.stdout, run.exit_code) == (
        "2 claims: 1 proved, 0 refuted, 0 tested, 1 skipped\n",
        0,
    )
    strict = gradproof("check", "a.md", "--quiet", "--strict")
    assert (strict.stdout.split("  ")[0], strict.exit_code) == ("a.md:1: skipped", 1)
    assert found(gradproof, "a.md")["claims"][0]["reason"]


def test_the_hint_of_a_skip_settles_it(gradproof):
    text = "$(y - p)^2 = y - 2 y p + p^2$"
    Path("a.md").write_text(text)
    (hint,) = re.findall("Hint: (.*)", gradproof("check", "a.md", "--verbose").stdout)
    assert f"   1  {hint}\n" in gradproof("check", "a.md").stdout
    Path("a.md").write_text(f"{hint}\n{text}")
    assert gradproof("check", "a.md", "--strict").exit_code == 0


def test_a_mistake_on_purpose_fails_no_run(gradproof):
    Path("a.md").write_text(f"${WRONG}$")
    Path("hints").write_text("1: wrong")
    (claim,) = found(gradproof, "a.md", "--hints", "hints")["claims"]
    assert (claim["verdict"], claim["on_purpose"]) == ("refuted", True)
    assert gradproof("check", "a.md", "--hints", "hints", "--strict").exit_code == 0


def test_line_numbers_need_a_file_when_there_are_several(gradproof):
    for name in ("a.md", "b.md"):
        Path(name).write_text(f"${WRONG}$")
    Path("hints").write_text("1: wrong")
    run = gradproof("check", "a.md", "b.md", "--hints", "hints")
    assert (run.exit_code, run.stderr.split(" ")[0]) == (2, "hints:1:4:")


def test_a_folder_checks_a_chapter_once_and_survives_a_bad_file(gradproof):
    Path("book/node_modules").mkdir(parents=True)
    Path("book/node_modules/a.md").write_text(f"${WRONG}$")
    Path("book/bad.md").write_text("<!-- gradproof: what -->")
    Path("book/chapter.tex").write_text(r"$\frac{d}{dx} \cube = 3 x^2$")
    Path("book/main.tex").write_text(r"\def\cube{x^3}\input{chapter}\input{gone}")
    result = found(gradproof, "book")
    (claim,), (notice,), (error,) = result["claims"], result["notices"], result["errors"]
    assert (Path(claim["file"]).name, claim["verdict"]) == ("chapter.tex", "proved")
    assert list(notice) == ["file", "line", "message"]
    assert "bad.md:1:17: error" in error


def test_other_commands_refuse_notes(gradproof):
    Path("a.md").write_text("$a = b$")
    assert "only check reads notes" in gradproof("derive", "a.md").stderr


def test_github_annotations_are_escaped(gradproof, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd().parent))
    Path("a,1%.md").write_text(f"${RIGHT}$ ${WRONG}$")
    Path("bad.sheet").write_text("::stop-commands::x")
    run = gradproof("check", "--format", "github", "a,1%.md", "loss.sheet", "bad.sheet")
    refuted, notice, error, summary = run.output.splitlines()
    place = f"file={Path.cwd().name}/a%2C1%25.md,line=1,endLine=1"
    assert refuted.startswith(f"::error {place},title=gradproof%3A refuted::{WRONG}%0A")
    assert notice.startswith("::warning file=") and error.startswith("::error file=")
    assert (summary.split(":")[0], run.exit_code) == ("2 claims", 2)


@pytest.mark.skipif(not shutil.which("git"), reason="Git is not installed")
def test_the_hook_runs_under_pre_commit(gradproof, tmp_path):
    """As a local hook, since installing the real one would need the network."""
    clientlib = pytest.importorskip("pre_commit.clientlib")
    (hook,) = clientlib.load_manifest(str(HOOKS))
    assert all(re.search(hook["files"], f"a{suffix}") for suffix in (*NOTES_FORMATS, ".SHEET"))
    local = {key: hook[key] for key in ("id", "name", "entry", "files")} | {"language": "system"}
    config = {"repos": [{"repo": "local", "hooks": [local]}]}
    Path(".pre-commit-config.yaml").write_text(json.dumps(config))
    Path("a.md").write_text(f"${WRONG}$")
    Path("a.py").write_text("this is no sheet")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    environment["PRE_COMMIT_HOME"] = str(tmp_path / ".cache")
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(["git", "init", "-q"], check=True, env=environment)

    def run(*files):
        command = [sys.executable, "-m", "pre_commit", "run", "--files", *files]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)

    passed, failed = run("right.sheet", "a.py"), run("a.md")
    assert (passed.returncode, "Passed" in passed.stdout) == (0, True)
    assert (failed.returncode, "a.md:1: refuted" in failed.stdout) == (1, True)


def test_a_disagreement_costs_its_step_and_fails_the_run(gradproof, monkeypatch):
    judge = check.judge

    def disagreeing(question, *rest):
        if question.position == 1:
            raise InternalError("they disagree")
        return judge(question, *rest)

    monkeypatch.setattr(check, "judge", disagreeing)
    Path("a.md").write_text(f"$${RIGHT}$$\n\n$${RIGHT}$$\n\n$${WRONG}$$\n")
    run = gradproof("check", "a.md", "--json")
    listed = json.loads(run.stdout)
    assert [claim["verdict"] for claim in listed["claims"]] == ["proved", "skipped", "refuted"]
    assert listed["errors"] == [run.stderr.strip()]
    assert re.fullmatch(r"a.md:3: internal error.*they disagree\n", run.stderr)
    assert run.exit_code == 3
