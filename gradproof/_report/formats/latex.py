"""An article for pdfLaTeX that needs only the standard packages, and a folder of figures."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator

from pylatexenc.latexencode import unicode_to_latex

from gradproof._api.topic import blocks
from gradproof._printing import lines
from gradproof._report.document import NOTATION, Document, numbered
from gradproof._report.formats import Files
from gradproof._signatures import signed, signed_pdf

PICTURES: blocks.Kind = "pdf"

_LONG_CELL = 30  # characters
_LINE = 78  # letters of a formula
_PREAMBLE = r"""\documentclass[11pt]{article}
\usepackage[T1]{fontenc}
\usepackage{lmodern, amsmath, amssymb, booktabs, graphicx, tabularx, xcolor}
\usepackage[margin=25mm]{geometry}
\usepackage[hidelinks]{hyperref}
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.6em}
\setlength{\emergencystretch}{3em}
\setcounter{tocdepth}{1}
\definecolor{proved}{HTML}{00714F}
\definecolor{refuted}{HTML}{B34700}
\definecolor{tested}{HTML}{7D6200}
\definecolor{measured}{HTML}{0067A0}
\definecolor{cited}{HTML}{5C636B}
\newcommand{\verdict}[1]{\textcolor{#1}{\textsf{\textbf{[#1]}}}}
\newenvironment{statement}[1]
  {\par\medskip\begin{list}{}{\leftmargin=1em\topsep=0pt\parsep=0.35em}%
   \item\hspace{-1em}\verdict{#1} }
  {\end{list}}
\newcommand{\note}[2]{\par\nopagebreak{\small\raggedright\emph{#1:} #2\par}}
\newcommand{\plot}[2]{\par\medskip\begin{minipage}{\linewidth}\centering
  \includegraphics[width=0.8\linewidth]{#1}\par\small #2\end{minipage}\par\medskip}
\newcolumntype{L}{>{\raggedright\arraybackslash}X}
% Centres its argument, and shrinks it if it is wider than the line.
\newsavebox{\fitted}
\newcommand{\fit}[1]{\par\nopagebreak\sbox{\fitted}{#1}\makebox[\linewidth]{%
  \ifdim\wd\fitted>\linewidth\resizebox{\linewidth}{!}{\usebox{\fitted}}\else\usebox{\fitted}\fi}\par}
% A formula, with words beside it or, if it is wide, below it.
\newcommand{\glossed}[2]{\par\sbox{\fitted}{\quad#1}{\raggedright
  \ifdim\wd\fitted>\linewidth\resizebox{\linewidth}{!}{\usebox{\fitted}}%
  \else\ifdim\wd\fitted<0.5\linewidth\makebox[0.5\linewidth][l]{\usebox{\fitted}}%
  \else\usebox{\fitted}\fi\fi\hskip1em\hangindent=0.5\linewidth\advance\hangindent1em{\small#2}\par}}"""


def render(document: Document) -> Files:
    files: Files = {}
    legend = [document.preface, _table(document.counts_table), prose(NOTATION)]
    legend = legend if document.has_legend else []
    parts = [
        _PREAMBLE,
        rf"\title{{{prose(document.title)}}}\author{{}}\date{{\vspace{{-3em}}}}",
        r"\begin{document}\maketitle",
        *(f"Failed: {_text(failure)}" for failure in document.failures),
        *([] if document.is_handout else [*legend, r"{\parskip=0pt\tableofcontents}"]),
    ]
    for number, chapter in enumerate(document.chapters, 1):
        if document.has_chapter_titles:
            command = r"\section*" if document.is_handout else r"\clearpage\section"
            parts.append(f"{command}{{{prose(chapter.title)}}}")
        for block, label in numbered(chapter, number):
            parts += _block(block, label, document, files)
    if document.is_handout and legend:
        parts += [r"\bigskip\hrule\footnotesize", *legend]
    parts.append(r"\end{document}")
    return {**files, "report.tex": signed("\n\n".join(filter(None, parts)), "% ")}


def _block(block: blocks.Block, label: str, document: Document, files: Files) -> Iterator[str]:
    match block:
        case blocks.Heading(text):
            number = rf"{label}\quad " if document.label(label) else ""
            yield rf"\subsection*{{{number}{prose(text)}}}"
        case blocks.Paragraph(text):
            yield prose(text)
        case blocks.Formulas(each):
            yield from map(_glossed if any(line.gloss for line in each) else _formula, each)
        case blocks.Statement():
            yield "\n".join(filter(None, _statement(block)))
        case blocks.Steps(title, steps):
            yield rf"\textbf{{{prose(title)}}}\nopagebreak"
            for count, step in enumerate(steps, 1):
                verdict = rf" \verdict{{{step.standing}}}" if step.standing else ""
                where = rf"\nopagebreak where{_formula(step.where)}" if step.where else ""
                formulas = _formula(step.formula) + where
                yield rf"{{\small {count}. {prose(step.rule)}{verdict}{formulas}}}"
        case blocks.Code(title, text):
            # Escaped, not verbatim, since verbatim text can end its own environment.
            lines_ = (_text(line).replace(" ", r"\ ") for line in text.rstrip().splitlines())
            listing = "\n".join(rf"\mbox{{}}{line}\par" for line in lines_)
            yield rf"\textbf{{{_text(title)}}}\nopagebreak"
            yield rf"{{\footnotesize\ttfamily\raggedright\parskip=0pt {listing}}}"
        case blocks.Table():
            yield _table(block)
        case blocks.Plot(caption):
            name = f"figures/{label.replace('.', '-')}.pdf"
            files[name] = signed_pdf(block.picture(PICTURES))
            yield rf"\plot{{{name}}}{{\textbf{{Figure {label}.}} {prose(caption)}}}"


def _statement(statement: blocks.Statement) -> Iterator[str]:
    lead = rf"\textbf{{{statement.lead}}} " * bool(statement.lead)
    yield rf"\begin{{statement}}{{{statement.standing}}}{lead}{prose(statement.title)}"
    yield _formula(statement.formula)
    if statement.comment:
        yield rf"\par{{\small {prose(statement.comment)}\par}}"
    if statement.where:
        yield r"\note{Where}{}" + _formula(statement.where)
    for note in statement.remarks:
        said = prose(note.typeset) or rf"\texttt{{{_text(' '.join(note.text.split()))}}}"
        yield rf"\note{{{note.label}}}{{{said}}}"
    if statement.correct:
        yield r"\note{The right form}{}" + _formula(statement.correct)
    yield r"\end{statement}"


def _text(text: str) -> str:
    """A character that the standard fonts may lack is shown by its code point."""
    return "".join(map(_character, text))


def _character(char: str) -> str:
    if char in "²³ᵀ⁻¹":
        return rf"\textsuperscript{{{_text(unicodedata.normalize('NFKC', char))}}}"
    escaped = str(unicode_to_latex(char, unknown_char_warning=False))
    known = char < "\u0180" or escaped.startswith(r"\ensuremath") or char in "−–—‘’“”…"
    if known and char.isprintable() and escaped.isascii():
        return f"{{{escaped}}}" if escaped != char else char
    return f"(U+{ord(char):04X})"


def _maths(latex: str) -> str:
    return re.sub(r"[^\0-\x7f]", lambda char: rf"\text{{{_character(char[0])}}}", latex)


def prose(words: blocks.Prose) -> str:
    runs = blocks.spans(words)
    return "".join(_in_text(run) if is_maths else _text(run) for run, is_maths in runs)


def _in_text(latex: str) -> str:
    """TeX breaks a line after a sign, but not inside brackets that stretch."""
    pieces = (
        lines.pieces(lines.parts(latex, _LINE / 2)) if lines.width(latex) > _LINE / 2 else [latex]
    )
    return "$" + _maths(r"\allowbreak ".join(pieces)) + "$"


def _formula(formula: blocks.Formula | None) -> str:
    return rf"\fit{{{_displayed(formula)}}}" if formula else ""


def _glossed(formula: blocks.Formula) -> str:
    return rf"\glossed{{{_displayed(formula)}}}{{{prose(formula.gloss)}}}"


def _displayed(formula: blocks.Formula) -> str:
    return rf"$\displaystyle {_maths(lines.wrapped(formula.latex, _LINE))}$"


def _table(table: blocks.Table) -> str:
    """Columns of long text wrap, and share the width that the others leave."""
    if not table.rows:
        return ""
    wraps = [max(map(len, column)) > _LONG_CELL for column in zip(*table.rows, strict=True)]
    kind, width = ("tabularx", r"{\linewidth}") if any(wraps) else ("tabular", "")
    columns = "".join(
        "L" if wrap else "lr"[right] for wrap, right in zip(wraps, table.is_numeric, strict=True)
    )
    top, *body = (
        " & ".join(map(prose, line)) + r" \tabularnewline" for line in [table.header, *table.rows]
    )
    rows = "\n".join([r"\toprule", top, r"\midrule", *body, r"\bottomrule"])
    return f"\\fit{{\\small\\begin{{{kind}}}{width}{{{columns}}}\n{rows}\n\\end{{{kind}}}}}"
