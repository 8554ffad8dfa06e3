"""The look of every figure, and its bytes in each file format."""

from __future__ import annotations

import math
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from gradproof._api.topic.blocks import Kind

# Okabe and Ito's palette, whose colours stay apart under the common kinds of colour blindness.
_PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
_WIDTH = 6.4  # inches
_LEGEND_WIDTH, _KEY_WIDTH = 80, 6  # in characters
_LEGEND: dict[str, Any] = {
    "loc": "outside upper center",
    "frameon": False,
    "columnspacing": 1.2,
    "handletextpad": 0.4,
}

# Without dates, versions and random ids, the same figure is the same file.
_METADATA = {
    "png": {"Software": None},
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
}


def new_figure(xlabel: str, ylabel: str, titles: Sequence[str] = ("",)) -> Figure:
    """Made without pyplot, so that no window or global state is involved."""
    columns = len(titles) if len(titles) <= 3 else 2
    rows = math.ceil(len(titles) / columns)
    height = 3.9 if len(titles) == 1 else 1.4 + 2.2 * rows - 0.5 * (columns > 2)
    figure = Figure(figsize=(_WIDTH, height), layout="compressed")
    for position, title in enumerate(titles):
        first = figure.axes[0] if position else None
        axes = figure.add_subplot(rows, columns, position + 1, sharex=first, sharey=first)
        axes.set(xlabel=xlabel, ylabel=ylabel)
        axes.set_title(title, fontsize="medium")
        axes.set_prop_cycle(color=_PALETTE)
        axes.spines[["top", "right"]].set_visible(False)
        axes.label_outer()
    return figure


def picture(figure: Figure, kind: Kind) -> bytes:
    if not figure.legends:
        _add_legend(figure)
    stream = BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "gradproof"}):
        figure.savefig(stream, format=kind, dpi=110, bbox_inches="tight", metadata=_METADATA[kind])
    return stream.getvalue()


def _add_legend(figure: Figure) -> None:
    """Above the panels, where it hides nothing, with each label once."""
    keys: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        keys.update(zip(labels, handles, strict=True))
    if keys:
        rows = math.ceil(sum(_KEY_WIDTH + len(label) for label in keys) / _LEGEND_WIDTH)
        columns = math.ceil(len(keys) / rows)
        figure.legend(keys.values(), keys, ncols=columns, **_LEGEND)
