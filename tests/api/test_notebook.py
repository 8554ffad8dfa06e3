import re
from html import unescape

import pytest
import sympy as sp

import gradproof as gp

SHEET = """
x: Real[n]
A: PosDef[n, n]
J = x @ A @ x
assert grad(J, x) == A @ x
assert convex(J, x)
assert grad(J, x) == A @ x @ A @ ones(3)
"""


def test_a_verdict_shows_its_claim_and_its_evidence_as_maths():
    verdicts = gp.Sheet(SHEET).check()
    wrong, right, ill_shaped = (each._repr_markdown_() for each in verdicts)
    assert wrong.startswith("**refuted**")
    assert r"\nabla_{x} J = A x" in wrong
    assert f"${verdicts[0].correct_latex}$" in wrong
    assert r"\text{, positive definite}$" in right
    assert "$$" not in ill_shaped
    assert verdicts._repr_markdown_().endswith("3 claims: 1 proved, 2 refuted, 0 tested")


def test_a_derivation_shows_its_verdict_and_its_conditions():
    derivation = gp.Sheet("x: Real[n]\nJ = sum(log(x))").derive()
    assert derivation._repr_markdown_().startswith("**proved**, given $x > 0$")
    steps = derivation.steps
    assert steps._repr_markdown_().count("(**proved**)") == len(steps) > 0


def test_a_claim_in_sympy_is_shown():
    x, n = sp.Symbol("x"), sp.Symbol("n", integer=True, positive=True)
    assert r"x^{2} \ge 0" in gp.check(x**2, 0, relation=">=")._repr_markdown_()
    assert r"\binom{n}{1}" in gp.check(
        sp.binomial(n, 1, evaluate=False), n
    )._repr_markdown_().replace("{{", "{")
    assert str(gp.check(x, x + 1)).startswith("refuted\n  ")


@pytest.mark.parametrize("text", ["<img src=x>", "$a$ \\(b\\)", "*a* _b_ `c` [d](e) ~~f~~", "&lt;"])
def test_the_users_text_stays_text(text):
    markdown_it = pytest.importorskip("markdown_it")
    shown = gp.Result("tested", text)._repr_markdown_()
    assert not {"$", "\\"} & set(shown)
    page = markdown_it.MarkdownIt().enable("strikethrough").render(shown)
    item = re.search("<li>(.*)</li>", page)[1]
    assert unescape(re.sub("</?span>", "", item)) == text
    assert set(re.findall(r"<(\w+)", item)) <= {"span"}


def test_a_name_cannot_leave_its_formula():
    x = sp.Symbol("a$$<img src=x>\n\n")
    for shown in (gp.check(x**2, x), gp.derive(sp.log(x), x)):
        outside = re.sub(r"\$\$?(\\.|[^$\\])*\$\$?", "", shown._repr_markdown_(), flags=re.S)
        assert "<img" not in outside
        assert "<img" not in shown._repr_markdown_()
