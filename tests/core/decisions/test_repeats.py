"""Which tests of a suite are repeated, and what the others take from them."""

import itertools

from stories import ATTEMPTS, raised, result

from torchrepro.core.decisions.rates import Policy
from torchrepro.core.decisions.repeats import Repeats
from torchrepro.core.decisions.verdict import judge

FAILURES = {
    "x": raised("ValueError: no", "/p/lib.py:3 step x @ w", "/p/test.py:1 test f()"),
    "y": raised("KeyError: 1", "/p/lib.py:8 load rows[1]", "/p/test.py:1 test f()"),
    "m": raised("AttributeError: module 'torch' has no attribute 'qr'", "/p/lib.py:5 f torch.qr"),
    ".": ATTEMPTS["."],
}


def gate(gone=(), **tests):
    """Each test's runs are "BASELINE/CANDIDATE", repeated for ever. Gives categories and runs."""
    runs = dict.fromkeys(tests, 1)

    def sides_of(name):
        letters = (itertools.islice(itertools.cycle(s), runs[name]) for s in tests[name].split("/"))
        attempts = ([FAILURES[letter] for letter in side] for side in letters)
        return [judge(result(".").model_copy(update={"attempts": a}), 0.95) for a in attempts]

    repeats = Repeats(sides_of, Policy(cases=len(tests)))
    repeats.begin(tests)
    repeats.learn(frozenset(gone))
    while due := repeats.due():
        runs |= due
        repeats.settle(due)
    return {name: (repeats.sorted[name].category, runs[name]) for name in tests}


def test_one_test_of_each_cause_is_repeated():
    assert gate(a="./x", b="./x", c="./y", d="./.", e="x/.", f="x/.") == {
        "a": ("new", 12),
        "b": ("new", 1),
        "c": ("new", 12),
        "d": ("clean", 1),
        "e": ("fixed", 3),
        "f": ("fixed", 1),
    }


def test_a_flaky_test_excuses_no_other_with_its_cause():
    sorted_ = gate(flaky=".x/x.", broken="./x")
    assert (sorted_["flaky"][0], sorted_["broken"]) == ("persisting", ("new", 12))


def test_tests_that_fail_by_chance_on_both_sides_do_not_add_up_to_a_new_cause():
    sorted_ = gate(**{f"test_{n}": ".x/x." for n in range(30)})
    assert {category for category, _ in sorted_.values()} == {"persisting"}


def test_a_test_that_failed_so_before_does_not_become_new_with_its_cause():
    assert gate(broken="./x", old="x/x")["old"] == ("persisting", 1)


def test_a_name_needs_no_repeats_if_the_builds_confirm_that_it_is_gone():
    assert gate(["torch.qr"], a="./m", b="y/m") == {"a": ("new", 1), "b": ("new", 1)}
    assert gate(a="./m") == {"a": ("new", 12)}
