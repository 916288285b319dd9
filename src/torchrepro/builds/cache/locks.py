"""Shared and exclusive locks that the kernel frees when their holder dies."""

import contextlib
import fcntl
import itertools
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from fasteners import ReaderWriterLock  # type: ignore[import-untyped]

from torchrepro.core.progress import Progress

Waiting = Callable[[], None]  # is called again and again during a wait, and gives up by raising
_QUIET_TRIES = 25  # half a second


@contextlib.contextmanager
def locked(path: Path, waiting: Waiting | None = None, *, shared: bool = False) -> Iterator[None]:
    """Hold the lock on a file. Without `waiting`, raise BlockingIOError if another has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a+b") as file:
        while True:
            try:
                fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if waiting is None:
                    raise
                waiting()
                time.sleep(0.02)
        yield


@contextlib.contextmanager
def turn(folder: Path, *, alone: bool, waiting: Waiting) -> Iterator[None]:
    """Everyone passes a turnstile, so that one who waits to run alone is not overtaken forever."""
    with contextlib.ExitStack() as held:
        with locked(folder / "turnstile", waiting):
            held.enter_context(locked(folder / "machine", waiting, shared=not alone))
        yield


def announcing(progress: Progress, what: str, check: Waiting = lambda: None) -> Waiting:
    """A `waiting` function that says once what the wait is for, unless it is over at once."""
    calls = itertools.count()

    def waiting() -> None:
        check()
        if next(calls) == _QUIET_TRIES:
            progress.say(f"Waiting for {what}.")

    return waiting


class Turns:
    """Lets the threads of one run work side by side, or one of them alone."""

    def __init__(self) -> None:
        self._lock = ReaderWriterLock()

    def take(self, *, alone: bool) -> Any:
        return self._lock.write_lock() if alone else self._lock.read_lock()
