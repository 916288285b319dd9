"""From BUILD arguments to builds that can be installed, on one Python where none is named."""

import dataclasses
import re
from collections.abc import Sequence

from packaging.version import Version

from torchrepro.builds.index.sources import DEFAULT, Source, conda_source, parse_source, source_at
from torchrepro.builds.index.wheels import CondaTorch, Wheel, filename_in
from torchrepro.builds.install.projects import Locking
from torchrepro.builds.install.uv import UvFailed
from torchrepro.builds.interpreters import describe
from torchrepro.builds.pins.file import WrongPython
from torchrepro.builds.pins.pinned import Pinned
from torchrepro.builds.requests import BuildRequest, exact_version
from torchrepro.builds.resolver import NoSuchVersion, NoWheel, Resolver, source_for
from torchrepro.builds.spec import BuildSpec
from torchrepro.core.errors import BuildError, InputError, NamesNoTorch, TorchreproError
from torchrepro.core.formats.matrix import torch_request
from torchrepro.core.versions import minor

_UV_BLAMES_THE_PYTHON = re.compile(r"wheel|requires? Python|Failed to build")


def resolve_builds(resolver: Resolver, requests: Sequence[BuildRequest]) -> list[BuildSpec]:
    """Those that name no Python get the same one. Several are kept in the cache together."""
    shared = ""
    requests = [_with_condas_python(resolver, request) for request in requests]
    if any(request.python is None and request.kind != "environment" for request in requests):
        shared = _shared_python(resolver, requests)
        resolver.provider.progress.say(f"Using Python {shared}; --python chooses another.")
    specs = [_resolve(resolver, request, request.python or shared) for request in requests]
    if len(specs) > 1:
        resolver.provider.cache.compared = {spec.wheel.filename for spec in specs if spec.wheel}
    for request, spec in zip(requests, specs, strict=True):
        if request.kind == "file":
            _describe_file(resolver, request, spec)
    return specs


def _with_condas_python(resolver: Resolver, request: BuildRequest) -> BuildRequest:
    """A conda or pixi file installs a Python of its own, which thus counts as named."""
    if request.python or request.kind != "file":
        return request
    python = resolver.provider.projects.conda_python(request.file)
    return dataclasses.replace(request, python=python)


def _shared_python(resolver: Resolver, requests: Sequence[BuildRequest]) -> str:
    """Find the newest Python that suits all. For a pin file, only resolving it can tell."""
    undecided = [request for request in requests if request.python is None]
    has_file = any(request.kind == "file" for request in undecided)
    wheels = [_wheels(resolver, r, None)[0] for r in undecided if r.kind == "version"]
    # Beside an existing environment, changing Python as well would be a surprise.
    existing = [minor(describe(r.build).version) for r in requests if r.kind == "environment"]
    existing += [str(r.python) for r in requests if r.kind == "file" and r.file.is_conda]
    errors: list[TorchreproError] = []
    will_do = None  # for the catalogue, although some other package does not build on it
    pythons = resolver.provider.pythons
    for python in dict.fromkeys([*existing, *(pythons.minors() if has_file else ())]):
        if not all(any(wheel.supports(python) for wheel in each) for each in wheels):
            continue
        if python not in existing and python not in pythons.minors():  # a download has failed
            continue
        try:
            specs = [_resolve(resolver, r, python) for r in undecided if r.kind != "environment"]
        except (NoWheel, NamesNoTorch, WrongPython, UvFailed) as error:
            if isinstance(error, UvFailed) and not _UV_BLAMES_THE_PYTHON.search(str(error)):
                raise
            errors.append(error)
            continue
        if python in existing or resolver.can_have(python):
            if not any("Failed to build" in str(s.locked and s.locked.problem) for s in specs):
                return python
            will_do = will_do or python
    if will_do:
        return will_do
    if errors:
        telling = (error for error in errors if not isinstance(error, WrongPython))
        raise InputError(f"no Python here suits all the builds. {next(telling, errors[0])}")
    return resolver.choose_python(wheels)


