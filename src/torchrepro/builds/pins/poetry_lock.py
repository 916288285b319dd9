"""poetry.lock. From lock version 2.1 each package has a marker; before, only the edges do."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from torchrepro.builds.pins import poetry_project, pyproject
from torchrepro.builds.pins.file import Choice, PinFile, Table
from torchrepro.builds.pins.graph import reachable
from torchrepro.builds.pins.listing import Listed, Listing, choose


def parse(file: PinFile) -> Listing:
    lock, project = file.toml, file.project_beside()
    groups = sorted({group for p in lock.get("package", []) for group in p.get("groups", [])})
    groups += project.get("tool", {}).get("poetry", {}).get("group", {})
    choices = [Choice("extra", name) for name in lock.get("extras", {})]
    choices += [Choice("group", name) for name in groups]
    listing = choose(file, partial(_listing, lock, project), choices, locked=True)
    for name, count in Counter(entry.name for entry in listing.entries).items():
        if count > 1:
            raise file.error(
                f"{name} is locked more than once, and neither the lock nor a pyproject.toml beside"
                " it says which applies. Choose an --extra, or give the output of `poetry export`."
            )
    return listing


def _listing(lock: Table, project: Table, file: PinFile) -> Listing:
    packages = [{**p, "name": canonicalize_name(p["name"])} for p in lock.get("package", [])]
    declared = pyproject.listing_of(project, file).entries
    if all("groups" in package for package in packages):
        groups = poetry_project.active_groups(file, project.get("tool", {}).get("poetry", {}))
        selected = [package for package in packages if _applies(file, package, ["main", *groups])]
    else:
        asked = {entry.name for entry in declared if not entry.constraint}
        selected = _select_by_edges(file, lock, packages, asked)
    entries = [_entry(file, lock, package) for package in selected]
    return Listing(
        _settle_forks(entries, declared),
        kind="lock",
        package=poetry_project.own_package(file, project),
        torch_dependencies=_below_torch(file, selected),
        requires_python=poetry_project.python_range(lock["metadata"].get("python-versions")),
    )


def _applies(file: PinFile, package: Table, groups: list[str]) -> bool:
    markers, extras = package.get("markers"), file.turned_on("extra")
    return any(  # it has one marker, or one for each group
        file.applies(markers.get(group) if isinstance(markers, dict) else markers, extras)
        for group in package["groups"]
        if canonicalize_name(group) in groups
    )


def _edges(package: Table) -> Iterator[tuple[str, Table]]:
    for name, declared in package.get("dependencies", {}).items():
        for edge in poetry_project.alternatives(declared):
            yield canonicalize_name(name), edge


def _select_by_edges(
    file: PinFile, lock: Table, packages: list[Table], asked: set[str]
) -> list[Table]:
    """An old lock has no markers, so drop what was not asked for and is needed only elsewhere."""
    edges = [
        (package["name"], name, file.applies(edge.get("markers"), package.get("extras", {})))
        for package in packages
        for name, edge in _edges(package)
    ]
    dependencies = {name for _, name, _ in edges} - {"torch", *asked}
    dropped: set[str] = set()
    while True:
        needed = {name for parent, name, applies in edges if applies and parent not in dropped}
        if dependencies - needed == dropped:
            break
        dropped = dependencies - needed
    roots = poetry_project.in_extras(file, lock)
    wanted = reachable(roots, lambda one: (n for parent, n, on in edges if on and parent == one))
    return [
        package
        for package in packages
        if package["name"] not in dropped
        and (package["name"] in wanted or not package.get("optional"))
        and poetry_project.allows_python(file, package.get("python-versions", "*"))
    ]


def _settle_forks(entries: list[Listed], declared: list[Listed]) -> list[Listed]:
    """Where a lock's markers leave several versions of a package, the project's own pins decide."""
    names = Counter(entry.name for entry in entries)

    def fits(locked: Listed) -> bool:
        version = locked.specifier.removeprefix("==")
        return all(
            (pin.url, pin.index or locked.index) == (locked.url, locked.index)
            and (not version or SpecifierSet(pin.specifier).contains(version, prereleases=True))
            for pin in declared
            if pin.name == locked.name
        )

    return [entry for entry in entries if names[entry.name] == 1 or fits(entry)]


def _below_torch(file: PinFile, packages: list[Table]) -> frozenset[str]:
    by_name = {package["name"]: package for package in packages}

    def needs(part: tuple[str, tuple[str, ...]]) -> Iterator[tuple[str, tuple[str, ...]]]:
        parent, extras = part
        for name, edge in _edges(by_name.get(parent, {})):
            if name in by_name and file.applies(edge.get("markers"), extras):
                yield name, tuple(edge.get("extras", ()))

    return frozenset(name for name, _ in reachable(needs(("torch", ())), needs)) - {"torch"}


def _entry(file: PinFile, lock: Table, package: Table) -> Listed:
    name, source = package["name"], package.get("source")
    files = package.get("files") or lock["metadata"].get("files", {}).get(name, [])
    entry = partial(Listed, name, hashes=tuple(one["hash"] for one in files))
    if not source or source["type"] == "legacy":
        return entry(f"=={package['version']}", index=source and source["url"])
    if source["type"] == "git":
        revision = source.get("resolved_reference") or source.get("reference")
        return entry(url=file.git_url(source["url"], revision, source.get("subdirectory")))
    return entry(url=file.url(source["url"], source.get("subdirectory")))
