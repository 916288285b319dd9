"""What the pytest plugin says of a suite. A step is one test, or the collection of one path."""

from dataclasses import dataclass, field
from typing import Any

from torchrepro.process.stacks import python_frames


@dataclass
class Step:
    index: int
    name: str
    is_test: bool
    runner: int  # the pytest process, which under xdist is a worker
    began: float
    ended: float | None = None
    outcome: str = "unfinished"
    message: str = ""
    was_called: bool = False
    output: str = ""
    skipped_subtests: dict[str, str] = field(default_factory=dict)


class Steps:
    def __init__(self) -> None:
        self.all: list[Step] = []
        self.open: dict[int, Step] = {}  # by runner
        self.parents: dict[int, int] = {}  # of every process that was seen, by its id
        self._reported: list[dict[str, Any]] = []
        # The other fields of core.classify.SuiteSeen.
        self.facts: dict[str, object] = {"reported": self._reported}
        self.has_lost_runner = False
        self._of_runner: dict[int, list[Step]] = {}
        self._finished: dict[int, float] = {}

    def apply(self, time: float, pid: int, kind: str, *details: Any) -> None:
        match kind:
            case "started":
                self.facts |= dict(zip(("root", "paths", "has_workers"), details, strict=True))
            case "collected":
                self.facts.setdefault("collected", details[0])
                self.facts.setdefault("parametrised", details[1])
            case "status":
                self.facts["status"] = details[0]
            case "began":
                step = self.open[pid] = Step(len(self.all), details[0], details[1], pid, time)
                self.all.append(step)
                self._of_runner.setdefault(pid, []).append(step)
            case "called" if pid in self.open:  # else a test forked, and the child went on
                self.open[pid].was_called = True
            case "raised" if pid in self.open:
                self._add_reported(self.open[pid], time, **details[0])
            case "skipped-subtest" if pid in self.open:
                self.open[pid].skipped_subtests[details[0]] = details[1]
            case "ended" if pid in self.open:
                step = self.open.pop(pid)
                step.ended = time
                step.outcome, step.message = details
            case "finished":
                self._finished[pid] = time

    def _add_reported(self, step: Step, time: float, frames: Any, **facts: Any) -> None:
        stack = {"threads": ["the test"], "python": python_frames(frames)}
        same = {"outcome": "exception", "main": True, "is_pytests": True}
        self._reported.append(
            {**same, **facts, "time": time, "step": step.index, "stacks": [stack]}
        )
        step.output = facts["output"]

    def last_heard(self, pid: int) -> float:
        """When this process last began or ended a step, if it is a runner."""
        steps = self._of_runner.get(pid)
        return max(steps[-1].ended or steps[-1].began, self._finished.get(pid, 0)) if steps else 0

    def note_death(self, runner: int) -> None:
        if step := self.open.pop(runner, None):
            step.outcome, self.has_lost_runner = "died", True

    def runner_of(self, pid: int) -> int | None:
        """The process itself, or its nearest ancestor, that runs tests."""
        seen = set()
        while pid not in self._of_runner and pid in self.parents and pid not in seen:
            seen.add(pid)
            pid = self.parents[pid]
        if pid in self._of_runner:
            return pid
        # Without ptrace a link of the chain can be missed.
        return next(iter(self._of_runner)) if len(self._of_runner) == 1 else None

    def at(self, pid: int, moment: float) -> Step | None:
        """The step to blame for what this process did then. Between two tests, the earlier."""
        runner = self.runner_of(pid)
        if runner is None or moment > self._finished.get(runner, moment):
            return None
        step = next((s for s in reversed(self._of_runner[runner]) if s.began <= moment), None)
        return step if step and (step.is_test or moment <= (step.ended or moment)) else None
