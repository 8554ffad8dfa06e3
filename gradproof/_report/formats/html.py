"""One page that needs no network: MathML, with the style, the script and the figures embedded."""

from __future__ import annotations

import re
from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from gradproof._api.topic.blocks import Kind, Plot, Prose, plain, spans
from gradproof._report import mathml
from gradproof._report.document import NOTATION, Document, numbered
from gradproof._report.formats import Files
from gradproof._signatures import signed

PICTURES: Kind = "svg"

# A browser would start a line with the comma or full stop that follows a formula.
_PUNCTUATED = re.compile(r"<math(?:(?!</math>).)*</math>[,.:;?)]+")


def render(document: Document) -> Files:
    environment = Environment(
        loader=PackageLoader("gradproof._report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        nested=lambda latex: Markup(mathml.nested(latex)),
        plain=plain,
        prose=_prose,
        coloured=lambda code: Markup(highlight(code, PythonLexer(), HtmlFormatter(nowrap=True))),
        embedded=_embedded,
        kind=lambda block: type(block).__name__,
        numbered=numbered,
    )
    page = environment.get_template("page.jinja").render(document=document, notation=NOTATION)
    return {"index.html": signed(page, "<!-- ", " -->")}


def _prose(prose: Prose) -> Markup:
    html = "".join(
        mathml.in_text(run) if is_maths else escape(run) for run, is_maths in spans(prose)
    )
    return Markup(_PUNCTUATED.sub(r'<span class="punctuated">\g<0></span>', html))


def _embedded(plot: Plot) -> str:
    return f"data:image/svg+xml;base64,{b64encode(plot.picture(PICTURES)).decode()}"
