"""Packages whose version and origin are settled."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from torchrepro.envs.sources import DEFAULT, Source

# Each of these is compiled against one torch release.
SIBLINGS = ("torchvision", "torchaudio", "torchtext")
_TORCHS_OWN = re.compile(r"torch(vision|audio|text)?|(pytorch-)?triton(-\w+)?")
_GPU_RUNTIME = re.compile(r"nvidia-(cu|nccl|nvjit|nvshmem|nvtx).*|cuda-(toolkit|bindings)")


@dataclass(frozen=True)
class Pinned:
    name: str  # canonical; empty for a folder or a file whose name only a build can tell
    version: str | None = None  # None where there is a URL
    url: str | None = field(default=None, repr=False)
    source: Source = DEFAULT
    hashes: tuple[str, ...] = field(default=(), repr=False)

    @property
    def path(self) -> Path | None:
        """Where it lies, if that is on this machine."""
        if not (self.url and self.url.startswith("file:")):
            return None
        parts = urlsplit(self.url)
        return Path(unquote(parts.path), parts.fragment.partition("subdirectory=")[2])

    @property
    def is_folder(self) -> bool:
        return self.path is not None and self.path.is_dir()

    @property
    def goes_with_torch(self) -> bool:
        """Whether another torch needs another version of it, or none."""
        return bool(_TORCHS_OWN.fullmatch(self.name) or _GPU_RUNTIME.fullmatch(self.name))

    @property
    def requirement(self) -> str:
        if self.url is None:
            # `==2.4.0` would also accept 2.4.0+cpu.
            return f"{self.name}{'===' if self.goes_with_torch else '=='}{self.version}"
        return f"{self.name} @ {self.url}" if self.name else self.url

    @property
    def line(self) -> str:
        """For a requirements file. A folder is editable, so that its code is never out of date."""
        if self.path and self.is_folder:
            return f"-e {self.path.as_uri()}"
        return " ".join([self.requirement, *(f"--hash={digest}" for digest in self.hashes)])


@dataclass(frozen=True)
class Locked:
    """What a project resolves to on one Python."""

    packages: tuple[Pinned, ...]
    torch_needs: frozenset[str] = frozenset()  # the names of all that torch pulls in
    problem: str | None = None  # why the rest is missing, if only torch's part could be resolved
    rivals: tuple[str, ...] = field(default=(), compare=False)  # flags that give another torch

    def get(self, name: str) -> Pinned | None:
        return next((package for package in self.packages if package.name == name), None)
