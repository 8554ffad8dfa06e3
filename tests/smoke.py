"""One short use of each part, for an installed gradproof. `make smoke` runs it in the environments
that the other tests never see: the oldest dependencies, and the newest Python."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

import gradproof as gp
from gradproof.models import LogisticRegression, SheetModel
from gradproof.testing import check_gradient

LOGISTIC = """\
X: Real[m, n]
y: Binary[m]
θ: Real[n]
p = sigmoid(X @ θ)
J = -mean(y*log(p) + (1 - y)*log(1 - p))
assert grad(J, θ) == X.T @ (p - y) / m
"""
RIGHT, WRONG = r"\frac{d}{dx} x^3 = 3 x^2", r"\frac{d}{dx} x^3 = 2 x^2"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.sheet").write_text(LOGISTIC, "utf-8")


def gradproof(command, status=0):
    program = Path(sys.executable).with_name("gradproof")
    done = subprocess.run([program, *command.split()], capture_output=True, encoding="utf-8")
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status == 2 else done.stdout


def verdicts(command):
    return [claim["verdict"] for claim in json.loads(gradproof(command, 1))["claims"]]


def test_usage():
    assert "export" in gradproof("--help")
    assert "--html FILE" in gradproof("check --help")
    assert gradproof("--version").split() == ["gradproof", gp.__version__]
    assert "Missing argument" in gradproof("derive", 2)
    assert "more than once" in gradproof("derive a.sheet --wrt θ --of J --of p", 2)


def test_check():
    Path("b.sheet").write_bytes("x: Real  # dérivée\nassert grad(x**2, x) == x".encode("latin-1"))
    assert verdicts("check --json a.sheet b.sheet") == ["proved", "refuted"]


def test_derive():
    found = json.loads(gradproof("derive a.sheet --wrt θ --hessian --steps --json"))
    assert found["gradient"]["numpy"] == "X.T @ (p - y) / m"
    assert found["hessian"]["verdict"] == "proved"


def test_export():
    gradproof("export a.sheet --wrt θ --out loss.py")
    gradient = runpy.run_path("loss.py")["gradient"]
    assert gradient(X=[[1, 2]], y=[1], θ=[0, 0]).tolist() == [-0.5, -1]


def test_notes():
    Path("a.md").write_bytes(f"我们对损失函数求导，得到 ${RIGHT}$".encode("gbk"))
    Path("b.tex").write_text(rf"\[{WRONG}\]")
    assert verdicts("check --json a.md b.tex --html page.html") == ["proved", "refuted"]
    assert "<mfrac>" in Path("page.html").read_text("utf-8")


def test_report():
    gradproof("report --topic least_squares --topic polynomial_features")
    assert "<math" in Path("reports/index.html").read_text("utf-8")
    gradproof("report a.sheet --format latex --with plots")
    assert Path("reports/figures/1-1.pdf").read_bytes().startswith(b"%PDF")


def test_sympy():
    x = sp.Symbol("x", real=True)
    assert gp.check(gp.gradient(x * sp.exp(x), x), (1 + x) * sp.exp(x)).verdict == "proved"


def test_models():
    X, y = [[0], [1], [2], [3], [4], [5]], [0, 0, 1, 0, 1, 1]
    model = SheetModel(gp.Sheet(LOGISTIC), fit_intercept=True).fit(X, y)
    assert model.coef_ == pytest.approx([1.214], abs=1e-3)
    assert LogisticRegression().fit(X, y).predict([[-9], [9]]).tolist() == [0, 1]


def test_a_small_integer_in_traced_code():
    """Python 3.14 does not list 200 among a function's constants, yet it must be tried."""

    def slope(x):
        return 2 * x if len(x) <= 200 else x

    def loss(x):
        return np.sum(x**2)

    assert check_gradient(loss, lambda x: 2 * x, "x: Real[n]", "x").verdict == "proved"
    assert check_gradient(loss, slope, "x: Real[n]", "x").verdict == "refuted"


def test_probit_in_jax():
    import jax

    jax.config.update("jax_enable_x64", True)
    sheet = gp.Sheet("z: Real[m]\nJ = -sum(log((1 + erf(z / sqrt(2))) / 2))")
    loss, z = sheet.objective(modules="jax"), np.array([-30.0, -1, 0, 2])
    assert float(loss.value(z=z)) == pytest.approx(-special.log_ndtr(z).sum(), rel=1e-12)
    slope = -np.exp(stats.norm.logpdf(z) - special.log_ndtr(z))
    np.testing.assert_allclose(loss.gradient(z=z), slope, rtol=1e-9)
