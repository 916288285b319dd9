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
    waivable: bool = False  # a waiver can accept it although it is not new


def sort_case(baseline: Result, candidate: Result, policy: Policy, *, own: bool) -> Sorted | More:
    """Sort a case, or ask for more attempts.

    `own` says that the target has no signatures, so that any failure is the one looked for.
    """
    if settled := _not_tried(baseline, candidate, own):
        return settled
    if settled := _tested_nothing(baseline, candidate, own):
        return settled
    failures = candidate.distinct_failures or baseline.distinct_failures
    if not failures:
        return Sorted("clean", candidate.summary)
    outcomes = [_sort_failure(failure, baseline, candidate, policy, own) for failure in failures]
    decided = [outcome for outcome in outcomes if isinstance(outcome, Sorted)]
    worst = min(decided, key=lambda one: _WORST_FIRST.index(one.category), default=None)
    open_ones = [outcome for outcome in outcomes if isinstance(outcome, More)]
    if worst and worst.category == "new":
        return worst
    for side, result in (("candidate", candidate), ("baseline", baseline)):
        if result.stopped:  # so no more attempts can be had
            return Sorted("inconclusive", f"on the {side}, {result.summary}", failures[0])
    if open_ones or worst is None:
        return open_ones[0]
    if not own and all(a.failed and not a.matched for a in candidate.attempts):
        return _never_got_there(failures[0])
    return worst


def _not_tried(baseline: Result, candidate: Result, own: bool) -> Sorted | None:
    for side, result in (("candidate", candidate), ("baseline", baseline)):
        if result.verdict == "inconclusive":
            return Sorted("inconclusive", f"on the {side}, {result.summary}")
    if candidate.verdict == "skipped":
        return Sorted("skipped", candidate.summary)
    failure = next(iter(candidate.distinct_failures), None)
    api_error = any(map(lacks_api, baseline.distinct_failures))
    if baseline.status == "skipped" or (api_error and not (failure and lacks_api(failure))):
        return _without_baseline(baseline, candidate, failure, own)
    if failure and any(attempt.phase == "import" for attempt in baseline.distinct_failures):
        return Sorted("inconclusive", "the baseline fails on importing torch", failure)
    return None


def _without_baseline(
    baseline: Result, candidate: Result, failure: Attempt | None, own: bool
) -> Sorted:
    """Only a torch that lacks the API excuses a baseline from running."""
    if failure is None:
        return Sorted("clean", candidate.summary)
    if failure.phase == "import" and failure.outcome == "crash":
        return Sorted("new", "the candidate crashes on importing torch", failure)
    was_skipped = baseline.status == "skipped"
    why = baseline.summary if was_skipped else "this torch lacks the API"
    explanation = f"fails on the candidate; on the baseline, {why}"
    is_excused = baseline.skip_kind == "api" or not was_skipped
    is_torchs = is_locatable(failure) or (failure.matched and not own)
    if is_excused and is_torchs:
        return Sorted("not_comparable", explanation, failure)
    return Sorted("inconclusive", explanation, failure, waivable=is_torchs)


def _tested_nothing(baseline: Result, candidate: Result, own: bool) -> Sorted | None:
    """A script that cannot get going fails alike everywhere, which says nothing about torch."""
    before, after = baseline.distinct_failures, candidate.distinct_failures
    if not (before and after) or any(map(is_locatable, after)):
        return None
    if after[0].outcome == "crash" and after[0].signal not in {one.signal for one in before}:
        return None
    if after[0].outcome == "hang" and all(one.outcome == "crash" for one in before):
        return None
    if own:
        return Sorted("inconclusive", "fails on both sides, so it tested nothing", after[0])
    return None if baseline.matches or candidate.matches else _never_got_there(after[0])


def _never_got_there(failure: Attempt) -> Sorted:
    explanation = "fails on both sides in a way that its header does not describe"
    return Sorted("inconclusive", f"{explanation}, so it tested nothing", failure, waivable=True)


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
