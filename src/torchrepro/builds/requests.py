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

from torchrepro.builds.index.wheels import Wheel
from torchrepro.builds.interpreters import version_of
from torchrepro.core.errors import InputError
from torchrepro.core.formats.matrix import torch_request
from torchrepro.core.privacy.secrets import redact
from torchrepro.core.validation import parse_toml, subtable
from torchrepro.core.versions import allows
from torchrepro.files import read_text

if TYPE_CHECKING:
    from torchrepro.builds.pins import Pins
    from torchrepro.builds.pins.file import Choice

_ANY_PYTHON = [f"3.{sys.version_info.minor}", *(f"3.{minor}" for minor in range(15, 6, -1))]


_IN_A_FOLDER = ("uv.lock", "poetry.lock", "pylock.toml", "pyproject.toml", "requirements.txt")


@dataclass(frozen=True)
class ProjectFile:
    """A pin file, and the optional parts that are wanted from it."""

    path: Path
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    package: Path | None = None  # a folder to install although the file does not say so
    read: Callable[[Path], bytes] | None = None  # reads files at another git revision
    changed: tuple[Path, ...] = ()  # files that can hold pins, and differ at that revision

    @property
    def chosen(self) -> tuple["Choice", ...]:
        from torchrepro.builds.pins.file import Choice

        extras = (Choice("extra", name) for name in self.extras)
        return (*extras, *(Choice("group", name) for name in self.groups))

    def allows(self, python: str) -> bool:
        """False only if the file says that it is not for this Python."""
        from torchrepro.builds.pins import read_listing
        from torchrepro.builds.pins.file import PinFile, read_bytes

        try:
            listing = read_listing(PinFile(self.path, python, self.read or read_bytes, self.chosen))
        except InputError:
            return True
        return allows(listing.requires_python, python)

    @property
    def flags(self) -> list[str]:
        """How a command line chooses these parts."""
        return [word for kind, name in self.chosen for word in (f"--{kind}", name)]


def find_project_file(
    place: Path, extras: tuple[str, ...] = (), groups: tuple[str, ...] = ()
) -> ProjectFile:
    """`place` is a pin file, or a folder in which the most exact one is looked for."""
    place = place.expanduser()
    if not place.is_dir():
        if not place.exists():
            raise InputError(f"--project: there is no {place}")
        return ProjectFile(place, extras, groups)
    found = [place / name for name in _IN_A_FOLDER if (place / name).is_file()]
    document = place / "pyproject.toml"
    declared = parse_toml(read_text(document), str(document)) if document in found else {}
    lists = (("project", "dependencies"), ("project", "optional-dependencies"), ("tool", "poetry"))
    if all(subtable(declared, *path) is None for path in lists):
        found.sort(key=lambda path: path == document)  # its pins are elsewhere
    has_setup = (place / "setup.py").is_file()
    found += [place / "setup.py"] if has_setup else []
    if not found:
        raise InputError(f"--project: {place} has no {', '.join(_IN_A_FOLDER)} or setup.py")
    says_nothing_of_it = found[0].name in ("requirements.txt", "setup.py")
    is_package = says_nothing_of_it and (has_setup or "build-system" in declared)
    return ProjectFile(found[0], extras, groups, place if is_package else None)


@dataclass(frozen=True)
class BuildRequest:
    build: str
    python: str | None = None
    source: str | None = None
    requirements: tuple[str, ...] = ()
    source_beats_file: bool = False
    read: Callable[[Path], bytes] | None = None  # reads a pin file at another git revision
    changed: tuple[Path, ...] = ()  # files that can hold pins, and differ at that revision
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()

    @property
    def file(self) -> ProjectFile:
        path = Path(self.build).expanduser()
        return ProjectFile(path, self.extras, self.groups, None, self.read, self.changed)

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
        from torchrepro.builds.pins import read_pins
        from torchrepro.builds.pins.file import read_bytes

        read, errors = functools.cache(self.read or read_bytes), []
        for python in pythons:
            try:
                yield python, read_pins(self.file.path, version_of(python), read, self.file.chosen)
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
        str(version).replace(version.public, f"{version.public}.0", 1) if is_short else str(version)
    )


def is_torch(requirement: str) -> bool:
    try:
        return canonicalize_name(Requirement(requirement).name) == "torch"
    except InvalidRequirement:
        return False
