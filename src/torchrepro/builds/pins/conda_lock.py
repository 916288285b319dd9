"""conda-lock.yml, and the explicit lists of addresses that conda-lock and conda write."""

import os
from dataclasses import replace
from functools import partial

from packaging.utils import canonicalize_name

from torchrepro.builds.conda.packages import SUBDIR, CondaPackage
from torchrepro.builds.conda.recipe import Recipe
from torchrepro.builds.pins import requirements
from torchrepro.builds.pins.downloads import locked_file
from torchrepro.builds.pins.file import Choice, PinFile, Table
from torchrepro.builds.pins.listing import Listed, Listing, choose

_BY_DEFAULT = ("main", "dev")  # as for `conda-lock install`


def parse(file: PinFile) -> Listing:
    lock = file.yaml
    if lock.get("version", "1") != "1":
        raise file.error(f"lock version {lock['version']!r} is unknown. Render it as explicit.")
    if SUBDIR not in lock["metadata"]["platforms"]:
        raise file.error(f"not locked for {SUBDIR}. Add that to its platforms.")
    packages = [package for package in lock["package"] if package["platform"] == SUBDIR]
    categories = dict.fromkeys(package.get("category", "main") for package in packages)
    # conda-lock calls them extras, and its sources call them groups.
    choices = [Choice(kind, name) for kind in ("extra", "group") for name in categories]
    return choose(file, partial(_listing, packages), choices, locked=True)


def _listing(packages: list[Table], file: PinFile) -> Listing:
    wanted = {*_BY_DEFAULT, *file.turned_on("extra"), *file.turned_on("group")}
    chosen = [p for p in packages if canonicalize_name(p.get("category", "main")) in wanted]
    conda = (_package(package) for package in chosen if package["manager"] == "conda")
    for_pip = (_entry(file, package) for package in chosen if package["manager"] != "conda")
    channels = (channel["url"] for channel in file.yaml["metadata"].get("channels") or ())
    recipe = Recipe(
        channels=tuple(file.channel(os.path.expandvars(channel)) for channel in channels),
        packages=tuple(dict.fromkeys(conda)),  # a package is listed for each of its categories
    )
    return Listing(list(dict.fromkeys(for_pip)), kind="lock", conda=recipe)


def _package(package: Table) -> CondaPackage:
    depends = [f"{name} {spec}" for name, spec in (package.get("dependencies") or {}).items()]
    record = {**(package.get("hash") or {}), "depends": depends}
    return CondaPackage.at(os.path.expandvars(package["url"]), record)


def _entry(file: PinFile, package: Table) -> Listed:
    url = os.path.expandvars((package.get("source") or package)["url"])
    sha256 = (package.get("hash") or {}).get("sha256")
    return locked_file(file, package["name"], package["version"], url, sha256)


def parse_explicit(file: PinFile) -> Listing:
    """conda-lock puts PyPI's packages in comments."""
    packages, for_pip = [], []
    for line in map(str.strip, file.text.splitlines()):
        for_pip.append(line.removeprefix("# pip ") if line.startswith("# pip ") else "")
        if line and not line.startswith(("#", "@")):
            place, _, digest = os.path.expandvars(line).partition("#")
            record = {"sha256": digest.removeprefix("sha256:")}
            packages.append(CondaPackage.at(file.url(place), record))
    others = {p.url.split("/")[-2] for p in packages if not p.url.startswith("file:")}
    if others := others - {SUBDIR, "noarch"}:
        raise file.error(f"locked for {min(others)}, and not for {SUBDIR}. Give the file for that.")
    channels = tuple(dict.fromkeys(package.channel for package in packages))
    listing = requirements.parse(file, "\n".join(for_pip))
    return replace(listing, kind="lock", conda=Recipe(channels, packages=tuple(packages)))
