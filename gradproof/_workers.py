"""Worker processes that end with the command, however it ends."""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def starting() -> Iterator[None]:
    """Workers that start now stay deaf to Ctrl-C. They print no traceback, and we stop them.

    Termination waits, since a pool that is only half started cannot be stopped in good order.
    """
    received: list[int] = []
    on_termination = signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
        signal.signal(signal.SIGTERM, on_termination)
        if received:
            signal.raise_signal(signal.SIGTERM)


def end_with(parent: int) -> None:
    """A parent that is killed outright cannot stop its workers, so each one watches for that."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
