"""What a page, which others will read, may show of notes that include private files."""

from __future__ import annotations

import os
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from gradproof._api.placed import NoteClaim
from gradproof._checking.result import Verdict
from gradproof._notes.documents import Document, Formula, Heading, read_document
from gradproof._notes.hints import Hint

_REPOSITORIES = (".git", ".hg", ".jj", ".svn")

Item = Formula | Hint | Heading


class Project:
    """The paths that the user named, with the folders and the repositories that they are in."""

    def __init__(self, paths: Sequence[str], hints: str | None = None) -> None:
        self._files = {_real(path) for path in (*paths, hints) if path}
        folders = {_real(path if os.path.isdir(path) else os.path.dirname(path)) for path in paths}
        self._folders = folders | set(map(_repository, folders))
        self.holds = cache(self._holds)

    def _holds(self, file: str) -> bool:
        """Links are followed. Hidden files, such as .env and .git/config, are private."""
        path = _real(file)
        inner = (path.relative_to(each) for each in self._folders if path.is_relative_to(each))
        return path in self._files or any(
            not any(part.startswith(".") for part in each.parts) for each in inner
        )


def public_part(document: Document, project: Project) -> Document:
    """It is read again without the private files, whose macros could carry words into any other."""
    if all(map(project.holds, document.sources)):
        return document
    if not project.holds(document.path):
        return Document(document.path, ())
    return read_document(document.path, is_allowed=project.holds)


def public_items(
    document: Document, public: Document, project: Project
) -> Iterator[tuple[Item, Item | None]]:
    """Each item with what may be shown of it, or with None."""
    twins = defaultdict[object, deque[Item]](deque)
    for item in public.items:
        twins[_identity(item)].append(item)
    for item in document.items:
        if isinstance(item, Hint):
            yield item, item if project.holds(item.place.file) else None
        else:
            same = twins[_identity(item)]
            yield item, same.popleft() if same else None


def bare(claim: NoteClaim) -> NoteClaim:
    """Without what its author wrote, which a diagnosis and a correction quote."""
    claim = replace(claim, latex="", hint="")
    if claim.verdict is Verdict.REFUTED:
        return replace(claim, reason="", correct=None, correct_latex=None)
    if claim.verdict is Verdict.SKIPPED:  # it may not be a formula at all
        return replace(claim, reason="", reading="", conditions=())
    return claim


def _identity(item: Item) -> object:
    """What is the same in two readings of one file."""
    if isinstance(item, Formula):
        return item.lines, item.source
    return item.line if isinstance(item, Heading) else item.place


def _real(path: str) -> Path:
    return Path(os.path.realpath(path))


def _repository(folder: Path) -> Path:
    """Or else the folder itself. A home that is kept in Git is no project."""
    home = _real(os.path.expanduser("~"))
    for each in (folder, *folder.parents):
        if home.is_relative_to(each):
            break
        if any(os.path.exists(each / name) for name in _REPOSITORIES):
            return each
    return folder
