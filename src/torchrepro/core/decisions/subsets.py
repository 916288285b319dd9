"""Finds a small part of a list that is still enough for something."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def smallest_enough(items: Sequence[T], is_enough: Callable[[list[T]], bool]) -> list[T]:
    """Return a part, in order, of which no item can be left out.

    All of `items` must be enough, and none of them must not be. Each item that is needed costs one
    binary search for the shortest beginning that is enough together with those found so far.
    """
    needed: list[T] = []
    before = list(items)
    while before:
        lengths = range(1, len(before))
        last = bisect_left(lengths, True, key=lambda n: is_enough([*before[:n], *needed]))
        needed, before = [before[last], *needed], before[:last]
        if before and is_enough(needed):
            break
    return needed
