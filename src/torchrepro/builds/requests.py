"""A BUILD argument: a version, an interpreter, an environment, or the file that pins torch."""

import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchrepro.builds.index.wheels import Wheel, filename_in
from torchrepro.builds.interpreters import pinned_python, version_of
from torchrepro.core.errors import InputError, NamesNoTorch
from torchrepro.core.formats.matrix import torch_request
from torchrepro.core.privacy.secrets import redact
from torchrepro.core.validation import parse_toml, subtable
from torchrepro.core.versions import minor
from torchrepro.files import Reader, read_text

if TYPE_CHECKING:  # imported where needed: `list` and most checks read no pin file
    from torchrepro.builds.conda.recipe import Recipe
    from torchrepro.builds.pins.file import PinFile
    from torchrepro.builds.pins.listing import Pins

_ANY_PYTHON = [f"3.{sys.version_info.minor}", *(f"3.{minor}" for minor in range(15, 6, -1))]
_IN_A_FOLDER = (
    *("uv.lock", "poetry.lock", "pylock.toml", "pixi.lock", "conda-lock.yml", "pixi.toml"),
    *("pyproject.toml", "requirements.txt", "environment.yml", "environment.yaml"),
)
_NAME_NO_PACKAGE = ("requirements.txt", "setup.py", "conda-lock.yml", "environment.y")


@dataclass(frozen=True)
class ProjectFile:
    """A pin file, and the optional parts that are wanted from it."""

    path: Path
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    package: Path | None = None  # a folder to install although the file does not say so
    read: Reader | None = None  # reads files at another git revision
    changed: tuple[Path, ...] = ()  # files that can hold pins, and differ at that revision

    def open(self, python: str) -> "PinFile":
        """`python` is a version or an interpreter."""
        from torchrepro.builds.pins.file import Choice, PinFile

        chosen = [Choice("extra", name) for name in self.extras]
        chosen += [Choice("group", name) for name in self.groups]
        return PinFile(self.path, version_of(python), self.read, tuple(chosen))

    @property
    def is_conda(self) -> bool:
        from torchrepro.builds.pins import is_conda

        return self.path.suffix != ".py" and is_conda(self.open(_ANY_PYTHON[0]))

    def recipe(self) -> "Recipe | None":
        """Its conda part, which is the same for every Python."""
        from torchrepro.builds.pins import read_listing

        return read_listing(self.open(_ANY_PYTHON[0])).conda if self.is_conda else None

    @property
    def flags(self) -> tuple[str, ...]:
        """How a command line chooses these parts."""
        parts = {"--extra": self.extras, "--group": self.groups}
        return tuple(word for flag in parts for name in parts[flag] for word in (flag, name))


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
    lists: tuple[tuple[str, str], ...]
    lists = (("project", "dependencies"), ("project", "optional-dependencies"))
    lists += (("tool", "poetry"), ("tool", "pixi"))
    if all(subtable(declared, *path) is None for path in lists):
        found.sort(key=lambda path: path == document)  # its pins are elsewhere
    has_setup = (place / "setup.py").is_file()
    found += [place / "setup.py"] if has_setup else []
    if not found:
        raise InputError(f"--project: {place} has no {', '.join(_IN_A_FOLDER)} or setup.py")
    says_nothing_of_it = found[0].name.startswith(_NAME_NO_PACKAGE)
    is_package = says_nothing_of_it and (has_setup or "build-system" in declared)
    return ProjectFile(found[0], extras, groups, place if is_package else None)


@dataclass(frozen=True)
class BuildRequest:
    """A BUILD argument as it was typed, with the flags that go with it."""

    build: str
    python: str | None = None
    source: str | None = None
    requirements: tuple[str, ...] = ()
    source_beats_file: bool = False
    read: Reader | None = None  # reads a pin file at another git revision
    changed: tuple[Path, ...] = ()  # files that can hold pins, and differ at that revision
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()

    @property
    def file(self) -> ProjectFile:
        path = Path(self.build).expanduser()
        return ProjectFile(path, self.extras, self.groups, None, self.read, self.changed)

    @property
    def kind(self) -> Literal["version", "environment", "file"]:
        try:
            torch_request(self.build)
        except ValueError as error:
            path = self.file.path
            is_python = path.name.startswith("python") and os.access(path, os.X_OK)
            if self.read is None and (path.is_dir() or is_python):
                return "environment"
            if self.read or path.is_file():
                return "file"
            raise InputError(f"{error}, or the path of a pin file or an environment") from None
        return "version"

    def with_folders_python(self) -> "BuildRequest":
        """Take .python-version's, unless one is named or conda installs the file."""
        if self.python or (self.kind == "file" and self.file.is_conda):
            return self
        return replace(self, python=pinned_python(self.read))

    def pins(self, python: str | None) -> "Pins":
        """Read its pins. Without a Python, take the first one that the file has a torch for."""
        from torchrepro.builds.pins import read_listing
        from torchrepro.builds.pins.file import WrongPython
        from torchrepro.builds.pins.listing import combine

        errors = []
        if (recipe := self.file.recipe()) and recipe.python:
            if python and minor(version_of(python)) != recipe.python:
                raise WrongPython(f"{self.build} is for Python {recipe.python}, not {python}")
            python = recipe.python
        for file in map(self.file.open, [python] if python else _ANY_PYTHON):
            try:
                return combine(file, read_listing(file))
            except InputError as error:
                errors.append(error)
        raise errors[0]


def exact_version(torch: Requirement) -> str | None:
    """The one version that a requirement allows, if it is one."""
    if torch.url:
        wheel = Wheel(filename_in(torch.url))
        if not wheel.is_of("torch"):
            raise NamesNoTorch(f"{redact(torch.url)} is not a torch wheel for this machine")
        return str(wheel.version)
    pinned = [s.version for s in torch.specifier if s.operator in ("==", "===")]
    exact = [Version(version) for version in pinned if "*" not in version]
    if not exact:
        return None
    version = max(exact)
    if len(version.release) == 2 and not version.is_prerelease:  # ==2.4 is 2.4.0
        return str(version).replace(version.public, f"{version.public}.0", 1)
    return str(version)


def name_of(requirement: str) -> str:
    """The canonical name that a requirement is for. A path stands for itself."""
    try:
        return canonicalize_name(Requirement(requirement).name)
    except InvalidRequirement:
        return requirement


def is_torch(requirement: str) -> bool:
    return name_of(requirement) == "torch"
