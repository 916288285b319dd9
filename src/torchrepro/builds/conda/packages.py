"""A conda package, which its address names."""

import platform
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import unquote

from torchrepro.core.privacy.secrets import without_login
from torchrepro.core.versions import minor

SUBDIR = "linux-aarch64" if platform.machine() in ("aarch64", "arm64") else "linux-64"
FILENAME = re.compile(r"(?P<name>.+)-(?P<version>[^-]+)-(?P<build>[^-]+)\.(conda|tar\.bz2)")

# Where conda's name for a Python package is not the one that pip knows it by.
_PYPI_NAMES = {
    "brotli-python": "brotli",
    "dask-core": "dask",
    "matplotlib-base": "matplotlib",
    "msgpack-python": "msgpack",
    "py-opencv": "opencv-python",
    "pyarrow-core": "pyarrow",
    "pytables": "tables",
    "python-build": "build",
    "python-graphviz": "graphviz",
    "python-tzdata": "tzdata",
    "python-xxhash": "xxhash",
    "pytorch": "torch",
    "pytorch_cluster": "torch-cluster",
    "pytorch_geometric": "torch-geometric",
    "pytorch_scatter": "torch-scatter",
    "pytorch_sparse": "torch-sparse",
    "seaborn-base": "seaborn",
    "torchtriton": "triton",
}


def without_credentials(text: str) -> str:
    """A channel's address may hold a login, and a token in its path."""
    return re.sub(r"(https?://[^/\s]+(?:/conda)?)/t/[^/\s]+", r"\1", without_login(text))


@dataclass(frozen=True)
class CondaPackage:
    """One file of a channel."""

    url: str = field(repr=False)
    filename: str
    name: str
    version: str
    build: str
    digest: str | None = field(default=None, compare=False)  # SHA-256, or else MD5
    size: int = field(default=0, compare=False, repr=False)
    depends: tuple[str, ...] | None = field(default=None, compare=False, repr=False)
    solved_with: tuple[str, ...] = field(default=(), compare=False, repr=False)  # channel flags

    @classmethod
    def at(cls, url: str, record: Mapping[str, Any]) -> Self:
        """`record` has any of the keys of a channel's listing. Raises ValueError."""
        filename = unquote(url.rpartition("/")[2])
        if (parts := FILENAME.fullmatch(filename)) is None or re.search(r"[\n#]", url):
            raise ValueError(f"{filename[:80]!r} is not the file of a conda package")
        depends = record.get("depends")
        return cls(
            url,
            filename,
            parts["name"],
            parts["version"],
            parts["build"],
            digest=record.get("sha256") or record.get("md5"),
            size=int(record.get("size") or 0),
            depends=None if depends is None else tuple(depends),
        )

    @property
    def channel(self) -> str:
        """The channel's address."""
        return self.url.rsplit("/", 2)[0]

    @property
    def needs(self) -> list[str]:
        return [re.split(r"[\s=<>!~\[]", spec)[0] for spec in self.depends or ()]

    @property
    def pypi_name(self) -> str | None:
        """None if it is no Python package, as conda's graphviz and tzdata are not."""
        is_for_python = "python" in self.needs or (self.depends is None and "py" in self.build)
        if not is_for_python or self.name in ("python", "python_abi", "cpython"):
            return None
        return _PYPI_NAMES.get(self.name) or re.sub(r"[-_.]+", "-", self.name)

    @property
    def python(self) -> str:
        """Of the package `python`: its minor version, with a `t` if it is free-threaded."""
        return minor(self.version) + ("t" if re.search(r"cp\d+t$", self.build) else "")
