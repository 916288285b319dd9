"""Where to look next in a bisection whose failure may be flaky and whose builds may be broken.

Build 0 is the clean end and the last build has been seen to fail. The model: every build from
the *boundary* on fails at one unknown rate, and no earlier build ever does. One failure
therefore settles a build, while clean attempts only make it more likely to be clean.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import mul

from torchrepro.core.errors import InputError

# The prior: a failure is either certain, or a race with a rate of any order of magnitude.
_CERTAIN = 0.999  # not 1, so that no tally is impossible
_CERTAIN_PRIOR = 0.3
_RACE_RATES = (0.7, 0.45, 0.3, 0.2, 0.13, 0.08, 0.05, 0.03, 0.015, 0.007, 0.002)

_BATCHES = (1, 3, 8, 20, 60, 200)
# In attempts. Another build takes disk and may be broken, however fast it installs.
_LEAST_INSTALL_COST = 8
_LOOKAHEAD = 20


@dataclass(frozen=True)
class Tally:
    """What one build has done so far."""

    failures: int = 0
    attempts: int = 0
    untested: bool = False  # will not install or import, lacks the API, or fails another way


@dataclass(frozen=True)
class Probe:
    """Run up to this many more attempts on a build, stopping at the first failure."""

    index: int
    attempts: int


@dataclass(frozen=True)
class Boundary:
    """The boundary is after `clean` and no later than `failing`, with this probability."""

    clean: int
    failing: int
    untested: tuple[int, ...]  # every build between the two
    confidence: float


def next_step(
    tallies: Sequence[Tally],
    *,
    install_costs: Sequence[float],
    attempt_cost: float,
    confidence: float = 0.95,
    min_rate: float | None = None,
) -> Probe | Boundary:
    """The probe that teaches most per second, or the answer once it is sure enough.

    With `min_rate`, clean attempts count only as much as they would against a failure that rare,
    however often the failing builds fail.
    """
    if not 0 < confidence < 1:
        raise InputError(f"The confidence is {confidence}. Give one between 0 and 1, like 0.95.")
    answer = best_answer(tallies, min_rate=min_rate)
    new = _worth_installing(tallies, answer, install_costs)
    if not new and (answer.confidence >= confidence or tallies[answer.clean].untested):
        return answer

    # Rerunning the failing build teaches the rate, and so what the clean attempts are worth.
    reruns = [i for i in range(answer.failing + 1) if _can_rerun(tallies[i])]
    setup = {i: install_costs[i] / max(attempt_cost, 1e-6) for i in reruns + new}
    for index in new:
        setup[index] = max(setup[index], _LEAST_INSTALL_COST)
    probes = _Posterior(tallies, min_rate, new).appraise()
    # The extra attempt stands for the overhead of a probe, and makes reruns come in batches.
    _, index, attempts = max(
        (bits / (setup[i] + spent + 1), i, batch) for i, batch, bits, spent in probes if i in setup
    )
    # Once a build is installed its reruns are cheap, so they need not be committed to now.
    return Probe(index, 1 if index in new else attempts)


def best_answer(tallies: Sequence[Tally], *, min_rate: float | None = None) -> Boundary:
    """The narrowest interval that the attempts so far point to, however unsure."""
    posterior = _Posterior(tallies, min_rate)
    clean, failing = posterior.ends[-2:]
    return Boundary(clean, failing, tuple(range(clean + 1, failing)), sum(posterior.mass[-1]))


def likely_next(
    tallies: Sequence[Tally],
    probe: Probe,
    *,
    install_costs: Sequence[float],
    attempt_cost: float,
    confidence: float = 0.95,
    min_rate: float | None = None,
) -> int | None:
    """The next new build, if this probe and the reruns after it have their likelier outcomes."""
    imagined, costs = list(tallies), list(install_costs)
    for _ in range(_LOOKAHEAD):
        fails = _Posterior(imagined, min_rate, [probe.index]).chance_of_failure(probe) > 0.5
        fails = fails and probe.index > 0  # that would end the search
        tally = imagined[probe.index]
        imagined[probe.index] = replace(
            tally,
            failures=tally.failures + fails,
            attempts=tally.attempts + (1 if fails else probe.attempts),
        )
        costs[probe.index] = 0
        step = next_step(
            imagined,
            install_costs=costs,
            attempt_cost=attempt_cost,
            confidence=confidence,
            min_rate=min_rate,
        )
        if isinstance(step, Boundary):
            return None
        if not imagined[step.index].attempts:
            return step.index
        probe = step
    return None


def strides(count: int) -> Iterator[int]:
    """Builds to try when no clean one is known: 1, 2, 4, ... back from the last, then build 0."""
    distance = 1
    while distance < count - 1:
        yield count - 1 - distance
        distance *= 2
    if count > 1:
        yield 0


def _can_rerun(tally: Tally) -> bool:
    return tally.attempts > 0 and not tally.untested


def _worth_installing(
    tallies: Sequence[Tally], gap: Boundary, install_costs: Sequence[float]
) -> list[int]:
    """The build that halves the gap, and any in the gap that are far cheaper, as cached ones are.

    Offering no others is what keeps a certain failure to log2(n) installs at any cost ratio.
    """
    broken = [i for i in gap.untested if tallies[i].untested]
    untried = [i for i in gap.untested if not tallies[i].untested]
    if not untried:
        return []

    def promise(index: int) -> float:
        # Broken builds come in stretches, so their neighbours are probably broken too.
        distance = min((abs(index - other) for other in broken), default=math.inf)
        return min(index - gap.clean, gap.failing - index) * (1 - math.pow(0.7, distance))

    middle = max(untried, key=lambda i: (promise(i), -install_costs[i]))
    return [middle, *(i for i in untried if install_costs[i] < install_costs[middle] / 4)]


def _entropy(chance: float) -> float:
    if not 0 < chance < 1:
        return 0
    return -chance * math.log2(chance) - (1 - chance) * math.log2(1 - chance)


class _Posterior:
    """`mass[s][r]`: the chance of `rates[r]` with the boundary in `(ends[s - 1], ends[s]]`.

    Boundaries between the same two tried builds are equally likely, so they share a row; `cuts`
    splits rows at further builds. Row 0 is the chance that build 0 fails too, and was lucky.
    """

    def __init__(
        self, tallies: Sequence[Tally], min_rate: float | None, cuts: Sequence[int] = ()
    ) -> None:
        if min_rate is not None and not 0 < min_rate <= 1:
            raise InputError(f"The minimum rate is {min_rate}. Give one above 0 and at most 1.")
        highest = min(min_rate or 1, _CERTAIN)
        self.rates = [highest, *(rate for rate in _RACE_RATES if rate < highest)]
        race_prior = (1 - _CERTAIN_PRIOR) / len(_RACE_RATES)
        priors = [race_prior] * len(self.rates)
        priors[0] = 1 - sum(priors[1:])

        counted = {i: t for i, t in enumerate(tallies) if t.failures or _can_rerun(t)}
        first_failing = min(i for i, tally in counted.items() if tally.failures)
        self.ends = sorted(i for i in {0, *counted, *cuts} if i <= first_failing)
        failures = sum(tally.failures for tally in counted.values())
        terms = [
            (math.log(prior) + failures * math.log(rate), math.log1p(-rate))
            for prior, rate in zip(priors, self.rates, strict=True)
        ]
        logs = []
        for start, end in zip([-1, *self.ends], self.ends, strict=False):
            misses = sum(t.attempts - t.failures for i, t in counted.items() if i >= end)
            width = math.log(end - start)
            logs.append([width + base + misses * miss for base, miss in terms])
        peak = max(map(max, logs))
        weights = [[math.exp(value - peak) for value in row] for row in logs]
        total = sum(map(sum, weights))
        self.mass = [[weight / total for weight in row] for row in weights]

    def chance_of_failure(self, probe: Probe) -> float:
        caught = [1 - (1 - rate) ** probe.attempts for rate in self.rates]
        rows = self.mass[: bisect_left(self.ends, probe.index) + 1]
        return sum(sum(map(mul, row, caught)) for row in rows)

    def appraise(self) -> Iterator[tuple[int, int, float, float]]:
        """Each build and batch size, with the bits it should teach and the attempts it takes."""
        totals = [sum(row) for row in self.mass]
        for batch in _BATCHES:
            caught = [1 - (1 - rate) ** batch for rate in self.rates]
            saved = [batch - c / rate for c, rate in zip(caught, self.rates, strict=True)]
            fails, noise, spent = 0.0, 0.0, float(batch)
            # A build fails under its own row and all earlier ones, so running sums serve.
            for index, row, total in zip(self.ends, self.mass, totals, strict=True):
                fails_here = sum(map(mul, row, caught))
                fails += fails_here
                noise += total * _entropy(fails_here / total) if total else 0
                spent -= sum(map(mul, row, saved))
                yield index, batch, _entropy(fails) - noise, spent
