"""How often each function was called from each line, and for how long."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import time
from typing import Any, Iterator

from . import run, sites

_SUMS = ("calls", "seconds", "raised")
_now = time.time  # tests replace it with mocks


def short_hash(value: object) -> str:
    return hashlib.sha1(ascii(value).encode()).hexdigest()[:12]


class Place:
    """One function, called from one line. Its id is the same in every build."""

    def __init__(self, function: str, lines: list[sites.Line], kind: str) -> None:
        self.id = short_hash((function.rpartition(".")[2], [line[:2] for line in lines]))
        self.function, self.lines, self.kind = function, lines, kind
        self.first = _now()
        self.clear()

    def clear(self) -> None:
        self.calls = self.raised = 0
        self.seconds = 0.0
        self.distinct: dict[str, int] = {}  # the calls of each variant
        self.unfit: dict[str, str] = {}  # why a variant has no sample
        self.differentiated: dict[str, bool] = {}  # the variants that a gradient came through


class Tally:
    """All processes add to one file, so that its size does not follow their number."""

    def __init__(self) -> None:
        self.places: dict[object, Place] = {}
        self.due = _now() + 1
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        for place in list(self.places.values()):
            place.clear()

    def write(self) -> None:
        began = _now()
        self.due = began + 1  # so that other threads do not queue up behind this one
        with run.admitting_loss(), _alone():
            with open(run.FOLDER + "/tally", encoding="utf-8") as file:
                whole = json.load(file)
            for place in list(self.places.values()):
                counts = dict(vars(place))
                place.clear()
                _add(whole, counts)
            with open(run.FOLDER + "/tally.new", "w", encoding="utf-8") as file:
                file.write(json.dumps(whole))
            os.replace(run.FOLDER + "/tally.new", run.FOLDER + "/tally")
        self.due = _now() + max(1, 30 * (_now() - began))


@contextlib.contextmanager
def _alone() -> Iterator[None]:
    with open(run.FOLDER + "/tally.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # a fork may have the file open too


def _add(whole: dict[str, Any], counts: dict[str, Any]) -> None:
    entry = whole.setdefault(counts["id"], counts)
    if entry is counts:
        return
    for name in _SUMS:
        entry[name] += counts[name]
    for variant, calls in list(counts["distinct"].items()):
        entry["distinct"][variant] = entry["distinct"].get(variant, 0) + calls
    entry["unfit"].update(counts["unfit"])
    entry["differentiated"].update(counts["differentiated"])
