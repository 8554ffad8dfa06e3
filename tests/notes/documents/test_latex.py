"""LaTeX documents: their formulas, macros and includes."""

import pytest

from gradproof import _limits
from gradproof._notes.documents import Heading, outermost, parse_document, read_document


def latex_of(document):
    return [" ".join(formula.latex.split()) for formula in document.formulas]


def formulas(text):
    return latex_of(parse_document(text, "a.tex"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"$a$$b$ $$c$$ \(d\) \[e\] \$5", list("abcde")),
        (r"\begin{equation*}a=b\end{equation*}", ["a=b"]),
        (r"\begin{align}a&=b\end{align}", [r"\begin{align}a&=b\end{align}"]),
        (r"$a \text{ if $b$}$", [r"a \text{ if $b$}"]),
        ("$a % = $b\n+ c$ % $d$\n5\\% $e$", ["a + c", "e"]),
        ("a\\\\[2pt] $b$", ["b"]),
        (r"\verb|$a$| \verb*+%+ \lstinline{$b$} \url{a%20$} \mintinline{c}|$| $c$", ["c"]),
        ("\\begin{lstlisting}\n$a$ %\\end{lstlisting} $b$", ["b"]),
        (r"\begin{comment}$a$\end{comment}\begin{verbatim}$\end{verbatim}$b$", ["b"]),
        (r"\iffalse $a$ \ifx\a\b $b$ \fi $c$ \else $d$ \fi $e$", ["d", "e"]),
        (r"\iftrue $a \iff b$ \else $c$ \fi \if0 $d$ \fi", [r"a \iff b"]),
        (r"\newif\ifkey \ifkey $a$ \fi \keytrue \ifkey $b$ \else $c$ \fi", ["b"]),
        (r"$a$ \end{document} $b$", ["a"]),
        (r"\[a \intertext{for $x$}= b\]", ["a = b"]),
        (r"\begin{IEEEeqnarray}{rCl}a\end{IEEEeqnarray}", [r"\begin{align}a\end{align}"]),
        (r"\ensuremath{a=b}", ["a=b"]),
    ],
)
def test_formulas(text, expected):
    assert formulas(text) == expected


@pytest.mark.parametrize(
    ("preamble", "formula", "expected"),
    [
        (r"\newcommand{\R}{\mathbb{R}}", r"\R^n \Rightarrow", r"\mathbb{R}^n \Rightarrow"),
        (r"\newcommand*\f[2]{#2-#1}", r"\f a{b+\f12}", "b+2-1-a"),
        (r"\newcommand{\n}[2][2]{|#2|_#1}", r"\n{x}+\n[1]{y}", "|x|_2+|y|_1"),
        (r"\newcommand{\a}{1}\renewcommand{\a}{2}\providecommand{\a}{3}", r"\a", "2"),
        (r"\def\f#1#2{#1^#2}\def\g(#1,#2){#1/#2}", r"\f xy\g(a+b,c)", "x^ya+b/c"),
        (r"\def\f#1{\alpha#1}", r"\f{x}", r"\alpha x"),
        (r"\def\a{1}\let\b=\a\def\a{2}", r"\a\b", "21"),
        (r"\let\old\hat\renewcommand{\hat}[1]{\old{\bf #1}}", r"\hat x", r"\hat{\bf x}"),
        (r"\def\make#1{\def\f##1{##1#1}}\make{2}", r"\f x", "x2"),
        (r"\DeclareMathOperator{\tr}{tr}", r"\tr A", r"\operatorname{tr} A"),
        (r"\DeclareMathOperator*{\am}{argmin}", r"\am", r"\operatorname*{argmin}"),
        (r"\DeclarePairedDelimiter\n{\|}{\|}", r"\n*{x}", r"\left\| x \right\|"),
        (r"\DeclarePairedDelimiter{\n}{(}{)}", r"\n[\big]{x}", r"\left( x \right)"),
        (r"\NewDocumentCommand{\f}{O{2} m}{#2^#1}", r"\f{x}", "x^2"),
        (r"\NewDocumentCommand{\f}{s m}{#2}", r"\f{x}", r"\f{x}"),
        (r"\newcommand{\w}{\ensuremath{w}\xspace}", r"\w", "w"),
        (r"\def\w{\ifmmode w\else$w$\fi}", r"\w", "w"),
        (r"\def\x{1}{\def\x{2}}\begin{proof}\def\x{3}\end{proof}", r"\x", "1"),
        ("\\newcommand{\\f}[1]% why\n  {#1%\n}", r"\f{x}", "x"),
        (r"\makeatletter\def\a@b{1}\def\c{\a@b}\makeatother", r"\c", "1"),
    ],
)
def test_macros(preamble, formula, expected):
    assert formulas(f"{preamble} ${formula}$") == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "\\def\\be{\\begin{equation}}\\def\\ee{\\end{equation}}\n\\be a\n=b \\ee",
        "\\newcommand{\\eq}[1]{\\[#1\\]}\n\\eq{a\n=b}",
        "\\newenvironment{eq}{\\[}{\\]}\n\\begin{eq}a\n=b\\end{eq}",
    ],
)
def test_a_macro_may_open_a_formula(text):
    (formula,) = parse_document(text, "a.tex").formulas
    assert (formula.latex, formula.display) == ("a\n=b", True)
    assert [formula.line_at(offset).number for offset in (0, 2)] == [2, 3]


