"""Running uv with our configuration and nobody else's."""

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import tomli_w
from uv import find_uv_bin

from torchrepro.builds.index.mirror import Mirror
from torchrepro.builds.index.sources import Source
from torchrepro.builds.pins.file import Table
from torchrepro.core.errors import BuildError
from torchrepro.core.privacy.secrets import redact, secrets_in
from torchrepro.process.linux import die_with_parent

# Any other UV_ variable, such as an override or an extra index, could change what is installed.
_KEPT_VARIABLES = (
    "UV_HTTP_",
    "UV_CONCURRENT_",
    "UV_KEYRING_",
    "UV_OFFLINE",
    "UV_PYTHON_INSTALL_",
    "UV_PYTHON_DOWNLOADS",
)
_INDEX_LOGIN = re.compile(r"UV_INDEX_\w+_(USERNAME|PASSWORD)")


class UvFailed(BuildError):
    """uv exited with an error, and the message holds its words."""


class Uv:
    def __init__(
        self, cache: Path, mirror: Mirror, guard: Callable[[], AbstractContextManager[None]]
    ) -> None:
        """uv runs inside `guard`, which keeps others from sweeping its cache meanwhile."""
        self._guard = guard
        self._cache = cache
        self._mirror = mirror
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[str]] = set()
        self._stopped = False

    def run(
        self,
        *arguments: str | Path,
        indexes: Sequence[Table] = (),
        on_line: Callable[[str], None] = lambda _: None,
        variables: dict[str, str] | None = None,
        project: Path | None = None,
        settings: Table | None = None,
    ) -> str:
        """Run uv and return its standard output.

        `indexes` come from `index_tables`, and `settings` are more keys of uv.toml.
        In a `project` folder uv reads that project's settings, which outrank ours.
        """
        with (
            self._guard(),
            tempfile.TemporaryFile() as config,
            tempfile.TemporaryFile("w+") as output,
            tempfile.TemporaryDirectory(prefix="torchrepro-") as system,
        ):
            # A file without a name keeps credentials out of command lines and off the disk.
            tomli_w.dump((settings or {}) | self._config(indexes), config)
            config.seek(0)
            pointer = {"UV_CONFIG_FILE": f"/dev/fd/{config.fileno()}"}
            if project:
                Path(system, "uv").mkdir()
                Path(system, "uv", "uv.toml").symlink_to(pointer["UV_CONFIG_FILE"])
                pointer = {"XDG_CONFIG_DIRS": system}
            with self._lock:
                if self._stopped:
                    raise BuildError("interrupted")
                process = subprocess.Popen(
                    [find_uv_bin(), "--cache-dir", self._cache, "--color", "never", *arguments],
                    env=self._environment() | pointer | (variables or {}),
                    cwd=project or "/",
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    text=True,
                    errors="replace",
                    pass_fds=[config.fileno()],
                    preexec_fn=die_with_parent,
                )
                self._running.add(process)
            lines, secrets = [], secrets_in(os.environ)
            try:
                for line in process.stderr or ():
                    lines.append(redact(line.rstrip(), secrets))
                    on_line(lines[-1])
                process.wait()
            finally:
                process.kill()
                process.__exit__(None, None, None)
                self._running.discard(process)
            if process.returncode:
                start = next((i for i, x in enumerate(lines) if x.startswith("error")), -12)
                said = lines[start:]
                gist = said if len(said) <= 16 else [*said[:6], "  ...", *said[-10:]]
                raise UvFailed("\n".join(gist) or "uv was killed")
            output.seek(0)
            return output.read()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for process in list(self._running):
                process.kill()

    def _environment(self) -> dict[str, str]:
        kept = {
            name: value
            for name, value in os.environ.items()
            if name.startswith(_KEPT_VARIABLES)
            or _INDEX_LOGIN.fullmatch(name)
            or not name.startswith(("UV_", "VIRTUAL_ENV"))
        }
        bundle = self._mirror.certificates
        return kept | ({"SSL_CERT_FILE": bundle} if bundle else {})

    def _config(self, indexes: Sequence[Table]) -> Table:
        if self._mirror.url and not any("default" in index for index in indexes):
            indexes = [*indexes, {"url": self._mirror.url, "default": True}]
        return {
            "system-certs": True,
            "link-mode": "hardlink",
            "allow-insecure-host": self._mirror.insecure_hosts,
            "index": indexes,
        }


def index_tables(*sources: Source, **keys: object) -> list[Table]:
    """Declare indexes as uv.toml does, each with these keys. The default one needs no table."""
    # PyTorch's indexes answer 403 for a package that they do not have.
    flat, simple = {"format": "flat"}, {"ignore-error-codes": [403]}
    return [
        {"url": s.url or str(s.folder), **(flat if s.folder or s.is_page else simple), **keys}
        for s in dict.fromkeys(sources)
        if not (s.is_default or s.channel)
    ]
