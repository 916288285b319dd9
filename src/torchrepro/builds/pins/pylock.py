"""pylock.toml (PEP 751): a flat list in which each package carries its own marker."""

from dataclasses import replace
from functools import partial

from packaging.utils import canonicalize_name

from torchrepro.builds.pins.downloads import (
    PUBLIC_FILE,
    downloads_of,
    hashes_to_check,
    installed_one,
)
from torchrepro.builds.pins.file import Choice, PinFile, Table
from torchrepro.builds.pins.graph import reachable
from torchrepro.builds.pins.listing import Listed, Listing, choose


def parse(file: PinFile) -> Listing:
    lock = file.toml
    if not str(lock["lock-version"]).startswith("1."):
        raise file.error(f"lock version {lock['lock-version']!r} is unknown. Export requirements.")
    file.check_locked_for(lock.get("environments"))
    choices = [Choice("extra", name) for name in lock.get("extras", [])]
    choices += [Choice("group", name) for name in lock.get("dependency-groups", [])]
    return choose(file, partial(_listing, lock), choices, locked=True)


def _listing(lock: Table, file: PinFile) -> Listing:
    active = [*lock.get("default-groups", []), *file.turned_on("group"), *file.turned_on("extra")]
    packages = [p for p in lock.get("packages", []) if file.applies(p.get("marker"), active)]
    others = [p for p in packages if p.get("directory", {}).get("path") != "."]
    return Listing(
        [_entry(file, package) for package in others],
        kind="lock",
        package=file.location(".") if len(others) < len(packages) else None,
        torch_dependencies=_below_torch(packages),
        requires_python=lock.get("requires-python"),
    )


def _entry(file: PinFile, package: Table) -> Listed:
    entry = Listed(canonicalize_name(package["name"]), hashes=hashes_to_check(package, file.python))
    if direct := package.get("vcs") or package.get("directory") or package.get("archive"):
        place, subdirectory = direct.get("path") or direct["url"], direct.get("subdirectory")
        if "vcs" not in package:
            return replace(entry, url=file.url(place, subdirectory))
        url = file.git_url(place, direct["commit-id"], subdirectory)
        return replace(entry, url=url.replace("git+", f"{direct['type']}+", 1))
    index = package.get("index") and file.location(package["index"])
    # `pip lock` and `uv pip compile` record no index, so only the file says where it is from.
    if index or all(map(PUBLIC_FILE.search, downloads_of(package))):
        return replace(entry, specifier=f"=={package['version']}", index=index)
    return replace(entry, url=file.url(installed_one(package, file.python)))


def _below_torch(packages: list[Table]) -> frozenset[str] | None:
    edges = {str(canonicalize_name(p["name"])): p.get("dependencies") for p in packages}

    def needs(name: str) -> set[str]:
        return edges.keys() & {canonicalize_name(edge["name"]) for edge in edges[name] or ()}

    has_graph = edges.get("torch") is not None  # recording it is optional
    return frozenset(reachable(["torch"], needs)) - {"torch"} if has_graph else None
