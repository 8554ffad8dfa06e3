"""The report: the built-in topics, or a chapter for each of the user's sheets and scripts."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from matplotlib.figure import Figure

from gradproof._api.topic.blocks import Chapter, Plot
from gradproof._errors import InputError
from gradproof._outputs import Outputs
from gradproof._read.sheet import ParsedSheet
from gradproof._report import formats
from gradproof._report.document import Document
from gradproof._report.formats import format_names
from gradproof._report.handout import Source, as_chosen, handout
from gradproof._report.parts import OPTIONAL_IN_TOPICS, Choice


@dataclass(frozen=True)
class Report:
    path: Path
    summary: str
    failures: tuple[str, ...]


def write_report(
    sources: Sequence[Source] = (),
    out: str | os.PathLike[str] = "reports",
    format: str = "html",
    progress: Callable[[str], None] = lambda title: None,
    topics: Sequence[str] = (),
    outputs: Outputs | None = None,
    choice: Choice | None = None,
) -> Report:
    """With no sources, the built-in `topics`, or all. `progress` is told of each stage."""
    outputs, choice = outputs or Outputs(), choice or Choice()
    if format not in format_names():
        raise InputError(f"unknown format {format}; use one of {', '.join(format_names())}")
    if sources and topics:
        raise InputError("give files or --topic, not both")
    if not any(isinstance(each, ParsedSheet) for each in sources):
        _refuse_what_needs_a_sheet(choice)
    _test_folder(out, format, outputs)
    pictures = _module(format).PICTURES
    if sources:
        document = handout(sources, progress, choice, pictures)
    else:
        from gradproof._report.topics import topics_document  # SymPy is slow to import

        document = topics_document(progress, topics, pictures)
    document = as_chosen(document, choice, progress)
    path = write_document(document, out, format, outputs)
    return Report(path, document.summary, document.failures)


def _refuse_what_needs_a_sheet(choice: Choice) -> None:
    if choice.of is not None or choice.wrt is not None:
        raise InputError("--of and --wrt are for sheets, and none was given")
    if fixed := sorted(choice.omitted - OPTIONAL_IN_TOPICS):
        cause = f"a topic can only be without {', '.join(sorted(OPTIONAL_IN_TOPICS))}"
        raise InputError(f"--without {fixed[0]} is for sheets; {cause}")


def write_document(
    document: Document, out: str | os.PathLike[str], format: str, outputs: Outputs | None = None
) -> Path:
    """The path of the main file."""
    files = _rendered(document, out, format)
    (outputs or Outputs()).write(files)
    return Path(list(files)[-1])


def _test_folder(out: str | os.PathLike[str], format: str, outputs: Outputs) -> None:
    """Before the work, a report with one blank figure shows which files a format writes."""
    if out in ("", "-") or (os.path.exists(out) and not os.path.isdir(out)):
        raise InputError(f"a report is written into a folder, and '{out}' is not one")
    blank = Document("", (Chapter("", (Plot("", Figure(figsize=(1, 1))),)),))
    for path in reversed(_rendered(blank, out, format)):
        outputs.test(path)


def _rendered(document: Document, out: str | os.PathLike[str], format: str) -> formats.Files:
    files = _module(format).render(document)
    return {str(Path(out, name)): content for name, content in files.items()}


def _module(format: str) -> ModuleType:
    return import_module(f"{formats.__name__}.{format}")
