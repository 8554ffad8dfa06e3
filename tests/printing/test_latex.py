"""Matrix and index forms: their look, their meaning, and that real tools accept them."""

import random
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from gradproof._expression.conditions import conditions
from gradproof._expression.nodes import number, symbol, walk
from gradproof._indexed.index import axes, numbered
from gradproof._printing import user_latex
from gradproof._printing.entries import entry_form
from gradproof._printing.indices import index_latex, index_sides
from gradproof._printing.latex import claim_latex, condition_latex, latex
from gradproof._printing.matrices import matrix_notation
from gradproof._printing.names import name_latex
from gradproof._read.sheet import read_sheet
from gradproof._report import mathml
from tests.printing.readback import HEAD, SHEET, Arithmetic, agree, as_array, plain, samples
from tests.soundness.generate import WRITTEN

NAMES = {
    "alpha": r"\alpha",
    "λ": r"\lambda",
    "W1": "W_{1}",
    "theta_0": r"\theta_{0}",
    "y_hat": r"\hat{y}",
    "w_star": "w^{*}",
    "dalpha": r"\mathrm{d}\alpha",
    "data": r"\mathrm{data}",
    "w_old": r"w_{\mathrm{old}}",
    "slack": r"\mathrm{slack}",
    "same_class": r"\mathrm{same\_class}",
    "_x": r"\mathrm{\_x}",
    "Δw": r"\mathrm{\Delta w}",
    r"\input{a}%": r"\mathrm{\backslash input\{a\}\%}",
}


@pytest.mark.parametrize(("name", "expected"), NAMES.items())
def test_names(name, expected):
    assert name_latex(name) == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("X.T @ (p - y) / m", r"\frac{1}{m} X^{\top} (p - y)"),
        ("alpha/2 * w @ A @ w", r"\frac{\alpha}{2} w^{\top} A w"),
        ("y @ X", r"X^{\top} y"),
        ("alpha * y * (X @ w)", r"\alpha y \odot (X w)"),
        ("X * y[:, None]", r"\operatorname{diag}(y) X"),
        ("X - w", r"X - \mathbf{1} w^{\top}"),
        ("mean(X, axis=0)", r"\frac{1}{m} X^{\top} \mathbf{1}"),
        ("sum(log(X @ w))", r"\sum_{i=1}^{m} \log((X w)_{i})"),
        ("A**2 - inv(A).T", r"A^{\odot 2} - (A^{-1})^{\top}"),
        ("norm(X)**2", r"\left\|X\right\|_{F}^{2}"),
        ("softmax(X)", r"\operatorname{softmax}_{\mathrm{all}}(X)"),
        ("softmax(X, axis=1)", r"\operatorname{softmax}_{\mathrm{rows}}(X)"),
        ("sqrt(w @ w) - (p - y) @ (p - y)", r"\left\|w\right\|_{2} - \left\|p - y\right\|_{2}^{2}"),
        ("sqrt(m) * alpha * 2", r"2 \alpha \sqrt{m}"),
        ("hess(J, w)", r"\nabla_{w}^{2} J"),
        ("grad(p, w)", r"\frac{\partial p}{\partial w}"),
        ("hess(J, w, alpha)", r"\frac{\partial^{2} J}{\partial w\, \partial \alpha}"),
        ("2 * 3e-9", r"2 \cdot 3 \cdot 10^{-9}"),
        (
            "where(y > 0, y, 0)",
            r"\begin{cases} y & \text{if } y > 0 \\ 0 & \text{otherwise} \end{cases}",
        ),
    ],
)
def test_matrix_form(written, expected):
    assert latex(SHEET.formula(written)) == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("X.T @ (p - y) / m", r"\frac{1}{m} \sum_{i=1}^{m} X_{ij} (p_{i} - y_{i})"),
        ("X.T @ diag(p) @ X", r"\sum_{i=1}^{m} X_{ij} p_{i} X_{ik}"),
        ("alpha * eye(n) @ A", r"\alpha A_{ij}"),
        ("trace(eye(n))", "n"),
        ("norm(w)**2", r"\sum_{i=1}^{n} w_{i}^{2}"),
        ("w / norm(w)**2", r"\frac{w_{i}}{\left\|w\right\|_{2}^{2}}"),
        ("A @ A @ w", r"\sum_{j=1}^{n} w_{j} \sum_{k=1}^{n} A_{ik} A_{kj}"),
        ("sum(y) * sum(p)", r"\left(\sum_{i=1}^{m} y_{i}\right) \sum_{i=1}^{m} p_{i}"),
    ],
)
def test_index_form(written, expected):
    assert index_latex(SHEET.formula(written)) == expected


def test_both_sides_share_letters_that_are_not_the_sheets_names():
    sides = map(SHEET.formula, ("grad(J, w)", "X.T @ y"))
    assert index_sides(*sides, names=["i", "x_j"]) == (
        r"\frac{\partial J}{\partial w_{l}}",
        r"\sum_{k=1}^{m} X_{kl} y_{k}",
    )


