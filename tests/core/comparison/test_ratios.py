"""Timings on a simulated machine, on which other work takes a random share of each run."""

import random

import pytest

from torchrepro.core.comparison.ratios import PAIRS_FOR_A_SLOWDOWN, ratio_of


def verdict(factor, delay):
    """As `compare` goes about it: from 3 pairs on, until it is sure or has 10."""
    before, after = [], []
    for pairs in range(1, 11):
        before.append(10 * (1 + delay()))
        after.append(10 * factor * (1 + delay()))
        found = ratio_of(before, after, 1.25, 0.5, PAIRS_FOR_A_SLOWDOWN).verdict
        if pairs >= 3 and found != "unsure":
            break
    return found


@pytest.mark.parametrize("noise", [0.02, 0.2, 1])
def test_equal_builds_hardly_ever_block(noise):
    chance = random.Random(0)
    assert [verdict(1, lambda: chance.expovariate(1 / noise)) for _ in range(500)].count(
        "over"
    ) <= 4


def test_nor_do_they_where_a_run_has_either_a_whole_core_or_a_share():
    chance = random.Random(0)
    verdicts = [
        verdict(1, lambda: chance.choice([0, 0.5]) + chance.random() / 50) for _ in range(500)
    ]
    assert verdicts.count("over") <= 2


@pytest.mark.parametrize(("factor", "noise"), [(1.4, 0.02), (2, 0.2)])
def test_a_slowdown_beyond_the_noise_blocks(factor, noise):
    chance = random.Random(0)
    assert [verdict(factor, lambda: chance.expovariate(1 / noise)) for _ in range(200)].count(
        "over"
    ) >= 194


def test_a_small_increase_never_counts_and_one_pair_proves_nothing():
    assert ratio_of([0.1] * 3, [0.3] * 3, 1.25, 0.5).verdict == "within"
    alone = ratio_of([10], [30], 1.25, 0.5)
    assert (alone.verdict, alone.interval, alone.ratio) == ("unsure", None, pytest.approx(3))
