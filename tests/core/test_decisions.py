"""The pure decisions, each as a table: how a gate sorts, what `check` says, what git is told."""

import pytest
from hypothesis import given, strategies
from packaging.version import Version
from torchrepro.core.git_bisect import status_for_git

from torchrepro.core.decisions import verdict
from torchrepro.core.decisions.answers import answer, matching_only
from torchrepro.core.decisions.assessment import assess
from torchrepro.core.decisions.evidence import Evidence
from torchrepro.core.decisions.rates import More, Policy
from torchrepro.core.decisions.sorting import sort_case, sort_test
from torchrepro.core.decisions.subsets import smallest_enough
from torchrepro.core.failures.sameness import Sameness, is_same_failure
from torchrepro.core.failures.signatures import signature_of, users_lines
from torchrepro.core.formats.header import Header
from torchrepro.core.results.model import (
    Attempt,
    Build,
    NativeFrame,
    PythonFrame,
    Record,
    Result,
    Results,
    Stack,
)


def failure(outcome, frame=None, **facts):
    stacks = [Stack(native=[NativeFrame(function=frame, library="libtorch.so")])] if frame else []
    attempt = Attempt(outcome=outcome, stacks=stacks, **{"phase": "run", **facts})
    return attempt.model_copy(update={"signature": signature_of(attempt), "title": outcome})


# One letter for each attempt. Capitals are what a repro's header describes.
ATTEMPTS = {
    ".": Attempt(outcome="clean"),
    "S": failure("crash", "at::add", signal="SIGSEGV"),
    "a": failure("crash", "at::mul", signal="SIGABRT"),
    "b": failure("crash", signal="SIGBUS"),
    "e": failure("exception", message="OSError: no disk"),
    "m": failure("exception", message="AttributeError: module 'torch' has no attribute 'x'"),
    "h": failure("hang"),
    "i": failure("crash", signal="SIGSEGV", phase="import"),
}
ENDINGS = {"gpu": ("needs a GPU", "gpu"), "api": ("no API", "api"), "error": ("no install", None)}


def result(story, own=False, expected=False):
    letters, _, ending = story.partition(" ")
    attempts = [
        ATTEMPTS[one].model_copy(update={"matched": one.isupper() or (own and one != ".")})
        for one in letters
    ]
    stopped, skip_kind = ENDINGS.get(ending, (None, None))
    facts = {"attempts": attempts, "stopped": stopped, "skip_kind": skip_kind, "expected": expected}
    blank = Result(repro="x", build=Build(python="3.12"), status="clean", verdict="ok", **facts)
    return verdict.judge(blank, 0.95)


