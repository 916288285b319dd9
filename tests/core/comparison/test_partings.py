"""Two runs part where the candidate goes beyond what nudging the baseline explains."""

import math
import random
from array import array

import hypothesis
import pytest
from hypothesis import strategies

from torchrepro.core.comparison.partings import curve, partings, steps_of

FLOAT32 = 2**-23
_EMPTY = {"place": "line", "passed": [], "generator": 0, "drew": False, "inputs": []}


def trail(rows, strand="main", **more):
    """One point for each row of values, all from one line."""
    return [
        {
            **dict(_EMPTY, strand=strand, count=count, moment=count, **more),
            "outputs": [[len(row), FLOAT32, array("d", row).tobytes().hex()]],
        }
        for count, row in enumerate(rows, 1)
    ]


def chaotic(rounding, seed, fault_at=math.inf):
    """A run in which each error doubles at every step, as in training at a high rate."""
    chance, state, rows = random.Random(seed), [n / 17 for n in range(1, 17)], []
    for step in range(1, 60):
        rate = 3.9 if step >= fault_at else 3.99
        state = [rate * x * (1 - x) * (1 + chance.uniform(-1, 1) * rounding) for x in state]
        rows.append(state)
    return trail(rows)


def first(before, after, nudged):
    return next(iter(partings(steps_of(before, after, nudged))), None)


@hypothesis.settings(max_examples=30)
@hypothesis.given(strategies.integers())
def test_rounding_is_never_a_parting_however_far_it_leads(seed):
    found = first(chaotic(0, 0), chaotic(FLOAT32, seed), chaotic(16 * FLOAT32, seed + 1))
    assert found.why == "baseline drifts"


@hypothesis.settings(max_examples=30)
@hypothesis.given(strategies.integers(), strategies.integers(1, 8))
def test_a_change_is_found_at_its_own_step(seed, step):
    found = first(chaotic(0, 0), chaotic(FLOAT32, seed, step), chaotic(16 * FLOAT32, seed + 1))
    assert (found.why, found.step.before["count"]) == ("beyond rounding", step)


@pytest.mark.parametrize("other", [[1.0, math.nan], [1.0, math.inf], [1.0, 2.0, 3.0], [1.0, 2.1]])
def test_a_new_nan_size_or_value_is_a_parting(other):
    same = trail([[1.0, 2.0]])
    assert first(same, trail([other]), same).why == "beyond rounding"


def test_equal_nans_and_masks_agree_and_hide_nothing():
    before = trail([[math.nan, -3.4e38, 1.0]])
    assert first(before, trail([[math.nan, -3.3e38, 1.0]]), before) is None
    assert first(before, trail([[math.nan, -math.inf, 1.0]]), before)
    assert first(before, trail([[math.nan, -3.4e38, 1.01]]), before).step.worst() == (2, 1.0, 1.01)


def test_a_point_that_the_nudged_run_lacks_is_neither_a_parting_nor_agreement():
    assert first(trail([[1.0]]), trail([[2.0]]), []).why == "not measured"


def test_a_parting_after_other_draws_is_random():
    before = trail([[1.0]])
    assert not first(before, trail([[2.0]]), before).step.is_random
    assert first(before, trail([[2.0]], generator=1), before).step.is_random


def test_each_test_parts_by_itself():
    before = trail([[1.0], [1.0]], "a") + trail([[1.0], [1.0]], "b")
    after = trail([[1.0], [1.0]], "a") + trail([[2.0], [3.0]], "b")
    steps = steps_of(before, after, before)
    assert [one.step.key for one in partings(steps)] == [["b", "line", 1]]
    assert len(curve(steps, most=2)) == 2
