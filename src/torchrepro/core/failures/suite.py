"""One pass through a pytest suite, over as many pytest processes as its crashes make it take."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from torchrepro.core.failures.classify import Failure, Observation, classify, subtest_digest
from torchrepro.core.failures.positions import Ids
from torchrepro.core.failures.steps import Step, SuiteSeen
from torchrepro.core.failures.tally import Tally
from torchrepro.core.results.model import Attempt

_USUAL_STATUSES = (None, 0, 1, 5)  # pytest's: all passed, some failed, none was collected
_LAST_LINES = 8
NO_TORCH = "no process loaded this build's torch, so the suite says nothing about it"


@dataclass
class Pass:
    """A name is a test's node id, or a path that pytest collects."""

    only: list[str] | None = None  # None: all that the user's arguments select
    after: tuple[str, ...] = ()  # run first in every process, and not judged
    in_one_process: bool = False  # whatever `-n` says
    share: float = 1  # of the budget that is left
    ids: Ids = field(default_factory=Ids)
    torch_files: set[str] = field(default_factory=set)
    attempts: dict[str, Attempt] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # with the reason
    xfailed: set[str] = field(default_factory=set)  # of those, the ones that ran
    stopped: dict[str, str] = field(default_factory=dict)  # neither failed nor passed, and why
    stray: Attempt | None = None  # a failure while no test ran, as at exit
    before_stray: list[str] = field(default_factory=list)  # the tests of the process that had it
    without_exit: list[str] = field(default_factory=list)  # their process died in a later test
    problem: str | None = None  # why the pass ended early
    facts: SuiteSeen = field(default_factory=SuiteSeen)  # of the first process, without its steps
    tests: list[str] | None = None  # None until collection has once come to its end
    paths: dict[str, None] = field(default_factory=dict)
    _clean: dict[tuple[float, str], Attempt] = field(default_factory=dict)
    _history: dict[str, list[str]] = field(default_factory=dict)

    @property
    def left(self) -> list[str]:
        return [name for name in self.tests or () if not self.has_ended(name)]

    def has_ended(self, name: str) -> bool:
        return name in self.attempts or name in self.skipped or name in self.stopped

    @property
    def is_over(self) -> bool:
        return self.problem is not None or (self.tests is not None and not self.left)

    def tally(self, seconds: float) -> Tally:
        if self.tests is None:
            return Tally()
        done, failed = sum(map(self.has_ended, self.tests)), map(self.failure_of, self.tests)
        return Tally(len(self.tests), done, sum(map(bool, failed)), seconds)

    def selection(self) -> dict[str, object]:
        """What the plugin of the next process is told to run."""
        wanted = self.only if self.tests is None else self.left
        broken = [path for path in self.paths if self.failure_of(path) or path in self.stopped]
        return {
            "only": None if wanted is None else [*self.after, *wanted],
            "without": broken,
            "in_one_process": self.in_one_process,
            "first_ids": self.ids.first,
            "by_position": sorted(self.ids.by_position),
        }

    def rename(self, new: dict[str, str]) -> None:
        def renamed(names: Iterable[str]) -> list[str]:
            return [new.get(name, name) for name in names]

        self.attempts = {new.get(name, name): one for name, one in self.attempts.items()}
        self.skipped = {new.get(name, name): why for name, why in self.skipped.items()}
        self.stopped = {new.get(name, name): why for name, why in self.stopped.items()}
        self._history = {new.get(name, name): renamed(ran) for name, ran in self._history.items()}
        self.xfailed, self.before_stray = set(renamed(self.xfailed)), renamed(self.before_stray)
        self.tests = self.tests and renamed(self.tests)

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
            self.facts = replace(seen.suite, steps=[], collected=None, parametrised={})
        self.torch_files.update(seen.torch_files)
        for function, ids in seen.suite.parametrised.items():
            if set(self.ids.first.setdefault(function, ids)) != set(ids):
                self.ids.unsteady.add(function)
        if self.tests is None and seen.suite.collected is not None:
            self.tests = [name for name in seen.suite.collected if name not in self.after]
        # pytest decides what an exception means; a test may well expect one in a worker.
        failures: dict[int | None, list[Failure]] = defaultdict(list)
        is_own_status = seen.suite.status in (None, seen.exit_status)
        for failure in seen.failures:
            is_pytests_exit = (failure.outcome, failure.step) == ("exit", None) and is_own_status
            if failure.is_pytests or (failure.outcome != "exception" and not is_pytests_exit):
                failures[failure.step].append(failure)
        ran: dict[int | None, list[str]] = defaultdict(list)
        for index, step in enumerate(seen.suite.steps):
            if step.outcome == "died":
                self.without_exit += ran[step.runner]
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
        self, step: Step, failures: list[Failure], seen: Observation, ran: list[str]
    ) -> None:
        """A path is collected in several steps, and by each worker. Its first failure stands."""
        if self.failure_of(step.name) or step.name in self.stopped:
            return
        skipped = {subtest_digest(label): why for label, why in step.skipped_subtests.items()}
        if found := _failures_of(step, failures, seen):
            found[0].further, found[0].skipped_subtests = found[1:], skipped
            self.attempts[step.name] = found[0]
            self._history[step.name] = ran if step.is_test else [step.name]
            self.skipped.pop(step.name, None)
        elif step.outcome == "passed" and step.name not in self.skipped:
            passed = self._passed(round(step.seconds, 3), seen.mode)
            if skipped:
                passed = passed.model_copy(update={"skipped_subtests": skipped})
            self.attempts[step.name] = passed
        elif step.outcome in ("skipped", "xfailed") and step.name not in self.attempts:
            self.skipped[step.name] = step.message
            if step.outcome == "xfailed":
                self.xfailed.add(step.name)
        elif step.outcome == "stopped":
            self.stopped[step.name] = step.message

    def _passed(self, seconds: float, mode: Literal["trace", "hook"]) -> Attempt:
        """Tests that took equally long share one attempt, since a suite can have 50,000."""
        if (seconds, mode) not in self._clean:
            self._clean[seconds, mode] = Attempt(outcome="clean", seconds=seconds, mode=mode)
        return self._clean[seconds, mode]

    def as_one_attempt(self) -> Attempt:
        """The pass as one attempt: its first native failure, or else its first failed test."""
        failed = [(name, one) for name, one in self.attempts.items() if one.failed]
        failed += [("", self.stray)] if self.stray else []
        seconds = sum(attempt.seconds for attempt in self.attempts.values())
        whole = {"seconds": seconds, "torch_files": sorted(self.torch_files)}
        if failed:
            name, attempt = min(failed, key=lambda pair: pair[1].outcome == "exception")
            title = f"{name}: {attempt.title}" if name else attempt.title
            later = [*attempt.consequences, *(one.title for one in attempt.further)]
            alone = {"title": title, "consequences": later, "further": [], "skipped_subtests": {}}
            return attempt.model_copy(update=whole | alone)
        why_none = next(iter(self.skipped.values()), "none was collected")
        nothing_ran = not any(name in self.attempts for name in self.tests or ())
        gap = self.problem or next(iter(self.stopped.values()), None)
        gap = gap or (f"no test ran: {why_none}" if nothing_ran else None)
        gap = gap or (None if self.torch_files else NO_TORCH)
        return Attempt(outcome="clean", unwatched=gap).model_copy(update=whole)


def _failures_of(step: Step, failures: list[Failure], seen: Observation) -> list[Attempt]:
    """What the supervisor saw of a step, as one failure, and then each that pytest reported."""

    def attempt(failures: list[Failure], output: str) -> Attempt:
        status = seen.exit_status if failures[0].outcome == "exit" else None
        facts = {"seconds": step.seconds, "output": output or seen.output, "exit_status": status}
        return classify(seen.model_copy(update={"failures": failures, **facts}))

    reported = [attempt([one], one.output) for one in failures if one.is_pytests]
    native = [one for one in failures if not one.is_pytests]
    if step.outcome == "died" and not native:  # and left no other trace
        native = [Failure(outcome="exit", time=0, main=True)]
    if not native:
        return reported
    stage = "collection" if not step.is_test else None if step.was_called else "setup"
    native = [failure.model_copy(update={"stage": stage}) for failure in native]
    return [attempt(native, native[0].output or step.output), *reported]
