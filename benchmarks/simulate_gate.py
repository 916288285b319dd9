"""How often the gate's statistics block for nothing, and how often they miss a new race."""

import random

from torchrepro.core.decisions.rates import Count, More, Policy, compare
from torchrepro.core.decisions.statistics import attempts_for

CASES = 40
SCREEN = attempts_for(0.1, 0.95)


def until_first_failure(rng: random.Random, rate: float) -> Count:
    first = next((n for n in range(1, SCREEN + 1) if rng.random() < rate), None)
    return Count(1, first) if first else Count(0, SCREEN)


def topped_up(rng: random.Random, count: Count, rate: float, attempts: int) -> Count:
    more = max(0, attempts - count.attempts)
    return Count(
        count.failures + sum(rng.random() < rate for _ in range(more)), count.attempts + more
    )


def sort_one(rng: random.Random, before: float, after: float) -> str:
    baseline, candidate = until_first_failure(rng, before), until_first_failure(rng, after)
    while isinstance(step := compare(baseline, candidate, Policy(cases=CASES)), More):
        baseline = topped_up(rng, baseline, before, step.attempts)
        candidate = topped_up(rng, candidate, after, step.attempts)
    return step.category


def gates_that_fail(rate: float, gates: int) -> tuple[int, int]:
    """How many block, and how many more are inconclusive, when all 40 repros have this rate."""
    rng = random.Random(0)
    sorted_gates = [{sort_one(rng, rate, rate) for _ in range(CASES)} for _ in range(gates)]
    blocked = sum("new" in gate for gate in sorted_gates)
    return blocked, sum("inconclusive" in gate and "new" not in gate for gate in sorted_gates)


def caught(before: float, after: float, gates: int) -> int:
    rng = random.Random(0)
    return sum(sort_one(rng, before, after) == "new" for _ in range(gates))


if __name__ == "__main__":
    for rate in (0.02, 0.05, 0.1, 0.2, 0.3, 0.5):
        blocked, undecided = gates_that_fail(rate, 1000)
        print(f"equal at {rate:.0%}: of 1000 gates {blocked} blocked, {undecided} inconclusive")
    for before, after in ((0, 0.2), (0, 0.1), (0.05, 0.5), (0.2, 0.6), (0.1, 1)):
        print(f"{before:.0%} to {after:.0%}: caught {caught(before, after, 1000)} of 1000")
