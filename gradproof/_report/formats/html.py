"""One page that needs no network and no script: MathML, with the figures embedded."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Iterator

from jinja2 import Environment, PackageLoader, StrictUndefined
from latex2mathml.converter import convert
from markupsafe import Markup

from gradproof._api.topic.blocks import Plot, Prose, spans
from gradproof._api.topic.figures import picture
from gradproof._report.document import Document

_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|.")
_OPENING = ("{", "(", "[", r"\left", r"\begin")
_CLOSING = ("}", ")", "]", r"\right", r"\end")
_BREAKS = ("=", "+", "-", r"\le", r"\ge", r"\leq", r"\geq", r"\qquad")


def render(document: Document) -> dict[str, str | bytes]:
    environment = Environment(
        loader=PackageLoader("gradproof._report", "formats"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        maths=_maths,
        pieces=_pieces,
        prose=_prose,
        embedded=_embedded,
        kind=lambda block: type(block).__name__,
    )
    return {"index.html": environment.get_template("html.jinja").render(document=document)}


def _pieces(latex: str) -> Iterator[str]:
    """Browsers do not break MathML across lines, so cut it at the outer operators."""
    start = depth = 0
    previous = "="
    for token in _TOKEN.finditer(latex):
        if depth == 0 and token[0] in _BREAKS and previous not in _BREAKS:
            yield latex[start : token.start()]
            start = token.start()
        depth += (token[0] in _OPENING) - (token[0] in _CLOSING)
        previous = token[0].strip() or previous
    yield latex[start:]


def _maths(latex: str) -> Markup:
    return Markup(convert(latex))


def _prose(prose: Prose) -> Markup:
    return Markup().join(_maths(run) if is_maths else run for run, is_maths in spans(prose))


def _embedded(plot: Plot) -> str:
    return f"data:image/svg+xml;base64,{b64encode(picture(plot.figure, 'svg')).decode()}"
