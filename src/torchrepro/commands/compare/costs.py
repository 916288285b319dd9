"""Measures a job's time and memory without the recorder, and finds where more of it goes."""

import math
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from torchrepro.commands.compare.calls import line_of
from torchrepro.commands.compare.model import JobCompared, Spent
from torchrepro.commands.compare.proofs import Claim
from torchrepro.commands.compare.scripts import CallScript, Script, job_script
from torchrepro.commands.options import ComparingResults
from torchrepro.core.comparison.ratios import PAIRS_FOR_A_SLOWDOWN, Ratio, ratio_of
from torchrepro.core.results.differences import Kind, difference
from torchrepro.core.text import format_size
from torchrepro.engine.observing import Job, Run
from torchrepro.engine.pairs import SIDES
from torchrepro.engine.recording import Entry
from torchrepro.engine.replays import Replayer
from torchrepro.inside.compare.usage import Cost, cost_of

_FEWEST_PAIRS, _MOST_PAIRS = 3, 10
_LEAST_SECONDS, _LEAST_BYTES = 0.5, 50e6  # a smaller increase never counts
_ACCOUNTS_FOR = 0.2  # of the increase, for a function to be named
_MOST_SPENT = 10


@dataclass
class Timings:
    runs: dict[str, list[Run]] = field(default_factory=lambda: defaultdict(list))
    problem: str | None = None  # why there are no figures, or fewer than were asked for
    has_failed: bool = False


def time_in_turns(
    job: Job, request: ComparingResults, measured: JobCompared, until: float, expected: float
) -> Timings:
    """Fill in `measured`. No pair of runs starts that is `expected` to end after `until`."""
    timings, costs = Timings(), defaultdict(list)
    for number in range(request.timing_runs or _MOST_PAIRS):
        began = time.monotonic()
        if began + expected > until:
            timings.problem = "the budget ended first"
            break
        for side in SIDES[:: -1 if number % 2 else 1]:  # so that a drift hits both alike
            run = job.run(side, "time")
            if run.problem or not (cost := cost_of(run.entries("usage"))):
                timings.problem = f"a timed run did not finish on the {side}: {run.problem}"
                timings.has_failed = bool(run.problem)
                return timings
            timings.runs[side].append(run)
            costs[side].append(cost)
        expected = time.monotonic() - began
        ratios = _summarise(costs["baseline"], costs["candidate"], request, measured)
        is_sure = all(ratio.verdict != "unsure" for ratio in ratios)
        if is_sure and not request.timing_runs and number + 1 >= _FEWEST_PAIRS:
            break
    return timings


def _summarise(
    before: Sequence[Cost], after: Sequence[Cost], request: ComparingResults, measured: JobCompared
) -> tuple[Ratio, Ratio]:
    old, new = ([cost.work for cost in costs] for costs in (before, after))
    fewest = min(request.timing_runs or _MOST_PAIRS, PAIRS_FOR_A_SLOWDOWN)
    measured.time = ratio_of(old, new, request.max_slowdown, _LEAST_SECONDS, fewest)
    # A larger torch is no fault of the job's, so both sides count the baseline's start-up.
    old = [cost.peak for cost in before]
    new = [b.peak - b.startup_memory + a.startup_memory for a, b in zip(before, after, strict=True)]
    measured.memory = ratio_of(old, new, request.max_memory_growth, _LEAST_BYTES)
    first, second = (
        Cost(*map(statistics.median, zip(*one, strict=True))) for one in (before, after)
    )
    measured.startup = first.startup, second.startup
    measured.startup_memory = first.startup_memory, second.startup_memory
    return measured.time, measured.memory


def where_time_went(before: Run, after: Run) -> list[Spent]:
    """By function and by the user's line."""
    spent: dict[tuple[str, str], Spent] = {}
    for side, run in (("before", before), ("after", after)):
        for place in run.places.values():
            function, where = key = place["function"], line_of(place)
            one = spent.setdefault(key, Spent(function=function, where=where))
            setattr(one, side, getattr(one, side) + place["seconds"])
    return sorted(spent.values(), key=lambda one: -max(one.before, one.after))[:_MOST_SPENT]


@dataclass
class _Share:
    """How much of an increase is one place's, and its call that has the most of that."""

    place: Entry
    amount: float
    script: Callable[[], Script] | None = None


