"""`bisect`: finds the adjacent builds at which a failure came or went."""

import dataclasses
import shlex
from collections.abc import Iterator

from torchrepro.builds.history import find_history
from torchrepro.builds.interpreters import pinned_python
from torchrepro.builds.resolver import cell_of
from torchrepro.catalogue.known import add_resemblances
from torchrepro.catalogue.project import own_targets
from torchrepro.catalogue.targets import Target, find_targets, hints_for, one_target, suite_target
from torchrepro.commands.bisect.driver import Bisection
from torchrepro.commands.requests import BisectRequest
from torchrepro.commands.session import engine_for, resolver_for
from torchrepro.core.errors import InputError, TorchreproError
from torchrepro.core.progress import Progress
from torchrepro.core.results.model import Bisect, Result, Results
from torchrepro.core.versions import parse_version
from torchrepro.engine.cases import Case, backends_of
from torchrepro.engine.runner import Engine
from torchrepro.report.stored import read_results


def bisect(request: BisectRequest, progress: Progress) -> Results:
    if not request.bad:
        raise InputError("give --bad: a version or a date at which the target fails")
    targets = find_targets(request.targets, request.command, own_targets, request.pytest)
    if len(targets) != 1:
        raise InputError(
            "bisect takes exactly one target: a repro, a script, --command or --pytest"
        )
    for hint in hints_for(targets):
        progress.say(hint)
    with engine_for(request, progress) as engine:
        return _search(request, engine, targets[0])


def bisect_unexpected(request: BisectRequest, progress: Progress) -> Iterator[Results]:
    """Search once for each unexpected case in a results file, from its build backwards."""
    assert request.unexpected
    if request.targets or request.command or request.pytest or request.bad:
        raise InputError("--unexpected takes its targets and --bad from the file")
    results = read_results(request.unexpected).results
    cases = {result.name: result for result in results if result.verdict == "unexpected"}
    with engine_for(request, progress) as engine:
        for name, result in cases.items():
            progress.say(f"Bisecting {name}")
            answer = _search_from(result, request, engine)
            add_resemblances(answer)
            yield answer
            if not answer.complete:
                return


def _search(request: BisectRequest, engine: Engine, target: Target) -> Results:
    assert request.bad
    python = None if request.python in ("auto", "all") else request.python or pinned_python()
    resolver = resolver_for(request, engine.provider)
    history = find_history(resolver, request.good, request.bad, python, request.source)
    backends = backends_of(target, request.backend)
    if not backends:
        raise InputError(f"{target.id} does not run with {', '.join(request.backend)}")
    bad = history.specs[-1]
    assert bad
    cell = cell_of(dataclasses.replace(bad, requirements=request.with_))
    case = Case(target, cell, backends[0], request.arguments, request.workaround)
    bisection = Bisection(engine, case, history, has_good=request.good is not None)
    return bisection.run(restart=request.restart)


def _search_from(result: Result, request: BisectRequest, engine: Engine) -> Results:
    version = parse_version(result.build.torch or "")
    request = dataclasses.replace(
        request,
        bad=version.public if version else "unknown",
        python=result.build.python_minor,
        source=request.source or result.build.source,
        backend=(result.backend,) if result.backend else (),
        workaround=result.workaround,
    )
    try:
        if result.suite:
            target = suite_target(shlex.join([*result.after, result.repro]))
        else:
            target = one_target(result.script or result.repro, own_targets)
        if result.status == "other-failure":  # the header does not describe it, so learn it anew
            target = _accepting_any(target)
        return _search(request, engine, target)
    except TorchreproError as error:
        nothing = Bisect(good=None, bad=None, target=result.name)
        return Results(command="bisect", errors=[str(error)], bisect=nothing)


def _accepting_any(target: Target) -> Target:
    assert target.header
    header = target.header.model_copy(update={"signatures": [], "warm": False})
    return dataclasses.replace(target, metadata=dataclasses.replace(target.metadata, header=header))
