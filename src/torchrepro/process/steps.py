"""What the pytest plugin says of a suite. A step is one test, or the collection of one path."""

import itertools
import time
from collections.abc import Mapping
from typing import Any

from torchrepro.core.failures.steps import Step, SuiteSeen
from torchrepro.core.failures.tally import Tally
from torchrepro.process import tree
from torchrepro.process.stacks import python_frames


class Steps:
    """Which step each pytest process is in, and so which one a failure belongs to."""

    def __init__(self, parents: Mapping[int, int]) -> None:
        self.all: list[Step] = []
        self.open: dict[int, Step] = {}  # by runner
        self.reported: list[dict[str, Any]] = []  # pytest's failures, as `classify.Failure`
        self.has_lost_runner = False
        self._suite = SuiteSeen(steps=self.all)
        self._parents = parents
        self._of_runner: dict[int, list[Step]] = {}
        self._finished: dict[int, float] = {}
        self._done = self._failed = 0
        self._collected_at = 0.0

    def apply(self, moment: float, pid: int, kind: str, *details: Any) -> None:
        match kind:
            case "started":
                self._suite.root, self._suite.paths, self._suite.has_workers = details
            case "collected" if self._suite.collected is None:
                self._suite.collected, self._suite.parametrised = details
                self._collected_at = moment
            case "status":
                self._suite.status = details[0]
            case "began":
                is_test = details[1] == "test"
                step = self.open[pid] = Step(len(self.all), details[0], is_test, pid, moment)
                self.all.append(step)
                self._of_runner.setdefault(pid, []).append(step)
            case "called" if pid in self.open:  # else a test forked, and the child went on
                self.open[pid].was_called = True
            case "raised" if pid in self.open:
                self._add_reported(self.open[pid], moment, **details[0])
            case "skipped-subtest" if pid in self.open:
                self.open[pid].skipped_subtests[details[0]] = details[1]
            case "ended" if pid in self.open:
                step = self.open.pop(pid)
                step.ended = moment
                step.outcome, step.message = details
                self._count(step)
            case "finished":
                self._finished[pid] = moment

    def _add_reported(self, step: Step, moment: float, frames: Any, **facts: Any) -> None:
        stack = {"threads": ["the test"], "python": python_frames(frames)}
        same = {"outcome": "exception", "main": True, "is_pytests": True}
        self.reported.append(
            {**same, **facts, "time": moment, "step": step.index, "stacks": [stack]}
        )
        step.output = facts["output"]

    def _count(self, step: Step) -> None:
        self._done += step.is_test
        self._failed += step.is_test and step.outcome in ("failed", "died")

    def tally(self) -> Tally:
        if self._suite.collected is None:
            return Tally()
        seconds = time.time() - self._collected_at
        return Tally(len(self._suite.collected), self._done, self._failed, seconds)

    def finish(self) -> SuiteSeen:
        """The suite as it stands. A step that never ended has lasted until now."""
        for step in self.all:
            step.seconds = (step.ended or time.time()) - step.began
        return self._suite

    def last_heard(self, pid: int) -> float:
        """When this process last began or ended a step, if it is a runner."""
        steps = self._of_runner.get(pid)
        return max(steps[-1].ended or steps[-1].began, self._finished.get(pid, 0)) if steps else 0

    def note_death(self, runner: int) -> None:
        if step := self.open.pop(runner, None):
            step.outcome, self.has_lost_runner = "died", True
            self._count(step)

    def runner_of(self, pid: int) -> int | None:
        """The process itself, or its nearest ancestor, that runs tests."""
        for one in itertools.chain([pid], tree.ancestors(pid, self._parents)):
            if one in self._of_runner:
                return one
        # Without ptrace a link of the chain can be missed.
        return next(iter(self._of_runner)) if len(self._of_runner) == 1 else None

    def at(self, pid: int, moment: float) -> Step | None:
        """The step to blame for what this process did then. Between two tests, the earlier."""
        runner = self.runner_of(pid)
        if runner is None or moment > self._finished.get(runner, moment):
            return None
        step = next((s for s in reversed(self._of_runner[runner]) if s.began <= moment), None)
        return step if step and (step.is_test or moment <= (step.ended or moment)) else None
