"""Gates a pytest suite: once on each side, and then only the tests that differ."""

from collections.abc import Callable, Collection

from torchrepro.core.decisions.rates import Policy
from torchrepro.core.decisions.repeats import Group, Repeats, Sides
from torchrepro.core.decisions.sorting import Sorted
from torchrepro.core.failures.positions import function_of
from torchrepro.core.text import counted
from torchrepro.engine.pairs import SIDES, Pair
from torchrepro.engine.runner import Engine
from torchrepro.engine.suites import Suite
from torchrepro.engine.upgrade import gone_names

_MOST_TOLD = 5


class SuiteGate:
    def __init__(self, engine: Engine, pair: Pair, only: list[str] | None = None) -> None:
        self._engine = engine
        self._only = only
        self._suites: dict[str, Suite] = {side: Suite(engine, pair.cases[side]) for side in SIDES}
        self._name = pair.case.name
        self._sorted: dict[str, Sorted] = {}
        self._whole = pair
        self._explained: set[str] = set()
        self._gone: frozenset[str] = frozenset()
        self._was_interrupted = False

    def run(self, case_count: int, on_new: Callable[[list[Pair]], None]) -> None:
        """`case_count` is that of the whole gate, in which a suite counts as one."""
        try:
            self._run_once()
        except KeyboardInterrupt:
            self._was_interrupted = True
            raise
        finally:  # what both sides have done is sorted even then
            names = self._names()
            policy = Policy(self._engine.options.confidence, case_count + len(names))
            repeats = Repeats(self._sides_of, policy)
            repeats.begin(names)
            self._sorted = repeats.sorted

        def announce(decided: Collection[str]) -> None:
            for name in decided:
                if other := self._sorted[name].same_as:
                    self._suites["candidate"].share_recipe(other, name)
            on_new([self._pair(name) for name in decided if self._sorted[name].category == "new"])

        announce(self._sorted)
        self._tell(repeats.groups)
        suspects = [group.failure for group in repeats.groups if group.side == "candidate"]
        self._gone = gone_names(self._engine, self._whole, suspects)
        announce(repeats.learn(self._gone))
        baseline, candidate = self._suites.values()
        while due := repeats.due():
            self._explain([name for name in due if name not in self._explained])
            with self._engine.budget.only_for(self._engine.budget.seconds_left / 2):
                candidate.repeat(due, baseline)
            baseline.repeat(due, candidate)
            announce(repeats.settle(due))

    def _sides_of(self, name: str) -> Sides:
        return self._suites["baseline"].result(name), self._suites["candidate"].result(name)

    def _explain(self, names: list[str]) -> None:
        """Find out how these tests can be repeated, on the side where each failed."""
        self._explained.update(names)
        baseline, candidate = self._suites.values()
        for suite, other in ((candidate, baseline), (baseline, candidate)):
            failed = [name for name in names if suite.result(name).failures]
            suite.explain(failed)
            other.check_recipes([name for name in failed if not other.result(name).failures], suite)

    def _run_once(self) -> None:
        """The candidate goes first, so that nothing the baseline leaves can hide its failure."""
        baseline, candidate = self._suites.values()
        candidate.run(self._only, share=0.5, gated=True)
        baseline.run(self._only, gated=True)
        gone = set(baseline.names) - set(candidate.names)
        if doubtful := set(map(function_of, gone)) & candidate.ids.first.keys():
            baseline.collect_again(doubtful)
        unsteady = baseline.ids.unsteady | candidate.ids.unsteady
        baseline.go_by_position(unsteady)
        candidate.go_by_position(unsteady)
        passed = [name for name in candidate.xfailed if baseline.result(name).attempts]
        candidate.retry_expected_failures(passed)

    def pairs(self) -> list[Pair]:
        return [self._pair(name) for name in self._names()]

    def problems(self) -> list[str]:
        """A suite that has shown nothing about the candidate cannot pass."""
        baseline, candidate = self._suites.values()
        if candidate.result(self._name).status == "error":
            return []
        if self._only is not None:
            sides = (baseline, candidate)
            untried = [n for n in self._only if not any(s.result(n).attempts for s in sides)]
            return [f"{candidate.result(name).name} was not run again" for name in untried]
        if not candidate.ran_a_test:
            return [f"{self._name}: no test ran on the candidate"]
        if problem := candidate.lacks_torch or baseline.lacks_torch:
            return [problem]
        attempts = (one for name in candidate.names for one in candidate.result(name).attempts)
        all_raise = all(
            one.outcome in ("exception", "exit") and one.stage != "xpass" for one in attempts
        )
        if all_raise and not any(one.category == "new" for one in self._sorted.values()):
            return [f"{self._name}: no test passed on the candidate, so it tested nothing"]
        return []

    def _names(self) -> list[str]:
        suites = self._suites.values()
        whole = [self._name] if any(suite.is_troubled for suite in suites) else []
        baseline, candidate = suites
        never_began = not baseline.names and baseline.result(self._name).status == "error"
        has_no_pairs = never_began or (candidate.is_troubled and not candidate.names)
        if has_no_pairs and not self._was_interrupted:
            return whole
        return [*whole, *dict.fromkeys(name for suite in suites for name in suite.names)]

    def _pair(self, name: str) -> Pair:
        outcome, cases = self._sorted.get(name), self._whole.cases
        results = {side: suite.result(name) for side, suite in self._suites.items()}
        if results["candidate"].failures:  # its commands then run only what it needs
            cases = cases | {"candidate": self._suites["candidate"].case_of(name)}
        return Pair(cases, results, outcome, test=results["candidate"].repro, gone=self._gone)

    def _tell(self, groups: list[Group]) -> None:
        say = self._engine.progress.say
        for group in groups[:_MOST_TOLD]:
            first, *others = (self._suites[group.side].result(name).name for name in group.tests)
            more = f" and {counted(len(others), 'more test')}" if others else ""
            say(f"{first}{more} on the {group.side}: {group.failure.title}")
        if rest := groups[_MOST_TOLD:]:
            say(f"Other tests differ for {counted(len(rest), 'more cause')}.")
