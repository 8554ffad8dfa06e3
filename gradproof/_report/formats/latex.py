"""An article for pdfLaTeX that needs only the standard packages, and a folder of figures."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence

from pylatexenc.latexencode import unicode_to_latex

from gradproof._api.topic import blocks
from gradproof._api.topic.figures import picture
from gradproof._report.document import Document

_PREAMBLE = r"""\documentclass[11pt]{article}
\usepackage[T1]{fontenc}
\usepackage{lmodern, amsmath, amssymb, booktabs, graphicx, xcolor}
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
% Centres its argument, and shrinks it if it is wider than the line.
\newsavebox{\fitted}
\newcommand{\fit}[1]{\par\nopagebreak\sbox{\fitted}{#1}\makebox[\linewidth]{%
  \ifdim\wd\fitted>\linewidth\resizebox{\linewidth}{!}{\usebox{\fitted}}\else\usebox{\fitted}\fi}\par}"""


def render(document: Document) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {}
    parts = [
        _PREAMBLE,
        rf"\title{{{_text(document.title)}}}\author{{}}\date{{}}",
        r"\begin{document}\maketitle",
        document.preface,
        *map(_text, document.failures),
        _table(("Verdict", "Count", "Meaning"), [tuple(map(str, row)) for row in document.counts]),
        r"\tableofcontents",
    ]
    for chapter in document.chapters:
        parts.append(rf"\section{{{_text(chapter.title)}}}")
        for block in chapter.blocks:
            parts += _block(block, files)
    return {**files, "report.tex": "\n\n".join(filter(None, [*parts, "\\end{document}\n"]))}


def _block(block: blocks.Block, files: dict[str, str | bytes]) -> Iterator[str]:
    match block:
        case blocks.Heading(text):
            yield rf"\subsection*{{{_prose(text)}}}"
        case blocks.Paragraph(text):
            yield _prose(text)
        case blocks.Formulas(lines):
            yield from map(_formula, lines)
        case blocks.Statement(standing, title, formula, notes, is_mistake):
            yield rf"\medskip\verdict{{{standing}}} {'Mistake: ' * is_mistake}{_prose(title)}"
            yield _formula(formula)
            for note in notes:
                yield rf"{{\small\emph{{{_text(note.label)}}} {_text(note.text)}\par}}"
                yield _formula(note.formula)
        case blocks.Steps(title, steps):
            yield rf"\textbf{{{_text(title)}}}\nopagebreak"
            for number, step in enumerate(steps, 1):
                yield rf"{number}. \emph{{{_text(step.label)}}} {_text(step.text)}"
                yield _formula(step.formula)
        case blocks.Code(title, text):
            # Escaped, not verbatim, since verbatim text can end its own environment.
            lines_ = (_text(line).replace(" ", r"\ ") for line in text.rstrip().splitlines())
            listing = "\n".join(rf"\mbox{{}}{line}\par" for line in lines_)
            yield rf"\textbf{{{_text(title)}}}\nopagebreak"
            yield rf"{{\footnotesize\ttfamily\raggedright\parskip=0pt {listing}}}"
        case blocks.Table(header, rows):
            yield _table(header, rows)
        case blocks.Plot(caption, figure):
            name = f"figures/{len(files) + 1}.pdf"
            files[name] = picture(figure, "pdf")
            image = rf"\includegraphics[width=0.8\linewidth]{{{name}}}"
            yield rf"\begin{{center}}{image}\\*\small {_prose(caption)}\end{{center}}"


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


def _prose(prose: blocks.Prose) -> str:
    runs = blocks.spans(prose)
    return "".join(f"${_maths(run)}$" if is_maths else _text(run) for run, is_maths in runs)


def _formula(formula: blocks.Formula | None) -> str:
    return rf"\fit{{$\displaystyle {_maths(formula.latex)}$}}" if formula else ""


def _table(header: Sequence[blocks.Prose], rows: Sequence[Sequence[blocks.Prose]]) -> str:
    top, *body = (" & ".join(map(_prose, line)) + r" \\" for line in [header, *rows])
    lines = "\n".join([r"\toprule", top, r"\midrule", *body, r"\bottomrule"])
    return f"\\fit{{\\begin{{tabular}}{{{'l' * len(header)}}}\n{lines}\n\\end{{tabular}}}}" * bool(
        rows
    )
