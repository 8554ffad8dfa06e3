"""What generators of sites add to Markdown, and what authors add to get past them."""

import pytest

from gradproof._notes.documents import parse_document

FORMULAS = {
    r"$E\[x\] \- \\|x\\| \\, y$": [r"E[x]-\|x\|\,y"],
    r"$$a \\[2ex] |b| &= c \\|d|$$": [r"a\\[2ex]|b|&=c\\|d|"],
    "$$ {% raw %} a = {{b}} {% endraw %} $$": ["a={{b}}"],
    "{{< katex display >}}a = b{{< /katex >}} {% math %}c{% endmath %}": ["a=b", "c"],
    "{{< katex >}} So {{< math >}}$a${{< /math >}} <d-math>b</d-math>": ["a", "b"],
    r"""<script>macros: {RR: "\\mathbb{R}", n: ['\\|#1\\|', 1]}</script> $\n{\RR}$""": [
        r"\|\mathbb{R}\|"
    ],
    "---\nmath:\n  '\\w': '\\mathbf{w}'\ntitle: 'A'\n---\n$\\w\\title$": [r"\mathbf{w}\title"],
    "$$a = b$$\n\n$$\\quad + c$$\n$$- \\sum_{i=1} d$$": [r"a=b\\\quad+c\\-\sum_{i=1}d"],
    '<div class="math">a = b</div> <span class="math inline">\\(c\\)</span>': ["a=b", "c"],
    r"$x\_{i} y\_jz$": ["x_{i}y_jz"],
    "$a =$\n\n$b$, $+c$": [r"a=\\b", "+c"],
    "$$a = b +$$\n$$c$$": [r"a=b+\\c"],
    "$$a = b^+$$\n$$-c = d$$ and\n$$+e$$": ["a=b^+", "-c=d", "+e"],
}


@pytest.mark.parametrize(("content", "expected"), FORMULAS.items())
def test_formulas(content, expected):
    document = parse_document(content)
    assert ["".join(each.latex.split()) for each in document.formulas] == expected
    assert not document.remarks


def test_a_continued_display_keeps_its_lines():
    (formula,) = parse_document("$$a = b$$\n\n$$+ c$$").formulas
    assert formula.line_at(formula.latex.index("c")).number == 3


def test_two_ways_to_print_bold_are_one_meaning():
    content = r"\ifx\a\b \def\v#1{\bm{#1}} \else \def\v#1{{\bf #1}} \fi $\v{x}$"
    (formula,) = parse_document(content, "a.tex").formulas
    assert not formula.problem
