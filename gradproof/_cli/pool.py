"""Iterating in other processes.

The usual pools return a result only when it is whole, and lose every task when one worker dies.
"""

from __future__ import annotations

import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from gradproof import _workers

T = TypeVar("T")


@dataclass(frozen=True)
class Crash:
    """It takes the place of the rest of a job's items."""

    cause: str


def streamed(
    jobs: Iterable[tuple[int, Iterable[T]]], workers: int, prepare: Callable[[], None]
) -> Generator[tuple[int, T | Crash | None], None, None]:
    """Each item as it arrives, with the number of its job. None follows a job's last item.

    Jobs start in the order given. Each worker calls `prepare` first. Closing this stops them all.
    """
    waiting = deque(jobs)
    processes: dict[Any, BaseProcess] = {}  # by our end of the pipe to each
    busy: dict[Any, int] = {}
    try:
        while waiting or busy:
            while len(processes) < min(workers, len(waiting) + len(busy)):
                _start(processes, prepare)
            for pipe in processes:
                if waiting and pipe not in busy:
                    busy[pipe], job = waiting.popleft()
                    with suppress(OSError):  # a worker's death shows when we read from it
                        pipe.send(job)
            ready: list[Any] = wait(list(busy))
            for pipe in ready:
                try:
                    item = pipe.recv()
                except (EOFError, OSError):
                    yield busy[pipe], _crash(processes.pop(pipe))
                    item = None
                yield busy.pop(pipe) if item is None else busy[pipe], item
    finally:
        for process in processes.values():
            process.kill()
        for process in processes.values():
            process.join()


def _start(processes: dict[Any, BaseProcess], prepare: Callable[[], None]) -> None:
    context = multiprocessing.get_context("spawn")  # a fork is unsafe once there are threads
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, os.getpid(), prepare), daemon=True)
    with _workers.starting(), theirs:
        process.start()
        processes[ours] = process


def _crash(process: BaseProcess) -> Crash:
    process.join()
    code = process.exitcode or 0
    ending = f"was killed by signal {-code}" if code < 0 else f"ended with status {code}"
    return Crash(f"the process that checked it {ending}")


def _serve(pipe: Connection, parent: int, prepare: Callable[[], None]) -> None:
    _workers.end_with(parent)
    prepare()
    with suppress(EOFError, OSError):  # the parent is gone
        while True:
            try:
                for item in pipe.recv():
                    pipe.send(item)
            except Exception as error:
                pipe.send(Crash(f"{type(error).__name__}: {error}"))
            pipe.send(None)
