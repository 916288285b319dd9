"""What the commands that run things share: an engine from the flags, and its reports."""

import contextlib
import dataclasses
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from torchrepro.cases import Case, make_cases
from torchrepro.catalogue import Target
from torchrepro.core.errors import InputError
from torchrepro.engine import Engine, Options
from torchrepro.envs.cache import Cache
from torchrepro.envs.provider import Provider
from torchrepro.envs.requests import find_project_file
from torchrepro.envs.resolver import Resolver
from torchrepro.project import find_project
from torchrepro.report.screen import ScreenProgress
from torchrepro.selection import Selection, select_cells


def selection_of(arguments: Namespace) -> Selection:
    return Selection(
        torch=arguments.torch,
        python=arguments.python,
        source=arguments.source,
        backends=arguments.backend,
        requirements=arguments.requirements,
        matrix=getattr(arguments, "matrix", None),
        profile=getattr(arguments, "profile", None),
        **parts_of(arguments),
    )


def parts_of(arguments: Namespace) -> dict[str, Any]:
    """The extras and groups that the flags ask for, or else the settings."""
    extras, groups = getattr(arguments, "extra", ()), getattr(arguments, "group", ())
    if not (extras or groups):
        settings = find_project().settings
        extras, groups = settings.extras, settings.groups
    return {"extras": tuple(extras), "groups": tuple(groups)}


def resolver_for(provider: Provider, arguments: Namespace) -> Resolver:
    place = getattr(arguments, "project", None)
    project = find_project_file(place, **parts_of(arguments)) if place else None
    return Resolver(provider, project=project)


@contextlib.contextmanager
def open_provider(arguments: Namespace) -> Iterator[Provider]:
    progress = ScreenProgress()
    try:
        yield Provider(Cache(limit=arguments.cache_limit), progress)
    finally:
        progress.clear()


@contextlib.contextmanager
def open_engine(arguments: Namespace) -> Iterator[Engine]:
    flags = vars(arguments) | {"trace": not arguments.no_trace}
    names = (field.name for field in dataclasses.fields(Options))
    options = Options(**{name: flags[name] for name in names if flags[name] is not None})
    with open_provider(arguments) as provider, Engine(provider, options) as engine:
        yield engine


def one_case(engine: Engine, target: Target, arguments: Namespace) -> Case:
    cells = select_cells(resolver_for(engine.provider, arguments), selection_of(arguments))
    cases = make_cases(
        [target], cells, arguments=arguments.script_arguments, workaround=arguments.workaround
    )
    if len(cells) > 1 or not cases:
        raise InputError(f"name one build, and a backend that {target.id} runs with")
    return cases[0]
