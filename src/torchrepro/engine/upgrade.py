"""What two builds say about the difference between them, apart from any test."""

from collections.abc import Sequence

from torchrepro.core.failures.names import missing_name, suspected_name
from torchrepro.core.results.model import Attempt
from torchrepro.engine.pairs import SIDES, Pair
from torchrepro.engine.runner import Engine


def gone_names(engine: Engine, pair: Pair, failures: Sequence[Attempt]) -> frozenset[str]:
    """Of the names that these failures point to, those that only the baseline has in working order.

    Both builds are asked, so that a flaky test's luck plays no part.
    """

    def ask(side: str, names: set[str]) -> tuple[set[str], set[str], set[str]]:
        """The names that are missing there, those that are stubs, and those that work."""
        if names:
            engine.progress.status(f"looking for {', '.join(sorted(names))} on the {side}")
            if facts := engine.facts_about(pair.cases[side], sorted(names)):
                missing, stubs = {name for name in names if not facts.api[name]}, set(facts.stubs)
                return missing, stubs, names - missing - stubs
        return set(), set(), set()

    said_missing = set(filter(None, map(missing_name, failures)))
    missing, stubs, _ = ask("candidate", set(filter(None, map(suspected_name, failures))))
    return frozenset(ask("baseline", missing & said_missing | stubs)[2])


def moved_packages(
    engine: Engine, pairs: Sequence[Pair]
) -> dict[str, tuple[str | None, str | None]]:
    """The versions before and after, in the environments that ran. The user's own count most."""
    before: dict[str, str] = {}
    after: dict[str, str] = {}
    for pair in sorted(pairs, key=lambda pair: not pair.case.target.in_catalogue):
        old, new = (engine.versions.get(pair.cases[side].spec) for side in SIDES)
        if old and new:
            before |= old
            after |= new
    names = sorted(before.keys() | after.keys())
    return {n: (before.get(n), after.get(n)) for n in names if before.get(n) != after.get(n)}
