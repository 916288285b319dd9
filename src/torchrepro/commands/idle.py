"""Refuses what a user has named, where the rest of the request leaves it without effect."""

import dataclasses
from collections.abc import Iterable

from torchrepro.commands import requests
from torchrepro.core.errors import InputError

_OF_ONE_CASE = (
    requests.BisectRequest,
    requests.ExploreRequest,
    requests.NewRequest,
    requests.ReduceRequest,
)


def check_nothing_is_idle(request: requests.Request) -> None:
    """Raise InputError for the contradictions that the request alone shows."""
    if isinstance(request, _OF_ONE_CASE) and len(set(request.backend)) > 1:
        raise InputError("this command follows one case; name one --backend")
    if isinstance(request, requests.Running) and request.memory_limit == 0:
        raise InputError("--memory-limit must be above 0")
    if isinstance(request, requests.NewRequest) and request.script is None:
        for_a_run = [name for name in request.field_names() if name not in ("name", "folder")]
        for_a_run.remove("timeout")  # which goes into the header
        refuse(request, for_a_run, "without --from, since nothing is run")
    if isinstance(request, requests.BisectRequest) and request.unexpected:
        why = "with --unexpected, which takes it from the file"
        refuse(request, ("python", "backend", "workaround"), why)


def refuse(request: requests.Request, names: Iterable[str], why: str) -> None:
    """Raise InputError if one of these fields was given."""
    defaults = {field.name: field.default for field in dataclasses.fields(request)}
    for name in names:
        if getattr(request, name) != defaults[name]:
            flag = "--" + name.strip("_").replace("_", "-")
            what = "what follows --" if name == "arguments" else flag
            raise InputError(f"{what} has no effect {why}; leave it out")
