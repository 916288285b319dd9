"""pylock.toml (PEP 751): a flat list in which each package carries its own marker."""

import re
from dataclasses import replace

from packaging.utils import canonicalize_name

from torchrepro.builds.pins.downloads import Download, hashes_to_check, installed_one
from torchrepro.builds.pins.file import Choice, PinFile, Table
from torchrepro.builds.pins.listing import Entry, Listing, choose

# How the public index and its mirrors lay out their files.
_PUBLIC_FILE = re.compile(r"://.*/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/[^/]+$")


def parse(file: PinFile, lock: Table) -> Listing:
    if not str(lock["lock-version"]).startswith("1."):
        raise file.error(f"lock version {lock['lock-version']!r} is unknown. Export requirements.")
    if not any(map(file.applies, lock.get("environments") or [None])):
        raise file.error(f"not locked for Python {file.python} on Linux. Lock it for that too.")

    def listing_with(choice: Choice | None) -> Listing:
        active = [*lock.get("default-groups", []), *file.turned_on(choice, "group")]
        active += file.turned_on(choice, "extra")
        packages = [p for p in lock.get("packages", []) if file.applies(p.get("marker"), active)]
        others = [p for p in packages if p.get("directory", {}).get("path") != "."]
        return Listing(
            [_with_hashes(file, _entry(file, package), package) for package in others],
            kind="lock",
            package=file.location(".") if len(others) < len(packages) else None,
            torch_dependencies=_below_torch(packages),
            requires_python=lock.get("requires-python"),
        )

    choices = [Choice("extra", name) for name in lock.get("extras", [])]
    choices += [Choice("group", name) for name in lock.get("dependency-groups", [])]
    return choose(file, listing_with, choices, locked=True)


def _entry(file: PinFile, package: Table) -> Entry:
    name = canonicalize_name(package["name"])
    if vcs := package.get("vcs"):
        url = file.git_url(_place(vcs), vcs["commit-id"], vcs.get("subdirectory"))
        return Entry(name, url=url.replace("git+", f"{vcs['type']}+", 1))
    if direct := package.get("directory") or package.get("archive"):
        return Entry(name, url=file.url(_place(direct), direct.get("subdirectory")))
    if index := package.get("index"):
        return Entry(name, f"=={package['version']}", index=file.location(index))
    # `pip lock` and `uv pip compile` record no index, so only the file says where it is from.
    downloads = _downloads(package)
    if all(_PUBLIC_FILE.search(download.place) for download in downloads):
        return Entry(name, f"=={package['version']}")
    return Entry(name, url=file.url(installed_one(downloads, name, file.python).place))


def _with_hashes(file: PinFile, entry: Entry, package: Table) -> Entry:
    return replace(entry, hashes=hashes_to_check(_downloads(package), entry.name, file.python))


def _downloads(package: Table) -> list[Download]:
    files = [*package.get("wheels", []), *filter(None, map(package.get, ("sdist", "archive")))]
    return [Download(_place(file), _digest(file.get("hashes", {}))) for file in files]


def _digest(hashes: Table) -> str | None:
    known = (kind for kind in ("sha256", "sha512", "sha384", "blake2b", "md5") if kind in hashes)
    return next((f"{kind}:{hashes[kind]}" for kind in known), None)


def _place(table: Table) -> str:
    return str(table.get("path") or table["url"])


def _below_torch(packages: list[Table]) -> frozenset[str] | None:
    by_name = {str(canonicalize_name(package["name"])): package for package in packages}
    if "dependencies" not in by_name.get("torch", {}):
        return None  # recording the graph is optional
    pending, reached = ["torch"], {"torch"}
    while pending:
        edges = by_name[pending.pop()].get("dependencies", [])
        names = (by_name.keys() & {canonicalize_name(edge["name"]) for edge in edges}) - reached
        reached |= names
        pending += names
    return frozenset(reached - {"torch"})
