"""The look of every figure, and its bytes in each file format."""

from __future__ import annotations

from io import BytesIO
from typing import Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, whose colours stay apart under the common kinds of colour blindness.
_PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")

# Without dates, versions and random ids, the same figure is the same file.
_METADATA = {
    "png": {"Software": None},
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
}


def new_axes(xlabel: str, ylabel: str) -> tuple[Figure, Axes]:
    """Made without pyplot, so that no window or global state is involved."""
    figure = Figure(figsize=(6.4, 4.0), layout="constrained")
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel)
    axes.set_prop_cycle(color=_PALETTE)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def picture(figure: Figure, kind: Literal["png", "svg", "pdf"]) -> bytes:
    stream = BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "gradproof"}):
        figure.savefig(stream, format=kind, dpi=120, metadata=_METADATA[kind])
    return stream.getvalue()