def outcome(sorted):
    return f"more: {sorted.attempts}" if isinstance(sorted, More) else sorted.category


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("...", "...", "clean"),
        ("." * 29, "S", "more: 6"),
        ("." * 29, "S" * 6, "new"),
        ("S" * 6, "." * 29, "fixed"),
        ("S" * 6, "S" * 6, "persisting"),
        ("S" * 12, "a" * 12, "new"),
        ("." * 29, "S error", "inconclusive"),
        (" error", "...", "inconclusive"),
        ("...", " gpu", "inconclusive"),
        (" gpu", " gpu", "skipped"),
        (" api", "...", "clean"),
        (" api", "S", "not_comparable"),
        ("m", "S", "not_comparable"),
        ("m", "e", "inconclusive"),
        ("m", "m", "inconclusive"),
        (" gpu", "S", "inconclusive"),
        (" api", "i", "new"),
        ("...", "iii", "new"),
        ("i", "S", "inconclusive"),
        ("e", "e", "inconclusive"),
        ("h", "h", "inconclusive"),
        ("S" * 12, "h" * 12, "new"),
        ("e" * 12, "b" * 12, "new"),
        ("S" * 18 + "." * 6, "S" * 16 + "aa" + "." * 6, "more: 48"),
        ("S" * 17 + "b" + "." * 6, "S" * 16 + "aa" + "." * 6, "persisting"),
        ("S" * 18 + "." * 6, "S" * 10 + "a" * 8 + "." * 6, "more: 48"),
        ("." * 12, "SaSaSaSaSab.", "new"),
    ],
)
def test_how_a_users_script_is_sorted(before, after, expected):
    sides = result(before, own=True), result(after, own=True)
    assert outcome(sort_case(*sides, Policy(), own=True)) == expected


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (".", ".", "clean"),
        ("e", "e", "persisting"),
        ("e", "m", "more: 6"),
        ("e" * 12, "m" * 12, "new"),
        ("h", "h", "inconclusive"),
        ("S" + "e" * 23, "S" * 24, "new"),
        ("S", "S", "persisting"),
        ("S", "e", "more: 6"),
        ("e", "S", "more: 6"),
        ("e" * 12, "S" * 12, "new"),
        (".", "e", "more: 6"),
        ("." * 12, "em" * 6, "new"),
        ("e" + "." * 23, "e" * 24, "new"),
        ("e", ".", "more: 3"),
        ("eee", "...", "fixed"),
        ("e gpu", "...", "clean"),
        ("e" * 24, "S" + "e" * 23, "inconclusive"),
        ("e" + "." * 5, "." * 6, "clean"),
        ("." * 24, "e" + "." * 23, "inconclusive"),
        (".", " gpu", "inconclusive"),
        (" gpu", " gpu", "skipped"),
        (" gpu", ".", "clean"),
        (" gpu", "e", "inconclusive"),
        (".", " error", "inconclusive"),
        ("..", "e error", "inconclusive"),
    ],
)
def test_how_a_test_is_sorted(before, after, expected):
    sides = result(before, own=True), result(after, own=True)
    assert outcome(sort_test(*sides, Policy())) == expected


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("S....", "SSSSS", "inconclusive"),
        ("SS...", "SSS..", "inconclusive"),
        ("SS...", "SS...", "persisting"),
        ("SSSSS", "S....", "persisting"),
        ("S" * 2 + "." * 48, "S" * 4 + "." * 46, "persisting"),
    ],
)
def test_with_fixed_attempts_persisting_must_be_shown_to_be_no_worse(before, after, expected):
    sides = result(before, own=True), result(after, own=True)
    assert outcome(sort_case(*sides, Policy(cases=3, exact=True), own=True)) == expected


def raised(message, source="model(x)", lines=(3, 9)):
    frames = [PythonFrame(function="f", file="/job.py", line=n, source=source) for n in lines]
    attempt = Attempt(outcome="exception", message=message, stacks=[Stack(python=frames)])
    attempt.place = users_lines(attempt)
    return attempt.model_copy(update={"signature": signature_of(attempt)})


IN_WORKER = 'ProcessRaisedException: \nTraceback:\n  File "/job.py", line {}, in rank'


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (raised("AssertionError: assert ab == c"), raised("AssertionError: wxyz"), True),
        (
            raised("OSError: abc", "raise OSError(x)"),
            raised("OSError: z", "raise OSError(x)"),
            True,
        ),
        (raised("KeyError: 'abc'"), raised("KeyError: 'xyz'"), True),
        (raised("RuntimeError: job abc took 3 s"), raised("RuntimeError: job z took 14 s"), True),
        (raised("RuntimeError: shapes differ"), raised("RuntimeError: not implemented"), False),
        (raised("KeyError: 'a'"), raised("IndexError: 'a'"), False),
        (raised("AssertionError"), raised("AssertionError", lines=(4, 9)), False),
        (raised("AssertionError"), raised("AssertionError", lines=(3, 8)), False),
        (raised(IN_WORKER.format(20)), raised(IN_WORKER.format(21)), False),
    ],
)
def test_exceptions_are_the_same_by_type_and_place_and_not_by_their_values(one, other, same):
    assert is_same_failure(one, other, Sameness.ANY_BUILD) == same
    assert is_same_failure(other, one, Sameness.ANY_BUILD) == same


@given(strategies.integers(1, 60), strategies.sets(strategies.integers(0, 59), min_size=1))
def test_the_smallest_part_that_is_enough_is_found(size, needed):
    items, needed = list(range(size)), {item % size for item in needed}
    assert smallest_enough(items, needed.issubset) == sorted(needed)


