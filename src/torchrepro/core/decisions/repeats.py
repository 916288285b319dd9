"""Sorts the tests of a suite, and spends the repeats on each cause, not on each of its tests.

One test stands for its cause. Only its own counts can make it new, so no gate is blocked that
would not be if every test were repeated. A test never passes on another's account: once the one
that stands for it looks flaky, it is repeated too.
"""

import dataclasses
from collections.abc import Callable, Iterable

from torchrepro.core.decisions.rates import More, Policy
from torchrepro.core.decisions.sorting import Sorted, added_failures, sort_test
from torchrepro.core.failures.causes import Cause, cause_of
from torchrepro.core.results.model import Attempt, Result

Sides = tuple[Result, Result]  # the baseline's and the candidate's


@dataclasses.dataclass
class Group:
    """Tests that failed on one side for one cause. The first, and quickest, stands for all."""

    side: str
    failure: Attempt
    tests: list[str]


class Repeats:
    def __init__(self, sides_of: Callable[[str], Sides], policy: Policy) -> None:
        self.sorted: dict[str, Sorted] = {}
        self.groups: list[Group] = []
        self._sides_of = sides_of
        self._policy = policy
        self._wanted: dict[str, int] = {}  # the attempts that each undecided test needs

    def begin(self, names: Iterable[str]) -> None:
        """Sort these by their first runs, and group those that differ."""
        self._sort(names)
        groups: dict[tuple[str, Cause], Group] = {}
        for name in sorted(self._wanted, key=self._seconds):
            side, failure = self._difference(name)
            group = groups.setdefault((side, cause_of(failure)), Group(side, failure, []))
            group.tests.append(name)
        self.groups = sorted(groups.values(), key=lambda group: -len(group.tests))

    def learn(self, gone: frozenset[str]) -> list[str]:
        """Take in names that only the baseline has. Returns the tests that this sorts."""
        self._policy = dataclasses.replace(self._policy, gone=gone)
        return self._sort(list(self._wanted))

    def due(self) -> dict[str, int]:
        """The tests to repeat now, and the attempts to bring each up to."""
        due = []
        for group in self.groups:
            undecided = [name for name in group.tests if name in self._wanted]
            first = group.tests[0]
            due += [first] if first in self._wanted and self._is_steady(first) else undecided
        return {name: self._wanted[name] for name in due}

    def settle(self, repeated: dict[str, int]) -> list[str]:
        """Sort what was due, and then the tests that share a cause with it. Returns all those."""
        decided = self._sort(repeated)
        for name, attempts in repeated.items():
            if self._wanted.get(name) == attempts:  # they could not be had
                del self._wanted[name]
        shown = dict(self._policy.shown)
        for name in decided:
            outcome = self.sorted[name]
            if outcome.failure and outcome.category in ("new", "fixed"):
                shown.setdefault((outcome.category, cause_of(outcome.failure)), name)
        if shown == self._policy.shown:
            return decided
        self._policy = dataclasses.replace(self._policy, shown=shown)
        return decided + self._sort(list(self._wanted))

    def _sort(self, names: Iterable[str]) -> list[str]:
        decided = []
        for name in names:
            outcome = sort_test(*self._sides_of(name), self._policy)
            if isinstance(outcome, More):
                self._wanted[name] = outcome.attempts
            else:
                self._wanted.pop(name, None)
                self.sorted[name] = outcome
                decided.append(name)
        return decided

    def _difference(self, name: str) -> tuple[str, Attempt]:
        baseline, candidate = self._sides_of(name)
        failures = candidate.distinct_failures
        if failures:
            return "candidate", (added_failures(failures, baseline) or failures)[0]
        return "baseline", baseline.distinct_failures[0]

    def _is_steady(self, name: str) -> bool:
        """Whether each side has done the same in all its runs."""
        return all(
            len({(one.way, *(f.way for f in one.further)) for one in side.attempts}) == 1
            for side in self._sides_of(name)
        )

    def _seconds(self, name: str) -> float:
        """To a tenth of a second, so that the order of quick tests is not left to chance."""
        return round(sum(side.attempts[0].seconds for side in self._sides_of(name)), 1)
