"""Packages whose version and origin are settled."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from torchrepro.builds.conda.recipe import Recipe
from torchrepro.builds.index.sources import DEFAULT, Source
from torchrepro.builds.index.wheels import Wheel, filename_in
from torchrepro.builds.pins.build_settings import BuildSettings

# Each of these is compiled against one torch release.
SIBLINGS = ("torchvision", "torchaudio", "torchtext")
TRITON = re.compile(r"(pytorch-)?triton(-rocm|-xpu|-cpu)?")


@dataclass(frozen=True)
class Pinned:
    """One package to install."""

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
    def wheel(self) -> Wheel | None:
        """The wheel that its URL names, if that is one for this machine."""
        wheel = Wheel(filename_in(self.url or ""), url=self.url or "")
        return wheel if wheel.is_of(self.name) else None

    @property
    def known_version(self) -> str | None:
        """Its version, or that of the wheel at its URL."""
        return str(wheel.version) if (wheel := self.wheel) else self.version

    @property
    def is_torch_or_sibling(self) -> bool:
        """Whether another torch always needs another version of it."""
        return self.name in ("torch", *SIBLINGS)

    @property
    def is_gpu_library(self) -> bool:
        """Whether it is of the kind that torch brings for a GPU, as other packages also may."""
        return self.name.startswith("nvidia-") or bool(TRITON.fullmatch(self.name))

    @property
    def library(self) -> str:
        """A name that it shares with its variants for other GPUs, which write the same files."""
        return "triton" if TRITON.fullmatch(self.name) else re.sub(r"-cu\d+$", "-cu", self.name)

    @property
    def requirement(self) -> str:
        if self.url is None:
            # `==2.4.0` would also accept 2.4.0+cpu.
            has_variants = self.is_torch_or_sibling or TRITON.fullmatch(self.name)
            return f"{self.name}{'===' if has_variants else '=='}{self.version}"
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
    settings: BuildSettings = field(default_factory=BuildSettings, repr=False)
    conda: Recipe | None = field(default=None, repr=False)  # `packages` are installed on top of it

    @property
    def torchs_own(self) -> frozenset[str]:
        """The packages that give way when a build brings another torch."""
        return frozenset(
            package.name
            for package in self.packages
            if package.is_torch_or_sibling
            or (package.is_gpu_library and package.name in self.torch_needs)
        )

    def get(self, name: str) -> Pinned | None:
        return next((package for package in self.packages if package.name == name), None)
