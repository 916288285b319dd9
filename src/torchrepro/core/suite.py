"""One pass through a pytest suite, over as many pytest processes as its crashes make it take."""

from collections import defaultdict
from dataclasses import dataclass, field

from torchrepro.core.classify import (
    Failure,
    Observation,
    StepSeen,
    SuiteSeen,
    ThreadStack,
    classify,
)
from torchrepro.core.model import Attempt

_USUAL_STATUSES = (None, 0, 1, 5)  # pytest's: all passed, some failed, none was collected
_LAST_LINES = 8


@dataclass
class Pass:
    """A name is a test's node id, or a path that pytest collects."""

    only: list[str] | None = None  # None: all that the user's arguments select
    after: tuple[str, ...] = ()  # run first in every process, and not judged
    in_one_process: bool = False  # whatever `-n` says
    share: float = 1  # of the budget that is left
    attempts: dict[str, Attempt] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # with the reason
    stopped: dict[str, str] = field(default_factory=dict)  # neither failed nor passed, and why
    stray: Attempt | None = None  # a failure while no test ran, as at exit
    before_stray: list[str] = field(default_factory=list)  # the tests of the process that had it
    problem: str | None = None  # why the pass ended early
    facts: SuiteSeen = field(default_factory=SuiteSeen)  # of the first process, without its steps
    tests: list[str] | None = None  # None until collection has once come to its end
    paths: dict[str, None] = field(default_factory=dict)
    _history: dict[str, list[str]] = field(default_factory=dict)

    @property
    def left(self) -> list[str]:
        return [name for name in self.tests or () if not self.has_ended(name)]

    def has_ended(self, name: str) -> bool:
        return name in self.attempts or name in self.skipped or name in self.stopped

    @property
    def is_over(self) -> bool:
        return self.problem is not None or (self.tests is not None and not self.left)

    def selection(self) -> dict[str, object]:
        """What the plugin of the next process is told to run."""
        wanted = self.only if self.tests is None else self.left
        broken = [path for path in self.paths if self.failure_of(path) or path in self.stopped]
        return {
            "only": None if wanted is None else [*self.after, *wanted],
            "without": broken,
            "in_one_process": self.in_one_process,
        }

    def failure_of(self, name: str) -> Attempt | None:
        attempt = self.attempts.get(name)
        return attempt if attempt and attempt.failed else None

    @property
    def own_attempt(self) -> Attempt | None:
        """What happened outside the tests, if that is known."""
        return self.stray or (None if self.problem else Attempt(outcome="clean"))

    def why_not_run(self, name: str) -> tuple[str, bool]:
        """Give the reason, and whether it is a skip rather than a gap in the run."""
        if name in self.stopped:
            return self.stopped[name], False
        if name in self.skipped:
            return self.skipped[name], True
        parts = name.partition("::")[0].split("/")
        for path in ("/".join(parts[:count]) for count in range(len(parts), 0, -1)):
            if path in self.skipped:
                return self.skipped[path], True
            if self.failure_of(path):
                return f"{path} fails in collection", True
        if self.stray and self.tests is None and self.problem:
            return "pytest fails before its tests", True
        if self.problem:
            is_test = name in (self.tests or ())  # the suite's own case has the whole text
            return self.problem.partition("\n")[0] if is_test else self.problem, False
        return "there is no such test", True

    def tests_before(self, name: str) -> list[str]:
        """Those that the same process had run."""
        ran = self._history.get(name, [name])
        return ran[: ran.index(name)]

    def add(self, seen: Observation) -> None:
        """Take in what one pytest process did."""
        assert seen.suite
        before = self._progress()
        if self.facts.root is None:
            self.facts = seen.suite.model_copy(update={"steps": [], "collected": None})
        if self.tests is None and seen.suite.collected is not None:
            self.tests = [name for name in seen.suite.collected if name not in self.after]
        # pytest decides what an exception means; a test may well expect one in a worker.
        failures: dict[int | None, list[Failure]] = defaultdict(list)
        is_own_status = seen.suite.status in (None, seen.exit_status)
        for failure in seen.failures:
            is_pytests_exit = (failure.outcome, failure.step) == ("exit", None) and is_own_status
            if failure.outcome != "exception" and not is_pytests_exit:
                failures[failure.step].append(failure)
        ran: dict[int | None, list[str]] = defaultdict(list)
        for index, step in enumerate(seen.suite.steps):
            if step.is_test:
                ran[step.runner].append(step.name)
            else:
                self.paths[step.name] = None
            if not step.is_test or step.name not in self.after:
                self._add_step(step, failures[index], seen, ran[step.runner])
        if failures[None] and self.stray is None:
            self.stray = classify(seen.model_copy(update={"failures": failures[None]}))
            runner = min(failures[None], key=lambda failure: failure.time).runner
            self.before_stray = ran.get(runner) or [name for one in ran.values() for name in one]
        self._check_progress(before, seen)

    def _progress(self) -> tuple[object, ...]:
        ended = len(self.tests or ()) - len(self.left)
        return ended, self.selection()["without"]

    def _check_progress(self, before: tuple[object, ...], seen: Observation) -> None:
        assert seen.suite
        said = "\n".join(seen.output.strip().splitlines()[-_LAST_LINES:])
        is_explained = any(step.outcome == "failed" for step in seen.suite.steps) and self.tests
        if seen.unwatched:
            self.problem = seen.unwatched
        elif not self.is_over and self._progress() == before:
            ending = self.stray.title if self.stray else f"exit status {seen.exit_status}"
            self.problem = f"pytest stopped before its tests had run ({ending}):\n{said}"
        elif self.is_over and seen.suite.status not in _USUAL_STATUSES and not is_explained:
            self.problem = f"pytest ended with status {seen.suite.status}:\n{said}"

    def _add_step(
        self, step: StepSeen, failures: list[Failure], seen: Observation, ran: list[str]
    ) -> None:
        """A path is collected in several steps, and by each worker. Its first failure stands."""
        if self.failure_of(step.name) or step.name in self.stopped:
            return
        failures = failures or _own_failure(step)
        if failures:
            if step.outcome == "failed" and failures[0].outcome != "exception":
                failures = [*failures, *_own_failure(step)]
            captured = step.output or failures[0].output or seen.output
            update = {"failures": failures, "seconds": step.seconds, "output": captured}
            status = seen.exit_status if failures[0].outcome == "exit" else None
            attempt = classify(seen.model_copy(update=update | {"exit_status": status}))
            self.attempts[step.name] = attempt
            self._history[step.name] = ran if step.is_test else [step.name]
            self.skipped.pop(step.name, None)
        elif step.outcome == "passed" and step.name not in self.skipped:
            seconds = round(step.seconds, 3)
            self.attempts[step.name] = Attempt(outcome="clean", seconds=seconds, mode=seen.mode)
        elif step.outcome == "skipped" and step.name not in self.attempts:
            self.skipped[step.name] = step.message
        elif step.outcome == "stopped":
            self.stopped[step.name] = step.message

    def as_one_attempt(self) -> Attempt:
        """The pass as one attempt: its first native failure, or else its first failed test."""
        failed = [(name, one) for name, one in self.attempts.items() if one.failed]
        failed += [("", self.stray)] if self.stray else []
        seconds = sum(attempt.seconds for attempt in self.attempts.values())
        if failed:
            name, attempt = min(failed, key=lambda pair: pair[1].outcome == "exception")
            title = f"{name}: {attempt.title}" if name else attempt.title
            return attempt.model_copy(update={"title": title, "seconds": seconds})
        why_none = next(iter(self.skipped.values()), "none was collected")
        nothing_ran = not any(name in self.attempts for name in self.tests or ())
        gap = self.problem or next(iter(self.stopped.values()), None)
        gap = gap or (f"no test ran: {why_none}" if nothing_ran else None)
        return Attempt(outcome="clean", seconds=seconds, unwatched=gap)


def _own_failure(step: StepSeen) -> list[Failure]:
    """What pytest reported, or the end of a process that left no other trace."""
    last = Failure(outcome="exit", time=float("inf"), main=True)
    if step.outcome == "failed":
        stack = ThreadStack(threads=["the test"], python=step.frames)
        raised = {"outcome": "exception", "message": step.message, "stacks": [stack]}
        return [last.model_copy(update=raised)]
    return [last] if step.outcome == "died" else []
