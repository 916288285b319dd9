"""Timings on a simulated machine, on which other work takes a random share of each run."""

import random

import pytest

from torchrepro.core.comparison.ratios import ratio_of


def verdict(chance, factor, noise):
    """As `compare` goes about it: from 3 pairs on, until it is sure or has 10."""
    before, after = [], []
    for pairs in range(1, 11):
        before.append(10 * (1 + chance.expovariate(1 / noise)))
        after.append(10 * factor * (1 + chance.expovariate(1 / noise)))
        found = ratio_of(before, after, 1.25, 0.5).verdict
        if pairs >= 3 and found != "unsure":
            break
    return found


@pytest.mark.parametrize("noise", [0.02, 0.2, 1])
def test_equal_builds_hardly_ever_block(noise):
    chance = random.Random(0)
    assert [verdict(chance, 1, noise) for _ in range(500)].count("over") <= 5


@pytest.mark.parametrize(("factor", "noise"), [(1.4, 0.02), (2, 0.2)])
def test_a_slowdown_beyond_the_noise_blocks(factor, noise):
    chance = random.Random(0)
    assert [verdict(chance, factor, noise) for _ in range(200)].count("over") >= 194


def test_a_small_increase_never_counts_and_one_pair_proves_nothing():
    assert ratio_of([0.1] * 3, [0.3] * 3, 1.25, 0.5).verdict == "within"
    alone = ratio_of([10], [30], 1.25, 0.5)
    assert (alone.verdict, alone.interval, alone.ratio) == ("unsure", None, pytest.approx(3))
