"""No equation is lost: it is read, or a notice gives its place. EQ stands for one."""

import json

import pytest

from gradproof._notes.documents import parse_document

EQUATION = "a + b = c"

READ = [
    ("tex", r"\def\b#1{\begin{tikzpicture}\node{#1};\end{tikzpicture}} \b{hello} $EQ$"),
    ("tex", r"\newenvironment{f}{\begin{tikzpicture}}{\end{tikzpicture}} \begin{f}\end{f} $EQ$"),
    ("tex", r"\def\small#1{#1} \small{\begin{tikzpicture}\draw;\end{tikzpicture}} $EQ$"),
    ("tex", r"\newenvironment{v}{\begin{verbatim}}{\end{verbatim}} \begin{v}x\end{v} $EQ$"),
    ("tex", r"\ifx\guard\undefined\else\endinput\fi $EQ$"),
    ("tex", r"\ifthenelse{\boolean{long}}{short}{$EQ$}"),
    ("tex", r"\iffalse \iflanguage{german}{a}{b} \fi $EQ$"),
    ("tex", "\\begin{equation} x\nand so\n\\begin{equation}EQ\\end{equation}"),
    ("tex", r"a\footnote{$EQ$} \caption{b}"),
    ("tex", r"\begin{tabular}{cc} x & $EQ$ \\[2pt] \end{tabular}"),
    ("md", "````{note}\n```{math}\nEQ\n```\n````"),
    ("md", "```{caution}\n$$EQ$$\n```"),
    ("md", "```{exercise}\n:label: one\n\n- so\n\n  $$EQ$$\n```"),
    ("md", "```{admonition} Why $EQ$\nwords\n```"),
    ("md", "> ```{margin}\n> $EQ$\n> ```"),
    ("md", ":::{math}\n:label: one\nEQ\n:::"),
    ("md", "::::{note}\n:::{math}\nEQ\n:::\n::::"),
    ("md", "```{eval-rst}\n.. math:: EQ\n```"),
    ("md", "So\n\n\u200b      $EQ$"),
    ("md", "[^1]: since $EQ$"),
    ("md", "| x | $EQ$ |\n|---|---|"),
    ("md", "<!-- never closed\n\n$EQ$"),
    ("rst", ".. [1] since :math:`EQ`"),
    ("rst", ".. list-table::\n\n   * - :math:`EQ`"),
]
NOTICED = [
    ("tex", "\\end{document}\n$EQ$", r"after \end{document}"),
    ("tex", "\\endinput\n\\[ EQ \\]", r"after \endinput"),
    ("tex", "\\begin{verbatim}\n\n$EQ$", r"\end{verbatim} is missing"),
    ("tex", "\\begin{comment}\n\n$EQ$", r"\end{comment} is missing"),
    ("tex", "\\begin{tikzpicture}\n\n$EQ$", r"\end{tikzpicture} is missing"),
    ("tex", "\\begin{tikzpicture}\n\\node{$EQ$};\\end{tikzpicture}", "picture"),
    ("tex", "\\begin{verbatim}\n\\[EQ\\]\n\\begin{verbatim}\\end{verbatim}", "code"),
    ("tex", "\\iffalse\n\n$EQ$", r"\fi is missing"),
    ("tex", "\\newif\\ifkey\n\\ifkey $EQ$ \\fi", "conditional"),
    ("tex", "\\label{one\n\n$EQ$", "} is missing"),
    ("tex", "\\newcommand{\\x}{\\frac{1}{2}\n\n$EQ$", "} is missing"),
    ("tex", "\\cite[page 3{book}\n\n$EQ$", "] is missing"),
    ("tex", "\\def\\solution#1{}\n\\solution{$EQ$}", r"\solution drops"),
    ("tex", "\\begin{align} x \\\\\n\\intertext{as $EQ$} y \\end{align}", r"\intertext drops"),
    ("tex", "\\section{Why $EQ$}", "delimiters"),
    ("tex", "\\begin{xalignat}{2}\nx^2 + EQ\n\\end{xalignat}", "delimiters"),
    ("tex", "\\beq\n\\frac12 EQ\n\\eeq", "delimiters"),
    ("tex", "\\def\\loop#1{\\loop{#1}#1}\n\\loop{$EQ$}", "delimiters"),
    ("md", "```python\nx = 1\n\nSo $EQ$.", "``` is missing"),
    ("md", "```math\nx\n\nSo $EQ$.", "``` is missing"),
    ("md", "```python\nx = 1\n\n$$EQ$$\n\n```python\n```", "code"),
    ("md", "```latex\n$EQ$\n```", "code"),
    ("md", "<pre>\n\n$$EQ$$\n\n<pre></pre>", "code"),
    ("md", "<!-- one\n\n$EQ$\n\n<!-- two -->", "-->"),
    ("md", '=== "Tab"\n\n    So $EQ$.', "indented"),
    ("md", "---\nabstract: $EQ$\n---", "delimiters"),
    ("md", "So $EQ, and then\n\nmore", "delimiters"),
    ("md", "{% eq %}\\frac12 EQ{% endeq %}", "delimiters"),
    ("md", "![](https://latex.codecogs.com/svg?EQ)", "picture"),
    ("md", "```{note}\n" * 9 + "$EQ$", "nested"),
    ("md", "```{include} EQ.md\n```", "not included"),
    ("md", "{{< include EQ.qmd >}}", "not included"),
    ("rst", ".. math: EQ", ".. math::"),
    ("rst", "..math::\n\n   EQ", ".. math::"),
    ("rst", "So :math:`EQ\n\nmore", "delimiters"),
    ("rst", ".. raw:: latex\n\n   \\[EQ\\]", "raw"),
    ("rst", ".. role:: m(math)\n\n:m:`x^2 + EQ`", "delimiters"),
    ("rst", "Thus::\n\n   .. math:: EQ", "code"),
    ("rst", ".. include:: EQ.md", "not included"),
]
SILENT = [
    ("tex", "% $EQ$\n\\begin{comment}$EQ$\\end{comment} \\verb|$EQ$| \\def\\x{$EQ^2$}"),
    ("tex", "\\begin{lstlisting}\nx = a^b\n\\end{lstlisting}\n\\end{document}\nthanks"),
    ("md", "<!-- $$EQ$$ --> `$EQ$`\n\n```python\nplot(label='$EQ$')\n```"),
    ("md", "```{r}\nd$x = d$y^2\n```\n\n```{code-cell}\ntitle('$EQ$')\n```"),
    ("md", "It costs $5, so total = $6. See \\[1\\], where x = 3."),
    ("rst", ".. a comment on :math:`EQ`\n\n``$EQ$``\n\n.. code:: python\n\n   x = a^b"),
]


