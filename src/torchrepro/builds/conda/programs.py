"""Finding and running the user's micromamba, conda or pixi."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from torchrepro.builds.conda.packages import without_credentials
from torchrepro.core.errors import BuildError
from torchrepro.core.privacy.secrets import redact, secrets_in
from torchrepro.process.linux import die_with_parent

# Set up as shell functions, the first two are often not on PATH.
_VARIABLES = {"micromamba": "MAMBA_EXE", "conda": "CONDA_EXE", "pixi": "PIXI_EXE"}
_NO_SOLUTION = re.compile(r"(?i)could not solve|cannot solve|Unsatisfiable|PackagesNotFound")
# `pixi run` sets these for the user's own workspace.
_NOT_FOR_OURS = ("PIXI_PROJECT_", "PIXI_ENVIRONMENT_", "PIXI_FROZEN", "PIXI_LOCKED", "PIXI_NO_INST")


class NoSolution(BuildError):
    """The channels answered, and no versions on them fit together."""


def find_program(*, prefer_pixi: bool) -> tuple[str, str]:
    """Give its name and its path."""
    for name in ["pixi", *_VARIABLES] if prefer_pixi else _VARIABLES:
        if path := shutil.which(name) or shutil.which(os.environ.get(_VARIABLES[name], "")):
            return name, os.path.abspath(path)
    raise BuildError(
        "conda packages are installed by micromamba, conda or pixi, and none is on PATH."
        " micromamba is a single file: see https://mamba.readthedocs.io, or in GitHub Actions"
        " use mamba-org/setup-micromamba. pixi is at https://pixi.sh"
    )


class Programs:
    """Runs them inside `guard`, which keeps others from sweeping the cache meanwhile."""

    def __init__(self, guard: Callable[[], AbstractContextManager[None]]) -> None:
        self._guard = guard
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._stopped = False

    def run(self, program: str, *arguments: str | Path, variables: Mapping[str, str]) -> str:
        """Return the standard output."""
        kept = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_FOR_OURS)}
        with self._guard(), tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            with self._lock:
                if self._stopped:
                    raise BuildError("interrupted")
                try:
                    process = subprocess.Popen(
                        [program, *arguments],
                        env=kept | {"NO_COLOR": "1", **variables},
                        cwd="/",
                        stdin=subprocess.DEVNULL,
                        stdout=output,
                        stderr=errors,
                        preexec_fn=die_with_parent,
                    )
                except OSError as error:
                    raise BuildError(f"cannot run {program}: {error.strerror}") from None
                self._running.add(process)
            try:
                status = process.wait()
            finally:
                process.kill()
                process.wait()
                self._running.discard(process)
            output.seek(0)
            errors.seek(0)
            answer, said = (file.read().decode(errors="replace") for file in (output, errors))
        if status:
            kind = NoSolution if _NO_SOLUTION.search(answer + said) else BuildError
            raise kind(f"{os.path.basename(program)} says: {_gist(answer, said)}")
        return answer

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for process in list(self._running):
                process.kill()


def _gist(answer: str, said: str) -> str:
    """With --json, conda and micromamba explain a failure on the standard output."""
    try:
        told = json.loads(answer)
        logged = (e["message"] for e in told.get("log_history", []) if e["level"] != "warning")
        text = told.get("message") or "\n".join(logged) or said
    except (ValueError, AttributeError, LookupError):
        text = said.strip() or answer
    text = redact(without_credentials(text), secrets_in(os.environ))
    lines = [line[:300] for line in dict.fromkeys(text.strip().splitlines())]
    return (
        "\n".join(lines if len(lines) <= 20 else [*lines[:10], "  ...", *lines[-10:]]) or "nothing"
    )
