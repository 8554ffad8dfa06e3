"""`gradproof derive`, `export` and `report`."""

import json
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

from gradproof import Sheet, check

CASES = Path(__file__).parents[1] / "cases"


def test_text(gradproof):
    run = gradproof("derive", "loss.sheet", "--wrt", "w")
    assert run.stdout.startswith("grad(J, w) = X.T @ (p - y) / m\n  proved")
    assert run.exit_code == 0


def test_json(gradproof):
    plain = json.loads(gradproof("derive", "loss.sheet", "--wrt", "w", "--json").stdout)
    assert list(plain) == ["gradient"]
    gradient = plain["gradient"]
    assert (gradient["numpy"], gradient["where"]) == ("X.T @ (p - y) / m", {})
    assert gradient["latex"] == r"\frac{1}{m} X^{\top} (p - y)"
    assert gradient["index_latex"] == r"\frac{1}{m} \sum_{i=1}^{m} X_{ij} (p_{i} - y_{i})"
    assert isinstance(gradient["conditions"], list)

    options = ("--wrt", "w", "--json", "--hessian", "--steps")
    full = json.loads(gradproof("derive", CASES / "mse.sheet", *options).stdout)
    assert list(full) == ["gradient", "hessian", "minimiser", "infimum", "steps"]
    assert {step["of"] for step in full["steps"]} == set(full) - {"steps"}
    assert all(step["rule"] and step["verdict"] == "proved" for step in full["steps"])


def test_steps_are_numbered_and_checked(gradproof):
    lines = gradproof("derive", "loss.sheet", "--wrt", "w", "--steps").stdout.splitlines()
    headings = [line for line in lines if line[:1].isdigit()]
    assert 3 <= len(headings) <= 12
    assert all(line.endswith("(proved)") for line in headings)


def test_steps_say_nothing_twice(gradproof):
    options = ("--wrt", "w", "--hessian", "--steps")
    output = gradproof("derive", CASES / "logistic.sheet", *options).stdout
    assert output.count("Recognise the sigmoid") == output.count("dt = ") == 1


def test_the_softmax_hessian_is_a_mean_of_kronecker_products(gradproof):
    command = ("derive", CASES / "softmax.sheet", "--wrt", "W", "--hessian")
    words = "mean over i of (diag(p_i) - outer(p_i, p_i)) ⊗ outer(x_i, x_i)"
    assert words in gradproof(*command).stdout
    latex = r"(\operatorname{diag}(p_{i}) - p_{i} p_{i}^{\top}) \otimes x_{i} x_{i}^{\top}"
    assert latex in gradproof(*command, "--format", "latex").stdout


def test_latex_is_an_appendix_that_defines_each_name_first_and_compiles(gradproof):
    terms = " + ".join(f"log(1 + exp({k}*a - b))" for k in range(2, 7))
    options = ("--format", "latex", "--steps")
    wide = gradproof("derive", "-", "--wrt", "b", *options, stdin=f"a, b: Positive\nJ = {terms}")
    text = gradproof("derive", CASES / "mse.sheet", "--wrt", "w", "--hessian", *options).stdout
    shown = "\n".join(line for line in text.splitlines() if not line.startswith("%"))
    order = [r"X \in", r"\[ J =", r"\[ r =", "Derivative of the", r"\nabla_{r}", "is invertible"]
    assert [shown.index(each) for each in order] == sorted(map(shown.index, order))
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    head = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"
    Path("a.tex").write_text(f"{head}\n{text}\n{wide.stdout}\\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-draftmode", "-interaction=nonstopmode", "a.tex"]
    run = subprocess.run(command, capture_output=True, timeout=120)
    assert run.returncode == 0 and b"Overfull" not in run.stdout, run.stdout[-1000:]


@pytest.mark.parametrize(
    ("case", "wrt"), [("mse", "w"), ("softmax", "W"), ("cosine", "a"), ("huber", "w")]
)
def test_sheet_output_can_be_appended_and_is_proved(gradproof, case, wrt):
    lines = (CASES / f"{case}.sheet").read_text().splitlines(keepends=True)
    sheet = "".join(line for line in lines if not line.startswith("assert"))
    options = ("--wrt", wrt, "--hessian", "--steps", "--format", "sheet")
    added = gradproof("derive", "-", *options, stdin=sheet).stdout
    run = gradproof("check", "-", "--strict", stdin=sheet + added)
    assert run.exit_code == 0, run.output
    assert run.stdout.count(": proved") >= 2