def _resolve(resolver: Resolver, request: BuildRequest, python: str) -> BuildSpec:
    if request.kind == "environment":
        if request.requirements or resolver.project:
            flag = "--with" if request.requirements else "--project"
            raise InputError(f"{request.build} is used as it is, so {flag} cannot add to it")
        return BuildSpec(str(describe(request.build).path))
    if request.kind == "version":
        wheels, source = _wheels(resolver, request, python)
        spec = resolver.pick(wheels, python, source)
    else:
        try:
            spec = _from_file(resolver, request, python)
        except NoSuchVersion as error:
            raise BuildError(f"{request.build}: {error}") from None
    return dataclasses.replace(spec, requirements=request.requirements)


def _wheels(
    resolver: Resolver, request: BuildRequest, python: str | None
) -> tuple[list[Wheel], Source]:
    torch = torch_request(request.build)
    if torch == "minors":
        raise InputError("`minors` is many builds; name one here")
    source = source_for(torch, request.source)
    return resolver.wheels(torch, source, python), source


def _from_file(resolver: Resolver, request: BuildRequest, python: str) -> BuildSpec:
    exact, source = _torch_from_elsewhere(request, python)
    if exact:
        return _with_torch_from(resolver, request, python, exact, source)
    locked = resolver.provider.projects.lock(Locking(request.file, python, source=source))
    if torch := locked.get("torch"):
        wheels, own_source = _wheels_of(resolver, torch, python)
    elif package := locked.conda and locked.conda.torch:
        wheels, own_source = [CondaTorch(package.filename)], conda_source(package.channel)
    else:
        raise NamesNoTorch(
            f"{request.build} installs no torch for Python {python} on Linux. Give the file that"
            " does, choose an --extra or --group, or give a torch version and this as --project."
        )
    if request.source_beats_file or not source.is_default:
        return _with_torch_from(resolver, request, python, wheels[0].version.public, source)
    spec = resolver.pick(wheels, python, own_source)
    return dataclasses.replace(
        spec,
        locked=locked,
        own=spec.own or locked,
        own_file=spec.own_file or request.build,
        choices=request.file.flags,
        # A file at another revision cannot be named on a command line.
        pin_file=None if request.read else request.build,
    )


def _with_torch_from(
    resolver: Resolver, request: BuildRequest, python: str, torch: str, source: Source
) -> BuildSpec:
    """The file is then only the project of a build from that source."""
    spec = resolver.pick(resolver.wheels(torch, source, python), python, source)
    return spec if spec.own else resolver.with_project(spec, request.file)


def _torch_from_elsewhere(request: BuildRequest, python: str) -> tuple[str | None, Source]:
    """The source that takes the place of the file's, if any, and the file's exact torch there."""
    try:
        pins = request.pins(python)
    except InputError:  # it may still resolve to a torch
        names_channels = request.file.is_conda and not request.source_beats_file
        return None, DEFAULT if names_channels else parse_source(request.source)
    exact = exact_version(pins.torch)
    if request.source_beats_file:
        return exact and Version(exact).public, parse_source(request.source)
    if pins.source or pins.indexes or pins.find_links or pins.torch.url:
        return None, DEFAULT
    source = source_for(exact or "", request.source)
    # The default index has no tagged builds, and looking there says which --source has.
    is_elsewhere = not source.is_default or "+" in (exact or "")
    return exact if is_elsewhere else None, source


def _wheels_of(resolver: Resolver, torch: Pinned, python: str) -> tuple[list[Wheel], Source]:
    if torch.url is None:
        return resolver.wheels(str(torch.version), torch.source, python), torch.source
    if torch.wheel is None:
        raise NamesNoTorch(f"{filename_in(torch.url)} is not a torch wheel for this machine")
    folder = str(torch.path.parent) if torch.path else torch.url.rpartition("/")[0]
    return [torch.wheel], source_at(folder)


def _describe_file(resolver: Resolver, request: BuildRequest, spec: BuildSpec) -> None:
    say = resolver.provider.progress.say
    revision = " at the baseline's revision" if request.read else ""
    say(f"{request.build}{revision} resolves to {spec.torch}, from {spec.source.name}.")
    if spec.locked and spec.locked.get("torch") and any(one.torch for one in spec.recipes):
        say("Its PyPI part brings that torch, which takes the place of conda's.")
    if spec.locked and spec.locked.rivals:
        say(f"It has another torch for {', '.join(spec.locked.rivals)}.")
    if spec.locked and spec.locked.problem:
        say(f"Only torch's part of it resolves, which serves the catalogue:\n{spec.locked.problem}")
