"""Sorts one case of a gate by what it did on the baseline and on the candidate."""

import dataclasses
from dataclasses import dataclass

from torchrepro.core.model import Attempt, Category, Result
from torchrepro.core.rates import Count, Decision, More, Policy, compare
from torchrepro.core.signatures import is_locatable, lacks_api, same_failure

_WORST_FIRST = ("new", "inconclusive", "persisting", "fixed", "clean")
_IMPORT_CRASHES_THAT_BLOCK = 3


@dataclass(frozen=True)
class Sorted:
    category: Category
    explanation: str
    failure: Attempt | None = None
    confidence: float | None = None


def sort_case(baseline: Result, candidate: Result, policy: Policy, *, own: bool) -> Sorted | More:
    """`own` is a target without a header, where any failure matches."""
    if settled := _not_tried(baseline, candidate) or (own and _tested_nothing(baseline, candidate)):
        return settled
    failures = candidate.distinct_failures or baseline.distinct_failures
    if not failures:
        return Sorted("clean", candidate.summary)
    outcomes = [_sort_failure(failure, baseline, candidate, policy, own) for failure in failures]
    decided = [outcome for outcome in outcomes if isinstance(outcome, Sorted)]
    worst = min(decided, key=lambda one: _WORST_FIRST.index(one.category), default=None)
    open_ones = [outcome for outcome in outcomes if isinstance(outcome, More)]
    return worst if worst and (worst.category == "new" or not open_ones) else open_ones[0]


def _not_tried(baseline: Result, candidate: Result) -> Sorted | None:
    for side, result in (("candidate", candidate), ("baseline", baseline)):
        if result.verdict == "inconclusive":
            return Sorted("inconclusive", f"on the {side}, {result.summary}")
    if candidate.verdict == "skipped":
        return Sorted("skipped", candidate.summary)
    failure = next(iter(candidate.distinct_failures), None)
    missing = any(lacks_api(attempt) for attempt in baseline.distinct_failures)
    if baseline.status == "skipped" or (missing and not (failure and lacks_api(failure))):
        why = baseline.summary if baseline.status == "skipped" else "this torch lacks the API"
        if failure is None:
            return Sorted("clean", candidate.summary)
        if failure.phase == "import" and failure.outcome == "crash":
            return Sorted("new", "the candidate crashes on importing torch", failure)
        return Sorted("not_comparable", f"fails on the candidate; on the baseline, {why}", failure)
    if failure and any(attempt.phase == "import" for attempt in baseline.distinct_failures):
        return Sorted("inconclusive", "the baseline fails on importing torch", failure)
    return None


def _tested_nothing(baseline: Result, candidate: Result) -> Sorted | None:
    """A script that cannot get going fails alike everywhere, which says nothing about torch."""
    before, after = baseline.distinct_failures, candidate.distinct_failures
    if not (before and after) or any(map(is_locatable, after)):
        return None
    if after[0].outcome == "crash" and after[0].signal not in {one.signal for one in before}:
        return None
    if after[0].outcome == "hang" and all(one.outcome == "crash" for one in before):
        return None
    return Sorted("inconclusive", "fails on both sides, so it tested nothing", after[0])


def _sort_failure(
    failure: Attempt, baseline: Result, candidate: Result, policy: Policy, own: bool
) -> Sorted | More:
    accepted = failure.matched and not own
    before, after = (_count(side, failure, own) for side in (baseline, candidate))
    documented = accepted and candidate.expected is True and baseline.expected is False
    on_import = failure.phase == "import" and failure.outcome == "crash"
    enough = 1 if documented else _IMPORT_CRASHES_THAT_BLOCK if on_import else None
    policy = dataclasses.replace(policy, steady=policy.steady and accepted, enough_to_block=enough)
    decision = compare(before, after, policy)
    if isinstance(decision, More):
        return decision
    counts = f"{before} on the baseline, {after} on the candidate"
    confidence = decision.confidence
    if decision == Decision("new") and documented:
        counts += ", as the catalogue has it"
        confidence = None if policy.exact else policy.confidence
    elif decision.category == "inconclusive":
        counts += ": too few to tell a new failure from chance"
    return Sorted(decision.category, counts, failure, confidence)


def _count(result: Result, failure: Attempt, own: bool) -> Count:
    """All the signatures that a header accepts are one failure."""
    if failure.matched and not own:
        return Count(result.matches, len(result.attempts))
    alike = {
        other.signature
        for other in result.distinct_failures
        if other.matched == failure.matched and same_failure(other, failure)
    }
    same = (a for a in result.attempts if a.matched == failure.matched and a.signature in alike)
    return Count(sum(attempt.failed for attempt in same), len(result.attempts))
