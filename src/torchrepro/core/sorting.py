"""Sorts one case of a gate by what it did on the baseline and on the candidate."""

import dataclasses
import itertools
from dataclasses import dataclass

from torchrepro.core.model import Attempt, Category, Result
from torchrepro.core.rates import LOOKS, Count, More, Policy, compare
from torchrepro.core.signatures import is_locatable, lacks_api, same_failure
from torchrepro.core.statistics import chance_of_excess

RAN_BEFORE = "it ran on the baseline"
_WORST_FIRST = ("new", "inconclusive", "persisting", "fixed", "clean")
_IMPORT_CRASHES_THAT_BLOCK = 3
_ENOUGH_FOR_RARE_WAYS = 24  # attempts on each side
_ENOUGH_FOR_A_FIX = 3  # if it always failed; no early look at a fix can block a gate
_SUSPECT = 0.01  # a way whose excess is this unlikely is worth more attempts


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
    outcome = _sort_failures(failures, baseline, candidate, policy, own)
    never_got_there = not own and all(a.failed and not a.matched for a in candidate.attempts)
    is_accepted = isinstance(outcome, Sorted) and outcome.category != "new"
    if never_got_there and is_accepted and not (baseline.stopped or candidate.stopped):
        return _never_got_there(failures[0])
    return outcome


def sort_test(baseline: Result, candidate: Result, policy: Policy) -> Sorted | More:
    """Sort one test of a suite. Its assertions are failures too, whatever their message."""
    failure = next(iter(candidate.distinct_failures), None)
    if candidate.verdict == "skipped" and baseline.attempts:
        return Sorted("skipped", f"{RAN_BEFORE}; on the candidate, {candidate.summary}")
    if baseline.verdict == "skipped" and failure:
        outcome = _without_baseline(baseline, candidate, failure, own=True)
        return dataclasses.replace(outcome, waivable=True)
    if not (baseline.attempts and candidate.attempts) or "inconclusive" in (
        baseline.verdict,
        candidate.verdict,
    ):
        return _not_tried(baseline, candidate, own=True) or Sorted("clean", candidate.summary)
    native = [one for one in candidate.distinct_failures if one.outcome != "exception"]
    always = all(side.failures == len(side.attempts) for side in (baseline, candidate))
    added = [one for one in native if not _count(baseline, one, own=True).failures]
    if always and not added:
        return Sorted("persisting", _counts(_any(baseline), _any(candidate)), failure)
    fewest = min(len(baseline.attempts), len(candidate.attempts))
    if baseline.failures and not candidate.failures and baseline.stopped:
        return Sorted("clean", candidate.summary)
    if baseline.failures and not candidate.failures and fewest < _ENOUGH_FOR_A_FIX:
        return More(_ENOUGH_FOR_A_FIX)
    if baseline.failures + candidate.failures == 1:
        if failure and fewest >= _ENOUGH_FOR_RARE_WAYS:
            why = f"failed once on the candidate, and not in {fewest - 1} more runs"
            return Sorted("inconclusive", why, failure, waivable=True)
        if not failure and fewest >= LOOKS[0]:
            return Sorted("clean", candidate.summary)
    sorted_ = _sort_failures(native, baseline, candidate, policy, own=True)
    if isinstance(sorted_, Sorted) and sorted_.category == "persisting" and added:
        counts = _counts(*(_count(side, added[0], own=True) for side in (baseline, candidate)))
        sorted_ = Sorted("inconclusive", f"fails on both, and in a new way {counts}", added[0])
    if isinstance(sorted_, Sorted) and sorted_.category == "inconclusive":
        return dataclasses.replace(sorted_, waivable=True)
    return sorted_


def _sort_failures(
    failures: list[Attempt], baseline: Result, candidate: Result, policy: Policy, own: bool
) -> Sorted | More:
    """Compare each of these ways of failing, and for an own target whether it fails at all."""
    seen = candidate.distinct_failures or baseline.distinct_failures
    if not seen:
        return Sorted("clean", candidate.summary)
    outcomes = [_sort_failure(failure, baseline, candidate, policy, own) for failure in failures]
    if own:
        commonest = max(seen, key=(candidate if candidate.failures else baseline).count_of)
        unsteady = dataclasses.replace(policy, steady=False)
        whole = _sort_counts(_any(baseline), _any(candidate), commonest, unsteady)
        fewest = min(len(baseline.attempts), len(candidate.attempts))
        is_no_worse = isinstance(whole, Sorted) and whole.category in ("persisting", "fixed")
        if is_no_worse and (fewest >= _ENOUGH_FOR_RARE_WAYS or not candidate.failures):
            suspects = (_is_suspect(failure, baseline, candidate) for failure in failures)
            outcomes = list(itertools.compress(outcomes, suspects))
        outcomes.insert(0, whole)
    decided = [outcome for outcome in outcomes if isinstance(outcome, Sorted)]
    worst = min(decided, key=lambda one: _WORST_FIRST.index(one.category), default=None)
    open_ones = [outcome for outcome in outcomes if isinstance(outcome, More)]
    if worst and worst.category == "new":
        return worst
    for side, result in (("candidate", candidate), ("baseline", baseline)):
        if result.stopped:  # so no more attempts can be had
            return Sorted("inconclusive", f"on the {side}, {result.summary}", seen[0])
    return open_ones[0] if open_ones or worst is None else worst


def _is_suspect(failure: Attempt, baseline: Result, candidate: Result) -> bool:
    before, after = (_count(side, failure, own=True) for side in (baseline, candidate))
    chance = chance_of_excess(after.failures, after.attempts, before.failures, before.attempts)
    return chance <= _SUSPECT


def ways_of(baseline: Result, candidate: Result) -> list[str]:
    """Every way in which a case fails, with its counts, if there is more than one."""
    ways: list[Attempt] = []
    for failure in (*candidate.distinct_failures, *baseline.distinct_failures):
        if not any(way.matched == failure.matched and same_failure(way, failure) for way in ways):
            ways.append(failure)
    counted = (
        f"{way.title}: {_counts(_count(baseline, way, True), _count(candidate, way, True))}"
        for way in ways
    )
    return list(counted) if len(ways) > 1 else []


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
    outcome = _sort_counts(before, after, failure, policy)
    if documented and outcome == Sorted("new", _counts(before, after), failure):
        explanation = f"{_counts(before, after)}, as the catalogue has it"
        return Sorted("new", explanation, failure, None if policy.exact else policy.confidence)
    return outcome


def _sort_counts(before: Count, after: Count, failure: Attempt, policy: Policy) -> Sorted | More:
    decision = compare(before, after, policy)
    if isinstance(decision, More):
        return decision
    doubt = ": too few to tell a new failure from chance" * (decision.category == "inconclusive")
    return Sorted(decision.category, _counts(before, after) + doubt, failure, decision.confidence)


def _counts(before: Count, after: Count) -> str:
    return f"{before} on the baseline, {after} on the candidate"


def _any(result: Result) -> Count:
    return Count(result.failures, len(result.attempts))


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
