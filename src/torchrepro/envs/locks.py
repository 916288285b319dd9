"""Shared and exclusive locks that the kernel frees when their holder dies."""

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path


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


def refuse() -> None:
    raise BlockingIOError
