"""The time and memory of a job, with its start-up apart. This needs no torch."""

from __future__ import annotations

import os
import threading
import time
from typing import Any, Iterable, NamedTuple, Sequence

_WAITER = 0.2  # a process with less than this share of the busiest one's CPU time only waits
_now, _cpu_time = time.time, time.process_time  # tests replace these with mocks


def memory(name: str = "VmRSS") -> int:
    """Give one of the kernel's figures for this process, in bytes."""
    descriptor = os.open("/proc/self/status", os.O_RDONLY)
    try:
        return int(os.read(descriptor, 8192).split(name.encode() + b":")[1].split()[0]) * 1024
    finally:
        os.close(descriptor)


class _Mark(NamedTuple):
    moment: float
    spans: int
    cpu: float  # this and the next leave out the start-up so far
    memory: int


class Usage:
    """Of this process. Start-up is the importing of installed modules, and compiling."""

    def __init__(self) -> None:
        self._began = _now()
        self._spans: list[tuple[float, float]] = []
        self._startup_cpu = 0.0
        self._startup_memory = memory()
        self._inherited = 0

    def begin_fork(self) -> None:
        self._began, self._spans, self._startup_cpu = _now(), [], 0.0
        self._startup_memory, self._inherited = 0, memory()

    def mark(self) -> _Mark:
        cpu = _cpu_time() - self._startup_cpu
        return _Mark(_now(), len(self._spans), cpu, memory() - self._startup_memory)

    def was_starting_since(self, mark: _Mark) -> None:
        """This takes the place of the spans of start-up that lie within it."""
        if threading.current_thread() is threading.main_thread():
            self._spans[mark.spans :] = [(mark.moment, _now())]
            self._startup_cpu = _cpu_time() - mark.cpu
            self._startup_memory = memory() - mark.memory

    def as_entry(self) -> dict[str, Any]:
        return {
            "process": f"{os.getpid()} {self._began}",
            "life": (self._began, _now()),
            "startup": self._spans,
            "cpu": _cpu_time() - self._startup_cpu,
            "peak": memory("VmHWM") - self._inherited,
            "startup_memory": self._startup_memory,
        }


class Cost(NamedTuple):
    """Of all the processes of one run, in seconds and bytes."""

    work: float
    startup: float
    peak: int
    startup_memory: int  # the part of the peak that start-up took


def cost_of(entries: Iterable[dict[str, Any]]) -> Cost | None:
    """None if no process that loaded torch came to its end."""
    processes = list({entry["process"]: entry for entry in entries}.values())
    if not processes:
        return None
    # A launcher's time would include the start and the exit of those that it waits for.
    busiest = max(one["cpu"] for one in processes)
    working = [one for one in processes if one["cpu"] >= _WAITER * busiest]
    starting = _length([span for one in working for span in one["startup"]])
    together = (
        [one for one in processes if one["life"][0] <= moment <= one["life"][1]]
        for moment in (process["life"][0] for process in processes)
    )
    heaviest = max(together, key=lambda group: sum(one["peak"] for one in group))
    return Cost(
        work=max(_length([one["life"] for one in working]) - starting, 1e-3),
        startup=_length([span for one in processes for span in one["startup"]]),
        peak=sum(one["peak"] for one in heaviest),
        startup_memory=sum(one["startup_memory"] for one in heaviest),
    )


def _length(spans: Sequence[Sequence[float]]) -> float:
    """The time that at least one of them covers."""
    total = reached = 0.0
    for began, ended in sorted(spans):  # type: ignore[type-var]
        total += max(0.0, ended - max(began, reached))
        reached = max(reached, ended)
    return total