@pytest.mark.parametrize(
    ("before", "after", "policy", "expected"),
    [
        (".", "S", Policy(steady=True), "new"),
        ("S", ".", Policy(steady=True), "fixed"),
        ("S", "S", Policy(steady=True), "persisting"),
        ("S", ".", Policy(), "more: 6"),
        ("S", ".", Policy(exact=True), "clean"),
        (".", "a", Policy(exact=True), "inconclusive"),
        ("e", "e", Policy(), "inconclusive"),
        ("a" * 6, "a" * 6, Policy(), "inconclusive"),
        ("S" * 12, "e" * 12, Policy(), "new"),
        (" api", "e", Policy(), "inconclusive"),
    ],
)
def test_how_a_repro_is_sorted_where_only_the_candidate_is_in_its_range(
    before, after, policy, expected
):
    sides = result(before), result(after, expected=True)
    assert outcome(sort_case(*sides, policy, own=False)) == expected


RECORDS = {
    "2.0.0": None,
    "2.2.0": 0,
    "2.4.0+cu121": 3,
    "2.5.0": 0,
    "2.6.0": 3,
    "2.8.0": 0,
    "2.9.0": 0,
}


@pytest.mark.parametrize(
    ("torch", "python", "machine", "expected"),
    [
        ("2.4.0", "3.12.1", "x86_64", "affected, measured: failed 3 of 3"),
        ("2.4.0+cu121", "3.12", None, "affected, measured"),
        (
            "2.4.0+cpu",
            "3.12",
            "x86_64",
            "affected, inferred: failed 3 of 3, measured with 2.4.0+cu",
        ),
        ("2.2.0", "3.12", "aarch64", "unaffected, inferred: failed 0 of 3, measured with 2.2.0 on"),
        ("2.2.0", "3.12", "x86_64", "unaffected, measured: failed 0 of 3"),
        ("2.0.0", "3.12", None, "unaffected, measured: this build lacks the API"),
        ("2.0.0", "3.11", None, "unaffected, inferred: the builds around it lack the API"),
        ("2.5.0", "3.12", None, "affected, inferred: in its range, though 0 of 3 failed"),
        ("2.4.0", "3.11", None, "affected, inferred: it fails on this release with another Python"),
        ("2.4.0", "3.12.9", None, "unaffected, inferred: it does not fail on Python 3.12.9"),
        ("2.8.1", "3.12", None, "unaffected, inferred: it does not fail on 2.8.0 and 2.9.0"),
        ("2.7.0", "3.12", None, "unknown, unknown: the builds on record around it disagree"),
        ("2.4.0.dev20240101", "3.12", None, "unknown, unknown: a nightly near where it changed"),
        ("1.13.1", "3.12", None, "unknown, unknown: older than all evidence"),
        ("2.10.0", "3.12", None, "unknown, unknown: newer than all evidence"),
    ],
)
def test_what_the_evidence_says(torch, python, machine, expected):
    ranges = {"introduced": "2.4.0", "fixed": "2.8.0", "python": "<3.12.9"}
    header = Header(affected=ranges, signatures={"outcome": "crash"})
    records = [
        Record(
            torch=version, python="3.12", platform="linux-x86_64", missing_api=failures is None
        ).model_copy(update={} if failures is None else {"failures": failures, "attempts": 3})
        for version, failures in RECORDS.items()
    ]
    said = assess(header, Evidence(records=records), Version(torch), python, machine)
    assert f"{said.state}, {said.basis}: {said.explanation}".startswith(expected)
    assert assess(header, Evidence(), Version(torch), python).state == "unknown"


@pytest.mark.parametrize(
    ("story", "fails", "untested", "git"),
    [
        ("..", False, None, 0),
        (".S", True, None, 1),
        ("S error", True, None, 1),
        ("a", False, "fails in another way: crash", 125),
        ("m", False, "lacks the API: exception", 125),
        (" api", False, "no API", 125),
        (" gpu", False, "needs a GPU", 125),
        (". error", False, "0 of 1, and then no install", 125),
    ],
)
def test_what_a_search_and_git_are_told(story, fails, untested, git):
    told = answer(result(story), None, 0.95)
    assert (told.fails, told.untested) == (fails, untested)
    assert status_for_git(Results(results=[told.result])) == git
    assert status_for_git(Results(results=[told.result], complete=False)) == 130


def test_without_signatures_only_the_same_failure_counts():
    narrowed = matching_only(result("aS.", own=True), ATTEMPTS["S"])
    assert [attempt.matched for attempt in narrowed.attempts] == [False, True, False]
