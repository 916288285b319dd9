"""A wheel on an index, and whether it fits this machine and a Python."""

import functools
import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from torchrepro.builds.conda.packages import FILENAME
from torchrepro.core.versions import minor, number_of, parse_version


def filename_in(place: str) -> str:
    """The last part of a URL or a path."""
    return unquote(urlsplit(place).path).rpartition("/")[2]


@functools.cache
def _platforms() -> frozenset[str]:
    return frozenset(["any", *tags.platform_tags()])


@functools.cache
def _ranks(python: str) -> dict[tags.Tag, int]:
    minor = int(number_of(python).split(".")[1])
    version, name, platforms = (3, minor), f"cp3{minor}", [*tags.platform_tags(), "any"]
    abis = [f"{name}t"] if python.endswith("t") else [name, f"{name}m"]
    best_first = [
        *tags.cpython_tags(version, abis, platforms),
        *tags.compatible_tags(version, name, platforms),
    ]
    return {tag: rank for rank, tag in enumerate(best_first)}


@dataclass(frozen=True)
class Wheel:
    """A wheel's filename, and what its index says about it."""

    filename: str
    requires_python: str | None = field(default=None, compare=False)
    yanked: bool = field(default=False, compare=False)
    stamp: str = ""  # tells apart local wheels that were rebuilt under one name
    url: str = field(default="", compare=False, repr=False)
    size: int | None = field(default=None, compare=False, repr=False)

    @functools.cached_property
    def version(self) -> Version:
        return parse_wheel_filename(self.filename)[1]

    @functools.cached_property
    def _tags(self) -> list[tags.Tag]:
        return [
            tag for tag in parse_wheel_filename(self.filename)[3] if tag.platform in _platforms()
        ]

    def is_of(self, project: str) -> bool:
        """Whether this is a wheel of that project, for this machine."""
        try:
            return parse_wheel_filename(self.filename)[0] == project and bool(self._tags)
        except (InvalidWheelFilename, InvalidVersion):
            return False

    @property
    def built_for(self) -> set[str]:
        """The Pythons that its tags name; none for a pure wheel."""
        return {f"3.{tag.interpreter[3:]}" for tag in self._tags if tag.interpreter[:3] == "cp3"}

    def rank(self, python: str) -> int | None:
        """Of several wheels an installer takes the lowest. None if it is not for this Python."""
        ranks = _ranks(python)
        return min((ranks[tag] for tag in self._tags if tag in ranks), default=None)

    def supports(self, python: str) -> bool:
        minor = int(number_of(python).split(".")[1])
        try:
            if not SpecifierSet(self.requires_python or "").contains(f"3.{minor}.99"):
                return False
        except InvalidSpecifier:
            pass  # installers ignore it too
        return self.rank(python) is not None


class CondaTorch(Wheel):
    """A channel's pytorch, which takes a wheel's part wherever builds are listed and chosen."""

    @functools.cached_property
    def version(self) -> Version:
        return Version(self.filename.split("-")[1])

    def is_of(self, project: str) -> bool:
        parts = FILENAME.fullmatch(self.filename)
        return bool(parts and parts["name"] == "pytorch" and parse_version(parts["version"]))

    @property
    def built_for(self) -> set[str]:
        return {f"3.{number}" for number in re.findall(r"py3\.?(\d+)", self.filename)}

    def rank(self, python: str) -> int | None:
        fits = not self.built_for or minor(number_of(python)) in self.built_for
        return 0 if fits else None
