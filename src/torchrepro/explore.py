"""Searches a repro's parameters for the smallest values that still fail."""

import dataclasses
import random

import hypothesis
from hypothesis import strategies
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import NoSuchExample

from torchrepro.cases import Case
from torchrepro.core.model import Explore, Result, Results
from torchrepro.engine import Engine


class _CannotRun(BaseException):
    """Not an Exception, which Hypothesis would take for a failure and shrink."""


def explore(engine: Engine, case: Case, examples: int) -> Results:
    header = case.target.header
    assert header
    tried: dict[tuple[int, ...], Result] = {}

    def fails(values: tuple[int, ...]) -> bool:
        if values not in tried:
            flags = [
                f"--{name.replace('_', '-')}={value}"
                for name, value in zip(header.parameters, values, strict=True)
            ]
            result = engine.run_case(
                dataclasses.replace(case, arguments=(*case.arguments, *flags), attempts=1)
            )
            if result.status in ("error", "skipped"):
                raise _CannotRun(result.summary)
            engine.provider.progress.say(f"{' '.join(flags)}: {result.status}")
            tried[values] = result
        return tried[values].status == "reproduced"

    set_hypothesis_home_dir(engine.provider.cache.root / "hypothesis")
    ranges = [strategies.integers(p.min, p.max) for p in header.parameters.values()]
    settings = hypothesis.settings(max_examples=examples, database=None, deadline=None)
    results = Results(id=engine.id)
    try:
        smallest = hypothesis.find(
            strategies.tuples(*ranges), fails, settings=settings, random=random.Random(0)
        )
    except NoSuchExample:
        smallest = ()
    except (_CannotRun, KeyboardInterrupt) as stop:
        smallest = min(
            (v for v, result in tried.items() if result.status == "reproduced"), default=()
        )
        results.errors, results.complete = [*map(str, stop.args)], bool(stop.args)
    others = [result for result in tried.values() if result.status == "other-failure"]
    results.results = [tried[smallest]] if smallest else others[:1]
    if others and not smallest:
        results.errors.append(f"{len(others)} example(s) failed in another way: {others[0].rerun}")
    results.explore = Explore(
        smallest=dict(zip(header.parameters, smallest, strict=False)), examples=len(tried)
    )
    return results
