"""Gates a pytest suite: once on each side, and then only the tests that differ."""

import dataclasses
from collections.abc import Callable

from torchrepro.commands.gate.pairs import SIDES, Pair
from torchrepro.core.rates import More, Policy
from torchrepro.core.sorting import Sorted, sort_test
from torchrepro.engine.runner import Engine
from torchrepro.engine.suites import Suite

_MOST_TOLD = 5


class SuiteGate:
    def __init__(self, engine: Engine, pair: Pair, only: list[str] | None = None) -> None:
        self._engine = engine
        self._only = only
        self._suites: dict[str, Suite] = {side: Suite(engine, pair.cases[side]) for side in SIDES}
        self._name = pair.case.name
        self._sorted: dict[str, Sorted] = {}

    def run(self, case_count: int, on_sorted: Callable[[Pair], None]) -> None:
        """`case_count` is that of the whole gate, in which a suite counts as one."""
        baseline, candidate = self._suites.values()
        baseline.run(self._only, share=0.5)
        candidate.run(self._only)
        names = self._names()
        policy = Policy(self._engine.options.confidence, case_count + len(names))
        wanted = self._sort(names, policy, on_sorted)
        for side, suite, other in zip(
            SIDES, (baseline, candidate), (candidate, baseline), strict=True
        ):
            failed = [name for name in wanted if suite.result(name).failures]
            self._tell(side, failed)
            suite.explain(failed)
            other.check_recipes([name for name in failed if not other.result(name).failures], suite)
        while wanted:
            with self._engine.only_for(self._engine.seconds_left / 2):
                baseline.repeat(wanted, candidate)
            candidate.repeat(wanted, baseline)
            before, wanted = wanted, self._sort(list(wanted), policy, on_sorted)
            wanted = {name: count for name, count in wanted.items() if count > before[name]}

    def pairs(self) -> list[Pair]:
        return [self._pair(name) for name in self._names()]

    def problems(self) -> list[str]:
        """A suite that has shown nothing about the candidate cannot pass."""
        candidate = self._suites["candidate"]
        if candidate.result(self._name).status == "error":
            return []
        if self._only is not None:
            untried = [name for name in self._only if not candidate.result(name).attempts]
            return [f"{candidate.result(name).name} was not run again" for name in untried]
        if not candidate.ran_a_test:
            return [f"{self._name}: no test ran on the candidate"]
        attempts = (one for name in candidate.names for one in candidate.result(name).attempts)
        all_raise = all(attempt.outcome in ("exception", "exit") for attempt in attempts)
        if all_raise and not any(one.category == "new" for one in self._sorted.values()):
            return [f"{self._name}: no test passed on the candidate, so it tested nothing"]
        return []

    def _names(self) -> list[str]:
        suites = self._suites.values()
        whole = [self._name] * any(suite.is_troubled for suite in suites)
        baseline, candidate = suites
        never_began = not baseline.names and baseline.result(self._name).status == "error"
        if never_began or (candidate.is_troubled and not candidate.names):
            return whole
        return [*whole, *dict.fromkeys(name for suite in suites for name in suite.names)]

    def _pair(self, name: str) -> Pair:
        pair = Pair({}, sorted=self._sorted.get(name))
        for side, suite in self._suites.items():
            result = pair.results[side] = suite.result(name).model_copy(update={"side": side})
            case = suite.case_of(name) if result.failures else suite.case
            target = dataclasses.replace(case.target, id=result.repro)
            pair.cases[side] = dataclasses.replace(case, target=target)
        return pair

    def _sort(
        self, names: list[str], policy: Policy, on_sorted: Callable[[Pair], None]
    ) -> dict[str, int]:
        """Sort what can be sorted, and return the attempts that each of the others needs."""
        wanted = {}
        for name in names:
            baseline, candidate = (suite.result(name) for suite in self._suites.values())
            outcome = sort_test(baseline, candidate, policy)
            if isinstance(outcome, More):
                wanted[name] = outcome.attempts
                continue
            if outcome.category == "persisting" and self._suites["candidate"].is_path(name):
                why = "fails in collection on both sides, so its tests were not tried"
                outcome = Sorted("inconclusive", why, outcome.failure, waivable=True)
            self._sorted[name] = outcome
            if outcome.category == "new":
                on_sorted(self._pair(name))
        return wanted

    def _tell(self, side: str, failed: list[str]) -> None:
        say = self._engine.provider.progress.say
        for name in failed[:_MOST_TOLD]:
            result = self._suites[side].result(name)
            say(f"{result.name} on the {side}: {result.distinct_failures[0].title}")
        if failed[_MOST_TOLD:]:
            say(f"{len(failed) - _MOST_TOLD} more tests fail on the {side} and are repeated.")
