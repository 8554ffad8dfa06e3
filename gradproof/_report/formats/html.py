"""One page that needs no network and no script: MathML, with the figures embedded."""

from __future__ import annotations

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gradproof._api.topic.blocks import Plot, Prose, spans
from gradproof._api.topic.figures import picture
from gradproof._report import mathml
from gradproof._report.document import Document


def render(document: Document) -> dict[str, str | bytes]:
    environment = Environment(
        loader=PackageLoader("gradproof._report", "formats"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        displayed=lambda latex: Markup(mathml.displayed(latex)),
        prose=_prose,
        embedded=_embedded,
        kind=lambda block: type(block).__name__,
    )
    return {"index.html": environment.get_template("html.jinja").render(document=document)}


def _prose(prose: Prose) -> Markup:
    runs = spans(prose)
    return Markup().join(Markup(mathml.inline(run)) if is_maths else run for run, is_maths in runs)


def _embedded(plot: Plot) -> str:
    return f"data:image/svg+xml;base64,{b64encode(picture(plot.figure, 'svg')).decode()}"
