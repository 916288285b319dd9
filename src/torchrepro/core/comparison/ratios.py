"""Whether the candidate needs more of something, from runs that were made in turns."""

import math
import statistics
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

# Student's t for a two-sided interval of 99%, by the number of pairs from 2 on.
_T = (63.66, 9.92, 5.84, 4.60, 4.03, 3.71, 3.50, 3.36, 3.25, 3.17, 3.11, 3.05, 3.01, 2.98, 2.95)
# Sharing a core slows a run by a whole factor, so a few pairs can agree closely by chance.
PAIRS_FOR_A_SLOWDOWN = 6


class Ratio(BaseModel):
    before: float = Field(description="The median of the baseline's runs")
    after: float
    ratio: float = Field(description="The geometric mean over the pairs of runs")
    interval: tuple[float, float] | None = Field(None, description="Of 99%; null for one pair")
    pairs: int
    verdict: Literal["over", "within", "unsure"]


def ratio_of(
    before: Sequence[float], after: Sequence[float], limit: float, least: float, fewest: int = 2
) -> Ratio:
    """`least` is the smallest increase that counts at all. It takes `fewest` pairs to be over.

    Noise only ever adds, so the best runs of the two sides must differ by the limit too.
    """
    logs = [math.log(new / old) for old, new in zip(before, after, strict=True)]
    mean, pairs = statistics.fmean(logs), len(logs)
    error = statistics.stdev(logs) / math.sqrt(pairs) if pairs > 1 else None
    reach = None if error is None else _T[min(pairs - 2, len(_T) - 1)] * error
    is_best_over = min(after) > max(limit * min(before), min(before) + least)
    is_small = statistics.median(after) < min(before) + least or (
        max(math.exp(mean), min(after) / min(before)) < math.sqrt(limit)
    )
    verdict: Literal["over", "within", "unsure"] = "unsure"
    is_clear = reach is not None and mean - reach > math.log(limit) / 4
    if pairs >= fewest and mean > math.log(limit) and is_clear and is_best_over:
        verdict = "over"
    elif is_small or mean + 2 * (error or 0) < math.log(limit):
        verdict = "within"
    return Ratio(
        before=statistics.median(before),
        after=statistics.median(after),
        ratio=math.exp(mean),
        interval=None if reach is None else (math.exp(mean - reach), math.exp(mean + reach)),
        pairs=pairs,
        verdict=verdict,
    )