class Accountant:
    """Replays each call on both builds, and multiplies by how often the job made it."""

    def __init__(
        self,
        job: Job,
        samples: Sequence[Entry],
        replayers: Mapping[str, Replayer],
        script: Callable[[Entry], CallScript],
    ) -> None:
        self._job, self._script = job, script
        # A constructor or a step is replayed on other sizes than the job's.
        plan = list({one["variant"]: one for one in samples if one["kind"] != "whole"}.values())
        answers = [replayers[side].answers("measure", plan) for side in SIDES]
        rows = zip(plan, *answers, strict=True)
        self._rows = [row for row in rows if all("seconds" in answer for answer in row[1:])]
        self._yardsticks = [replayers[side].build.get("yardstick", 1) for side in SIDES]

    def slower(self, ratio: Ratio, before: Run, after: Run) -> Claim:
        shares = []
        for sample, old, new in self._rows:
            yardsticks = self._yardsticks[0] * self._yardsticks[1]
            limit = math.sqrt(old["seconds"] * new["seconds"] / yardsticks)
            amount = (new["seconds"] - old["seconds"]) * _calls(sample, before)
            shares.append(_Share(sample, amount, self._later(sample, "is_quick", limit)))
        for id, place in before.places.items():
            if place["kind"] in ("whole", "opaque") and id in after.places:
                shares.append(_Share(place, after.places[id]["seconds"] - place["seconds"]))
        check = f"assert run.cost.work < {math.sqrt(ratio.before * ratio.after):.3g}, run.cost"
        return self._claim("slower", ratio, shares, "{:.2f} s".format, check)

    def heavier(self, ratio: Ratio, before: Run, startup: float) -> Claim:
        shares = []
        for sample, old, new in self._rows:
            calls = _calls(sample, before)
            repeats = min(calls, 50)
            needs = [one["peak"] + max(0, one["kept"]) * repeats for one in (old, new)]
            amount = (new["kept"] - old["kept"]) * (calls - 1) + new["peak"] - old["peak"]
            script = self._later(sample, "is_small", repeats, sum(needs) / 2)
            shares.append(_Share(sample, amount, script))
        limit = (ratio.before + ratio.after) / 2 - startup
        check = f"assert run.cost.peak - run.cost.startup_memory < {limit:.3g}, run.cost"
        return self._claim("memory", ratio, shares, format_size, check)

    def _later(self, sample: Entry, method: str, *arguments: float) -> Callable[[], Script]:
        return lambda: getattr(self._script(sample), method)(*arguments)

    def _claim(
        self,
        kind: Kind,
        ratio: Ratio,
        shares: list[_Share],
        show: Callable[[float], str],
        check: str,
    ) -> Claim:
        increase, totals = ratio.after - ratio.before, defaultdict[str, float](float)
        for share in shares:
            totals[share.place["function"]] += share.amount
        named = sorted(totals, key=totals.__getitem__, reverse=True)[:3]
        named = [function for function in named if totals[function] > _ACCOUNTS_FOR * increase]
        own = [share for share in shares if share.place["function"] in named]
        own.sort(key=lambda share: (named.index(share.place["function"]), -share.amount))
        own = [share for share in own if share.amount > 0.1 * own[0].amount]
        old, new = show(ratio.before), show(ratio.after)
        summary = "The job's work takes" if kind == "slower" else "The job's peak memory is"
        parts = (
            f"{function} accounts for {show(min(totals[function], increase))}" for function in named
        )
        summary += f" {new}, and was {old}; {', '.join(parts) or 'no single call accounts for it'}"
        lines = [line for share in own for line in share.place["lines"]]
        found = difference(named[0] if named else self._job.name, kind, lines, summary)
        found.before, found.after = old, new
        whole = job_script(self._job.cases["candidate"], [check], **self._job.settings)
        whole.confirmations = 0  # the timed runs were that
        return Claim(found, [*(share.script() for share in own[:2] if share.script), whole])


def _calls(sample: Entry, run: Run) -> int:
    """Those of its variant, and its part of the calls that were too many to keep."""
    distinct = run.places.get(sample["place"], {}).get("distinct", {})
    group = sample["variant"].rpartition("/")[0]
    alike = sum(variant.startswith(group) for variant in distinct)
    return int(sample["calls"] + distinct.get(f"{group}/more", 0) / max(1, alike - 1))
