"""The check of one file, as a job that this process or a worker can iterate over."""

from __future__ import annotations

import gc
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from gradproof._api.placed import Finding, NoteClaim, NoteFault, Notice
from gradproof._api.verdicts import CheckedClaim, check_assertion
from gradproof._cli import inputs, terminal
from gradproof._cli.terminal import Status
from gradproof._errors import InputError, InternalError, Place
from gradproof._printing.phrases import Phrase, joined, maths
from gradproof._read.sheet import read_sheet

if TYPE_CHECKING:
    from gradproof._notes.documents import Document

_RELATION = re.compile(r"[=<>]|\\[lg]e(?!ft)")
_WORTH_A_WORKER = 60  # relations, which take about as long as starting one
_MOST_WORKERS = 8  # by default, since each has its own caches


@dataclass(frozen=True)
class Failure:
    """An error as it is reported. An exception might not survive pickling."""

    message: str
    status: Status
    place: Place | None
    is_final: bool = False  # the rest of its file was not checked

    @classmethod
    def of(cls, error: Exception, where: str, is_final: bool = False) -> Failure:
        place = error.place if isinstance(error, InputError) else None
        return cls(*terminal.failure(error, where), place, is_final)


Event = CheckedClaim | Notice | Finding | Failure


class Job:
    """`size` estimates the work, as a number of relations."""

    path: str
    size: int

    def __iter__(self) -> Iterator[Event]:
        """An error in one file must not hide the verdicts of the others."""
        try:
            yield from self._events()
        except Exception as error:
            yield Failure.of(error, self.path, is_final=True)

    def _events(self) -> Iterator[Event]:
        raise NotImplementedError

    def done_after(self, event: Event, done: int) -> int:
        """How much of `size` is done, if `done` was before this event."""
        return min(done + 1, self.size)


class SheetJob(Job):
    def __init__(self, path: str) -> None:
        """It is read at once, since a worker has neither our standard input nor our pipes."""
        self.path, self.size = path, 0
        self._source: tuple[str, str] | Failure
        try:
            self._source = inputs.read_source(path)
            self.size = self._source[0].count("assert")
        except Exception as error:
            self._source = Failure.of(error, path, is_final=True)

    def _events(self) -> Iterator[Event]:
        if isinstance(self._source, Failure):
            yield self._source
            return
        sheet = read_sheet(*self._source, tolerant=True)
        yield from (Failure.of(error, sheet.file) for error in sheet.bad_claims)
        if not sheet.assertions and not sheet.bad_claims:
            yield Notice(sheet.file, 1, "this sheet makes no claims; a claim starts with assert")
        for assertion in sheet.assertions:
            try:
                yield check_assertion(sheet, assertion)
            except Exception as error:
                yield Failure.of(error, f"{sheet.file}:{assertion.line}")


class NotesJob(Job):
    def __init__(self, document: Document) -> None:
        self.document = document
        counts = (len(_RELATION.findall(getattr(item, "latex", ""))) for item in document.items)
        self._before = list(accumulate(counts, initial=0))  # the relations before each item
        self.path, self.size = document.path, self._before[-1]

    def _events(self) -> Iterator[Event]:
        from gradproof._api.notes import findings_of

        for finding in findings_of(self.document):
            if isinstance(fault := finding.what, NoteFault):
                yield Failure.of(fault.error, f"{fault.file}:{fault.line}")
            else:
                yield finding

    def done_after(self, event: Event, done: int) -> int:
        if isinstance(event, Finding) and isinstance(event.what, NoteClaim):
            return max(done, self._before[event.item])
        return done


def events(
    jobs: Sequence[Job], workers: int | None, typeset: bool
) -> Generator[tuple[int, Event | None], None, None]:
    """Each event as it happens, with the number of its job. None follows a job's last one.

    With `typeset`, the sentences of a claim keep their formulas, for a page.
    """
    workers = min(workers or _worthwhile_workers(jobs), len(jobs))
    if workers <= 1:
        for number, job in enumerate(jobs):
            yield from ((number, event) for event in job)
            yield number, None
        return
    from gradproof._cli.pool import Crash, streamed

    # In the order of the output, but for a file so long that it must not be left to the end.
    long = sum(job.size for job in jobs) / workers / 2
    queue = sorted(enumerate(jobs), key=lambda each: each[1].size < long)
    prepare = partial(_prepare_worker, gc.get_threshold(), typeset)
    with closing(streamed(queue, workers, prepare)) as arrivals:
        for number, event in arrivals:
            if isinstance(event, Crash):
                yield number, Failure.of(InternalError(event.cause), jobs[number].path, True)
            else:
                yield number, event


def _worthwhile_workers(jobs: Sequence[Job]) -> int:
    """The longest file takes its time in any case, so only the others can repay a worker."""
    others = sum(sorted(job.size for job in jobs)[:-1])
    if others < _WORTH_A_WORKER:
        return 1
    from joblib import cpu_count  # it heeds the limits of a container

    return int(min(1 + others // _WORTH_A_WORKER, cpu_count(), _MOST_WORKERS))


def _prepare_worker(thresholds: tuple[int, int, int], typeset: bool) -> None:
    from multiprocessing.reduction import ForkingPickler

    gc.set_threshold(*thresholds)
    if typeset:
        ForkingPickler.register(Phrase, _with_formulas)


def _with_formulas(words: Phrase) -> tuple[Any, ...]:
    """By itself, a phrase is pickled as plain text."""
    return _phrase, ([(part.text, part.latex and part.latex()) for part in words.pieces],)


def _phrase(parts: Sequence[tuple[str, str | None]]) -> Phrase:
    made = (text if latex is None else maths(text, partial(str, latex)) for text, latex in parts)
    return joined("", made)
