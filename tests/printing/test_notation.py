"""A symbol's own LaTeX, the maths of a user's prose, and where formulas break."""

import re

import pytest

from gradproof import InputError, Sheet
from gradproof._printing import lines, user_latex
from gradproof._printing.latex import latex
from gradproof._printing.notation import spelled, symbol_latex
from gradproof._read.sheet import read_sheet


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("t_prime", "t'"),
        ("dW", r"\mathrm{d}W"),
        ("dW_out", r"\mathrm{d}W_{\mathrm{out}}"),
        ("y_hat", r"\hat{y}"),
        ("w_hat_old", r"\hat{w}_{\mathrm{old}}"),
        ("theta1_star", r"\theta^{*}_{1}"),
        ("logp_ref", r"\log p_{\mathrm{ref}}"),
        ("log_sigma", r"\log \sigma"),
        ("loss_old", r"\mathrm{loss}_{\mathrm{old}}"),
        ("logits", r"\mathrm{logits}"),
        ("max_x", r"\mathrm{max\_x}"),
    ],
)
def test_usual_names(name, expected):
    assert symbol_latex(name) == expected


@pytest.mark.parametrize(
    ("own", "written", "expected"),
    [
        (r"\mathbf a_1", "a**2", r"\mathbf{a}_{1}^{2}"),
        (r"\sigma^2", "a**2", r"(\sigma^{2})^{2}"),
        (r"\Delta x", "a**2", r"(\Delta x)^{2}"),
        (r"\log q", "a * b", r"b \log q"),
        ("$1 - q$", "b - a", "b - (1 - q)"),
        ("i", "sum(v) * a", r"i \sum_{j=1}^{n} v_{j}"),
    ],
)
def test_a_symbols_latex_stays_one_symbol(own, written, expected):
    sheet = read_sheet(f'latex(a=r"{own}")\na, b: Real\nv: Real[n]')
    with spelled(sheet.spellings):
        assert latex(sheet.formula(written), sheet.taken) == expected


def test_it_reaches_results_and_no_other_sheet():
    text = "w: Real[n]\nJ = sum(exp(w))\nassert grad(J, w) == w\n"
    own, usual = Sheet(text + 'latex(w="\\theta", n="d")'), Sheet(text)
    mine, other = own.derive().gradient, usual.derive().gradient
    assert (mine.latex, other.latex, mine.numpy) == (r"\exp(\theta)", r"\exp(w)", "exp(w)")
    assert r"\theta" in mine.steps[-1].latex and own.check()[0].correct_latex == mine.latex


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (r'a=r"\input{x}"', r"\input is not allowed"),
        (r'a=r"^^5cinput x"', "^ lacks its argument"),
        (r'a=r"\text{<b>}"', "holds only words"),
        (r'a=r"x$ y $z"', "$ is not allowed"),
        (r'a=r"x}{"', "} closes nothing"),
        (r'a=r"x % y"', "% is not allowed"),
        (r'a=r"x_1_2"', "two subscripts"),
        (r'a=r"\left( x"', r"\right is missing"),
        ('a=""', "shows no letter"),
        ('a="b"', "just as b is"),
        ('c="x"', "no name c"),
        ("a=b", "as a string"),
        ('a, "x"', "as a string"),
    ],
)
def test_bad_latex_is_refused_with_its_place(arguments, cause):
    with pytest.raises(InputError, match=rf"^<sheet>:2:\d+: error: .*{re.escape(cause)}"):
        read_sheet(f"a, b: Real\nlatex({arguments})")


def test_an_alignment_is_its_rows():
    assert user_latex.rows(r"\in&put") == [r"\in put"]
    assert user_latex.rows(r"\begin{aligned} a &= b \\ &= c^2 \end{aligned}") == [
        "a = b",
        "= c^{2}",
    ]


def test_a_formula_breaks_between_its_sides_first_and_then_between_its_terms():
    assert lines.parts(r"a + (b = c) = -d - e \le f") == [
        ["a ", "+ (b = c) "],
        ["= -d ", "- e "],
        r"\le f",
    ]


def test_a_long_formula_breaks_inside_brackets_and_fractions():
    terms = " + ".join(["x y z"] * 12)
    assert lines.wrapped(terms, 99) == terms
    wrapped = lines.wrapped(rf"J = \frac{{{terms}}}{{m}}", 40)
    assert wrapped.startswith(r"\begin{aligned} & J = \Bigl(x y z")
    assert r"x y z\Bigr)" in wrapped and wrapped.endswith(r"/ m \end{aligned}")
    assert wrapped.count("x y z") == 12 and lines.width(wrapped) <= 46
