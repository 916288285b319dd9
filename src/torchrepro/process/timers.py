"""When a script, or each running test of a suite, has had its time."""

import os
import re
import stat
from collections.abc import Collection
from dataclasses import dataclass
from math import inf

from torchrepro.process import linux
from torchrepro.process.steps import Steps

_COMPILER = re.compile(
    r"cc1(plus)?|lto1|clang(\+\+)?(-\d+)?|(\S+-)?(ld|as)(\.\w+)?|cicc|ptxas|cudafe\+\+|rustc"
)


@dataclass
class Timer:
    """Its times are those of the attempt's clock."""

    owner: int  # the process that runs the script or the test
    step: int  # changes when the owner moves on
    began: float
    last_progress: float
    cut_off: float = inf  # set by a crash, after which the outcome is settled
    written: int = 0


class Timers:
    """One timer for each test that is running, or else one for the whole tree."""

    def __init__(self, main: int, steps: Steps, timeout: float, cap: float | None) -> None:
        """With a `cap`, the timeout counts from the last sign of progress, up to that long."""
        self._main = main
        self._steps = steps
        self._timeout = timeout
        self._cap = cap
        self._timers: dict[int, Timer] = {}

    def follow(self, now: float) -> bool:
        """Time each open step, or the whole tree while none is open. True if one is new."""
        current = {runner: step.index for runner, step in self._steps.open.items()}
        current = current or {self._main: -1 - len(self._steps.all)}
        known = {(timer.owner, timer.step): timer for timer in self._timers.values()}
        self._timers = {
            owner: known.get((owner, step)) or Timer(owner, step, now, now)
            for owner, step in current.items()
        }
        return not known.keys() >= current.items()

    @property
    def oldest(self) -> Timer:
        return min(self._timers.values(), key=lambda timer: timer.began)

    def of(self, pid: int) -> Timer | None:
        """The timer that this process works under. xdist's controller has none during a test."""
        owner = self._steps.runner_of(pid) if self._steps.open else self._main
        return self._timers.get(owner or 0)

    def expired(self, now: float) -> Timer | None:
        for timer in filter(self._is_current, self._timers.values()):
            end = min(timer.last_progress + self._timeout, timer.began + (self._cap or inf))
            if now >= min(end, timer.cut_off):
                return timer
        return None

    def _is_current(self, timer: Timer) -> bool:
        step = self._steps.open.get(timer.owner)
        return timer.step == (step.index if step else -1 - len(self._steps.all))

    def is_stuck(self, timer: Timer, now: float) -> bool:
        return now >= timer.last_progress + self._timeout

    def look_for_progress(self, now: float, pids: Collection[int], logged: int) -> None:
        """Progress is new output, also into a file as when pytest captures it, or a compiler."""
        for timer in self._timers.values() if self._cap else ():
            own = [pid for pid in pids if self.of(pid) is timer]
            written = sum(map(_written_to_files, own)) + (
                logged if timer.owner == self._main else 0
            )
            if written > timer.written or any(map(_is_compiling, own)):
                timer.last_progress = now
            timer.written = written


def _written_to_files(pid: int) -> int:
    try:
        streams = [os.stat(f"/proc/{pid}/fd/{number}") for number in (1, 2)]
    except OSError:
        return 0
    return sum(stream.st_size for stream in streams if stat.S_ISREG(stream.st_mode))


def _is_compiling(pid: int) -> bool:
    name, _, fields = linux.read_proc(pid, "stat").partition("(")[2].rpartition(") ")
    return bool(_COMPILER.fullmatch(name)) and fields[:1] in ("R", "D")
