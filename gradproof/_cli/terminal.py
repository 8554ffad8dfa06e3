"""Writing to a terminal or a pipe, and ending with the right status."""

from __future__ import annotations

import codecs
import io
import os
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from enum import IntEnum
from typing import TYPE_CHECKING, ClassVar, Self, TextIO

import typer

from gradproof import _progress
from gradproof._errors import InputError

if TYPE_CHECKING:
    from rich.progress import Progress

_COLOURS = {"proved": "green", "refuted": "red", "tested": "yellow", "skipped": "yellow"}
_PATIENCE = 1  # seconds before progress is shown
_ASCII = {"⊗": "(x)", "ᵀ": ".T", "−": "-", "≥": ">=", "≤": "<="}


class Status(IntEnum):
    OK = 0
    REFUTED = 1
    BAD_INPUT = 2
    INTERNAL_ERROR = 3
    INTERRUPTED = 130  # a shell's numbers for SIGINT and SIGPIPE
    CLOSED_PIPE = 141


def prepare() -> None:
    """Make signals, closed streams and characters that the terminal lacks harmless."""
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, _end)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed, as by >&-
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    codecs.register_error("gradproof", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="gradproof")


def _end(number: int, frame: object) -> None:
    """As an exception, so that workers are stopped and drafts removed on its way out."""
    signal.signal(number, signal.SIG_IGN)
    raise SystemExit(128 + number)


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    missing = error.object[error.start : error.end]
    return "".join(_ASCII.get(char, ascii(char)[1:-1]) for char in missing), error.end


def printable(text: str) -> str:
    """Users' text, without the control characters that would steer a terminal."""
    return "".join(char if char.isprintable() or char == "\n" else "?" for char in text)


def say(text: str, stream: TextIO | None = None) -> None:
    write(printable(text), stream)


def write(line: str, stream: TextIO | None = None) -> None:
    ProgressBar.erase()
    print(line, file=stream or sys.stdout, flush=True)


def warn(text: str) -> None:
    say(text, sys.stderr)


def emit(source: str) -> None:
    """A file's content, which is UTF-8 whatever the terminal is."""
    if not hasattr(sys.stdout, "buffer"):  # a caller collects the text itself
        sys.stdout.write(source)
        return
    sys.stdout.flush()
    sys.stdout.buffer.write(source.encode())
    sys.stdout.buffer.flush()


@contextmanager
def progress() -> Iterator[None]:
    """On a terminal, work that takes long keeps one line of standard error up to date."""
    start, width = time.monotonic(), 0

    def show(stage: str) -> None:
        nonlocal width
        if (seconds := time.monotonic() - start) >= _PATIENCE:
            line = printable(f"{seconds:.0f} s, {stage}")[: shutil.get_terminal_size().columns - 1]
            print(f"\r{line:{width}}", end="", file=sys.stderr, flush=True)
            width = len(line)

    try:
        with _progress.listening(show) if sys.stderr.isatty() else nullcontext():
            yield
    finally:
        if width:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)


class ProgressBar:
    """On a terminal, a bar on standard error for work that takes long. Output erases it."""

    _visible: ClassVar[Progress | None] = None

    def __init__(self, total: int) -> None:
        self._bar = _rich_bar(total) if sys.stderr.isatty() else None
        self._start = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.erase()

    def show(self, done: int, text: str) -> None:
        if self._bar and time.monotonic() - self._start >= _PATIENCE:
            self._bar.update(self._bar.task_ids[0], completed=done, description=text)
            ProgressBar._visible = self._bar
            self._bar.start()

    @classmethod
    def erase(cls) -> None:
        if cls._visible:
            cls._visible.stop()
            cls._visible = None


def _rich_bar(total: int) -> Progress | None:
    from rich import progress as rich
    from rich.console import Console

    if not (console := Console(file=sys.stderr)).is_interactive:
        return None
    columns = rich.BarColumn(), rich.TaskProgressColumn(), "{task.description}"
    bar = rich.Progress(
        "Checking",
        *columns,
        rich.TimeElapsedColumn(),
        console=console,
        refresh_per_second=4,
        transient=True,
        redirect_stdout=False,  # it would send our output to standard error
        redirect_stderr=False,
    )
    bar.add_task("", total=total or None)
    return bar


def coloured(verdict: str) -> str:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    if plain or not sys.stdout.isatty():
        return verdict
    return typer.style(verdict, fg=_COLOURS[verdict], bold=True)


def failure(error: Exception, place: str = "gradproof") -> tuple[str, Status]:
    """The message for an error, and the status that it ends the command with."""
    if isinstance(error, InputError):
        return str(error) if error.place else f"error: {error}", Status.BAD_INPUT
    if isinstance(error, OSError):
        return f"error: {error}", Status.BAD_INPUT
    cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
    return f"{place}: internal error, please report it: {cause}", Status.INTERNAL_ERROR


@contextmanager
def guarded() -> Iterator[None]:
    """Ends a command that fails with a message and a status, never a traceback.

    This is inside the command because Typer would give some of these the status of a refutation.
    """
    try:
        yield
    except typer.Exit:
        raise
    except KeyboardInterrupt:
        raise typer.Exit(Status.INTERRUPTED) from None
    except BrokenPipeError:
        # Python flushes once more on exit, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(Status.CLOSED_PIPE) from None
    except Exception as error:
        message, status = failure(error)
        warn(message)
        raise typer.Exit(status) from None
