"""Read which torch a requirements, project or lock file asks for, without the network."""

import re
from collections.abc import Callable

from torchrepro.builds.pins import (
    conda_lock,
    environment_yml,
    foreign,
    pixi_lock,
    pixi_manifest,
    poetry_lock,
    pylock,
    pyproject,
    requirements,
    uv_lock,
)
from torchrepro.builds.pins.file import PinFile
from torchrepro.builds.pins.listing import Listing

_Format = tuple[Callable[[PinFile], object], Callable[[PinFile], Listing]]

# A line for each format: how its content tells it, and what reads it. The first that fits is taken.
# The name says little, since a baseline is often saved under another.
_CONDA_FORMATS: list[_Format] = [
    (lambda file: "environments" in file.yaml, pixi_lock.parse),
    (lambda file: file.yaml.keys() >= {"metadata", "package"}, conda_lock.parse),
    (lambda file: file.yaml, environment_yml.parse),
    (lambda file: re.search(r"(?m)^@EXPLICIT", file.text), conda_lock.parse_explicit),
    (lambda file: file.is_toml and pixi_manifest.tables_in(file.toml), pixi_manifest.parse),
]
_FORMATS: list[_Format] = [
    *_CONDA_FORMATS,
    (lambda file: not file.is_toml, requirements.parse),
    (lambda file: "lock-version" in file.toml, pylock.parse),
    (lambda file: "content-hash" in file.toml.get("metadata", {}), poetry_lock.parse),
    (lambda file: file.toml.keys() >= {"version", "package"}, uv_lock.parse),
    (lambda file: file.toml.keys() & pyproject.TABLES, pyproject.parse),
]


def is_conda(file: PinFile) -> bool:
    with file.refusing_malformed():
        foreign.refuse(file)
        return any(fits(file) for fits, _ in _CONDA_FORMATS)


def read_listing(file: PinFile) -> Listing:
    """Read all that the file asks for on its Python, whether or not torch is named in it."""
    with file.refusing_malformed():
        foreign.refuse(file)
        for fits, parse in _FORMATS:
            if fits(file):
                return parse(file)
    raise file.error(
        "not a pyproject.toml, uv.lock, poetry.lock, pylock.toml or pixi.toml. "
        "Export it as a requirements file."
    )
