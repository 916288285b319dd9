"""Where two runs of a job part, by more than rounding explains.

Each run leaves a trail of points: a few values that went into a call and came out of it. A third
run, of the baseline with its results nudged, shows how far rounding alone leads at each point.
"""

import math
import statistics
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Point = Mapping[str, Any]  # as inside/compare/trail.py writes it
Side = Literal["inputs", "outputs"]
_SIDES: tuple[Side, ...] = ("inputs", "outputs")
_MARGIN = 8  # times the nudged run's distance
_LEAST = 32  # steps of rounding, whatever the nudged run does
_LEAST_IN_HALVES = 4
_NEIGHBOURS = 10  # points on each side, since one point's distance can be small by chance
_FAR = 0.02  # a baseline that is this far from itself is no measure any more
_MASK = 1e30


class Gap(NamedTuple):
    """How far one tensor is from the baseline's, as a share of its size."""

    distance: float
    is_notable: bool  # more than the least that is always allowed
    is_exact: bool  # its elements are whole numbers
    tensor: int


_NO_GAP = Gap(0, False, False, 0)


@dataclass(frozen=True)
class Step:
    """One side of one point, in the three runs."""

    before: Point
    after: Point
    side: Side
    gap: Gap
    noise: float | None  # the nudged run's distance; None if that run did not come here

    @property
    def key(self) -> list[Any]:
        return list(_key(self.before))

    @property
    def is_random(self) -> bool:
        """Whether other random numbers can account for it."""
        drew = self.side == "outputs" and self.before["drew"]
        return bool(drew or self.before["generator"] != self.after["generator"])

    def worst(self) -> tuple[int, float, float] | None:
        """The element that is farthest off, and its two values. None if the sizes differ."""
        first, second = (one[self.side][self.gap.tensor :] for one in (self.before, self.after))
        if not (first and second) or first[0][0] != second[0][0]:
            return None
        pairs = list(zip(_values(first[0]), _values(second[0]), strict=True))
        index = max(range(len(pairs)), key=lambda n: _apart(*pairs[n]))
        return index, *pairs[index]


@dataclass(frozen=True)
class Parting:
    """The first step of a strand that the runs cannot be told to agree at."""

    step: Step
    why: Literal["beyond rounding", "baseline drifts", "not measured"]
    allowed: float = 0
    was_exact: bool = False  # the two runs had been the same to the bit


def _key(point: Point) -> tuple[Any, ...]:
    return point["strand"], point["place"], point["count"]


def steps_of(
    before: Iterable[Point], after: Iterable[Point], nudged: Iterable[Point] = ()
) -> list[Step]:
    """The points that both runs have, in the baseline's order."""
    theirs, others = (
        {_key(point): point for point in reversed(list(one))} for one in (after, nudged)
    )
    steps = []
    for point in sorted(before, key=lambda point: point["moment"]):
        if twin := theirs.pop(_key(point), None):
            other = others.get(_key(point))
            for side in filter(point.get, _SIDES):
                noise = _gap(point[side], other[side]).distance if other else None
                steps.append(Step(point, twin, side, _gap(point[side], twin[side]), noise))
    return steps


def partings(steps: Sequence[Step]) -> list[Parting]:
    """At most one for each strand, the earliest first."""
    strands = defaultdict(list)
    for step in steps:
        strands[step.before["strand"]].append(step)
    found = (next(_partings(strand), None) for strand in strands.values())
    return sorted(filter(None, found), key=lambda parting: parting.step.before["moment"])


def _partings(steps: Sequence[Step]) -> Iterator[Parting]:
    at_place: dict[object, float] = defaultdict(float)  # the most noise so far
    was_exact = True
    for index, step in enumerate(steps):
        place = step.before["place"], step.side
        at_place[place] = max(at_place[place], step.noise or 0)
        if step.gap.is_notable:
            if step.noise is None:
                yield Parting(step, "not measured")
            near = steps[max(0, index - _NEIGHBOURS) : index + _NEIGHBOURS + 1]
            allowed = _MARGIN * max(at_place[place], _usual_noise(near))
            if step.gap.distance > allowed:
                yield Parting(step, "beyond rounding", allowed, was_exact)
            elif _usual_noise(steps[index : index + _NEIGHBOURS]) > _FAR < step.gap.distance:
                yield Parting(step, "baseline drifts")
        was_exact = was_exact and not step.gap.distance


def _usual_noise(steps: Sequence[Step]) -> float:
    return statistics.median([step.noise for step in steps if step.noise] or [0])


def _gap(before: Sequence[Sequence[Any]], after: Sequence[Sequence[Any]]) -> Gap:
    """Of the tensor that is farthest off."""
    if before == after:
        return _NO_GAP
    gaps = [_NO_GAP]
    for number, (first, second) in enumerate(zip(before, after, strict=False)):
        distance = _distance(_values(first), _values(second)) if first[0] == second[0] else math.inf
        precision = max(first[1], second[1])
        least = precision * (_LEAST if precision < 1e-4 else _LEAST_IN_HALVES)
        gaps.append(Gap(distance, distance > max(least, 1e-11), not precision, number))
    return max(gaps, key=lambda gap: (gap.is_notable, gap.distance))


def _values(tensor: Sequence[Any]) -> Sequence[float]:
    return array("d", bytes.fromhex(tensor[2]))


def _apart(first: float, second: float) -> float:
    if first == second or (math.isnan(first) and math.isnan(second)):
        return 0
    if abs(first) > _MASK and math.isclose(first, second, rel_tol=0.05):
        return 0
    return abs(first - second) if math.isfinite(first - second) else math.inf


def _distance(first: Sequence[float], second: Sequence[float]) -> float:
    size = max(math.hypot(*(x for x in one if abs(x) < _MASK)) for one in (first, second))
    apart = math.hypot(*map(_apart, first, second))
    return apart and (apart / size if size else math.inf)


def curve(steps: Sequence[Step], most: int = 120) -> list[tuple[float, float | None]]:
    """The usual distance of the candidate and of the nudged run, in each stretch of the job."""
    width = math.ceil(len(steps) / most) or 1
    stretches = (steps[start : start + width] for start in range(0, len(steps), width))
    return [
        (
            min(1, statistics.median_high(step.gap.distance for step in stretch)),
            None if stretch[0].noise is None else min(1, _usual_noise(stretch)),
        )
        for stretch in stretches
    ]
