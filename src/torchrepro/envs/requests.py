"""A BUILD argument: a version, an interpreter, an environment, or the file that pins torch."""

import functools
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchrepro.core.errors import InputError
from torchrepro.core.matrix import torch_request
from torchrepro.core.text import redact
from torchrepro.core.versions import is_python_version
from torchrepro.envs.interpreters import describe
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
