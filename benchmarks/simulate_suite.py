"""How often a suite's gate blocks for nothing, when one test is repeated for a shared cause."""

import random
from collections import Counter

from torchrepro.core.decisions.rates import More, Policy
from torchrepro.core.decisions.repeats import Repeats
from torchrepro.core.decisions.sorting import sort_test
from torchrepro.core.decisions.verdict import status_of
from torchrepro.core.results.model import Attempt, Build, Result

TESTS = [f"test_{number}" for number in range(40)]
POLICY = Policy(cases=len(TESTS) + 1)
PASSED = Attempt(outcome="clean")
FAILED = Attempt(outcome="exception", message="ValueError: no", signature="no", matched=True)
BLANK = Result(repro="test", build=Build(python="3.12"), status="clean", verdict="ok")


class Suite:
    """Each test has its own dice on each side, so both ways of gating meet the same runs."""

    def __init__(self, seed: int, before: float, after: float) -> None:
        self._rates = {"baseline": before, "candidate": after}
        self._dice = {(t, s): random.Random(f"{seed}{t}{s}") for t in TESTS for s in self._rates}
        self._attempts = {key: [] for key in self._dice}
        self.run(dict.fromkeys(TESTS, 1))

    def run(self, wanted: dict[str, int]) -> None:
        for (test, side), attempts in self._attempts.items():
            while len(attempts) < wanted.get(test, 0):
                fails = self._dice[test, side].random() < self._rates[side]
                attempts.append(FAILED if fails else PASSED)

    def sides_of(self, test: str) -> list[Result]:
        sides = (self._attempts[test, side] for side in self._rates)
        return [
            BLANK.model_copy(update={"attempts": one, "status": status_of(one)}) for one in sides
        ]

    @property
    def repeats(self) -> int:
        return sum(len(attempts) - 1 for attempts in self._attempts.values())


def by_cause(suite: Suite) -> bool:
    repeats = Repeats(suite.sides_of, POLICY)
    repeats.begin(TESTS)
    while due := repeats.due():
        suite.run(due)
        repeats.settle(due)
    return any(outcome.category == "new" for outcome in repeats.sorted.values())


def each_test(suite: Suite) -> bool:
    categories = set()
    for test in TESTS:
        while isinstance(outcome := sort_test(*suite.sides_of(test), POLICY), More):
            suite.run({test: outcome.attempts})
        categories.add(outcome.category)
    return "new" in categories


if __name__ == "__main__":
    for before, after in ((0.05, 0.05), (0.2, 0.2), (0.5, 0.5), (0, 0.2), (0, 1)):
        for gate in (each_test, by_cause):
            total = Counter()
            for seed in range(1000):
                suite = Suite(seed, before, after)
                total.update(blocked=int(gate(suite)), repeats=suite.repeats)
            print(
                f"{before:.0%} to {after:.0%}, {gate.__name__}: {total['blocked']} of 1000 gates"
                f" blocked, after {total['repeats'] / 1000:.0f} repeats each",
                flush=True,
            )
