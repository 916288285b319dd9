"""What the commands that install and run things share."""

import dataclasses

from torchrepro.builds.cache.store import Cache
from torchrepro.builds.provider import Provider
from torchrepro.builds.requests import BuildRequest, find_project_file
from torchrepro.builds.resolver import Cell, Resolver
from torchrepro.catalogue.project import with_default_parts
from torchrepro.catalogue.selection import Selection, select_cells
from torchrepro.catalogue.targets import Target
from torchrepro.commands.requests import Installing, Running, RunningOn, Selecting
from torchrepro.core.decisions.statistics import attempts_for
from torchrepro.core.errors import InputError
from torchrepro.core.progress import Progress
from torchrepro.engine.cases import Case, make_cases
from torchrepro.engine.options import Options
from torchrepro.engine.runner import Engine


def provider_for(request: Installing, progress: Progress) -> Provider:
    return Provider(Cache(limit=request.cache_limit), progress)


def engine_for(request: Running, progress: Progress, min_rate: float | None = None) -> Engine:
    """Make the engine for a request. `min_rate` is the command's default for that option."""
    defaults = Options()
    options = Options(
        timeout=request.timeout,
        attempts=request.attempts,
        confidence=request.confidence,
        min_rate=request.min_rate or min_rate,
        budget=request.budget,
        jobs=request.jobs or defaults.jobs,
        fresh=request.fresh,
        trace=not request.no_trace,
        memory_limit=request.memory_limit or defaults.memory_limit,
        waiting_jobs=0 if request.jobs else (defaults.jobs + 1) // 2,
    )
    return Engine(provider_for(request, progress), options)


def resolver_for(request: Installing, provider: Provider, *builds: str | None) -> Resolver:
    """Make the resolver for a request. `builds` are the BUILD arguments that it has."""
    if request.project is None:
        has_file = any(BuildRequest(build).kind == "file" for build in builds if build)
        if (request.extra or request.group) and not has_file:
            raise InputError("--extra and --group choose from a pin file; give one, or --project")
        return Resolver(provider)
    project = find_project_file(request.project, request.extra, request.group)
    return Resolver(provider, project=with_default_parts(project))


def selection_for(request: Selecting) -> Selection:
    return Selection(
        torch=request.torch,
        python=request.python,
        source=request.source,
        backends=request.backend,
        requirements=request.with_,
        matrix=request.matrix,
        profile=request.profile,
        extras=request.extra,
        groups=request.group,
    )


def cells_for(request: Selecting, provider: Provider) -> list[Cell]:
    return select_cells(resolver_for(request, provider, request.torch), selection_for(request))


def names_a_build(request: Selecting) -> bool:
    return bool(request.torch) or "/" in (request.python or "")


def only_case(request: RunningOn, engine: Engine, target: Target) -> Case:
    """Make the case of a command that runs one target on one build."""
    cells = cells_for(request, engine.provider)
    cases = make_cases([target], cells, arguments=request.arguments, workaround=request.workaround)
    if len(cells) > 1 or not cases:
        raise InputError(f"name one build, and a backend that {target.id} runs with")
    return cases[0]


def with_passes(cases: list[Case], request: Running) -> list[Case]:
    """Say how often each suite runs. That is once, unless the user has asked for more."""
    passes = request.attempts or attempts_for(request.min_rate or 1, request.confidence)
    return [
        case if case.target.suite is None else dataclasses.replace(case, attempts=passes)
        for case in cases
    ]
