"""poetry.lock. From lock version 2.1 each package has a marker; before, only the edges do."""

from collections.abc import Iterator

from packaging.utils import canonicalize_name

from torchrepro.envs.pins import poetry_project
from torchrepro.envs.pins.file import PinFile, Table
from torchrepro.envs.pins.listing import Choice, Entry, Listing, choose


def parse(file: PinFile, lock: Table) -> Listing:
    packages = [{**p, "name": canonicalize_name(p["name"])} for p in lock.get("package", [])]
    has_markers = all("groups" in package for package in packages)

    def listing_with(choice: Choice | None) -> Listing:
        if has_markers:
            selected = [package for package in packages if _applies(file, package, choice)]
        else:
            selected = _select_by_edges(file, packages, with_optional=choice is not None)
        return Listing(
            [_entry(file, package) for package in selected],
            torch_dependencies=_below_torch(file, selected),
            requires_python=poetry_project.python_range(lock["metadata"].get("python-versions")),
        )

    groups = sorted({group for package in packages for group in package.get("groups", [])})
    choices = [Choice("extra", name) for name in lock.get("extras", {})]
    choices += [Choice("group", name) for name in groups]
    return choose(file, listing_with, choices, locked=True)


def _applies(file: PinFile, package: Table, choice: Choice | None) -> bool:
    groups = {"main", "dev", *([choice.name] if choice and choice.kind == "group" else [])}
    extras = [choice.name] if choice and choice.kind == "extra" else []
    markers = package.get("markers")  # one, or one for each group
    return any(
        file.applies(markers.get(group) if isinstance(markers, dict) else markers, extras)
        for group in groups.intersection(package["groups"])
    )


def _edges(package: Table) -> Iterator[tuple[str, Table]]:
    for name, declared in package.get("dependencies", {}).items():
        for edge in poetry_project.alternatives(declared):
            yield canonicalize_name(name), edge


def _select_by_edges(file: PinFile, packages: list[Table], *, with_optional: bool) -> list[Table]:
    """An old lock doesn't say what the project asked for, so drop what only others would need."""
    edges = [
        (package["name"], name, file.applies(edge.get("markers"), package.get("extras", {})))
        for package in packages
        for name, edge in _edges(package)
    ]
    dependencies = {name for _, name, _ in edges} - {"torch"}
    dropped: set[str] = set()
    while True:
        needed = {name for parent, name, applies in edges if applies and parent not in dropped}
        if dependencies - needed == dropped:
            break
        dropped = dependencies - needed
    selected = [
        package
        for package in packages
        if package["name"] not in dropped
        and (with_optional or not package.get("optional"))
        and poetry_project.allows_python(file, package.get("python-versions", "*"))
    ]
    names = [package["name"] for package in selected]
    if forked := [name for name in names if names.count(name) > 1]:
        raise file.error(
            f"{forked[0]} is locked more than once, and Poetry 1 does not record which applies. "
            "Lock with Poetry 2, or give the output of `poetry export`."
        )
    return selected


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
