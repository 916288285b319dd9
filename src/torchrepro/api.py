"""torchrepro as a library: a function for every command. docs/reference/api.md has examples.

This is all that is offered to programs. Keywords are the flags, with `_` for `-`; `from_` and
`with_` avoid Python's own words. The functions print nothing and never exit. They raise
`TorchreproError` where the command would print an error, and otherwise return `Results`.
"""

from __future__ import annotations

import builtins
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from torchrepro.commands import requests
from torchrepro.commands.table import bisect_each, execute
from torchrepro.core.errors import BuildError, InputError, TorchreproError
from torchrepro.core.progress import Relay

if TYPE_CHECKING:
    from torchrepro.core.results.model import Results

__all__ = [
    "BuildError",
    "InputError",
    "Results",
    "TorchreproError",
    "affected",
    "bisect",
    "bisect_unexpected",
    "cache",
    "check",
    "explore",
    "gate",
    "list",
    "match",
    "new",
    "plan",
    "rank",
    "record",
    "reduce",
    "render",
    "report",
    "run",
    "show",
    "sweep",
    "triage",
]

_Name = str | os.PathLike[str]
_Names = _Name | Sequence[_Name]
_OnProgress = Callable[[str], object] | None


class _Installing(TypedDict, total=False):
    python: _Name | None
    source: _Name | None
    backend: _Names
    with_: _Names
    project: _Name | None
    extra: _Names
    group: _Names
    cache_limit: int | str | None


class _Running(_Installing, total=False):
    timeout: float | None
    attempts: int | None
    confidence: float
    min_rate: float | None
    budget: float | None
    jobs: int | None
    memory_limit: int | str | None
    workaround: bool
    fresh: bool
    no_trace: bool
    arguments: _Names


class _Gating(_Running, total=False):
    from_python: _Name | None
    from_source: _Name | None
    from_with: _Names
    to_python: _Name | None
    to_source: _Name | None
    to_with: _Names


def run(
    *targets: _Name,
    command: _Names = (),
    pytest: _Names = (),
    area: _Names = (),
    torch: _Name | None = None,
    matrix: _Name | None = None,
    profile: str | None = None,
    shard: str | tuple[int, int] | None = None,
    strict: bool = False,
    slow: bool = False,
    progress: _OnProgress = None,
    **options: Unpack[_Running],
) -> Results:
    """Run targets, or every repro, on one build or over a matrix."""
    return _execute(requests.RunRequest, locals())


def plan(
    *,
    torch: _Name | None = None,
    matrix: _Name | None = None,
    profile: str | None = None,
    shard: str | tuple[int, int] | None = None,
    shards: int | None = None,
    pin: bool = False,
    progress: _OnProgress = None,
    **options: Unpack[_Installing],
) -> Results:
    """List a run's builds in `.cells`. With `pin`, `.fleet.matrix` is their matrix file."""
    return _execute(requests.PlanRequest, locals())


def gate(
    *targets: _Name,
    to: _Name,
    from_: _Name | None = None,
    from_ref: str | None = None,
    command: _Names = (),
    pytest: _Names = (),
    area: _Names = (),
    require: _Names = (),
    code: _Names = (),
    only_failed: _Name | None = None,
    shard: str | tuple[int, int] | None = None,
    progress: _OnProgress = None,
    **options: Unpack[_Gating],
) -> Results:
    """Compare two builds. The answer is in `.gate`."""
    return _execute(requests.GateRequest, locals())


def check(
    build: _Name | None = None,
    *,
    python: _Name | None = None,
    source: _Name | None = None,
    area: _Names = (),
    extra: _Names = (),
    group: _Names = (),
    code: _Names = (),
    progress: _OnProgress = None,
) -> Results:
    """Say from the evidence what affects a build. The answer is in `.check`."""
    return _execute(requests.CheckRequest, locals())


def rank(
    specifier: str,
    *,
    python: _Name | None = None,
    area: _Names = (),
    code: _Names = (),
    progress: _OnProgress = None,
) -> Results:
    """Order the releases that fit a range such as ">=2.4", best first, in `.rank`."""
    return _execute(requests.RankRequest, locals())


def affected(id: str) -> bool | None:
    """Whether this repro's failure affects this interpreter's torch. None if that is unknown."""
    from torchrepro.commands.check import check_here

    state = check_here(requests.ShowRequest.of(id=id).id).state
    return {"affected": True, "unaffected": False, "unknown": None}[state]


def bisect(
    *targets: _Name,
    bad: str,
    good: str | None = None,
    command: _Names = (),
    pytest: _Names = (),
    restart: bool = False,
    progress: _OnProgress = None,
    **options: Unpack[_Running],
) -> Results:
    """Find the adjacent builds at which one target's failure came or went, in `.bisect`."""
    return _execute(requests.BisectRequest, locals())


