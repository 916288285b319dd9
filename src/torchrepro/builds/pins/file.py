"""The file being read and the Python it is read for: text, markers, locations and refusals."""

import contextlib
import os
import platform
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from torchrepro.core.errors import InputError
from torchrepro.core.formats.yaml import parse_yaml
from torchrepro.core.validation import parse_toml
from torchrepro.core.versions import number_of
from torchrepro.files import NoSuchFile, Reader, read_text

Table = dict[str, Any]

_TABLE_HEADER = re.compile(r"^\[+[\w.-]+\]+\s*$", re.MULTILINE)
_YAML_KEY = re.compile(r"(?m)^ *[\"']?(channels|dependencies|environments|package)[\"']? *:(\s|$)")
_URL = re.compile(r"\S*(://|:\S+@)\S*")
_EXTRA_TEST = re.compile(r"""\bextra\s*(?P<test>==|!=)\s*['"](?P<name>[^'"]*)['"]""")


class WrongPython(InputError):
    """A pin file says that it is not for this Python."""


class Choice(NamedTuple):
    """An optional part of a project."""

    kind: str  # "extra", "group" or "member"
    name: str


@dataclass(frozen=True)
class PinFile:
    """A file that is read for one CPython, "3.12" or "3.12.1", on Linux."""

    path: Path
    python: str
    read: Reader | None = None  # serves this file, and all that it includes
    chosen: tuple[Choice, ...] = ()

    @cached_property
    def full_python(self) -> str:
        """Without a patch number, the newest patch is the one that gets installed."""
        number = number_of(self.python)
        return number if number.count(".") > 1 else f"{number}.99"

    @cached_property
    def text(self) -> str:
        return read_text(self.path, read=self.read)

    @property
    def is_toml(self) -> bool:
        return self.path.suffix == ".toml" or bool(_TABLE_HEADER.search(self.text))

    @cached_property
    def toml(self) -> Table:
        return parse_toml(self.text, str(self.path))

    @cached_property
    def yaml(self) -> Table:
        """Empty for a file that is no YAML by its name, and has none of conda's or pixi's keys."""
        if self.path.suffix not in (".yml", ".yaml") and (
            self.is_toml or not _YAML_KEY.search(self.text)
        ):
            return {}
        document = parse_yaml(self.text, str(self.path))
        if not isinstance(document, dict):
            raise self.error("has no keys. Put its packages under `dependencies:`.")
        return document

    def error(self, message: str, kind: type[InputError] = InputError) -> InputError:
        """Make a refusal that names the file, and shows no URL, since any part may be a token."""
        return kind(f"{self.path}: {_URL.sub('<URL>', message)}")

    @contextlib.contextmanager
    def refusing_malformed(self) -> Iterator[None]:
        """Turn what goes wrong in reading the file into a refusal that names it."""
        # These formats nest deeply, and a schema for each would take longer than the reading.
        try:
            yield
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            cause = f"no {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
            message = f"an entry is malformed ({cause}). Correct or regenerate it."
            raise self.error(message) from None

    def check_locked_for(self, markers: list[str] | None) -> None:
        """Refuse a lock that lists its environments, unless this is one of them."""
        if markers and not any(map(self.applies, markers)):
            message = f"not locked for Python {self.python} on Linux. Lock it for that too."
            raise self.error(message, WrongPython)

    def turned_on(self, kind: str) -> list[str]:
        """Name the optional parts of one kind that are chosen."""
        return [canonicalize_name(part.name) for part in self.chosen if part.kind == kind]

    def sibling(self, place: str | Path) -> "PinFile":
        """Open another file of the project, whose path counts from this one's folder."""
        return replace(self, path=Path(os.path.normpath(self.path.parent / place)))

    def project_beside(self) -> Table:
        """Read the pyproject.toml in the same folder, if there is a readable one."""
        try:
            return self.sibling("pyproject.toml").toml
        except InputError:
            return {}

    def optional_toml(self, path: Path) -> Table | None:
        """Read another file of the project, if it is there."""
        try:
            return self.sibling(path).toml
        except NoSuchFile:
            return None

    def applies(self, marker: Marker | str | None, extras: Collection[str] = ()) -> bool:
        """Whether a marker holds while these extras or groups are all turned on."""
        if not marker:
            return True

        # packaging tests one extra at a time, but locks say `extra == 'a' and extra != 'b'`.
        def decide(match: re.Match[str]) -> str:
            active = canonicalize_name(match["name"]) in map(canonicalize_name, extras)
            return f"os_name {'==' if active == (match['test'] == '==') else '!='} 'posix'"

        return _holds(_EXTRA_TEST.sub(decide, str(marker)), self.full_python, frozenset(extras))

    def location(self, place: str) -> str:
        """A remote URL as it is; a path or file URL as an absolute path."""
        if place.startswith("file:"):
            place = unquote(urlsplit(place).path)
        return place if "://" in place else os.path.abspath(self.path.parent / place)

    def url(self, place: str, subdirectory: str | None = None) -> str:
        """A path or URL in the form that follows `name @`."""
        location = self.location(place)
        url = location if "://" in location else Path(location).as_uri()
        return f"{url}#subdirectory={subdirectory}" if subdirectory else url

    def channel(self, name: str) -> str:
        """A conda channel's name as it is, and a path as a URL."""
        return self.url(name) if name.startswith((".", "/")) else name.rstrip("/")

    def git_url(self, repository: str, revision: str | None, subdirectory: str | None) -> str:
        repository = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", repository)  # the scp form
        url = f"git+{self.url(repository.removeprefix('git+'))}"
        return self.url(f"{url}@{revision}" if revision else url, subdirectory)

    def source_url(self, source: Table) -> str | None:
        """The URL in a table of uv's or Poetry's that has `git`, `url` or `path`."""
        if "git" in source:
            revision = source.get("rev") or source.get("tag") or source.get("branch")
            return self.git_url(source["git"], revision, source.get("subdirectory"))
        place = source.get("url") or source.get("path")
        return self.url(place, source.get("subdirectory")) if place else None


@cache
def _holds(marker: str, full_python: str, parts: frozenset[str]) -> bool:
    machine = platform.machine()
    environment: dict[str, str | frozenset[str]] = {
        "dependency_groups": parts,
        "extras": parts,
        "implementation_name": "cpython",
        "implementation_version": full_python,
        "os_name": "posix",
        "platform_machine": {"arm64": "aarch64", "AMD64": "x86_64"}.get(machine, machine),
        "platform_python_implementation": "CPython",
        "platform_system": "Linux",
        "python_full_version": full_python,
        "python_version": full_python.rpartition(".")[0],
        "sys_platform": "linux",
    }
    return Marker(marker).evaluate(environment)
