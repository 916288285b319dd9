"""How a gate sorts a case, as tables."""

import pytest
from stories import result

from torchrepro.core.decisions.rates import More, Policy
from torchrepro.core.decisions.sorting import sort_case, sort_test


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
