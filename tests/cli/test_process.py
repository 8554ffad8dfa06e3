"""What only a real process shows: start-up, hash seeds, pipes and terminals."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "cases"


def run(*args, python=(), stdout=subprocess.PIPE, stdin=b"", **environment):
    command = [sys.executable, *python, "-m", "gradproof", *map(str, args)]
    environment = {**os.environ, "NO_COLOR": "", "TERM": "xterm", **environment}
    return subprocess.run(
        command, input=stdin, stdout=stdout, stderr=subprocess.PIPE, env=environment, timeout=300
    )


def test_version():
    assert run("--version").stdout.decode().strip() == f"gradproof {version('gradproof')}"


@pytest.mark.parametrize(
    ("args", "also"),
    [
        (["--help"], {"numpy", "flint"}),
        (["check", CASES / "logistic.sheet"], set()),
        (["derive", CASES / "logistic.sheet", "--wrt", "w", "--hessian", "--steps"], set()),
    ],
    ids=["help", "check", "derive"],
)
def test_slow_libraries_are_not_imported(args, also):
    lines = run(*args, python=["-X", "importtime"]).stderr.decode().splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert imported.isdisjoint({"markdown_it", "sympy", "scipy", "matplotlib", "sklearn", *also})


@pytest.mark.parametrize(
    "args",
    [
        [
            "check",
            "--json",
            *(CASES / f"{name}.sheet" for name in ("softmax", "gaussian", "hinge")),
        ],
        ["derive", CASES / "softmax.sheet", "--wrt", "W", "--hessian", "--steps", "--json"],
        ["export", CASES / "two_layer.sheet", "--wrt", "W1"],
    ],
    ids=lambda args: args[0],
)
def test_output_does_not_depend_on_the_hash_seed(args):
    first, second = (run(*args, PYTHONHASHSEED=seed) for seed in ("1", "2"))
    assert first.stderr == b""
    assert first.stdout == second.stdout != b""


def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    done = run("check", "-", stdin=b"assert 1 == 1", stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_an_ascii_terminal_gets_escapes_and_a_module_stays_utf8():
    sheet = "λ: Real\nJ = λ**2\nassert J >= 0".encode()
    shown = run("derive", "-", stdin=sheet, PYTHONIOENCODING="ascii")
    assert shown.stdout.startswith(rb"grad(J, \u03bb) = 2*\u03bb")
    assert "λ" in run("export", "-", stdin=sheet, PYTHONIOENCODING="ascii").stdout.decode()


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_asks_for_none(no_color, coloured):
    ours, theirs = pytest.importorskip("pty").openpty()
    run("check", "-", stdin=b"assert 1 == 1", stdout=theirs, NO_COLOR=no_color)
    os.close(theirs)
    shown = os.read(ours, 1000)
    os.close(ours)
    assert b"proved" in shown
    assert (b"\x1b[" in shown) == coloured
