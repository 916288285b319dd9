"""Running uv with our configuration and nobody else's."""

import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from uv import find_uv_bin

from torchrepro.core.errors import BuildError
from torchrepro.core.text import redact, secrets_in
from torchrepro.envs.mirror import Mirror
from torchrepro.envs.sources import Source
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


class Uv:
    def __init__(self, cache: Path, mirror: Mirror) -> None:
        self._cache = cache
        self._mirror = mirror
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[str]] = set()
        self._stopped = False

    def run(
        self,
        *arguments: str | Path,
        indexes: Sequence[Source] = (),
        on_line: Callable[[str], None] = lambda _: None,
        variables: dict[str, str] | None = None,
    ) -> str:
        """Returns standard output. `indexes` are searched in order, before the default one."""
        with tempfile.TemporaryFile("w+") as config, tempfile.TemporaryFile("w+") as output:
            # A file without a name keeps credentials out of command lines and off the disk.
            config.write(self._config(indexes))
            config.seek(0)
            command = [find_uv_bin(), "--config-file", f"/dev/fd/{config.fileno()}"]
            with self._lock:
                if self._stopped:
                    raise BuildError("interrupted")
                process = subprocess.Popen(
                    [*command, "--cache-dir", self._cache, "--color", "never", *arguments],
                    env=self._environment() | (variables or {}),
                    cwd="/",
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    text=True,
                    errors="replace",
                    pass_fds=[config.fileno()],
                    preexec_fn=die_with_parent,
                )
                self._running.add(process)
            lines = []
            try:
                for line in process.stderr or ():
                    lines.append(redact(line.rstrip(), secrets_in(os.environ)))
                    on_line(lines[-1])
                process.wait()
            finally:
                process.kill()
                process.__exit__(None, None, None)
                self._running.discard(process)
            if process.returncode:
                start = next((i for i, x in enumerate(lines) if x.startswith("error")), -12)
                raise BuildError("\n".join(lines[start:][:12]) or "uv was killed")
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
            if name.startswith(_KEPT_VARIABLES) or not name.startswith(("UV_", "VIRTUAL_ENV"))
        }
        bundle = self._mirror.certificates
        return kept | ({"SSL_CERT_FILE": bundle} if bundle else {})

    def _config(self, indexes: Sequence[Source]) -> str:
        lines = ["system-certs = true", 'link-mode = "hardlink"']
        lines.append(f"allow-insecure-host = {json.dumps(self._mirror.insecure_hosts)}")
        for index in dict.fromkeys(index for index in indexes if not index.is_default):
            lines += ["[[index]]", f"url = {_quoted(index.url or str(index.folder))}"]
            # PyTorch's indexes answer 403 for a package that they do not have.
            lines.append('format = "flat"' if index.folder else "ignore-error-codes = [403]")
        if self._mirror.url:
            lines += ["[[index]]", f"url = {_quoted(self._mirror.url)}", "default = true"]
        return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
