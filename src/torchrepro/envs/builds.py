"""A BUILD argument: a version, an interpreter, an environment, or the file that pins torch."""

import dataclasses
import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchrepro.core.errors import BuildError, InputError
from torchrepro.core.matrix import torch_request
from torchrepro.core.text import redact
from torchrepro.core.versions import is_python_version
from torchrepro.envs.pythons import describe
from torchrepro.envs.resolver import NoSuchVersion, Resolver, source_for
from torchrepro.envs.sources import Source, parse_source
from torchrepro.envs.spec import BuildSpec
from torchrepro.envs.wheels import Wheel

if TYPE_CHECKING:
    from torchrepro.envs.pins import Pins

_ANY_PYTHON = [f"3.{sys.version_info.minor}", *(f"3.{minor}" for minor in range(15, 6, -1))]


@dataclass(frozen=True)
class BuildRequest:
    build: str
    python: str | None = None
    source: str | None = None
    requirements: tuple[str, ...] = ()
    source_beats_file: bool = False
    read: Callable[[Path], bytes] | None = None  # reads a pin file at another git revision

    @property
    def kind(self) -> str:
        try:
            torch_request(self.build)
        except ValueError as error:
            path = Path(self.build).expanduser()
            if self.read is None and (path.is_dir() or _is_program(path)):
                return "environment"
            if self.read or path.is_file():
                return "file"
            raise InputError(f"{error}, or the path of a pin file or an environment") from None
        return "version"

    def pins(self, python: str | None) -> "Pins":
        """Without a Python, for the first one that the file has a torch for."""
        return next(self._read([python] if python else _ANY_PYTHON))[1]

    def all_pins(self) -> dict[str, "Pins"]:
        return dict(self._read([self.python] if self.python else _ANY_PYTHON))

    def _read(self, pythons: list[str]) -> Iterator[tuple[str, "Pins"]]:
        from torchrepro.envs.pins import read_pins

        read, errors = functools.cache(self.read or Path.read_bytes), []
        for python in pythons:
            version = python if is_python_version(python) else describe(python).version
            try:
                yield python, read_pins(Path(self.build), version, read)
            except InputError as error:
                errors.append(error)
        if len(errors) == len(pythons):
            raise errors[0]


def _is_program(path: Path) -> bool:
    return path.name.startswith("python") and path.is_file() and os.access(path, os.X_OK)


def exact_version(torch: Requirement) -> str | None:
    """The one version that a requirement allows, if it is one."""
    if torch.url:
        wheel = Wheel(unquote(Path(urlsplit(torch.url).path).name))
        if not wheel.is_of("torch"):
            raise InputError(f"{redact(torch.url)} is not a torch wheel for this machine")
        return str(wheel.version)
    pinned = [s.version for s in torch.specifier if s.operator in ("==", "===")]
    exact = [Version(version) for version in pinned if "*" not in version]
    if not exact:
        return None
    version = max(exact)
    is_short = len(version.release) == 2 and not version.is_prerelease  # ==2.4 is 2.4.0
    return (
        f"{version.public}.0" + f"+{version.local}" * bool(version.local)
        if is_short
        else str(version)
    )


def is_torch(requirement: str) -> bool:
    try:
        return canonicalize_name(Requirement(requirement).name) == "torch"
    except InvalidRequirement:
        return False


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
