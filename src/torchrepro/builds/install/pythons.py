"""Finding installed interpreters, and downloading the rest through uv."""

import json
import os
import sys
import threading
from collections.abc import Iterable
from pathlib import Path

from torchrepro.builds.install.uv import Uv
from torchrepro.builds.interpreters import Interpreter, describe
from torchrepro.core.errors import BuildError
from torchrepro.core.progress import Progress
from torchrepro.core.versions import is_python_version, minor, python_order

_SUFFIXES = {"default": "", "freethreaded": "t"}


class Pythons:
    def __init__(self, uv: Uv, progress: Progress) -> None:
        self._uv = uv
        self._progress = progress
        self._lock = threading.Lock()
        self._installed: list[Interpreter] | None = None
        self._downloadable: list[str] | None = None
        self._refusals: dict[str, BuildError] = {}

    def installed(self) -> list[Interpreter]:
        """Newest first."""
        if self._installed is None:
            listing = self._uv.run(
                *("python", "list", "--only-installed", "--output-format", "json"),
                variables={"UV_PYTHON_SEARCH_PATH": _search_path()},
            )
            found = [
                Interpreter(Path(entry["path"]).resolve(), entry["version"] + suffix)
                for entry in json.loads(listing)
                if entry["implementation"] == "cpython"
                and (suffix := _SUFFIXES.get(entry["variant"])) is not None
            ]
            self._installed = sorted(found, key=lambda one: python_order(one.version), reverse=True)
        return self._installed

    def installed_minors(self) -> list[str]:
        """Those that may be chosen unasked: neither pre-releases nor free-threaded."""
        return _ordinary_minors(python.version for python in self.installed())

    def downloadable_minors(self) -> list[str]:
        """Likewise, from uv's own list of downloads. None once a download has failed."""
        if self._refusals or os.environ.get("UV_PYTHON_DOWNLOADS") == "never":
            return []
        if self._downloadable is None:
            listing = self._uv.run("python", "list", "--only-downloads", "--output-format", "json")
            entries = (e for e in json.loads(listing) if e["implementation"] == "cpython")
            self._downloadable = _ordinary_minors(entry["version"] for entry in entries)
        return self._downloadable

    def get(self, request: str) -> Interpreter:
        if not is_python_version(request):
            return describe(request)
        with self._lock:
            if not self._find(request) and request not in self._refusals:
                self._download(request)
            if found := self._find(request):
                return found
            raise self._refusals.get(request, BuildError(f"Python {request} was not found"))

    def _find(self, request: str) -> Interpreter | None:
        wanted = python_order(request)
        for python in self.installed():
            version = python_order(python.version)
            is_that = version.release[: len(wanted.release)] == wanted.release
            if is_that and version.local == wanted.local:
                return python
        return None

    def _download(self, request: str) -> None:
        self._progress.status(f"downloading Python {request}")
        try:
            self._uv.run(
                "python", "install", "--no-bin", request, variables={"UV_HTTP_RETRIES": "1"}
            )
        except BuildError as error:
            cause = str(error).splitlines()[-1].strip().removeprefix("cause: ")
            have = ", ".join(python.version for python in self.installed())
            self._refusals[request] = BuildError(
                f"Python {request} is not installed and could not be downloaded ({cause})."
                f" Install it, or give --python one of: {have}"
            )
        self._installed = None


def _ordinary_minors(versions: Iterable[str]) -> list[str]:
    ordinary = (v for v in versions if is_python_version(v) and not v.endswith("t"))
    return list(dict.fromkeys(map(minor, ordinary)))


def _search_path() -> str:
    """pyenv's versions in place of its shims, which fail for any version that is not active."""
    if chosen := os.environ.get("UV_PYTHON_SEARCH_PATH"):
        return chosen
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [*sorted(pyenv.glob("versions/*/bin")), *map(Path, os.get_exec_path())]
    folders.append(Path(sys.executable).resolve().parent)
    return os.pathsep.join(str(folder) for folder in folders if folder.name != "shims")
