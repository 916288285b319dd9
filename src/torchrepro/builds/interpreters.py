"""An interpreter that the user names, by its path or in .python-version."""

import contextlib
import functools
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from torchrepro.builds.conda.activation import is_conda_environment
from torchrepro.builds.index.sources import conda_source
from torchrepro.core.errors import BrokenInterpreter, InputError
from torchrepro.core.versions import is_python_version
from torchrepro.files import NoSuchFile, Reader, read_text

# Finds torch's version without importing it. Runs on any Python 3.
_DESCRIBE = """
import glob, importlib.util, json, os, re, sys
del sys.path[0]
spec, torch = importlib.util.find_spec("torch"), None
folder = None
if spec and spec.origin:
    folder = os.path.dirname(spec.origin)
    names = [p[len(folder) + 1 : -10] for p in glob.glob(glob.escape(folder) + "-*.dist-info")]
    files = glob.glob(glob.escape(folder) + "/version.py")
    stated = [v for f in files for v in re.findall("__version__ = .(.+).", open(f).read())]
    torch = (stated + names + ["unknown"])[0]
free_threaded = "t" if "t" in getattr(sys, "abiflags", "") else ""
print(json.dumps(["%d.%d.%d" % sys.version_info[:3] + free_threaded, torch, folder]))
"""


@dataclass(frozen=True)
class Interpreter:
    path: Path
    version: str
    torch: str | None = None
    torch_folder: str | None = None

    @property
    def conda_prefix(self) -> Path | None:
        """The conda environment that it is the Python of, perhaps through a link."""
        if (self.path.parent.parent / "pyvenv.cfg").exists():
            paths = [self.path]
        else:
            paths = [self.path, self.path.resolve()]
        return next(filter(is_conda_environment, (path.parent.parent for path in paths)), None)

    @property
    def source(self) -> str | None:
        """The channel of its torch, if that is conda's."""
        return source_of_torch(Path(self.torch_folder)) if self.torch_folder else None


def source_of_torch(folder: Path) -> str | None:
    """Name the channel that installed torch's folder. pip may have put its own over conda's."""
    installers = folder.parent.glob("torch-*.dist-info/INSTALLER")
    if any(path.read_text().strip() in ("pip", "uv") for path in installers):
        return None
    for path in Path(os.path.normpath(folder / "../../../..")).glob("conda-meta/pytorch-[0-9]*"):
        with contextlib.suppress(OSError, ValueError, LookupError):
            return conda_source(json.loads(path.read_bytes())["url"].rsplit("/", 2)[0]).name
    return None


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
        raise BrokenInterpreter(f"cannot run {python}: {error.strerror}") from None
    except (subprocess.SubprocessError, ValueError, IndexError, TypeError):
        raise BrokenInterpreter(f"{python} is not a working Python 3 interpreter") from None


def version_of(python: str) -> str:
    """`python` is a version already, or an interpreter."""
    return python if is_python_version(python) else describe(python).version


def pinned_python(read: Reader | None = None) -> str | None:
    """The version in the folder's .python-version. `read` may serve a git revision."""
    path = Path(".python-version")
    try:
        text = read_text(path, read=read)
    except NoSuchFile:
        return None
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    word = next(filter(None, lines), "system").split()[0].lower()
    version = word.removeprefix("cpython").removeprefix("python").lstrip("-@").split("-")[0]
    version = version.replace("+freethreaded", "t")
    if word != "system" and not is_python_version(version):
        raise InputError(f"{path} names {word!r}, which is not a version; give --python 3.12")
    return None if word == "system" else version


def current_python() -> str:
    """The active environment, or else the Python that a user here would get."""
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    local = ".venv" if Path(".venv/bin/python").exists() else None
    candidates = [active, local, shutil.which("python") or shutil.which("python3"), sys.executable]
    return next(filter(None, candidates))
