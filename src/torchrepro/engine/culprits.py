"""Finds what a failure that was seen in a suite needs in order to happen again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torchrepro.core.decisions.subsets import smallest_enough
from torchrepro.core.failures.sameness import Sameness, is_same_failure
from torchrepro.core.failures.suite import Pass
from torchrepro.core.results.model import Attempt

MOST_SEARCHED = 8  # failures of one suite that are each tried alone
_MOST_NEEDED = 6  # a search that finds more tests than this is chasing chance


@dataclass(frozen=True)
class Recipe:
    after: tuple[str, ...] = ()  # the tests to run first, and the modules to import
    at_exit: bool = False  # the failure comes when no test is running
    in_suite: bool = False  # nothing less than the whole suite will do


class _Chance(Exception):
    """The answers of a search do not add up."""


class Culprits:
    def __init__(self, run: Callable[[Pass], Pass], say: Callable[[str], None]) -> None:
        self._run = run
        self._say = say

    def recipes(self, failed: dict[str, Pass]) -> dict[str, Recipe]:
        """Take failed tests, each with the pass that it failed in. Some may get no recipe."""
        found: dict[str, Recipe] = {}
        left = dict(failed)

        def try_together(after: tuple[str, ...]) -> None:
            if len(left) > MOST_SEARCHED:
                again = self._try([name for name in left if name not in after], after)
                for name in [
                    name
                    for name in left
                    if _repeats_all(again.failure_of(name), left[name].attempts[name])
                ]:
                    found[name] = Recipe(after)
                    del left[name]

        try_together(())
        for _ in range(min(MOST_SEARCHED, len(left))):
            if name := next(iter(left), None):
                after = self._needed_before(name, left.pop(name))
                if after is not None:
                    found[name] = Recipe(after)
                if after:
                    try_together(after)
        return found

    def _needed_before(self, name: str, record: Pass) -> tuple[str, ...] | None:
        def fails(after: Sequence[str]) -> bool:
            return _repeats_all(self._try([name], after).failure_of(name), record.attempts[name])

        self._say(f"{name}: trying it alone")
        if fails([]):
            return ()
        tests = record.tests_before(name)
        own = name.partition("::")[0]
        modules = [path for path in record.paths if path.endswith(".py") and path != own]
        self._say(f"{name}: looking for the tests that it needs")
        for earlier in filter(None, (tests, modules and [*modules, *tests])):
            if fails(earlier):
                # A race can pass alone and then fail here by chance, so it gets more tries.
                needed = [] if fails([]) or fails([]) else _confirmed(earlier, fails)
                return None if needed is None else tuple(needed)
        return None

    def of_stray(self, record: Pass) -> tuple[dict[str, Attempt], Attempt | None, list[str] | None]:
        """Return the tests that each suffice for a failure outside any test, and what is left.

        That is a failure that no one test explains, and the tests that it takes. They can be
        several or none, and are None if nothing less than the suite is known to do.
        """
        stray = record.stray

        def fails(tests: Sequence[str]) -> bool:
            return _repeats_all(self._try(list(tests), ()).stray, stray)

        self._say("looking for the test that makes pytest fail outside any test")
        if fails([]):
            return {}, stray, []
        culprits: dict[str, Attempt] = {}
        tests = record.before_stray
        while tests and (stray := self._try(tests, ()).stray):  # one may hide another
            needed = _confirmed(tests, fails) if len(culprits) < MOST_SEARCHED else tests
            if needed is None or len(needed) > 1:
                return culprits, stray, needed
            culprits[needed[0]] = stray
            tests = [name for name in tests if name not in culprits]
        return culprits, None if culprits else record.stray, None

    def failing_twice(self, names: list[str], after: tuple[str, ...]) -> list[str]:
        for _ in range(2):
            names = list(filter(self._try(names, after).failure_of, names)) if names else []
        return names

    def _try(self, names: list[str], after: Sequence[str]) -> Pass:
        return self._run(Pass(names, tuple(after), in_one_process=True))


def _confirmed(items: list[str], fails: Callable[[Sequence[str]], bool]) -> list[str] | None:
    tries = 0

    def is_enough(part: list[str]) -> bool:
        nonlocal tries
        tries += 1
        if tries > _MOST_NEEDED * (len(items).bit_length() + 1):
            raise _Chance
        return fails(part)

    try:
        needed = smallest_enough(items, is_enough)
    except _Chance:
        return None
    return needed if needed == items or fails(needed) else None


def _repeats_all(again: Attempt | None, first: Attempt | None) -> bool:
    """Whether each failure of a test's first run happened again, as several subtests' may."""
    if again is None or first is None:
        return False
    return all(
        any(is_same_failure(known, one, Sameness.ANY_BUILD) for one in again.all_failures)
        for known in first.all_failures
    )
