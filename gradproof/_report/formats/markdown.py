"""Markdown with dollar maths, as GitHub and Jupyter show it, and a folder of figures.

Hints in comments let `gradproof check` read the page back. They switch it on for each displayed
definition and claim, and off for prose, evidence and steps, whose equations hold only in context.
So do claims with assumptions, random symbols or unknown functions, which are left off too,
and chapters whose notation it would misread.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from html import escape

from gradproof._api.topic import blocks
from gradproof._printing.lines import wrapped
from gradproof._report.document import NOTATION, Document, numbered
from gradproof._report.formats import Files
from gradproof._signatures import signed, signed_png

PICTURES: blocks.Kind = "png"

_LINE = 90  # letters of a formula
_ESCAPE = re.compile(r"\\[^A-Za-z ]")  # as in a name's \_, which has no other spelling
_SPELLINGS = {
    r"\operatorname": r"\mathrm",
    r"\\": r"\cr ",
    r"\|": r"\Vert ",
    "|": r"\vert ",
    r"\{": r"\lbrace ",
    r"\}": r"\rbrace ",
    r"\,": r"\thinspace ",
    r"\!": r"\negthinspace ",
    **dict.fromkeys((r"\:", r"\;", "~"), r"\ "),
    "*": r"\ast ",
    "<": r"\lt ",
    ">": r"\gt ",
    "`": "'",
}


def render(document: Document) -> Files:
    files: Files = {}
    legend = [document.preface, _table(document.counts_table), _prose(NOTATION)]
    legend = legend if document.has_legend else []
    contents = (
        f"{document.label(number) or '-'} [{_text(blocks.plain(chapter.title))}](#chapter-{number})"
        for number, chapter in enumerate(document.chapters, 1)
    )
    parts = [
        f"# {_prose(document.title)}",
        _hint("off"),
        "\n".join(f"- Failed: {_text(failure)}" for failure in document.failures),
        *([] if document.is_handout else legend),
        "\n".join(contents) if document.has_contents else "",
    ]
    for number, chapter in enumerate(document.chapters, 1):
        if document.has_chapter_titles:
            title = _heading("##", document.label(number), chapter.title)
            parts += [f'<a id="chapter-{number}"></a>', title, _hint("forget all")]
        for block, label in numbered(chapter, number):
            found = _block(block, label, document, files)
            parts += (x for x in found if chapter.is_read_back or not x.startswith("<!--"))
    parts += ["---", *legend] if document.is_handout and legend else []
    return {**files, "report.md": signed("\n\n".join(filter(None, parts)), "<!-- ", " -->")}


def _heading(marks: str, label: str, title: blocks.Prose) -> str:
    return " ".join(filter(None, [marks, label, _prose(title)]))


def _block(block: blocks.Block, label: str, document: Document, files: Files) -> Iterator[str]:
    match block:
        case blocks.Heading(text):
            yield _heading("###", document.label(label), text)
        case blocks.Paragraph(text):
            yield _paragraph(text)
        case blocks.Formulas(each):
            for line in each:
                yield _paragraph(line.gloss.rstrip(".:") + ":") if line.gloss else ""
                yield from _checked(line, line.text)
        case blocks.Statement():
            yield from _statement(block)
        case blocks.Steps(title, steps):
            yield from _titled(title, _steps(steps), folds=not document.is_handout)
        case blocks.Code(title, text):
            fence = "```" + max(re.findall("`*", text), key=len)
            listing = f"{fence}python\n{text.rstrip()}\n{fence}"
            yield from _titled(blocks.escaped(title), [listing], folds=not document.is_handout)
        case blocks.Table():
            yield _table(block)
        case blocks.Plot(caption):
            name = f"figures/{label.replace('.', '-')}.png"
            files[name] = signed_png(block.picture(PICTURES))
            yield f"![Figure {label}]({name})"
            yield f"*Figure {label}.* {_prose(caption)}"


def _titled(title: blocks.Prose, parts: Iterable[str], folds: bool) -> list[str]:
    if folds:
        return [f"<details><summary>{escape(blocks.plain(title))}</summary>", *parts, "</details>"]
    return [f"#### {_prose(title)}", *parts]


def _steps(steps: Iterable[blocks.Step]) -> Iterator[str]:
    for number, step in enumerate(steps, 1):
        yield f"{number}\\. {_prose(step.rule)}" + (f" ({step.standing})" if step.standing else "")
        yield _formula(step.formula)
        yield from ("where", _formula(step.where)) if step.where else ()


def _statement(statement: blocks.Statement) -> Iterator[str]:
    lead = f" {statement.lead}" if statement.lead else ""
    yield f"**[{statement.standing}]{lead}** {_prose(statement.title)}"
    if statement.for_all:
        yield _hint(statement.for_all.text)
    if statement.where:
        yield from (_formula(statement.formula), "where", _formula(statement.where))
    elif statement.formula:
        is_mistake = statement.role is blocks.Role.MISTAKE
        yield from _checked(statement.formula, "claim; wrong" if is_mistake else "claim")
    yield _paragraph(statement.comment)
    yield "\n".join(
        f"- *{note.label}:* {_prose(note.typeset) or _text(note.text)}"
        for note in statement.remarks
    )
    if statement.correct:
        yield from ("The right form is", _formula(statement.correct))


def _checked(formula: blocks.Formula, hints: str) -> tuple[str, ...]:
    if not formula.is_plain:
        return (_formula(formula),)
    return _hint(f"on; {hints}"), _formula(formula), _hint("off")


def _hint(hints: str) -> str:
    return f"<!-- gradproof: {hints} -->"


def _text(text: str) -> str:
    """GitHub pairs even escaped dollar signs, but never across elements."""
    plain = re.sub(r"[\\`*_\[\]$|~#]", r"\\\g<0>", escape(re.sub(r"\s+", " ", text), quote=False))
    return plain.replace(r"\$", r"<span>\$</span>")


def _paragraph(prose: blocks.Prose) -> str:
    """Its first sign starts no list, and no rule."""
    return re.sub(r"^(\d*)([-+=]|(?<=\d)[.)])", r"\1\\\2", _prose(prose))


def _prose(prose: blocks.Prose) -> str:
    runs = list(blocks.spans(prose))
    texts = ["" if is_maths else _text(run) for run, is_maths in runs]
    around = zip(runs, [" ", *texts], texts, [*texts[1:], " "], strict=False)
    return "".join(
        _inline(run, before, after) if is_maths else text
        for (run, is_maths), before, text, after in around
    )


def _inline(latex: str, before: str, after: str) -> str:
    """GitHub sees plain dollars only between words. Its other form is for where it does not."""
    spelled = _for_github(latex)
    stands_free = before.endswith((" ", "(")) and re.match(r"\W", after)
    return f"${spelled}$" if stands_free and not _ESCAPE.search(spelled) else f"$`{spelled}`$"


def _formula(formula: blocks.Formula | None) -> str:
    if formula is None:
        return ""
    spelled = _for_github(wrapped(formula.latex, _LINE))
    return f"```math\n{spelled}\n```" if _ESCAPE.search(spelled) else f"$$\n{spelled}\n$$"


def _for_github(latex: str) -> str:
    """It refuses \\operatorname, and reads Markdown's escapes, emphasis and links first."""
    latex = re.sub(r"(?<=[\w})]) ?(?=\\operatorname)", r"\\, ", latex)
    latex = re.sub(r"\\[A-Za-z]+|\\.|.", lambda token: _SPELLINGS.get(token[0], token[0]), latex)
    latex = re.sub(r"(?<![A-Za-z0-9\\])_", "_ ", latex).replace("](", "] (")
    return re.sub(r"^([-+]|\d+[.)]) ", r"\1", " ".join(latex.split()).removesuffix("\\"))


def _table(table: blocks.Table) -> str:
    lines = [table.header, ["--:" if right else "---" for right in table.is_numeric], *table.rows]
    return "\n".join(f"| {' | '.join(map(_prose, line))} |" for line in lines) if table.rows else ""
