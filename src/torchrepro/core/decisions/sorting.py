"""Sorts one case of a gate by what it did on the baseline and on the candidate.

The rule, from which every category follows:

- A side counts as tried only if the target started, loaded that build's torch, was watched
  throughout, reached its real end, and met nothing that the other side left. The engine stops a
  side that falls short, or says so in its attempts; `_earned` lets no such case pass.
- Two failures are the same only if their kind and place are: see `Sameness.ANY_BUILD`.
- Nothing that the user named is dropped or merged: what ran on the baseline must run on the
  candidate, and each failure of a test counts by itself.
- Whatever is not shown to pass is inconclusive, which exits 2.
"""

import dataclasses
from dataclasses import dataclass

from torchrepro.core.decisions.rates import LOOKS, Count, More, Policy, compare
from torchrepro.core.decisions.statistics import chance_of_excess
from torchrepro.core.failures.causes import cause_of
from torchrepro.core.failures.names import suspected_name
from torchrepro.core.failures.sameness import Sameness, is_same_failure
from torchrepro.core.failures.signatures import exception_type, is_locatable, lacks_api
from torchrepro.core.results.model import Attempt, Category, Result

_PASSING = ("clean", "fixed", "persisting", "skipped")
_WORST_FIRST = ("new", "inconclusive", "persisting", "fixed", "clean")
_IMPORT_CRASHES_THAT_BLOCK = 3
_ENOUGH_FOR_RARE_WAYS = 24  # attempts on each side
_ENOUGH_FOR_A_FIX = 3  # if it always failed; no early look at a fix can block a gate
_SUSPECT = 0.01  # a way whose excess is this unlikely is worth more attempts


@dataclass(frozen=True)
class Sorted:
    """The category of one case, and why."""

    category: Category
    explanation: str
    failure: Attempt | None = None
    confidence: float | None = None
    waivable: bool = False  # a waiver can accept it although it is not new
    not_tried: str | None = None  # the reason, by which one waiver can accept many cases
    same_as: str | None = None  # the test with the same cause, which was repeated in its place


def sort_case(baseline: Result, candidate: Result, policy: Policy, *, own: bool) -> Sorted | More:
    """Sort a case, or ask for more attempts.

    `own` says that the target has no signatures, so that any failure is the one looked for.
    """
    return _earned(_sort_script(baseline, candidate, policy, own), baseline, candidate, own)


def sort_test(baseline: Result, candidate: Result, policy: Policy) -> Sorted | More:
    """Sort one test of a suite. Unlike a script, it may raise alike on both sides and pass."""
    return _earned(_sort_test(baseline, candidate, policy), baseline, candidate, own=True)


def _earned(
    outcome: Sorted | More, baseline: Result, candidate: Result, own: bool
) -> Sorted | More:
    """Let a passing category stand only if the candidate was tried as far as the baseline was."""
    if isinstance(outcome, More) or outcome.category not in _PASSING:
        return outcome
    if own and baseline.attempts and candidate.status == "skipped":
        return _untried("it ran on the baseline; on the candidate,", candidate.stopped or "")
    skipped_before = {name for one in baseline.attempts for name in one.skipped_subtests}
    for attempt in candidate.attempts:
        if attempt.unwatched:
            return Sorted("inconclusive", f"on the candidate, {attempt.unwatched}", outcome.failure)
        for name, why in attempt.skipped_subtests.items():
            if baseline.attempts and name not in skipped_before:
                return _untried("on the candidate alone, a subtest is", why)
    if outcome.category != "persisting" or not own:
        return outcome
    first = candidate.attempts[0]
    if all(attempt.stage in ("collection", "setup") for attempt in candidate.attempts):
        cause = f"{first.stage} fails: {_obstacle(first)}"
        return _untried("it never started, since on both sides", cause, first)
    for failure in candidate.distinct_failures:
        if failure.outcome != "exception" and not is_locatable(failure):
            why = "fails on both sides, with nothing to show that it is the same failure"
            return Sorted("inconclusive", why, failure, waivable=True)
    return outcome


def _untried(lead: str, reason: str, failure: Attempt | None = None) -> Sorted:
    return Sorted("inconclusive", f"{lead} {reason}", failure, waivable=True, not_tried=reason)


def _obstacle(failure: Attempt) -> str:
    """Words that all the tests share which one broken fixture or import keeps from starting."""
    frame, is_raised = failure.users_frame, failure.outcome == "exception"
    kind = exception_type(failure) if is_raised else failure.signal or failure.outcome
    # A fixture's message may hold a test's parameters.
    if not frame or failure.stage == "collection" or kind in ("ImportError", "ModuleNotFoundError"):
        return failure.message.partition("\n")[0].partition(" (/")[0] if is_raised else kind
    return f"{kind} in {frame.function} of {frame.file.rpartition('/')[2]}"


def _sort_script(baseline: Result, candidate: Result, policy: Policy, own: bool) -> Sorted | More:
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


