"""Markdown with dollar maths, as GitHub and Jupyter show it, and a folder of figures."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from html import escape

from gradproof._api.topic import blocks
from gradproof._api.topic.figures import picture
from gradproof._report.document import Document


def render(document: Document) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {}
    parts = [
        f"# {_text(document.title)}",
        document.preface,
        "\n".join(f"- {_text(failure)}" for failure in document.failures),
        _table(("Verdict", "Count", "Meaning"), [tuple(map(str, row)) for row in document.counts]),
        "\n".join(
            f"{number}. [{_text(chapter.title)}](#chapter-{number})"
            for number, chapter in enumerate(document.chapters, 1)
        ),
    ]
    for number, chapter in enumerate(document.chapters, 1):
        parts += [f'<a id="chapter-{number}"></a>', f"## {number}. {_text(chapter.title)}"]
        for block in chapter.blocks:
            parts += _block(block, files)
    return {**files, "report.md": "\n\n".join(filter(None, parts)) + "\n"}


def _block(block: blocks.Block, files: dict[str, str | bytes]) -> Iterator[str]:
    match block:
        case blocks.Heading(text):
            yield f"### {_prose(text)}"
        case blocks.Paragraph(text):
            yield _prose(text)
        case blocks.Formulas(lines):
            yield from map(_formula, lines)
        case blocks.Statement(standing, title, formula, notes, is_mistake):
            yield f"**[{standing}]** {'Mistake: ' * is_mistake}{_prose(title)}"
            yield _formula(formula)
            for note in notes:
                yield f"- *{_text(note.label)}* {_text(note.text)}".rstrip()
                yield _formula(note.formula)
        case blocks.Steps(title, steps):
            yield f"<details><summary>{escape(title)}</summary>"
            for number, step in enumerate(steps, 1):
                yield f"**{number}. {_text(step.label)}** {_text(step.text)}".rstrip()
                yield _formula(step.formula)
            yield "</details>"
        case blocks.Code(title, text):
            fence = "```" + max(re.findall("`*", text), key=len)
            yield f"<details><summary>{escape(title)}</summary>"
            yield f"{fence}python\n{text.rstrip()}\n{fence}"
            yield "</details>"
        case blocks.Table(header, rows):
            yield _table(header, rows)
        case blocks.Plot(caption, figure):
            name = f"figures/{len(files) + 1}.png"
            files[name] = picture(figure, "png")
            yield f"![Figure {len(files)}]({name})"
            yield f"*Figure {len(files)}.* {_prose(caption)}"


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]$|~#]", r"\\\g<0>", escape(re.sub(r"\s+", " ", text), quote=False))


def _prose(prose: blocks.Prose) -> str:
    return "".join(f"${run}$" if is_maths else _text(run) for run, is_maths in blocks.spans(prose))


def _formula(formula: blocks.Formula | None) -> str:
    return f"$$\n{formula.latex}\n$$" if formula else ""


def _table(header: Sequence[blocks.Prose], rows: Sequence[Sequence[blocks.Prose]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(_prose, line))} |" for line in lines) if rows else ""
