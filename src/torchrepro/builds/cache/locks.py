"""Shared and exclusive locks that the kernel frees when their holder dies."""

import contextlib
import fcntl
import itertools
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from torchrepro.core.progress import Progress

_QUIET_TRIES = 25  # half a second


@contextlib.contextmanager
def locked(path: Path, *, shared: bool, waiting: Callable[[], None]) -> Iterator[None]:
    """`waiting` is called again and again meanwhile, and gives up by raising."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        while True:
            try:
                fcntl.flock(
                    descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB
                )
                break
            except BlockingIOError:
                waiting()
                time.sleep(0.02)
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def turn(folder: Path, *, alone: bool, waiting: Callable[[], None]) -> Iterator[None]:
    """Everyone passes a turnstile, so that one who waits to run alone is not overtaken forever."""
    with contextlib.ExitStack() as held:
        with locked(folder / "turnstile", shared=False, waiting=waiting):
            held.enter_context(locked(folder / "machine", shared=not alone, waiting=waiting))
        yield


def announcing(
    progress: Progress, what: str, check: Callable[[], None] = lambda: None
) -> Callable[[], None]:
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
        self._turnstile = threading.Lock()
        self._changed = threading.Condition()
        self._working = 0

    @contextlib.contextmanager
    def take(self, *, alone: bool) -> Iterator[None]:
        if alone:
            with self._turnstile:
                with self._changed:
                    self._changed.wait_for(lambda: not self._working)
                yield
            return
        with self._turnstile, self._changed:
            self._working += 1
        try:
            yield
        finally:
            with self._changed:
                self._working -= 1
                self._changed.notify_all()


def refuse() -> None:
    raise BlockingIOError
