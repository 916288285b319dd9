"""Finding installed interpreters, and downloading the rest through uv."""

import json
import os
import sys
import threading
from pathlib import Path

from packaging.version import Version

from torchrepro.core.errors import BuildError
from torchrepro.core.progress import Progress
from torchrepro.core.versions import is_python_version, minor
from torchrepro.envs.interpreters import Interpreter, describe
from torchrepro.envs.uv import Uv


class Pythons:
    def __init__(self, uv: Uv, progress: Progress) -> None:
        self._uv = uv
        self._progress = progress
        self._lock = threading.Lock()
        self._installed: list[Interpreter] | None = None
        self._refusals: dict[str, BuildError] = {}

    def installed(self) -> list[Interpreter]:
        """Newest first."""
        if self._installed is None:
            listing = self._uv.run(
                *("python", "list", "--only-installed", "--output-format", "json"),
                variables={"UV_PYTHON_SEARCH_PATH": _search_path()},
            )
            found = [
                Interpreter(Path(entry["path"]).resolve(), entry["version"])
                for entry in json.loads(listing)
                if (entry["implementation"], entry["variant"]) == ("cpython", "default")
            ]
            self._installed = sorted(found, key=lambda one: Version(one.version), reverse=True)
        return self._installed

    def installed_minors(self) -> list[str]:
        return list(dict.fromkeys(minor(python.version) for python in self.installed()))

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
        wanted = Version(request).release
        fitting = (
            p for p in self.installed() if Version(p.version).release[: len(wanted)] == wanted
        )
        return next(fitting, None)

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


def _search_path() -> str:
    """pyenv's versions in place of its shims, which fail for any version that is not active."""
    if chosen := os.environ.get("UV_PYTHON_SEARCH_PATH"):
        return chosen
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [*sorted(pyenv.glob("versions/*/bin")), *map(Path, os.get_exec_path())]
    folders.append(Path(sys.executable).resolve().parent)
    return os.pathsep.join(str(folder) for folder in folders if folder.name != "shims")
