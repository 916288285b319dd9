"""The time that counts towards a timeout, so that a busy machine does not look like a hang."""

import os
from collections.abc import Iterable

from torchrepro.process import linux

MOST_EXCUSED = 30  # seconds; a process stuck in a driver waits forever, and that is a hang
_MOST_EXCUSED_TIMEOUTS = 5
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


class Clock:
    """`seconds` is the time that has counted so far."""

    def __init__(self, timeout: float) -> None:
        self.seconds = 0.0
        self._allowance = self._excusable = min(MOST_EXCUSED, _MOST_EXCUSED_TIMEOUTS * timeout)
        self._since_survey = 0.0
        self._cpu_ticks: dict[int, int] = {}

    def renew(self) -> None:
        """Give the whole allowance for waiting again, as each test of a suite gets."""
        self._excusable = self._allowance

    def advance(self, seconds: float) -> None:
        self.seconds += seconds
        self._since_survey += seconds

    def excuse_waiting(self, pids: Iterable[int]) -> None:
        """Take back the time since the last call in which they wanted a core or the disk.

        A deadlock sleeps and a spin gets its core, so the time of both still counts.
        """
        before, self._cpu_ticks = self._cpu_ticks, {}
        has_work = False
        for pid in pids:
            for tid in linux.threads_of(pid):
                if fields := linux.stat_of(pid, tid):
                    has_work |= fields[0] in "RD"
                    self._cpu_ticks[tid] = int(fields[11]) + int(fields[12])
        used = sum(max(0, ticks - before.get(tid, 0)) for tid, ticks in self._cpu_ticks.items())
        if has_work:
            waited = max(0, self._since_survey - used / _TICKS_PER_SECOND)
            excused = min(waited, self._excusable)
            self.seconds -= excused
            self._excusable -= excused
        self._since_survey = 0
