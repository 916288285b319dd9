"""How many attempts a claim needs, and what a count of failures shows."""

import math
from bisect import bisect_left

MAX_ATTEMPTS = 3000
_STEPS = 2**30  # between the rates 0 and 1


def attempts_for(rate: float, confidence: float) -> int:
    """The attempts in which a failure of this rate shows at least once, with this confidence."""
    if rate >= 1:
        return 1
    needed = math.log1p(-confidence) / math.log1p(-rate)
    return min(MAX_ATTEMPTS, max(1, math.ceil(needed - 1e-9)))


def rate_ruled_out(attempts: int, confidence: float) -> float:
    """The rate above which this many clean attempts would be a surprise."""
    return float(1 - (1 - confidence) ** (1 / attempts))


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _at_least(failures: int, attempts: int, rate: float) -> float:
    return sum(
        math.exp(_log_choose(attempts, k) + k * math.log(rate) + (attempts - k) * math.log1p(-rate))
        for k in range(failures, attempts + 1)
    )


def lower_bound(failures: int, attempts: int, confidence: float = 0.95) -> float:
    """The one-sided Clopper-Pearson lower bound of a failure rate."""
    if failures == 0:
        return 0.0
    steps, alpha = range(1, _STEPS), 1 - confidence
    below = bisect_left(steps, alpha, key=lambda n: _at_least(failures, attempts, n / _STEPS))
    return below / _STEPS


def chance_of_excess(failures: int, attempts: int, other_failures: int, others: int) -> float:
    """Fisher's exact test: how often equal rates give the first side this many failures or more."""
    total = failures + other_failures
    whole = _log_choose(attempts + others, total)
    tail = sum(
        math.exp(_log_choose(attempts, k) + _log_choose(others, total - k) - whole)
        for k in range(failures, min(total, attempts) + 1)
    )
    return min(1.0, tail)
