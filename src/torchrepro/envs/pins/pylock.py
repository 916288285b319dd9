"""pylock.toml (PEP 751): a flat list in which each package carries its own marker."""

from dataclasses import replace

from packaging.utils import canonicalize_name

from torchrepro.envs.pins.file import Choice, PinFile, Table
from torchrepro.envs.pins.listing import Entry, Listing, choose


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
            [replace(_entry(file, package), hashes=_hashes(package)) for package in others],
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
    # pip records no index. The default one has no local builds, so only the wheel can name those.
    wheels = package.get("wheels", [])
    if len(wheels) == 1 and ("+" in package["version"] or "://" not in _location(file, wheels[0])):
        return Entry(name, url=file.url(_place(wheels[0])))
    return Entry(name, f"=={package['version']}")


def _hashes(package: Table) -> tuple[str, ...]:
    """None unless every file has one, or a file without would be refused."""
    files = [*package.get("wheels", []), *filter(None, map(package.get, ("sdist", "archive")))]
    digests = [file.get("hashes", {}).get("sha256") for file in files]
    return tuple(f"sha256:{digest}" for digest in digests) if all(digests) else ()


def _place(table: Table) -> str:
    return str(table.get("path") or table["url"])


def _location(file: PinFile, table: Table) -> str:
    return file.location(_place(table))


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
