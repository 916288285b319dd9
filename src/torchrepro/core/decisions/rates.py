"""Whether one failure is more frequent on the candidate than on the baseline.

Looking again and again would find a difference by chance, so the looks are fixed in advance and
share the allowed error between them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from torchrepro.core.decisions.statistics import chance_of_excess, lower_bound
from torchrepro.core.failures.causes import Cause

LOOKS = (6, 12, 24, 48, 96, 192, 384)
_MARGIN = 0.2  # a rise of the rate by this much must be ruled out


@dataclass(frozen=True)
class Count:
    failures: int
    attempts: int

    @property
    def rate(self) -> float:
        return self.failures / self.attempts

    def __str__(self) -> str:
        return f"{self.failures} of {self.attempts}"


@dataclass(frozen=True)
class Policy:
    """How much it takes for a difference between two counts to be believed."""

    confidence: float = 0.95
    cases: int = 1  # in the whole gate, which shares one chance of blocking for nothing
    exact: bool = False  # the user fixed the number of attempts
    steady: bool = False  # on record as failing every time, where it fails
    enough_to_block: int | None = None  # failures that settle it, if the baseline has none
    most_attempts: float = LOOKS[-1]  # that there is time for, on each side
    gone: frozenset[str] = frozenset()  # names that the baseline has, and the candidate does not
    shown: Mapping[tuple[str, Cause], str] = field(default_factory=dict)  # new or fixed, by a test

    @property
    def false_alarm(self) -> float:
        """For one look. At 0.95, equal builds are blocked by about 1 gate in 200."""
        whole_gate = (1 - self.confidence) * (1 + 1e-9)
        return whole_gate / self.cases / (1 if self.exact else 10 * len(LOOKS))


@dataclass(frozen=True)
class Decision:
    category: Literal["new", "fixed", "persisting", "inconclusive", "clean"]
    confidence: float | None = None


@dataclass(frozen=True)
class More:
    """Bring both sides up to this many attempts, without stopping early."""

    attempts: int


def compare(baseline: Count, candidate: Count, policy: Policy) -> Decision | More:
    """Each side has run until its first failure, or long enough to rule the failure out."""
    fewest = min(baseline.attempts, candidate.attempts)
    looks = () if policy.exact else LOOKS
    look = next((n for n in looks if fewest < n <= policy.most_attempts), None)
    if not candidate.failures:
        if not baseline.failures:
            return Decision("clean")
        chance = _excess(baseline, candidate)
        if policy.steady or chance <= (1 - policy.confidence) * (1 + 1e-9):
            return Decision("fixed", None if policy.steady else 1 - chance)
        return More(look) if look else Decision("clean")
    chance = _excess(candidate, baseline)
    if chance <= policy.false_alarm:
        return Decision("new", 1 - chance)
    if not baseline.failures:
        if policy.enough_to_block and candidate.failures >= policy.enough_to_block:
            return Decision("new")
        return More(look) if look else Decision("inconclusive", 1 - chance)
    always = policy.steady and baseline.failures == baseline.attempts
    no_worse = chance > 0.25 and (baseline.failures >= 5 or (fewest >= 24 and chance > 0.6))
    if always or no_worse:
        return Decision("persisting")
    if look:
        return More(look)
    if _is_shown_no_worse(baseline, candidate, policy):
        return Decision("persisting")
    return Decision("inconclusive", 1 - chance)


def _is_shown_no_worse(baseline: Count, candidate: Count, policy: Policy) -> bool:
    """For when no more attempts can be had. Failing to show a rise is not enough."""
    if candidate.rate <= baseline.rate:
        return True
    clean = candidate.attempts - candidate.failures
    highest = 1 - lower_bound(clean, candidate.attempts, policy.confidence)
    is_suspect = _excess(candidate, baseline) <= (1 - policy.confidence) / policy.cases / 10
    return highest <= baseline.rate + _MARGIN and not is_suspect


def _excess(one: Count, other: Count) -> float:
    return chance_of_excess(one.failures, one.attempts, other.failures, other.attempts)
