"""pixi.lock: for each environment and platform, the addresses of its packages."""

import os
from pathlib import Path

from torchrepro.builds.conda.packages import FILENAME, SUBDIR, CondaPackage
from torchrepro.builds.conda.recipe import Recipe
from torchrepro.builds.pins import pixi_manifest
from torchrepro.builds.pins.downloads import locked_file
from torchrepro.builds.pins.file import PinFile, Table
from torchrepro.builds.pins.listing import Listed, Listing

_VERSIONS = ("4", "5", "6", "7")


def parse(file: PinFile) -> Listing:
    lock = file.yaml
    if lock["version"] not in _VERSIONS:
        raise file.error(
            f"lock version {lock['version']!r} is unknown."
            " Run `pixi install`, and give .pixi/envs/default as the build."
        )
    usable = [name for name in lock["environments"] if _listed(lock, name)]
    return pixi_manifest.choose_environment(file, usable, _listing, locked=True)


def _listed(lock: Table, environment: str) -> list[Table]:
    """From version 7, a platform may be locked twice: with a CUDA driver, and without."""
    locked = lock["environments"][environment].get("packages") or {}
    ours = [
        platform
        for platform in lock.get("platforms") or [{"name": SUBDIR}]
        if platform.get("subdir", platform["name"]) == SUBDIR and platform["name"] in locked
    ]
    if not os.path.exists("/dev/nvidiactl"):
        ours.sort(key=lambda platform: "__cuda" in str(platform.get("virtual-packages")))
    return list(locked[ours[0]["name"]]) if ours else []


def _listing(file: PinFile, environment: str) -> Listing:
    lock, manifest = file.yaml, pixi_manifest.beside(file)
    records = {_place(record): record for record in lock["packages"]}
    packages, entries = [], []
    for listed in _listed(lock, environment):
        place = _place(listed)
        record = records[place]
        if "pypi" in listed:
            name, version, sha256 = record["name"], record.get("version"), record.get("sha256")
            entries.append(locked_file(file, name, version, place, sha256))
        elif FILENAME.fullmatch(place.rpartition("/")[2]):
            packages.append(CondaPackage.at(file.url(place), {"depends": (), **record}))
        else:
            entries.append(_from_source(file, place.rpartition(" @ ")[2]))
    channels = lock["environments"][environment].get("channels") or ()
    recipe = Recipe(
        channels=tuple(file.channel(channel["url"]) for channel in channels),
        packages=tuple(packages),
        activation=pixi_manifest.activation_of(manifest, environment),
        is_pixi=True,
        is_strict=True,
    )
    unisolated = pixi_manifest.unisolated(manifest, environment)
    return Listing(entries, kind="lock", conda=recipe, unisolated=unisolated)


def _place(record: Table) -> str:
    keys = ("conda", "pypi", "conda_source", "url", "path")  # the last two before version 6
    return str(next((record[key] for key in keys if key in record), ""))


def _from_source(file: PinFile, place: str) -> Listed:
    """pixi would build a conda package of it. What it needs in order to run is in the lock."""
    if "://" in place or file.optional_toml(Path(place, "pyproject.toml")) is None:
        raise file.error(
            f"pixi builds {place} from source, and it is no local Python project."
            " Run `pixi install`, and give .pixi/envs/default as the build."
        )
    return Listed("", url=file.url(place))
