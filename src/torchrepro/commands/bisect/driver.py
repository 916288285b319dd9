"""Drives a bisection: tests the ends, then runs what the search asks for."""

import contextlib
import dataclasses
import statistics
import time
from concurrent.futures import Future, ThreadPoolExecutor

from torchrepro.builds.history import History
from torchrepro.builds.resolver import cell_of
from torchrepro.commands.bisect.answer import Bisect, BisectAnswer
from torchrepro.commands.bisect.journal import Journal, Tried
from torchrepro.commands.bisect.outcome import add_answer, describe_search
from torchrepro.commands.context import Context
from torchrepro.core.decisions import search
from torchrepro.core.decisions.search import Boundary, Probe, Tally
from torchrepro.core.decisions.statistics import attempts_for
from torchrepro.core.errors import TorchreproError
from torchrepro.engine.cases import Case
from torchrepro.engine.oracle import Oracle
from torchrepro.engine.runner import Interrupted
from torchrepro.process.client import Cancelled

_RAREST_AT_THE_BAD_END = 0.05
_SECONDS_BETWEEN_SAVES = 10
_WORTH_FETCHING_AHEAD = 2  # seconds of running, to hide a download behind


class _Stop(TorchreproError):
    """The search cannot go on, for the reason given."""


class Bisection:
    def __init__(
        self, context: Context, template: Case, history: History, *, has_good: bool
    ) -> None:
        """Prepare a search. `template` is the case to run, and its build is replaced each time."""
        self._engine, self._budget = context.engine, context.engine.budget
        self._provider, self._progress = context.provider, context.progress
        self._template = template
        self._history = history
        self._has_good = has_good
        self._first = 0  # the good end, once there is one
        self._last = len(history.versions) - 1
        self._install_cost, self._attempt_cost = 30.0, 3.0
        self._fetcher = ThreadPoolExecutor(1)
        self._fetching: Future[None] | None = None
        self._journal = Journal(context, template, history)

    def run(self, *, restart: bool = False) -> BisectAnswer:
        results = BisectAnswer(id=self._engine.id, bisect=Bisect(good=None, bad=None))
        answer, ends_hold = None, False
        if not restart:
            self._journal.resume()
        try:
            self._test_bad_end()
            if self._has_good:
                self._reach(0, self._clean_attempts(), then=self._last // 2)
                self._check_good_end()
            else:
                self._step_back()
            ends_hold = True
            answer = self._search()
        except _Stop as stop:
            results.errors.append(str(stop))
            ends_hold = ends_hold and self._budget.is_over
        except KeyboardInterrupt:
            results.complete = False
            self._engine.stop()
        finally:
            self._fetcher.shutdown(wait=False, cancel_futures=True)
        if answer or (results.errors and not self._budget.is_over):
            self._journal.discard()
        results.bisect = describe_search(self._template, self._history, self._journal)
        if ends_hold:
            options = self._engine.options
            add_answer(
                results.bisect,
                answer or search.best_answer(self._tallies(), min_rate=options.min_rate),
                self._history.versions[self._first :],
                wanted=options.confidence,
                finished=answer is not None,
            )
        results.results = [trial.result for trial in self._journal.trials.values()]
        return results

    def _test_bad_end(self) -> None:
        options, version = self._engine.options, self._history.versions[self._last]
        recorded = self._template.target.evidence.failure_rate(self._template.backend)
        rate = recorded or options.min_rate or _RAREST_AT_THE_BAD_END
        count = options.attempts or attempts_for(rate, max(options.confidence, 0.99))
        self._reach(self._last, count, then=0 if self._has_good else self._last - 1)
        trial = self._journal.trials[version]
        if trial.untested:
            raise _Stop(f"the bad end, {version}, cannot be tested: {trial.untested}")
        if not trial.result.matches:
            raise _Stop(f"the bad end, {version}, does not fail: {trial.result.summary}")

    def _clean_attempts(self) -> int:
        """Return enough attempts for a first guess. The search adds what the answer needs."""
        bad = self._tally(self._last)
        return attempts_for(min(0.8, bad.failures / bad.attempts), 0.95)

    def _check_good_end(self) -> None:
        version, tally = self._history.versions[self._first], self._tally(self._first)
        if tally.untested:
            why = self._journal.trials[version].untested
            raise _Stop(f"the good end, {version}, cannot be tested: {why}")
        if tally.failures:
            raise _Stop(f"the good end, {version}, fails too: {tally.failures} of {tally.attempts}")

    def _step_back(self) -> None:
        for index in search.strides(self._last + 1):
            if self._history.specs[index] is not None:
                self._reach(index, self._clean_attempts())
            if not (self._tally(index).untested or self._tally(index).failures):
                self._first = index
                return
        raise _Stop(
            f"no build back to {self._history.versions[0]}, the oldest for Python"
            f" {self._history.python}, is clean; try an older --python, or give --good"
        )

    def _search(self) -> Boundary:
        options = self._engine.options
        while True:
            tallies = self._tallies()
            costs = [self._cost(index) for index in range(self._first, self._last + 1)]
            step = search.next_step(
                tallies,
                install_costs=costs,
                attempt_cost=self._attempt_cost,
                confidence=options.confidence,
                min_rate=options.min_rate,
            )
            if isinstance(step, Boundary):
                return step
            self._probe(self._first + step.index, step.attempts, self._likely_next(step, costs))
            if not self._has_good and (
                self._tally(self._first).failures or self._tally(self._first).untested
            ):
                self._step_back()  # it had only been lucky
            self._check_good_end()

    def _likely_next(self, probe: Probe, costs: list[float]) -> int | None:
        """Guess the next build, if there is time to hide a wrong guess's install in."""
        if probe.attempts * self._attempt_cost < max(_WORTH_FETCHING_AHEAD, self._install_cost / 4):
            return None
        index = search.likely_next(
            self._tallies(),
            probe,
            install_costs=costs,
            attempt_cost=self._attempt_cost,
            confidence=self._engine.options.confidence,
            min_rate=self._engine.options.min_rate,
        )
        return None if index is None else self._first + index

    def _reach(self, index: int, attempts: int, then: int | None = None) -> None:
        """Go on until a build has failed, or has had this many attempts."""
        while (tally := self._tally(index)).attempts < attempts and not (
            tally.failures or tally.untested
        ):
            self._probe(index, attempts - tally.attempts, then)

    def _probe(self, index: int, attempts: int, then: int | None) -> None:
        if self._budget.is_over:
            raise _Stop("the budget ended; run the same command again to go on")
        batch = min(attempts, max(1, int(_SECONDS_BETWEEN_SAVES / self._attempt_cost)))
        case = dataclasses.replace(
            self._case(index), attempts=self._engine.options.attempts or batch
        )
        assert case.spec
        version = self._history.versions[index]
        question = self._journal.question(version, case)
        provider, started = self._provider, time.monotonic()
        installs = not provider.is_cached(case.spec)
        with contextlib.ExitStack() as held:
            if installs and self._fetching:
                self._fetching.result()
            with contextlib.suppress(TorchreproError):  # run_case reports it
                held.enter_context(provider.environment(case.spec))
                self._install_cost = time.monotonic() - started if installs else self._install_cost
                self._fetch_ahead(then)
            try:
                answer = Oracle(self._engine).ask(question)
            except Interrupted as interruption:
                self._engine.stop()
                self._journal.record(version, interruption.result)
                raise
        latest = answer.result.attempts[len(question.earlier.attempts) if question.earlier else 0 :]
        if latest:
            self._attempt_cost = max(0.01, statistics.fmean(one.seconds for one in latest))
        if latest or not self._budget.is_over:
            self._announce(version, self._journal.keep(version, answer))

    def _fetch_ahead(self, index: int | None) -> None:
        if index is None or index < 0 or self._history.specs[index] is None:
            return
        spec = self._case(index).spec

        def fetch() -> None:
            assert spec
            with (
                contextlib.suppress(TorchreproError, Cancelled),
                self._provider.environment(spec),
            ):
                pass

        idle = self._fetching is None or self._fetching.done()
        if spec and idle and not self._provider.is_cached(spec):
            self._fetching = self._fetcher.submit(fetch)

    def _announce(self, version: str, trial: Tried) -> None:
        counts = f"failed {trial.result.matches} of {len(trial.result.attempts)}"
        said = f"untested, {trial.untested}" if trial.untested else counts
        self._progress.say(f"{version}: {said}")

    def _tally(self, index: int) -> Tally:
        trial = self._journal.trials.get(self._history.versions[index])
        if trial is None:
            return Tally(untested=self._history.specs[index] is None)
        if trial.untested:
            return Tally(untested=True)
        return Tally(trial.result.matches, len(trial.result.attempts))

    def _tallies(self) -> list[Tally]:
        return [self._tally(index) for index in range(self._first, self._last + 1)]

    def _case(self, index: int) -> Case:
        spec, asked = self._history.specs[index], self._template.cell.spec
        assert spec and asked
        cell = cell_of(dataclasses.replace(spec, requirements=asked.requirements))
        return dataclasses.replace(self._template, cell=cell)

    def _cost(self, index: int) -> float:
        spec = self._history.specs[index] and self._case(index).spec
        return 0 if spec and self._provider.is_cached(spec) else self._install_cost
