"""Finding installed interpreters, and downloading the rest through uv."""

import functools
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from torchrepro.core.errors import BuildError, InputError
from torchrepro.core.progress import Progress
from torchrepro.core.versions import is_python_version, minor
from torchrepro.envs.uv import Uv

# Finds torch's version without importing it. Runs on any Python 3.
_DESCRIBE = """
import glob, importlib.util, json, os, re, sys
del sys.path[0]
spec, torch = importlib.util.find_spec("torch"), None
if spec and spec.origin:
    folder = os.path.dirname(spec.origin)
    names = [p[len(folder) + 1 : -10] for p in glob.glob(glob.escape(folder) + "-*.dist-info")]
    files = glob.glob(glob.escape(folder) + "/version.py")
    stated = [v for f in files for v in re.findall("__version__ = .(.+).", open(f).read())]
    torch = (stated + names + ["unknown"])[0]
print(json.dumps(["%d.%d.%d" % sys.version_info[:3], torch]))
"""


@dataclass(frozen=True)
class Interpreter:
    path: Path
    version: str
    torch: str | None = None


@functools.cache
def describe(path: str) -> Interpreter:
    """`path` is an interpreter, or the folder of an environment."""
    # Not resolved: a virtual environment's python is a link, and is found by where it lies.
    python = Path(os.path.abspath(os.path.expanduser(path)))
    if python.is_dir():
        python = python / "bin" / "python"
    try:
        answer = subprocess.run(
            [python, "-B", "-c", _DESCRIBE],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
            check=True,
        )
        return Interpreter(python, *json.loads(answer.stdout.splitlines()[-1]))
    except OSError as error:
        raise InputError(f"cannot run {python}: {error.strerror}") from None
    except (subprocess.SubprocessError, ValueError, IndexError, TypeError):
        raise InputError(f"{python} is not a working Python 3 interpreter") from None


def pinned_python(read: Callable[[Path], bytes] | None = None) -> str | None:
    """The version in the folder's .python-version. `read` may serve a git revision."""
    path = Path(".python-version")
    try:
        text = (read or Path.read_bytes)(path).decode("utf-8-sig", errors="replace")
    except FileNotFoundError:
        return None
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    word = next(filter(None, lines), "system").split()[0].lower()
    version = word.removeprefix("cpython").removeprefix("python").lstrip("-@").split("-")[0]
    if word != "system" and not is_python_version(version):
        raise InputError(f"{path} names {word!r}, which is not a version; give --python 3.12")
    return None if word == "system" else version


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
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [*sorted(pyenv.glob("versions/*/bin")), *map(Path, os.get_exec_path())]
    folders.append(Path(sys.executable).resolve().parent)
    return os.pathsep.join(str(folder) for folder in folders if folder.name != "shims")
