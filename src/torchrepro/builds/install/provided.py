"""The Python packages that conda provides, as uv must see them to resolve the rest around them."""

import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torchrepro.builds.conda.packages import CondaPackage
from torchrepro.builds.pins.pinned import Pinned
from torchrepro.core.versions import parse_version


def provided_by(packages: Iterable[CondaPackage]) -> list[Pinned]:
    versions = {p.pypi_name: parse_version(p.version) for p in packages}
    return [Pinned(name, str(version)) for name, version in versions.items() if name and version]


def write_placeholders(folder: Path, provided: Iterable[Pinned]) -> None:
    """Write an empty wheel for each. None is ever installed.

    The index may lack conda's version, and its torch would bring gigabytes of CUDA libraries.
    """
    for package in provided:
        stem = f"{package.name.replace('-', '_')}-{package.version}"
        metadata = f"Metadata-Version: 2.1\nName: {package.name}\nVersion: {package.version}\n"
        with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{stem}.dist-info/METADATA", metadata)


def without_provided(packages: Iterable[Pinned], provided: Sequence[Pinned]) -> list[Pinned]:
    there = {(package.name, parse_version(str(package.version))) for package in provided}
    return [p for p in packages if (p.name, parse_version(str(p.version))) not in there]


def is_provided(line: str, provided: Sequence[Pinned]) -> bool:
    """Whether a requirement is met already."""
    try:
        wanted = Requirement(line)
    except InvalidRequirement:
        return False
    same = (package for package in provided if package.name == canonicalize_name(wanted.name))
    return not wanted.url and any(wanted.specifier.contains(str(p.version), True) for p in same)
