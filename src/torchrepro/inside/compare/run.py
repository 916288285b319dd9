"""The folder of one run of a job, which all its processes share."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any, Iterator

FOLDER = os.environ["TORCHREPRO_COMPARE"]
STOPPED = 75  # the exit status of a job that is ended early

# Taken now, since tests replace such functions with mocks.
_open, _write, _close, _dumps = os.open, os.write, os.close, json.dumps

with open(FOLDER + "/settings", encoding="utf-8") as _file:
    SETTINGS: dict[str, Any] = json.load(_file)


def append(name: str, entry: object) -> None:
    """Add a line to a file that other processes add to as well."""
    line = (_dumps(entry) + "\n").encode()
    with admitting_loss():
        descriptor = _open(f"{FOLDER}/{name}", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            if _write(descriptor, line) < len(line):
                raise OSError
        finally:
            _close(descriptor)


@contextlib.contextmanager
def admitting_loss() -> Iterator[None]:
    """A full disk must not change what the job does. Removing a file takes no room."""
    try:
        yield
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(FOLDER + "/intact")
