"""The rule for passing, over any sequence of things that can happen to a case."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torchrepro.commands.run.answer import RunAnswer
from torchrepro.core.decisions import verdict
from torchrepro.core.decisions.evidence import records_of
from torchrepro.core.decisions.rates import More, Policy
from torchrepro.core.decisions.sorting import sort_case, sort_test
from torchrepro.core.results.model import Attempt, Build, Result

ATTEMPTS = {
    "clean": Attempt(outcome="clean"),
    "the failure": Attempt(
        outcome="crash", signature="a", phase="exit", matched=True, place=["job.py:1"]
    ),
    "the failure, elsewhere": Attempt(
        outcome="crash", signature="a", phase="exit", matched=True, place=["job.py:2"]
    ),
    "a failure in a fixture": Attempt(outcome="exception", signature="e", stage="setup"),
    "another failure": Attempt(outcome="exception", signature="b"),
    "a failure, with lost events": Attempt(outcome="hang", signature="c", unwatched="lost"),
    "lost events": Attempt(outcome="clean", unwatched="lost"),
    "skip": Attempt(outcome="exit", exit_status=77, output="no licence\n"),
    "no API": Attempt(outcome="exit", exit_status=77, output="this torch has no x\n"),
}
STOPS = ["interrupted", "the budget ended", "the supervisor was killed"]
events = st.lists(st.sampled_from([*ATTEMPTS, *STOPS, "clean", "clean", "clean"]), max_size=6)
rounds = st.lists(events, min_size=1, max_size=3)
expectations = st.sampled_from([True, False, None])


def run(rounds, expected=False):
    """Returns the result, and the events that came before something stopped the case."""
    result, happened = None, []
    for round in rounds:
        build = Build(python="3.12", torch="2.4.0", platform="linux-x86_64")
        one = Result(repro="x", build=build, status="clean", verdict="ok", expected=expected)
        for event in round:
            happened.append(event)
            if event in STOPS:
                one.stopped = event
            else:
                verdict.admit(one, one.attempts, ATTEMPTS[event])
            if one.stopped:
                break
        one = verdict.judge(one, 0.95)
        result = verdict.extend(result, one, 0.95) if result else one
        if one.stopped:
            break
    return result, happened


def failures_in(happened):
    return sum("failure" in event for event in happened)


@given(rounds, expectations)
def test_a_case_passes_only_if_every_attempt_was_watched_and_clean(rounds, expected):
    result, happened = run(rounds, expected)
    assert (result.status == "clean") == (set(happened) == {"clean"})
    assert (result.verdict == "ok") == (result.status == "clean" and not expected)


@given(rounds)
def test_a_failure_that_was_seen_stands(rounds):
    result, happened = run(rounds)
    assert result.failures == failures_in(happened)
    status = RunAnswer(results=[result]).exit_status
    assert status == (1 if failures_in(happened) else 0 if set(happened) == {"clean"} else 2)


@given(rounds)
def test_evidence_holds_only_what_was_measured(rounds):
    result, happened = run(rounds)
    records = records_of(result, "run")
    lacks_api = happened == ["no API"]
    assert any(record.missing_api for record in records) == lacks_api
    if not lacks_api:
        assert sum(r.attempts for r in records) == happened.count("clean") + failures_in(happened)


# Most builds do one or two things again and again, and only such runs get far in a gate.
habits = st.lists(st.sampled_from([*ATTEMPTS, "clean", "the failure"]), min_size=1, max_size=2)
steady = st.builds(lambda habit, times: [habit * times], habits, st.sampled_from([1, 3, 6]))
sides = st.one_of(steady, steady, rounds)
pairs = st.one_of(st.tuples(sides, sides), sides.map(lambda side: (side, side)))


@settings(max_examples=1000)
@given(pairs, st.sampled_from(["repro", "script", "test"]), st.booleans())
def test_a_gate_passes_only_what_was_tried_and_never_waits_for_a_stopped_side(pair, kind, exact):
    (baseline, before), (candidate, after) = map(run, pair)
    own, policy = kind != "repro", Policy(exact=exact)
    if kind == "test":
        outcome = sort_test(baseline, candidate, policy)
    else:
        outcome = sort_case(baseline, candidate, policy, own=own)
    if isinstance(outcome, More):
        assert kind == "test" or not (baseline.stopped or candidate.stopped)
        assert outcome.attempts > min(len(baseline.attempts), len(candidate.attempts))
    elif outcome.category == "clean":
        assert set(after) == {"clean"}
    elif outcome.category == "fixed":
        assert set(after) == {"clean"}
        assert failures_in(before)
    elif outcome.category == "skipped":
        assert not failures_in(after)
        assert after[-1] in ("skip", "no API")
        assert not (own and baseline.attempts)
    elif outcome.category == "persisting":
        assert failures_in(before)
        assert "a failure, with lost events" not in after
        rates = [side.failures / len(side.attempts) for side in (baseline, candidate)]
        assert rates[1] <= rates[0] or baseline.failures >= 5
        if own:
            assert {event for event in after if "failure" in event} <= set(before)
            assert any(attempt.stage != "setup" for attempt in candidate.attempts)
    elif outcome.category == "not_comparable":
        assert baseline.skip_kind == "api"


@pytest.mark.parametrize(
    ("happens", "expected", "status", "word", "summary"),
    [
        (["clean"] * 5, False, "clean", "ok", "0 of 5: a rate above 45% is unlikely"),
        (["clean"], True, "clean", "not-reproduced", "0 of 1: a rate above 95% is unlikely"),
        (["clean", "the failure"], True, "reproduced", "known", "1 of 2"),
        (["the failure"], None, "reproduced", "known", "1 of 1"),
        (["the failure", "skip"], False, "reproduced", "unexpected", "1 of 1; then no licence"),
        (
            ["another failure"],
            True,
            "other-failure",
            "unexpected",
            "0 of 1, and 1 failed in another way",
        ),
        (["skip"], False, "skipped", "skipped", "no licence"),
        (["clean", "skip"], False, "skipped", "skipped", "0 of 1, and then no licence"),
        (["clean", "lost events"], False, "error", "inconclusive", "0 of 1, and then lost"),
        ([], False, "error", "inconclusive", "it never ran"),
    ],
)
def test_verdicts(happens, expected, status, word, summary):
    result, _ = run([happens], expected)
    assert (result.status, result.verdict, result.summary) == (status, word, summary)