def bisect_unexpected(
    file: _Name,
    *,
    good: str | None = None,
    restart: bool = False,
    progress: _OnProgress = None,
    **options: Unpack[_Running],
) -> builtins.list[Results]:
    """Bisect each unexpected case in a results file."""
    request = requests.BisectRequest.of(unexpected=file, good=good, restart=restart, **options)
    if request.unexpected is None:
        raise InputError("file: name a results file")
    return [*bisect_each(request, Relay(progress))]


def match(file: _Name, *, torch: str | None = None, python: str | None = None) -> Results:
    """Rank the known failures that a log or a results file looks like, in `.match`."""
    return _execute(requests.MatchRequest, locals())


def reduce(
    script: _Name,
    *,
    out: _Name,
    torch: _Name | None = None,
    writable: _Names = (),
    progress: _OnProgress = None,
    **options: Unpack[_Running],
) -> Results:
    """Write a smaller script that fails in the same way. `.reduce` describes it."""
    return _execute(requests.ReduceRequest, locals())


def triage(
    script: _Name,
    *,
    out: _Name,
    torch: _Name | None = None,
    writable: _Names = (),
    progress: _OnProgress = None,
    **options: Unpack[_Running],
) -> Results:
    """Write repro.py and report.md into the folder `out`. The answer is in `.triage`."""
    return _execute(requests.TriageRequest, locals())


def explore(
    id: _Name,
    *,
    torch: _Name | None = None,
    examples: int = 50,
    progress: _OnProgress = None,
    **options: Unpack[_Running],
) -> Results:
    """Find a repro's smallest failing parameters, in `.explore`."""
    return _execute(requests.ExploreRequest, locals())


def new(
    name: str,
    *,
    from_: _Name | None = None,
    folder: _Name = "repros",
    torch: _Name | None = None,
    writable: _Names = (),
    progress: _OnProgress = None,
    **options: Unpack[_Running],
) -> Results:
    """Write a repro, blank or around the failing script `from_`. `.created` has its path."""
    request = requests.NewRequest.of(
        name=name, script=from_, folder=folder, torch=torch, writable=writable, **options
    )
    return execute(request, Relay(progress))


def list(*targets: _Name, area: _Names = ()) -> Results:
    """List repros with their evidence, in `.repros`."""
    return _execute(requests.ListRequest, locals())


def show(id: _Name) -> Results:
    """Describe one repro, with its mechanism and evidence, in `.repros[0]`."""
    return _execute(requests.ShowRequest, locals())


def record(*files: _Name, evidence: _Name | None = None) -> Results:
    """Fold results files into the evidence. `.recorded` says what changed."""
    return _execute(requests.RecordRequest, locals())


def sweep(
    *targets: _Name,
    area: _Names = (),
    torch: _Name | None = None,
    matrix: _Name | None = None,
    profile: str | None = None,
    evidence: _Name | None = None,
    progress: _OnProgress = None,
    **options: Unpack[_Running],
) -> Results:
    """Measure what the evidence lacks, and record it. `.recorded` says what changed."""
    return _execute(requests.SweepRequest, locals())


def report(*files: _Name, strict: bool = False, rejudge: bool = False) -> Results:
    """Read results files, and merge them. `rejudge` applies today's waivers to a gate."""
    return _execute(requests.ReportRequest, locals())


def cache(
    action: Literal["list", "prune"] = "list",
    *,
    cache_limit: int | str | None = None,
    progress: _OnProgress = None,
) -> Results:
    """List the cached builds in `.cache`, after pruning them if that is asked for."""
    if action not in ("list", "prune"):
        raise InputError(f"{action!r} is no action of the cache; use list or prune")
    request = requests.CacheRequest.of(prune=action == "prune", cache_limit=cache_limit)
    return execute(request, Relay(progress))


def render(results: Results, kind: Literal["json", "junit", "markdown", "html"]) -> str:
    """Give the text that the flag of this name would write."""
    from torchrepro import report as reports
    from torchrepro.core.results.model import Results

    if not isinstance(results, Results):
        raise InputError(f"results: give what a command returned, not {type(results).__name__}")
    return reports.render(results, kind)


def _execute(kind: type[requests.Request], given: dict[str, Any]) -> Results:
    """`given` holds a function's arguments, which are named like the request's fields."""
    fields = {name: value for name, value in given.items() if name not in ("progress", "options")}
    request = kind.of(**fields, **given.get("options", {}))
    return execute(request, Relay(given.get("progress")))


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import the model only when it is asked for, since that takes a while."""
        if name != "Results":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from torchrepro.core.results.model import Results

        return Results
