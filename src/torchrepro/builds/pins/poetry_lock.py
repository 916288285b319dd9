"""poetry.lock. From lock version 2.1 each package has a marker; before, only the edges do."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from torchrepro.builds.pins import poetry_project, pyproject
from torchrepro.builds.pins.file import Choice, PinFile, Table
from torchrepro.builds.pins.listing import Entry, Listing, choose


def parse(file: PinFile, lock: Table) -> Listing:
    packages = [{**p, "name": canonicalize_name(p["name"])} for p in lock.get("package", [])]
    has_markers = all("groups" in package for package in packages)
    project = file.project_beside()
    usual_groups = [
        "main",
        *poetry_project.default_groups(project.get("tool", {}).get("poetry", {})),
    ]

    def listing_with(choice: Choice | None) -> Listing:
        declared = pyproject.listing_with(file, project, choice).entries
        if has_markers:
            groups = [*usual_groups, *file.turned_on(choice, "group")]
            extras = file.turned_on(choice, "extra")
            selected = [package for package in packages if _applies(file, package, groups, extras)]
        else:
            asked = {entry.name for entry in declared if not entry.constraint}
            selected = _select_by_edges(file, packages, asked, _optional_roots(file, lock, choice))
        entries = [replace(_entry(file, p), hashes=_hashes(lock, p)) for p in selected]
        return Listing(
            _settle_forks(entries, declared),
            kind="lock",
            package=poetry_project.own_package(file, project),
            torch_dependencies=_below_torch(file, selected),
            requires_python=poetry_project.python_range(lock["metadata"].get("python-versions")),
        )

    groups = sorted({group for package in packages for group in package.get("groups", [])})
    choices = [Choice("extra", name) for name in lock.get("extras", {})]
    groups += project.get("tool", {}).get("poetry", {}).get("group", {})
    choices += [Choice("group", name) for name in dict.fromkeys(groups)]
    listing = choose(file, listing_with, choices, locked=True)
    for name, count in Counter(entry.name for entry in listing.entries).items():
        if count > 1:
            raise file.error(
                f"{name} is locked more than once, and neither the lock nor a pyproject.toml beside"
                " it says which applies. Choose an --extra, or give the output of `poetry export`."
            )
    return listing


def _applies(file: PinFile, package: Table, groups: list[str], extras: list[str]) -> bool:
    markers = package.get("markers")  # one, or one for each group
    return any(
        file.applies(markers.get(group) if isinstance(markers, dict) else markers, extras)
        for group in package["groups"]
        if canonicalize_name(group) in groups
    )


def _optional_roots(file: PinFile, lock: Table, choice: Choice | None) -> set[str]:
    """The packages that the extras which are turned on ask for."""
    extras = file.turned_on(choice, "extra")
    return {
        canonicalize_name(re.split(r"[^\w.-]", name)[0])
        for extra, names in lock.get("extras", {}).items()
        if canonicalize_name(extra) in extras
        for name in names
    }


def _hashes(lock: Table, package: Table) -> tuple[str, ...]:
    files = package.get("files") or lock["metadata"].get("files", {}).get(package["name"], [])
    return tuple(file["hash"] for file in files)


def _edges(package: Table) -> Iterator[tuple[str, Table]]:
    for name, declared in package.get("dependencies", {}).items():
        for edge in poetry_project.alternatives(declared):
            yield canonicalize_name(name), edge


def _select_by_edges(
    file: PinFile, packages: list[Table], asked: set[str], wanted: set[str]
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
    while more := {name for parent, name, on in edges if on and parent in wanted} - wanted:
        wanted |= more
    return [
        package
        for package in packages
        if package["name"] not in dropped
        and (package["name"] in wanted or not package.get("optional"))
        and poetry_project.allows_python(file, package.get("python-versions", "*"))
    ]


def _settle_forks(entries: list[Entry], declared: list[Entry]) -> list[Entry]:
    """Where a lock's markers leave several versions of a package, the project's own pins decide."""
    names = Counter(entry.name for entry in entries)

    def fits(locked: Entry) -> bool:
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
    pending: list[tuple[str, tuple[str, ...]]] = [("torch", ())]
    reached = set()
    while pending:
        name, extras = node = pending.pop()
        if name in by_name and node not in reached:
            reached.add(node)
            pending += [
                (needed, tuple(edge.get("extras", ())))
                for needed, edge in _edges(by_name[name])
                if file.applies(edge.get("markers"), extras)
            ]
    return frozenset(name for name, _ in reached) - {"torch"}


def _entry(file: PinFile, package: Table) -> Entry:
    name, source = package["name"], package.get("source")
    if not source or source["type"] == "legacy":
        return Entry(name, f"=={package['version']}", index=source and source["url"])
    subdirectory = source.get("subdirectory")
    if source["type"] == "git":
        revision = source.get("resolved_reference") or source.get("reference")
        return Entry(name, url=file.git_url(source["url"], revision, subdirectory))
    return Entry(name, url=file.url(source["url"], subdirectory))
