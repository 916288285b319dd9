"""Finding installed interpreters, and downloading the rest through uv."""

import functools
import json
import os
import sys
import threading
from pathlib import Path

from torchrepro.builds.install.uv import Uv
from torchrepro.builds.interpreters import Interpreter, describe
from torchrepro.core.errors import BuildError
from torchrepro.core.progress import Progress
from torchrepro.core.versions import is_python_version, minor, python_order

_SUFFIXES = {"default": "", "freethreaded": "t"}


class Pythons:
    """The CPythons that are installed, or that uv can download."""

    def __init__(self, uv: Uv, progress: Progress) -> None:
        self._uv = uv
        self._progress = progress
        self._lock = threading.Lock()
        self._list = functools.cache(self._ask_uv)
        self._refusals: dict[str, BuildError] = {}

    def _ask_uv(self, which: str) -> list[Interpreter]:
        """List those that are `installed`, or uv's `downloads`, newest first."""
        listing = self._uv.run(
            *("python", "list", f"--only-{which}", "--output-format", "json"),
            variables={"UV_PYTHON_SEARCH_PATH": _search_path()},
        )
        found = [
            Interpreter(Path(entry["path"] or "").resolve(), entry["version"] + suffix)
            for entry in json.loads(listing)
            if entry["implementation"] == "cpython"
            and (suffix := _SUFFIXES.get(entry["variant"])) is not None
        ]
        return sorted(found, key=lambda python: python_order(python.version), reverse=True)

    def installed_minors(self) -> list[str]:
        """Those that may be chosen unasked: neither pre-releases nor free-threaded."""
        return _ordinary_minors(self._list("installed"))

    def minors(self) -> list[str]:
        """Likewise, with those that uv can download, until a download has failed."""
        if self._refusals or os.environ.get("UV_PYTHON_DOWNLOADS") == "never":
            return self.installed_minors()
        return _ordinary_minors([*self._list("installed"), *self._list("downloads")])

    def get(self, request: str) -> Interpreter:
        """Find the interpreter at a path, or that of a version, which may take a download."""
        if not is_python_version(request):
            return describe(request)
        with self._lock:
            if not self._find(request) and request not in self._refusals:
                self._download(request)
            if found := self._find(request):
                return found
            raise self._refusals.get(request, BuildError(f"Python {request} was not found"))

    def _find(self, request: str) -> Interpreter | None:
        installed = self._list("installed")
        return next((p for p in installed if request in (p.version, minor(p.version))), None)

    def _download(self, request: str) -> None:
        self._progress.status(f"downloading Python {request}")
        try:
            self._uv.run(
                "python", "install", "--no-bin", request, variables={"UV_HTTP_RETRIES": "1"}
            )
        except BuildError as error:
            cause = str(error).splitlines()[-1].strip().removeprefix("cause: ")
            have = ", ".join(dict.fromkeys(python.version for python in self._list("installed")))
            self._refusals[request] = BuildError(
                f"Python {request} is not installed and could not be downloaded ({cause})."
                f" Install it, or give --python one of: {have}"
            )
        self._list.cache_clear()


def _ordinary_minors(pythons: list[Interpreter]) -> list[str]:
    """Newest first."""
    minors = {minor(python.version) for python in pythons if is_python_version(python.version)}
    return sorted((one for one in minors if not one.endswith("t")), key=python_order, reverse=True)


def _search_path() -> str:
    """pyenv's versions in place of its shims, which fail for any version that is not active."""
    if chosen := os.environ.get("UV_PYTHON_SEARCH_PATH"):
        return chosen
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [*sorted(pyenv.glob("versions/*/bin")), *map(Path, os.get_exec_path())]
    folders.append(Path(sys.executable).resolve().parent)
    return os.pathsep.join(str(folder) for folder in folders if folder.name != "shims")