def test_a_step_is_quoted_as_the_author_wrote_it():
    text = "\\def\\T#1{#1^\\top}\\def\\n#1{-#1}\n\\[ \\T{x} = \\n{y} % why\n = z \\]"
    (formula,) = parse_document(text, "a.tex").formulas
    first, second = formula.latex.index("="), formula.latex.rindex("=")
    assert formula.written(0, second) == r"\T{x} = \n{y}"
    assert formula.written(first + 1, len(formula.latex)) == r"\n{y} = z"


BOMB = "".join(
    f"\\def\\{a}{{{f'{chr(92)}{b}' * 10}}}" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize("path", ["a.tex", "a.md"])
@pytest.mark.parametrize(
    "macros",
    [r"\def\a{\a}", r"\def\a{x\a\a}", r"\def\a{\b}\def\b{\a}", r"\def\a#1{\a{#1#1}}", BOMB],
)
def test_a_macro_without_end_costs_only_its_formula(macros, path):
    text = rf"${macros}\def\ok{{1}}$ \a x" + r" $\a x = 1$" * 30 + r" $\ok = 1$"
    *endless, last = parse_document(text, path).formulas
    assert len(endless) == 30
    assert all("expands without end" in each.problem and not each.latex for each in endless)
    assert (last.latex, last.problem) == ("1 = 1", "")


def test_an_unclosed_formula_ends_with_its_paragraph_or_section():
    text = "$a = b\n\n$c$ \\begin{align} d \\section[s]{Next} $e$"
    lost, c, open_, heading, e = parse_document(text, "a.tex").items
    assert "never closed" in lost.problem and "never closed" in open_.problem
    assert (c.latex, e.latex, heading) == ("c", "e", Heading("Next", 2, ("a.tex", 3, 0, 0)))


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_files(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)

    return write_files


def test_styles_and_inputs(write):
    write(
        {
            "main.tex": r"\usepackage[x]{bm, mine}\def\d{parts}\input{\d/one}\input two $\b$",
            "mine.sty": r"\newcommand{\a}{1} \setbox0{$not a formula$}",
            "parts/one.tex": "\n$\\a$\\include{parts/three}",
            "parts/three.tex": "% !TEX root = ../main.tex\n$\\a+3$",
            "two.tex": r"\def\b{2}",
        }
    )
    main, chapter = read_document("main.tex"), read_document("parts/one.tex")
    assert latex_of(main) == ["1", "1+3", "2"]
    assert [(each.file.replace("\\", "/"), each.line) for each in main.formulas] == [
        ("parts/one.tex", 2),
        ("parts/three.tex", 2),
        ("main.tex", 1),
    ]
    assert main.remarks == ()
    assert outermost([chapter, main]) == [main]
    assert latex_of(read_document("parts/three.tex")) == ["1+3"]


def test_a_chapter_finds_the_one_book_that_includes_it(write):
    book = r"\documentclass{book}\def\a{%s}\begin{document}\include{parts/one}"
    other = "\\documentclass{book}\\def\\a{3}\n% \\input{parts/one}"
    write({"main.tex": book % 1, "other.tex": other, "parts/one.tex": r"$\a$"})
    assert latex_of(read_document("parts/one.tex")) == ["1"]
    write({"slides.tex": book % 2})
    chapter = read_document("parts/one.tex")
    assert latex_of(chapter) == [r"\a"]
    assert "% !TEX root = ../main.tex" in chapter.remarks[0].message.replace("\\", "/")


def test_cycles_and_missing_files_are_remarks(write):
    write({"a.tex": r"$a$\input{b}\input{gone}", "b.tex": r"\input{a}$b$"})
    a, b = read_document("a.tex"), read_document("b.tex")
    assert latex_of(a) == ["a", "b"]
    assert [remark.message for remark in a.remarks] == [
        "not included: a.tex includes itself",
        "not included: there is no file gone.tex",
    ]
    assert outermost([a, b]) == [a]


def test_includes_that_multiply_are_bounded(write):
    write({f"{n}.tex": "$x$" + rf"\input{{{n + 1}}}" * 3 for n in range(40)})
    document = read_document("0.tex")
    assert len(document.formulas) <= _limits.INCLUDES + 1
    assert "past the limit" in document.remarks[0].message


def test_the_layout_of_a_class_swallows_no_formula():
    content = r"""
    \def\section{\secdef\@one\@two} \def\@one[#1]#2{} \def\note{\@ifnextchar[\@one\relax}
    \section{A} $a = b$ \note $c = d[1]$
    """
    document = parse_document(content, "a.tex")
    assert [each.latex for each in document.formulas] == ["a = b", "c = d[1]"]
    assert document.items[0].title == "A"


def test_paired_delimiters_with_a_body():
    content = r"\DeclarePairedDelimiterX{\div}[2]{(}{)}{#1 \| #2} $\div*{q}{p}$"
    (formula,) = parse_document(content, "a.tex").formulas
    assert formula.latex.replace(" ", "") == r"\left(q\|p\right)"
