"""A report on the user's own sheets and topic scripts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from gradproof._api import targets
from gradproof._api.topic.blocks import Chapter, Kind
from gradproof._errors import InputError
from gradproof._read.sheet import ParsedSheet
from gradproof._report import prose
from gradproof._report.document import Document
from gradproof._report.parts import Choice
from gradproof._report.sheets import sheet_chapter

Source = ParsedSheet | Path  # a path is that of a topic script

_TITLE = "Derivatives and claims"


def handout(
    sources: Sequence[Source],
    progress: Callable[[str], None],
    choice: Choice | None = None,
    pictures: Kind | None = None,
) -> Document:
    sheets = [each for each in sources if isinstance(each, ParsedSheet)]
    choices = iter(_for_each(sheets, choice or Choice(), progress))
    chapters: list[Chapter] = []
    for source in sources:
        if isinstance(source, ParsedSheet):
            chapters.append(sheet_chapter(source, next(choices), progress))
        else:
            from gradproof._report.topics import script_chapter  # SymPy is slow to import

            chapters.append(script_chapter(source, progress, pictures))
    return Document(_TITLE if chapters[1:] else chapters[0].title, tuple(chapters), is_handout=True)


def as_chosen(document: Document, choice: Choice, warn: Callable[[str], None]) -> Document:
    if choice.title is not None:
        title = prose.sentence(choice.title, lambda cause: warn(f"warning: {cause}"))
        document = replace(document, title=title)
    return document.without(choice.omitted)


def _for_each(
    sheets: Sequence[ParsedSheet], choice: Choice, warn: Callable[[str], None]
) -> list[Choice]:
    """`of` and `wrt` are for the sheets that have those names, and one must."""
    errors = [_error(sheet, choice) for sheet in sheets]
    if errors and errors[0] and all(errors):
        raise errors[0]
    for error in filter(None, errors):
        warn(f"warning: {error.cause}; this sheet is shown without --of and --wrt")
    return [replace(choice, of=None, wrt=None) if error else choice for error in errors]


def _error(sheet: ParsedSheet, choice: Choice) -> InputError | None:
    try:
        if choice.of is not None or choice.wrt is not None:
            f = targets.formula(sheet, choice.of)
            for name in targets.names(choice.wrt or ""):
                targets.variable(sheet, f, name)
    except InputError as error:
        return error
    return None
