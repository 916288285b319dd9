"""Finds the command that a request is for, and carries it out."""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from torchrepro.commands import requests
from torchrepro.core.errors import TorchreproError
from torchrepro.core.progress import Progress

if TYPE_CHECKING:
    from torchrepro.core.model import Results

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


def execute(request: requests.Request, progress: Progress) -> "Results":
    """Carry out a request. What goes wrong is raised as a TorchreproError."""
    module, function = next(place for kind, *place in _COMMANDS.values() if kind is type(request))
    if sys.platform != "linux" and module not in _READ_ONLY:
        raise TorchreproError(
            "running needs Linux; list, show, check, match, rank and report work anywhere"
        )
    command = getattr(importlib.import_module(f"{__package__}.{module}"), function)
    with own_errors():
        results: Results = command(request, progress)
        if module not in _READ_ONLY and any(result.failures for result in results.results):
            from torchrepro.catalogue.known import add_resemblances

            add_resemblances(results)
    return results


@contextlib.contextmanager
def own_errors() -> Iterator[None]:
    """Raise what the system refuses as a TorchreproError."""
    try:
        yield
    except OSError as error:
        raise TorchreproError(str(error)) from error
