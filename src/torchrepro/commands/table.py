"""Finds the command that a request is for, and carries it out."""

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from torchrepro.commands import requests
from torchrepro.commands.idle import check_nothing_is_idle
from torchrepro.core.errors import TorchreproError
from torchrepro.core.progress import Progress

if TYPE_CHECKING:
    from torchrepro.core.privacy.curtain import Curtain
    from torchrepro.core.results.model import Results

Reports = Mapping[str, Path]

# A command's request, and its module and function. A module is imported only when it is used.
_COMMANDS: dict[str, tuple[type[requests.Request], str, str]] = {
    "run": (requests.RunRequest, "run", "run"),
    "plan": (requests.PlanRequest, "plan", "plan"),
    "list": (requests.ListRequest, "browse", "list_repros"),
    "show": (requests.ShowRequest, "browse", "show"),
    "new": (requests.NewRequest, "new", "new"),
    "gate": (requests.GateRequest, "gate", "gate"),
    "check": (requests.CheckRequest, "check", "check"),
    "rank": (requests.RankRequest, "rank", "rank"),
    "bisect": (requests.BisectRequest, "bisect", "bisect"),
    "match": (requests.MatchRequest, "match", "match"),
    "reduce": (requests.ReduceRequest, "reduce", "reduce"),
    "triage": (requests.TriageRequest, "triage", "triage"),
    "explore": (requests.ExploreRequest, "explore", "explore"),
    "record": (requests.RecordRequest, "record", "record"),
    "sweep": (requests.SweepRequest, "sweep", "sweep"),
    "report": (requests.ReportRequest, "report", "report"),
    "cache": (requests.CacheRequest, "cache", "cache"),
}
REQUESTS = {name: kind for name, (kind, _, _) in _COMMANDS.items()}
_READ_ONLY = ("browse", "check", "match", "rank", "record", "report")


def execute(
    request: requests.Request, progress: Progress, reports: Reports | None = None
) -> "Results":
    """Carry out a request. What goes wrong is raised as a TorchreproError.

    `reports` are the files that the caller will write, by their flags.
    """
    module, function = next(place for kind, *place in _COMMANDS.values() if kind is type(request))
    if sys.platform != "linux" and module not in _READ_ONLY:
        raise TorchreproError(
            "running needs Linux; list, show, check, match, rank and report work anywhere"
        )
    command = getattr(importlib.import_module(f"{__package__}.{module}"), function)
    with _guarded(request, progress, reports) as (curtain, progress):
        results: Results = command(request, progress)
        if module not in _READ_ONLY and any(result.failures for result in results.results):
            from torchrepro.catalogue.known import add_resemblances

            add_resemblances(results)
        curtain.cover(results)
    return results


def bisect_each(
    request: requests.BisectRequest, progress: Progress, reports: Reports | None = None
) -> Iterator["Results"]:
    """As `execute`, for `bisect --unexpected`, which has an answer for each case."""
    from torchrepro.commands.bisect import bisect_unexpected

    with _guarded(request, progress, reports) as (curtain, progress):
        for results in bisect_unexpected(request, progress):
            curtain.cover(results)
            yield results


@contextlib.contextmanager
def _guarded(
    request: requests.Request, progress: Progress, reports: Reports | None
) -> Iterator[tuple["Curtain", Progress]]:
    """Refuse a request that would lose something, and keep credentials out of what it says."""
    from torchrepro.core.privacy.curtain import CoveredProgress, Curtain

    lines = (*getattr(request, "command", ()), *getattr(request, "pytest", ()))
    curtain = Curtain(os.environ, (*lines, *getattr(request, "arguments", ())))
    try:
        check_nothing_is_idle(request)
        if reports or isinstance(request, requests.ReduceRequest):
            from torchrepro.commands.outputs import check_outputs

            check_outputs(request, reports or {})
        yield curtain, CoveredProgress(progress, curtain)
    except OSError as error:
        raise TorchreproError(curtain.message(str(error))) from error
    except TorchreproError as error:
        error.args = (curtain.message(str(error)),)
        raise
