"""The search for a part that is enough."""

from hypothesis import given, strategies

from torchrepro.core.decisions.subsets import smallest_enough


@given(strategies.integers(1, 60), strategies.sets(strategies.integers(0, 59), min_size=1))
def test_the_smallest_part_that_is_enough_is_found(size, needed):
    items, needed = list(range(size)), {item % size for item in needed}
    assert smallest_enough(items, needed.issubset) == sorted(needed)
