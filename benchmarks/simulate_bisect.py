"""How often the bisection search is right, and what it costs, on simulated builds.

Run: python benchmarks/simulate_bisect.py [--runs 1000]
"""

import argparse
import random
import statistics
from collections.abc import Collection
from dataclasses import dataclass

from torchrepro.core.decisions.search import Boundary, Tally, next_step

BUILDS = 60
RATES = (1.0, 0.3, 0.1)
# Seconds for an install and for an attempt.
COSTS = {"real": (60.0, 3.0), "stand-in": (0.3, 0.05), "slow script": (1.0, 30.0)}


@dataclass(frozen=True)
class Search:
    answer: Boundary
    boundary: int
    tallies: list[Tally]

    @property
    def right(self) -> bool:
        return self.answer.clean < self.boundary <= self.answer.failing

    @property
    def installs(self) -> int:
        return sum(tally != Tally() for tally in self.tallies)

    @property
    def attempts(self) -> int:
        return sum(tally.attempts for tally in self.tallies)


def simulate(
    boundary: int,
    *,
    rate: float = 1.0,
    builds: int = BUILDS,
    costs: tuple[float, float] = COSTS["real"],
    broken: Collection[int] = (),
    cached: Collection[int] = (),
    min_rate: float | None = None,
    seed: int = 0,
) -> Search:
    """One search, both ends included, where the builds from `boundary` on fail at `rate`."""
    chance = random.Random(seed)
    install_cost, attempt_cost = costs
    install_costs = [0.0 if index in cached else install_cost for index in range(builds)]
    tallies = [Tally()] * builds

    def run(index: int, attempts: int) -> None:
        install_costs[index] = 0.0
        if index in broken:
            tallies[index] = Tally(untested=True)
            return
        for _ in range(attempts):
            failed = index >= boundary and chance.random() < rate
            tallies[index] = Tally(tallies[index].failures + failed, tallies[index].attempts + 1)
            if failed:
                return

    run(0, 1)
    while not tallies[-1].failures:
        run(builds - 1, 1)
    while True:
        step = next_step(
            tallies, install_costs=install_costs, attempt_cost=attempt_cost, min_rate=min_rate
        )
        if isinstance(step, Boundary):
            return Search(step, boundary, tallies)
        run(step.index, step.attempts)


def sample(runs: int, rate: float, costs: tuple[float, float]) -> list[Search]:
    """Searches that take every boundary in turn, each with its own seed."""
    return [
        simulate(1 + seed % (BUILDS - 1), rate=rate, costs=costs, seed=seed) for seed in range(runs)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    print("| Install / attempt | Rate | Right | Installs: median, most | Attempts: median, most |")
    print("| --- | --- | --- | --- | --- |")
    for name, costs in COSTS.items():
        for rate in RATES:
            searches = sample(runs, rate, costs)
            installs = [search.installs for search in searches]
            attempts = [search.attempts for search in searches]
            print(
                f"| {name}, {costs[0]:g} s / {costs[1]:g} s | {rate:.0%} "
                f"| {sum(search.right for search in searches)} of {runs} "
                f"| {statistics.median(installs):g}, {max(installs)} "
                f"| {statistics.median(attempts):g}, {max(attempts)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
