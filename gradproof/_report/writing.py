"""The report: the built-in topics, or a chapter for each of the user's sheets."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from gradproof._errors import InputError
from gradproof._files import write_atomically
from gradproof._read.sheet import ParsedSheet
from gradproof._report import formats
from gradproof._report.document import Document
from gradproof._report.formats import format_names
from gradproof._report.sheets import sheets_document
from gradproof._report.topics import topics_document


@dataclass(frozen=True)
class Report:
    path: Path
    summary: str
    failures: tuple[str, ...]


def write_report(
    sheets: Sequence[ParsedSheet] = (),
    out: str | os.PathLike[str] = "reports",
    format: str = "html",
    progress: Callable[[str], None] = lambda title: None,
    topics: Sequence[str] = (),
) -> Report:
    """With no sheets, the built-in `topics`, or all. `progress` is told of each stage."""
    if format not in format_names():
        raise InputError(f"unknown format {format}; use one of {', '.join(format_names())}")
    if sheets and topics:
        raise InputError("give sheets or --topic, not both")
    if sheets:
        document = sheets_document(sheets, progress)
    else:
        document = topics_document(progress, topics, _module(format).PICTURES)
    return Report(write_document(document, out, format), document.summary, document.failures)


def write_document(document: Document, out: str | os.PathLike[str], format: str) -> Path:
    """The path of the main file."""
    files = _module(format).render(document)
    for name, content in files.items():
        write_atomically(Path(out, name), content)
    return Path(out, list(files)[-1])


def _module(format: str) -> ModuleType:
    return import_module(f"{formats.__name__}.{format}")