def test_claims_and_conditions():
    sheet = read_sheet(HEAD + "assert convex(J, w)\nassert argmin(J, w) == solve(A, log(y) @ X)")
    convex, minimiser = (assertion.claim for assertion in sheet.assertions)
    assert claim_latex(convex) == r"J \text{ is convex in } w"
    assert claim_latex(minimiser) == r"\arg\min_{w} J = A^{-1} X^{\top} \log(y)"
    stated = [condition_latex(condition) for condition in conditions(*minimiser.points)]
    assert stated == ["y > 0", r"A \text{ is invertible}"]


def test_matrix_notation_keeps_the_value():
    pairs = [(plain(matrix_notation(expr)), expr) for expr in samples(120, grads=False)]
    assert sum(respelled is not expr and agree(respelled, expr) for respelled, expr in pairs) > 50


def test_entry_form_keeps_the_value():
    def rebuilt(expr):
        own = numbered(expr.shape, -expr.ndim)
        assert set(axes(expr.shape)) <= {*own, 0}
        return as_array(entry_form(expr), own)

    assert sum(agree(rebuilt(expr), expr) for expr in samples(100, grads=False)) > 80


def random_arithmetic(rng, values, kind, depth):
    """An expression and its value. A kind is the number of axes."""
    if not depth:
        name = rng.choice(("abc23", "uv", "AB")[kind])
        leaf = number(int(name)) if name.isdigit() else symbol(name, ("n",) * kind)
        return leaf, values.get(name, leaf.value and float(leaf.value))
    forms = [(f"x {op} y", kind, kind) for op in "+-*/"] + [("-x", kind, 0), ("x**2", kind, 0)]
    forms += [("x * y", 0, kind), ("x * y", kind, 0), ("x / y", kind, 0)]
    forms += [[("x @ y", 1, 1)], [("x @ y", 2, 1), ("x @ y", 1, 2)], [("x @ y", 2, 2)]][kind] * 2
    form, *kinds = rng.choice(forms + [("x.T", 2, 0)] * (kind == 2))
    xs, ys = (random_arithmetic(rng, values, each, rng.randrange(depth)) for each in kinds)
    return tuple(OPERATIONS[form](x, y) for x, y in zip(xs, ys, strict=True))


OPERATIONS = {
    "x + y": lambda x, y: x + y,
    "x - y": lambda x, y: x - y,
    "x * y": lambda x, y: x * y,
    "x / y": lambda x, y: x / y,
    "x @ y": lambda x, y: x @ y,
    "-x": lambda x, y: -x,
    "x**2": lambda x, y: x**2,
    "x.T": lambda x, y: x.T,
}


def test_brackets_and_signs_say_what_is_meant():
    rng, draw = random.Random(0), np.random.default_rng(0).uniform
    values = {
        name: draw(1, 2, (3,) * k) for k, names in enumerate(("abc", "uv", "AB")) for name in names
    }
    compared = 0
    for _ in range(1500):
        try:
            with np.errstate(all="raise"):
                expr, value = random_arithmetic(rng, values, rng.randrange(3), 5)
        except ArithmeticError:
            continue
        printed = latex(expr)
        with np.errstate(divide="ignore"):
            read = Arithmetic(printed, values).value
        np.testing.assert_allclose(read.squeeze(), value, rtol=1e-7, atol=1e-9, err_msg=printed)
        compared += 1
    assert compared > 1300


def test_a_long_sum_does_not_overflow_the_stack():
    expr = SHEET.formula(" + ".join(["X.T @ y"] * 1500))
    assert latex(expr).count("+") == index_latex(expr).count("+") == 1499


@pytest.fixture(scope="module")
def formulas():
    w = SHEET.scope["w"]
    exprs = samples(200) + [
        f(*[number(1), w, w][-f.arity :]) for f in WRITTEN.values() if f.name != "polygamma"
    ]
    assert len({part.op for part in walk(*exprs)}) > len(WRITTEN) + 20
    named = [symbol(name, ("n",)) ** 2 for name in NAMES]
    printed = [printer(expr) for expr in exprs + named for printer in (latex, index_latex)]
    return printed + list(map(user_latex.maths, allowed_commands()))


def allowed_commands():
    u = user_latex
    yield from (f"x {each} y" for each in (*u.SIGNS, *u.OPERATORS, *u.SYMBOLS))
    yield from (rf"\left{each} x \right{each}" for each in u.DELIMITERS)
    yield from (f"{each}{{A}}{{b}}" for each in (*u.WITH_ONE, *u.WITH_TWO, *u.WITH_TEXT))
    yield from (f"{each}( x" for each in u.SIZES)
    yield from (rf"\Bigl{each} x" for each in u.DELIMITERS)
    yield from (rf"\begin{{{each}}} a & b \\ [c] & d \end{{{each}}}" for each in u.COLUMNS)
    yield r"\sqrt[3]x \argmin_w x'^2_1 \bm θ~b"


def test_all_converts_to_mathml(formulas):
    for formula in formulas:
        shown = "".join(ElementTree.fromstring(mathml.inline(formula)).itertext())
        assert "\\" not in shown or "backslash" in formula, formula


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_all_compiles(formulas, tmp_path):
    body = "\n".join(f"${formula}$\\par" for formula in formulas)
    head = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"
    (tmp_path / "a.tex").write_text(f"{head}\n{body}\n\\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-draftmode", "-interaction=nonstopmode", "a.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    assert run.returncode == 0, run.stdout[-1000:]
