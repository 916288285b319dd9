"""`explore`: searches a repro's parameters for the smallest values that still fail."""

import dataclasses
import random

import hypothesis
from hypothesis import strategies
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import NoSuchExample

from torchrepro.catalogue.targets import one_target
from torchrepro.commands.context import Context
from torchrepro.commands.explore.answer import Explore, ExploreAnswer
from torchrepro.commands.explore.request import ExploreRequest
from torchrepro.core.decisions.answers import Answer
from torchrepro.core.errors import InputError
from torchrepro.core.text import counted
from torchrepro.core.versions import python_order
from torchrepro.engine.cases import Case
from torchrepro.engine.oracle import Oracle, Question


class _CannotRun(BaseException):
    """Ends the search. Hypothesis would take an Exception for a failure, and shrink it."""


def carry_out(request: ExploreRequest, context: Context) -> ExploreAnswer:
    target = one_target(request.id, context.own_targets)
    if not (target.header and target.header.parameters):
        raise InputError(
            f"{target.id} declares no parameters; docs/reference/header.md says how to add some"
        )
    if not request.names_a_build:
        failing = [record for record in target.evidence.plain() if record.failures]
        if not failing:
            raise InputError(f"{target.id} has no failure on record; give --torch")
        oldest_python_first = sorted(failing, key=lambda record: python_order(record.python))
        newest = max(oldest_python_first, key=lambda record: record.release)
        python = request.python or newest.python
        request = request.replace(torch=str(newest.release), python=python)
    return _smallest_failing(context, context.only_case(request, target), request.tries)


def _smallest_failing(context: Context, case: Case, examples: int) -> ExploreAnswer:
    """Have Hypothesis find values that fail, with one attempt for each, and shrink them."""
    header = case.target.header
    assert header
    oracle = Oracle(context.engine)
    tried: dict[tuple[int, ...], Answer] = {}

    def fails(values: tuple[int, ...]) -> bool:
        if values not in tried:
            flags = [
                f"--{name.replace('_', '-')}={value}"
                for name, value in zip(header.parameters, values, strict=True)
            ]
            example = dataclasses.replace(case, arguments=(*case.arguments, *flags), attempts=1)
            answer = oracle.ask(Question(example))
            result = answer.result
            if result.status in ("error", "skipped"):
                raise _CannotRun(result.summary)
            context.progress.say(f"{' '.join(flags)}: {result.status}")
            tried[values] = answer
        return tried[values].fails

    set_hypothesis_home_dir(context.provider.cache.root / "hypothesis")
    ranges = [strategies.integers(p.min, p.max) for p in header.parameters.values()]
    settings = hypothesis.settings(max_examples=examples, database=None, deadline=None)
    results = ExploreAnswer(id=context.engine.id, explore=Explore(smallest={}))
    try:
        smallest = hypothesis.find(
            strategies.tuples(*ranges), fails, settings=settings, random=random.Random(0)
        )
    except NoSuchExample:
        smallest = ()
    except (_CannotRun, KeyboardInterrupt) as stop:
        smallest = min((values for values in tried if tried[values].fails), default=())
        results.errors, results.complete = [*map(str, stop.args)], bool(stop.args)
    others = [answer.result for answer in tried.values() if answer.untested]
    results.results = [tried[smallest].result] if smallest else others[:1]
    if others and not smallest:
        odd = counted(len(others), "example")
        results.errors.append(f"{odd} failed in another way: {others[0].rerun}")
    results.explore = Explore(
        smallest=dict(zip(header.parameters, smallest, strict=False)), examples=len(tried)
    )
    context.add_resemblances(results.results)
    return results
