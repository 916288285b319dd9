"""A build that is ready to run, and what it says about itself."""

import contextlib
import functools
import os
import platform
import tempfile
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError

from torchrepro.core.errors import BuildError
from torchrepro.core.results.model import Attempt, Build
from torchrepro.files import write_text
from torchrepro.process.stacks import INSIDE

# Settings of the caller's that would change what a repro tests.
_NOT_FOR_REPROS = {
    *("PYTHONPATH", "PYTHONOPTIMIZE", "PYTHONWARNINGS", "PYTHONINSPECT", "PYTHONSAFEPATH"),
    *("RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT", "PYTEST_CURRENT_TEST"),
}
_HOOK_LOADER = (
    "import os, sys; hook = os.environ.get('TORCHREPRO_SITE'); hook and sys.path.insert(0, hook)\n"
)


class Facts(BaseModel):
    """What a build says about itself when its torch is imported."""

    torch: str
    git_version: str | None = None
    folder: str | None = None
    gpus: int = 0
    api: dict[str, bool] = {}
    stubs: list[str] = []  # those of `api` that only raise
    packages: list[str] = []
    versions: dict[str, str]


def machine_may_have_gpu() -> bool:
    return any(os.path.exists(f"/dev/{device}") for device in ("nvidiactl", "kfd", "dxg"))


@dataclass
class Environment:
    """An installed build, or an interpreter of the user's."""

    python: Path
    build: Build
    folder: Path | None  # None: the user's own, which is never written to
    activated: dict[str, str] | None = field(default=None, repr=False)  # if it is conda's
    facts: Facts | None = None
    import_failure: Attempt | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def variables(self, *, for_repro: bool) -> dict[str, str]:
        """The environment variables of a process that runs in it."""
        dropped = {"PYTHONHOME"} if self.folder else set()
        if for_repro:
            dropped |= _NOT_FOR_REPROS - (set() if self.folder else {"PYTHONPATH"})
        path = os.pathsep.join([str(self.python.parent), *os.get_exec_path()])
        inherited = self.activated or {**os.environ, "PATH": path}
        variables = {name: value for name, value in inherited.items() if name not in dropped}
        if self.folder and self.activated:
            variables.pop("VIRTUAL_ENV", None)
            # Unlike a virtual environment, it would prefer the packages in ~/.local to its own.
            variables |= {"PYTHONNOUSERSITE": "1", "TORCHREPRO_BYTECODE": "1"}
        elif self.folder:
            variables |= {"VIRTUAL_ENV": str(self.folder), "TORCHREPRO_BYTECODE": "1"}
        else:
            variables["PYTHONDONTWRITEBYTECODE"] = "1"
        if for_repro:
            variables |= {"GLOO_SOCKET_IFNAME": "lo", "TP_SOCKET_IFNAME": "lo"}
            variables.setdefault("NCCL_SOCKET_IFNAME", "lo")
        return variables

    def check_imports(self, torch_files: Collection[str]) -> None:
        """An attempt with another torch says nothing about this build, whatever it did."""
        own = self.folder or (self.facts and self.facts.folder)
        for file in torch_files if own else ():
            if not any(Path(f).is_relative_to(str(own)) for f in (file, os.path.realpath(file))):
                raise BuildError(
                    f"it imported torch from {file}, and not the build's. Look for a program that"
                    " the build lacks (add it with --with), a PYTHONPATH or a folder named torch"
                )

    def probe(self, names: Collection[str], run: Callable[[list[str]], Attempt]) -> None:
        """Import torch once under supervision, unless all that is asked is known already."""
        with self._lock:
            if self.folder:
                _plant_hook(self.folder)
            if self.build.torch is None or self.import_failure:
                return
            # GPUs come and go, so on a machine that may have some nothing is taken from disk.
            if self.folder and self.facts is None and not machine_may_have_gpu():
                with contextlib.suppress(OSError, ValidationError):
                    saved = Facts.model_validate_json((self.folder / "probe.json").read_bytes())
                    self.facts = saved.model_copy(update={"gpus": 0})
            known = set(self.facts.api) if self.facts else set()
            if self.facts is None or not known.issuperset(names):
                self._ask(sorted(known.union(names)), run)
            if self.facts:
                told = {"torch": self.facts.torch, "git_version": self.facts.git_version}
                self.build = self.build.model_copy(update=told)

    def _ask(self, names: list[str], run: Callable[[list[str]], Attempt]) -> None:
        answer = self.facts_about([*names, *(["gpus"] if machine_may_have_gpu() else [])], run)
        if isinstance(answer, Attempt):
            self.import_failure = answer
            return
        self.facts = answer
        if self.folder:
            write_text(self.folder / "probe.json", self.facts.model_dump_json())

    def facts_about(self, names: list[str], run: Callable[[list[str]], Attempt]) -> Facts | Attempt:
        """Ask anew, and keep nothing. Gives the attempt if it ended without an answer."""
        with tempfile.NamedTemporaryFile(prefix="torchrepro-") as report:
            attempt = run([str(self.python), str(INSIDE / "probe.py"), report.name, *names])
            answer = report.read()
        return Facts.model_validate_json(answer) if answer else attempt


def _plant_hook(folder: Path) -> None:
    """Let the hook load where a command replaces PYTHONPATH, or has Python ignore it."""
    if not (loader := site_packages(folder) / "torchrepro.pth").exists():
        write_text(loader, _HOOK_LOADER)


def site_packages(folder: Path) -> Path:
    """Of an environment in the cache. In conda's, lib/python3.1 is a link to lib/python3.12."""
    return max(folder.glob("lib/python*/site-packages"), key=lambda path: len(str(path)))


@functools.cache
def cpu_features() -> frozenset[str]:
    """As Linux names them: `flags` on x86, and `Features` on Arm."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    listed = next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return frozenset(listed.partition(":")[2].split())


def build_here(python: str, torch: str | None, **more: str | None) -> Build:
    """Describe a build with this machine, and the features by which torch chooses its kernels."""
    chosen_by = ("avx2", "avx512f", "avx512_vnni", "avx512_bf16", "amx_tile", "sve", "bf16")
    cpu = " ".join(feature for feature in chosen_by if feature in cpu_features())
    machine = f"{platform.system().lower()}-{platform.machine()}"
    return Build(python=python, torch=torch, platform=machine, cpu=cpu, **more)