def _sort_test(baseline: Result, candidate: Result, policy: Policy) -> Sorted | More:
    if baseline.status == candidate.status == "clean":
        return Sorted("clean", candidate.summary)
    failures = candidate.distinct_failures
    failure = next(iter(failures), None)
    if baseline.verdict == "skipped" and failure:
        if all(one.stage == "xpass" for one in failures):
            why = "it now passes; remove its mark as an expected failure, or pytest will fail it"
            return Sorted("fixed", why)
        outcome = _without_baseline(baseline, candidate, failure, own=True)
        return dataclasses.replace(outcome, waivable=True)
    sides = (baseline, candidate)
    if candidate.verdict == "skipped" or any(
        not side.attempts or side.verdict == "inconclusive" for side in sides
    ):
        return _not_tried(baseline, candidate, own=True) or Sorted("clean", candidate.summary)
    always = all(side.failures == len(side.attempts) for side in sides)
    if always and all(_is_no_commoner(one, baseline, candidate) for one in failures):
        return Sorted("persisting", _counts(_any(baseline), _any(candidate)), failure)
    fewest = min(len(baseline.attempts), len(candidate.attempts))
    if baseline.failures and not failure:
        if baseline.stopped or (baseline.failures == 1 and fewest >= LOOKS[0]):
            return Sorted("clean", candidate.summary)
        if settled := _as_shown("fixed", baseline.distinct_failures[0], *sides, policy):
            return settled
        if fewest < _ENOUGH_FOR_A_FIX:
            return More(_ENOUGH_FOR_A_FIX)
    sorted_ = _sort_failures(failures, baseline, candidate, policy, own=True)
    if isinstance(sorted_, Sorted):
        return dataclasses.replace(sorted_, waivable=sorted_.category == "inconclusive")
    added = added_failures(failures, baseline)
    if fewest >= _ENOUGH_FOR_RARE_WAYS and _having(candidate, added).failures == 1:
        why = f"failed so once on the candidate, and not in {fewest - 1} more runs"
        return Sorted("inconclusive", why, added[0], waivable=True)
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
            doubtful = _doubtful(failures, baseline, candidate)
            outcomes = [_sort_failure(one, baseline, candidate, policy, own) for one in doubtful]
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


def _doubtful(failures: list[Attempt], baseline: Result, candidate: Result) -> list[Attempt]:
    """The ways that still count, once a target is known to fail no more often as a whole.

    Some races end differently each time. So rare ways that the baseline lacks are let go if
    it has as many of its own that it never repeats.
    """
    added = added_failures(failures, baseline) if candidate.failures else []
    once = [one for one in baseline.distinct_failures if _count(baseline, one, True).failures == 1]
    scatters = once and not _is_suspect(_having(baseline, once), _having(candidate, added))
    return [
        one
        for one in failures
        if (one in added and not scatters)
        or _is_suspect(_count(baseline, one, True), _count(candidate, one, True))
    ]


def _is_suspect(before: Count, after: Count) -> bool:
    chance = chance_of_excess(after.failures, after.attempts, before.failures, before.attempts)
    return chance <= _SUSPECT


def added_failures(failures: list[Attempt], baseline: Result) -> list[Attempt]:
    """Those that the baseline has never had."""
    return [one for one in failures if not _count(baseline, one, own=True).failures]


def _is_no_commoner(failure: Attempt, baseline: Result, candidate: Result) -> bool:
    return _count(candidate, failure, own=True).rate <= _count(baseline, failure, own=True).rate


def ways_of(baseline: Result, candidate: Result) -> list[str]:
    """Every way in which a case fails, with its counts, if there is more than one."""
    ways: list[Attempt] = []
    for failure in (*candidate.distinct_failures, *baseline.distinct_failures):
        if not _same_among(ways, failure):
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
    if own and not before.failures:
        if (name := suspected_name(failure)) in policy.gone:
            return Sorted("new", f"the baseline has {name}, and the candidate does not", failure)
        if settled := _as_shown("new", failure, baseline, candidate, policy):
            return settled
    documented = accepted and candidate.expected is True and baseline.expected is False
    on_import = failure.phase == "import" and failure.outcome == "crash"
    enough = 1 if documented else _IMPORT_CRASHES_THAT_BLOCK if on_import else None
    policy = dataclasses.replace(policy, steady=policy.steady and accepted, enough_to_block=enough)
    outcome = _sort_counts(before, after, failure, policy)
    if isinstance(outcome, More) or outcome.category != "new":
        return outcome
    if documented and outcome.confidence is None:  # the counts alone do not show it
        explanation = f"{_counts(before, after)}, as the catalogue has it"
        return Sorted("new", explanation, failure, None if policy.exact else policy.confidence)
    return outcome


def _as_shown(
    category: Category, failure: Attempt, baseline: Result, candidate: Result, policy: Policy
) -> Sorted | None:
    """Sort a test as another was, whose repeats have shown that their cause is new or fixed."""
    other = policy.shown.get((category, cause_of(failure))) if policy.shown else None
    if other is None:
        return None
    counts = _counts(_count(baseline, failure, True), _count(candidate, failure, True))
    return Sorted(category, f"{counts}, for the same cause as {other}", failure, same_as=other)


def _sort_counts(before: Count, after: Count, failure: Attempt, policy: Policy) -> Sorted | More:
    decision = compare(before, after, policy)
    if isinstance(decision, More):
        return decision
    question = "whether it is worse" if before.failures else "a new failure from chance"
    doubt = f": too few to tell {question}" if decision.category == "inconclusive" else ""
    return Sorted(decision.category, _counts(before, after) + doubt, failure, decision.confidence)


def _counts(before: Count, after: Count) -> str:
    return f"{before} on the baseline, {after} on the candidate"


def _any(result: Result) -> Count:
    return Count(result.failures, len(result.attempts))


def _count(result: Result, failure: Attempt, own: bool) -> Count:
    """All the signatures that a header accepts are one failure."""
    if failure.matched and not own:
        return Count(result.matches, len(result.attempts))
    return _having(result, _same_among(result.distinct_failures, failure))


def _same_among(ways: list[Attempt], failure: Attempt) -> list[Attempt]:
    same = (way for way in ways if is_same_failure(way, failure, Sameness.ANY_BUILD))
    return [way for way in same if way.matched == failure.matched]


def _having(result: Result, ways: list[Attempt]) -> Count:
    return Count(result.count_of_any(ways), len(result.attempts))