def read(suffix, text):
    return parse_document(text.replace("EQ", EQUATION), f"a.{suffix}")


def line_of_equation(text):
    return text[: text.index("EQ")].count("\n") + 1


@pytest.mark.parametrize(("suffix", "text"), READ)
def test_it_is_read(suffix, text):
    (formula,) = (each for each in read(suffix, text).formulas if EQUATION in each.latex)
    assert formula.line_at(formula.latex.index(EQUATION)).number == line_of_equation(text)


@pytest.mark.parametrize(("suffix", "text", "cause"), NOTICED)
def test_a_notice_gives_its_place_and_the_cause(suffix, text, cause):
    (remark,) = read(suffix, text).remarks
    assert cause in remark.message
    assert 0 <= line_of_equation(text) - remark.line.number <= 2


@pytest.mark.parametrize(("suffix", "text"), SILENT)
def test_comments_code_and_prices_get_no_notice(suffix, text):
    document = read(suffix, text)
    assert not document.remarks
    assert not document.formulas


def test_a_raw_cell_gets_a_notice():
    cells = [{"cell_type": "raw", "source": ["So\n", "$$EQ$$"]}]
    (remark,) = read("ipynb", json.dumps({"cells": cells})).remarks
    assert (remark.line.cell, remark.line.in_cell) == (1, 2)


def test_one_notice_covers_a_run_of_lines():
    (remark,) = read("tex", "\\endinput\n$EQ$\n\n$EQ$\n$EQ$").remarks
    assert remark.message.startswith("the maths here and on 2 later lines was not checked")


@pytest.mark.parametrize(
    "preamble",
    [
        r"\ifx\a\a \newcommand{\k}{3} \else \newcommand{\k}{2} \fi",
        r"\def\k{3} \ifdefined\draft \def\k{2} \fi",
        r"\ifthenelse{\boolean{long}}{\def\k{3}}{\def\k{2}}",
        r"\def\j{3} \@ifundefined{a}{\renewcommand{\j}{2}}{} \let\k\j",
        r"\newif\iflong \ifnum\a>1 \longtrue \fi \iflong \def\k{3} \else \def\k{2} \fi",
    ],
)
def test_a_macro_that_hangs_on_an_unknown_condition_is_not_guessed(preamble):
    unsure, other, settled = read("tex", preamble + r" $\k$ $x$ \def\k{4} $\k$").formulas
    assert "two meanings" in unsure.problem
    assert (other.latex, settled.latex) == ("x", "4")


def test_a_macro_with_one_meaning_may_stand_under_an_unknown_condition():
    text = r"\ifdefined\k\else \def\k{3} \fi \ifpdf \def\j{2} \else \def\j{2} \fi $\k\j$"
    assert [formula.latex for formula in read("tex", text).formulas] == ["32"]
