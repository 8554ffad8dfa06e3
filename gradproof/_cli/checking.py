"""The work of `gradproof check`. What only notes need is imported when there are some."""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, redirect_stdout
from typing import TYPE_CHECKING

from gradproof._api.placed import Finding, NoteFault, Notice
from gradproof._cli import inputs, terminal
from gradproof._cli.jobs import Event, Failure, Job, NotesJob, SheetJob, events
from gradproof._cli.listings import Listing
from gradproof._cli.skips import counted
from gradproof._cli.terminal import Status
from gradproof._errors import InputError
from gradproof._files import is_sheet, notes_format
from gradproof._outputs import Outputs, descriptor

if TYPE_CHECKING:
    from gradproof._api.notes import CheckedNotes
    from gradproof._notes.documents import Document


def check_paths(
    paths: Sequence[str],
    listing: Listing,
    *,
    hints: str | None,
    html: str | None,
    force: bool,
    workers: int | None,
) -> Status:
    run = _Run(listing, paths)
    files = run.files()
    notes = [file for file in files if notes_format(file)]
    if not notes and not listing.errors and (hints or html):
        raise InputError(f"{'--hints' if hints else '--html'} is for notes, and none were given")
    # A page that goes to standard output has it to itself.
    with redirect_stdout(sys.stderr if html and descriptor(html) == 1 else sys.stdout):
        documents = run.documents(notes, hints) if notes else {}
        sources = [file for document in documents.values() for file in document.sources]
        outputs = Outputs([*files, *sources, *filter(None, [hints])], force, terminal.warn)
        if html is not None:
            _test_page(html, outputs)
        jobs = [
            NotesJob(documents[file]) if file in documents else SheetJob(file)
            for file in files
            if file in documents or not notes_format(file)
        ]
        run.check(jobs, workers, typeset=bool(html))
        if html and run.notes:
            with run.surviving(html):
                outputs.write({html: run.page(hints)})
        if is_empty := listing.strict and not (listing.claims or listing.errors):
            listing.error("error: nothing was checked, and --strict needs a claim", None)
        listing.finish()
    failed = is_empty or any(map(listing.fails, listing.claims))
    return max(run.status, Status.REFUTED if failed else Status.OK)


def _test_page(path: str, outputs: Outputs) -> None:
    """With `--html *.md`, the shell makes the first of the notes the name of the page."""
    if (notes_format(path) or is_sheet(path)) and os.path.exists(os.path.realpath(path)):
        raise InputError(
            f"{path}: --html takes the page to write, and this is something to check; "
            "choose another name, as in --html checked.html"
        )
    outputs.test(path)


class _Run:
    def __init__(self, listing: Listing, paths: Sequence[str]) -> None:
        self.notes: list[CheckedNotes] = []
        self.status = Status.OK
        self._listing = listing
        self._paths = paths
        self._found: list[Finding] = []  # in the document that is being listed
        self._is_cut_short = False

    def files(self) -> list[str]:
        """Each once, with the folders opened."""
        found: dict[str, str] = {}
        for path in self._paths:
            with self.surviving(path):
                is_folder = path != "-" and os.path.isdir(path)
                for file in inputs.files_in(path) if is_folder else [path]:
                    found.setdefault(os.path.realpath(file), file)
        return list(found.values())

    def documents(self, files: Sequence[str], hints: str | None) -> dict[str, Document]:
        from gradproof._notes.documents import outermost, read_document, read_hint_file, with_hints

        placed = read_hint_file(hints) if hints is not None else []
        read, hinted = [], {}
        for file in files:
            with self.surviving(file):
                read.append(read_document(file))
        documents = outermost(read)
        unnamed = [each.hint for each in placed if each.first and not each.file]
        if unnamed and len(documents) > 1:
            raise unnamed[0].error("with several documents, name one, as in `notes.md:12: skip`")
        for document in documents:
            with self.surviving(document.path):
                hinted[document.path] = with_hints(document, placed)
        return hinted

    def check(self, jobs: Sequence[Job], workers: int | None, typeset: bool) -> None:
        """Lists one file at a time, as it is checked. What others find meanwhile has to wait."""
        waiting = [deque[Event | None]() for _ in jobs]
        done = [0] * len(jobs)
        listed = finished = 0
        with (
            terminal.ProgressBar(sum(job.size for job in jobs)) as bar,
            closing(events(jobs, workers, typeset)) as arrivals,
        ):
            for number, event in arrivals:
                waiting[number].append(event)
                while listed < len(jobs) and waiting[listed]:
                    if (first := waiting[listed].popleft()) is None:
                        self._end(jobs[listed])
                        listed += 1
                    else:
                        self._list(first)
                job = jobs[number]
                done[number] = job.size if event is None else job.done_after(event, done[number])
                finished += event is None
                bar.show(sum(done), f"{finished}/{len(jobs)} files" if len(jobs) > 1 else "")

    def _list(self, event: Event) -> None:
        if isinstance(event, Failure):
            self._fail(event)
            self._is_cut_short |= event.is_final
        elif isinstance(event, Finding):
            assert not isinstance(event.what, NoteFault)
            self._listing.show(event.what)
            self._found.append(event)  # the listing keeps them once they are in order
        else:
            self._listing.add(event)

    def _end(self, job: Job) -> None:
        if isinstance(job, NotesJob):
            from gradproof._api.notes import CheckedNotes

            checked = CheckedNotes(job.document, self._found)
            self._listing.has_notes = True
            self._listing.keep(*checked.claims, *checked.remarks, *checked.notices)
            if not self._is_cut_short:  # or a page would say that the rest makes no claim
                self.notes.append(checked)
                count = len(job.document.formulas)
                if job.path in self._paths and count and not checked.claims:
                    message = f"no claim was found in its {counted(count, 'formula')}"
                    self._listing.add(Notice(job.path, 1, message))
        self._found, self._is_cut_short = [], False

    def _fail(self, failure: Failure) -> None:
        self._listing.error(failure.message, failure.place)
        self.status = max(self.status, failure.status)

    def page(self, hints: str | None) -> str:
        from gradproof._report.annotated import annotated_page
        from gradproof._report.annotated.privacy import Project

        paths = [path for path in self._paths if path != "-"]
        return annotated_page(self.notes, Project(paths, hints))

    @contextmanager
    def surviving(self, place: str) -> Iterator[None]:
        """An error in one file must not hide the verdicts of the others."""
        try:
            yield
        except OSError:
            raise  # the output is gone; a file that cannot be read raises InputError
        except Exception as error:
            self._fail(Failure.of(error, place))