def test_names_that_hide_built_ins_or_are_unused_stay_safe(gradproof):
    sheet = "w: Real[n]\nsign: Real\nJ = sum(abs(w))\n"
    added = gradproof("derive", "-", "--format", "sheet", stdin=sheet).stdout
    assert added.startswith("assert grad(J, w) == np.sign(w)")
    assert gradproof("check", "-", "--strict", stdin=sheet + added).exit_code == 0


@pytest.mark.parametrize(
    ("case", "wrt"), [("softmax", "W"), ("gaussian", "mu"), ("huber", "w"), ("elastic_net", "w")]
)
def test_sympy_output_is_a_script_that_builds_the_result(gradproof, case, wrt):
    path = CASES / f"{case}.sheet"
    run = gradproof("derive", path, "--wrt", wrt, "--hessian", "--format", "sympy")
    Path("script.py").write_text(run.stdout, encoding="utf-8")
    built = runpy.run_path("script.py")
    for name, form in Sheet(path).derive(wrt=wrt, hessian=True).forms.items():
        assert check(built[name], form.sympy)


def test_a_sympy_script_has_the_laws_and_functions_of_its_sheet(gradproof):
    sheet = "t: Real\nv: Positive[n]\ng: Convex\nz: Normal(1, v)\nJ = t * E(g(sum(z)))\n"
    run = gradproof("derive", "-", "--wrt", "t", "--format", "sympy", stdin=sheet)
    Path("script.py").write_text(run.stdout, encoding="utf-8")
    assert check(runpy.run_path("script.py")["gradient"], Sheet(sheet).gradient(wrt="t"))


@pytest.mark.parametrize("command", ["derive", "export"])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "name the variable with --wrt (in Python, wrt=); J depends on X, y, w"),
        (["--wrt", "v"], "has no symbol v; J depends on X, y, w"),
        (["--wrt", "w,v"], "has no symbol v"),
        (["--wrt", "m"], "m is a size"),
        (["--wrt", "w", "--of", "L"], "has no name L; it defines p, J"),
    ],
)
def test_a_missing_or_wrong_name_lists_the_candidates(gradproof, command, options, cause):
    run = gradproof(command, "loss.sheet", *options)
    assert cause in run.stderr
    assert (run.exit_code, run.stdout) == (2, "")


@pytest.mark.parametrize("command", ["derive", "export", "report"])
def test_a_bad_sheet_gives_place_caret_and_cause(gradproof, command):
    run = gradproof(command, "-", stdin="x: Real\nJ = 1 + foo(x)\n")
    assert (
        run.stderr == "<stdin>:2:9: error: unknown function foo\n  J = 1 + foo(x)\n          ^^^\n"
    )
    assert run.exit_code == 2


def test_export_writes_a_module_that_runs(gradproof):
    shown = gradproof("export", "loss.sheet", "--wrt", "w").stdout
    assert gradproof("export", "loss.sheet", "--wrt", "w", "--out", "new/loss.py").stdout == ""
    assert Path("new/loss.py").read_text() == shown
    gradient = runpy.run_path("new/loss.py")["gradient"]
    assert gradient(X=[[1, 2]], y=[1], w=[0, 0]).tolist() == [-0.5, -1]


@pytest.mark.parametrize("library", ["jax", "torch"])
def test_export_to_another_library(gradproof, library):
    module = gradproof("export", "loss.sheet", "--wrt", "w", "--to", library).stdout
    assert f"import {library}" in module


def test_report_on_a_sheet(gradproof):
    run = gradproof("report", "wrong.sheet", "--out", "out", "--format", "markdown")
    assert run.exit_code == 1
    written = Path(run.stdout.splitlines()[-1].removeprefix("Wrote "))
    assert written.parent.name == "out"
    assert "wrong.sheet:6: The gradient by w (refuted)" in run.stdout
    assert "refuted" in written.read_text(encoding="utf-8")
