"""The file being read and the Python it is read for: text, markers, locations and refusals."""

import contextlib
import os
import platform
import re
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from torchrepro.core.errors import InputError
from torchrepro.core.validation import parse_toml

Table = dict[str, Any]

MAX_BYTES = 20_000_000
_URL = re.compile(r"\S*(://|:\S+@)\S*")
_EXTRA_TEST = re.compile(r"""\bextra\s*(?P<test>==|!=)\s*['"](?P<name>[^'"]*)['"]""")
_MEMBER_TEST = re.compile(
    r"""['"](?P<name>[^'"]*)['"]\s*(?P<test>in|not in)\s+(extras|dependency_groups)\b"""
)


class Choice(NamedTuple):
    """An optional part of a project."""

    kind: str  # "extra", "group" or "member"
    name: str


class PinFile:
    def __init__(
        self,
        path: Path,
        python: str,
        read: Callable[[Path], bytes],
        chosen: tuple[Choice, ...] | None = None,
    ) -> None:
        """With `chosen`, even if it is empty, the caller has said which optional parts it wants."""
        self.path = path
        self.chosen = chosen
        self.python = python
        self._read = read
        release = re.match(r"(\d+\.\d+)(\.\d+)?", python)
        if not release:
            raise self.error(f"cannot be read for Python {python!r}. Give a version, like 3.12.")
        # Without a patch number, the newest patch is the one that gets installed.
        self.full_python = release[1] + (release[2] or ".99")

    def error(self, message: str) -> InputError:
        # A token can sit in any part of a URL, so none of it is shown.
        return InputError(f"{self.path}: {_URL.sub('<URL>', message)}")

    def text(self) -> str:
        try:
            content = self._read(self.path)
        except FileNotFoundError:
            raise self.error("no such file. Check the path.") from None
        except OSError as error:
            raise self.error(f"cannot be read ({error.strerror}). Check the path.") from None
        if len(content) > MAX_BYTES:
            raise self.error("over 20 MB, too large for a pin file. Check the path.")
        with contextlib.suppress(UnicodeDecodeError):  # pip's decoding would follow the locale
            return content.decode("utf-8-sig")
        from pip_requirements_parser import auto_decode

        try:
            return str(auto_decode(content))
        except (UnicodeError, LookupError):
            raise self.error("not UTF-8. Save the file as UTF-8.") from None

    def turned_on(self, choice: Choice | None, kind: str) -> list[str]:
        """The names of the optional parts of one kind: those chosen, and `choice`."""
        parts = filter(None, [*(self.chosen or ()), choice])
        return [canonicalize_name(part.name) for part in parts if part.kind == kind]

    def toml(self) -> Table:
        return parse_toml(self.text(), str(self.path))

    def project_beside(self) -> Table:
        """The pyproject.toml in the same folder, if there is a readable one."""
        try:
            return self.sibling("pyproject.toml").toml()
        except InputError:
            return {}

    def optional_toml(self, path: Path) -> Table | None:
        """Read another file of the project, if it is there."""
        try:
            self._read(path)
        except OSError:
            return None
        return PinFile(path, self.python, self._read).toml()

    def sibling(self, relative: str) -> "PinFile":
        """A file that this one includes."""
        return PinFile(Path(os.path.normpath(self.path.parent / relative)), self.python, self._read)

    def applies(self, marker: Marker | str | None, extras: Collection[str] = ()) -> bool:
        """Whether a marker holds while these extras or groups are all turned on."""
        if not marker:
            return True

        # packaging tests one extra at a time, but locks say `extra == 'a' and extra != 'b'`.
        def decide(match: re.Match[str]) -> str:
            active = canonicalize_name(match["name"]) in map(canonicalize_name, extras)
            return f"os_name {'==' if active == (match['test'] in ('==', 'in')) else '!='} 'posix'"

        decided = _MEMBER_TEST.sub(decide, _EXTRA_TEST.sub(decide, str(marker)))
        return _holds(decided, self.full_python)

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

    def git_url(self, repository: str, revision: str | None, subdirectory: str | None) -> str:
        repository = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", repository)  # the scp form
        url = f"git+{self.url(repository.removeprefix('git+'))}"
        return self.url(f"{url}@{revision}" if revision else url, subdirectory)


def read_bytes(path: Path) -> bytes:
    """No more than it takes to see that a file is too large."""
    with open(path, "rb") as file:
        return file.read(MAX_BYTES + 1)


@cache
def _holds(marker: str, full_python: str) -> bool:
    machine = platform.machine()
    return Marker(marker).evaluate(
        {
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
    )
