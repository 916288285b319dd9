"""From BUILD arguments to builds that can be installed, on one Python where none is named."""

import dataclasses
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING
from urllib.parse import unquote

from packaging.specifiers import SpecifierSet

from torchrepro.core.errors import BuildError, InputError
from torchrepro.core.matrix import torch_request
from torchrepro.core.versions import is_python_version
from torchrepro.envs.interpreters import describe
from torchrepro.envs.requests import BuildRequest, exact_version
from torchrepro.envs.resolver import NoSuchVersion, Resolver, source_for
from torchrepro.envs.sources import Source, parse_source
from torchrepro.envs.spec import BuildSpec
from torchrepro.envs.wheels import Wheel

if TYPE_CHECKING:
    from torchrepro.envs.pins import Pins


def resolve_builds(resolver: Resolver, requests: Sequence[BuildRequest]) -> list[BuildSpec]:
    """Those that name no Python get the same one."""
    undecided = [r for r in requests if r.python is None and r.kind != "environment"]
    shared = None
    if undecided:
        existing = [describe(r.build) for r in requests if r.kind == "environment"]
        allowed = [r.pins(None).requires_python for r in undecided if r.kind == "file"]
        wheels = [_locate(resolver, request, None)[0] for request in undecided]
        minors = [".".join(python.version.split(".")[:2]) for python in existing]
        # Beside an existing environment, changing Python as well would be a surprise.
        usable = [p for p in minors if all(p in resolver.pythons_of(each) for each in wheels)]
        shared = (
            usable[0] if usable else resolver.choose_python(wheels, ",".join(filter(None, allowed)))
        )
        resolver.provider.progress.say(f"Using Python {shared}; --python chooses another.")
    return [_resolve(resolver, request, request.python or shared or "") for request in requests]


def _resolve(resolver: Resolver, request: BuildRequest, python: str) -> BuildSpec:
    if request.kind == "environment":
        if request.requirements:
            raise InputError(f"{request.build} is used as it is, so --with cannot add to it")
        return BuildSpec(str(describe(request.build).path))
    wheels, source = _locate(resolver, request, python)
    spec = resolver.pick(wheels, python, source)
    spec = dataclasses.replace(spec, requirements=request.requirements)
    if request.kind == "version":
        return spec
    pins = request.pins(python)
    if exact_version(pins.torch) is None:
        resolver.provider.progress.say(f"{request.build}: {pins.torch} resolves to {spec.torch}.")
    version = python if is_python_version(python) else describe(python).version
    newest_patch = version if version.count(".") > 1 else f"{version}.99"
    if not any(v in SpecifierSet(pins.requires_python or "") for v in (version, newest_patch)):
        raise InputError(f"{request.build} requires Python {pins.requires_python}, not {version}")
    return dataclasses.replace(
        spec,
        constraints=pins.constraints,
        indexes=tuple(parse_source(url) for url in pins.indexes),
        find_links=pins.find_links,
        project=pins.requirements,
        pin_file=request.build,
    )


def _locate(
    resolver: Resolver, request: BuildRequest, python: str | None
) -> tuple[list[Wheel], Source]:
    if request.kind == "version":
        torch = torch_request(request.build)
        if torch == "minors":
            raise InputError("`minors` is many builds; name one here")
        source = source_for(torch, request.source)
        return resolver.wheels(torch, source, python), source
    pins = request.pins(python)
    exact = exact_version(pins.torch)
    errors = []
    for source in _sources(request, pins, exact):
        try:
            torch = exact or resolver.newest_matching(pins.torch.specifier, source, python)
            return resolver.wheels(torch, source, python), source
        except NoSuchVersion as error:
            errors.append(error)
    raise BuildError(f"{request.build}: {errors[0]}")


def _sources(request: BuildRequest, pins: "Pins", exact: str | None) -> list[Source]:
    """Where the file's installer would find torch, likeliest first."""
    if request.source_beats_file:
        return [parse_source(request.source)]
    if pins.torch.url:
        folder = pins.torch.url.rpartition("/")[0]
        return [parse_source(unquote(folder) if folder.startswith("file:") else folder)]
    main = parse_source(pins.source) if pins.source else source_for(exact or "", request.source)
    # On an extra index, 2.3.1+cpu outranks 2.3.1, so that is what pip installs.
    extra = [parse_source(url) for url in pins.indexes if "/whl" in url]
    others = [url for url in pins.indexes if "/whl" not in url]
    others += [link for link in pins.find_links if os.path.isdir(link)]
    rest = [parse_source(place) for place in others]
    return [main, *extra, *rest] if pins.source else [*extra, main, *rest]
