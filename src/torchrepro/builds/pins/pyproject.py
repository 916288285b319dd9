"""pyproject.toml: the standard tables, with uv's sources and indexes."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torchrepro.builds.pins import foreign, poetry_project, uv_settings
from torchrepro.builds.pins.file import Choice, PinFile, Table
from torchrepro.builds.pins.listing import Entry, Listing, choose

_PYTORCH_INDEXES = "https://download.pytorch.org/"
_POETRYS_OWN = {"dependencies", "group", "source"}
_SHARED_SETTINGS = (
    *("constraint-dependencies", "override-dependencies"),
    *("index-url", "extra-index-url", "find-links"),
)


def parse(file: PinFile, document: Table) -> Listing:
    poetry = document.get("tool", {}).get("poetry", {})
    choices = dict.fromkeys([*_optional_parts(document), *poetry_project.choices(poetry)])
    if "optional-dependencies" in document.get("project", {}).get("dynamic", []):
        choices |= dict.fromkeys(file.chosen or ())  # only a build can tell which there are
    document = _with_settings(document, uv_settings.find(file, document))
    listing = choose(file, partial(listing_with, file, document), choices, locked=False)
    return replace(listing, unread_pin=foreign.unread_pin(document))


def _with_settings(document: Table, settings: Table) -> Table:
    """Lay the settings that uv finds elsewhere over [tool.uv], as far as they choose versions."""
    tool = document.get("tool", {})
    if tool.get("poetry", {}).keys() & _POETRYS_OWN:
        return document
    own = tool.get("uv", {})
    uv = own | {key: settings[key] for key in _SHARED_SETTINGS if key in settings}
    uv["index"] = [*own.get("index", []), *settings.get("index", [])]
    return document | {"tool": tool | {"uv": uv}}


def listing_with(file: PinFile, document: Table, choice: Choice | None) -> Listing:
    tool = document.get("tool", {})
    uv = tool.get("uv", {})
    entries, active = _declared(file, document, choice)
    entries += _limits(file, uv.get("constraint-dependencies", []))
    for override in _limits(file, uv.get("override-dependencies", [])):
        entries = [
            replace(e, specifier=override.specifier, url=override.url)
            if e.name == override.name
            else e
            for e in [*entries, override]
        ]
    listing = Listing(
        [_with_source(file, uv, entry, active) for entry in entries],
        requires_python=document.get("project", {}).get("requires-python"),
    )
    _add_indexes(file, uv, listing)
    poetry_project.add(file, tool.get("poetry", {}), choice, listing)
    if tool.get("poetry", {}).keys() & _POETRYS_OWN:
        listing.package = poetry_project.own_package(file, document)
    else:
        listing.kind = "pyproject"
        is_package = "build-system" in document or os.path.exists(file.location("setup.py"))
        listing.package = file.location(".") if uv.get("package", is_package) else None
    return listing


def default_groups(document: Table, groups: list[str] | None = None) -> list[str]:
    """Those that `uv sync` takes without being asked, of `groups` or else the document's."""
    groups = list(document.get("dependency-groups", {})) if groups is None else groups
    named = document.get("tool", {}).get("uv", {}).get("default-groups", ["dev"])
    return groups if named == "all" else [group for group in named if group in groups]


def _optional_parts(document: Table) -> dict[Choice, list[str | Table]]:
    tables = {
        "extra": document.get("project", {}).get("optional-dependencies", {}),
        "group": document.get("dependency-groups", {}),
    }
    return {
        Choice(kind, canonicalize_name(name)): lines
        for kind, table in tables.items()
        for name, lines in table.items()
    }


def _declared(
    file: PinFile, document: Table, choice: Choice | None
) -> tuple[list[Entry], set[Choice]]:
    """The entries, and the extras and groups that they turn on by including each other."""
    project = document.get("project", {})
    parts = _optional_parts(document)
    entries = []
    active = set()

    def include(part: Choice) -> None:
        if part not in active:
            active.add(part)
            add(parts.get(part, []))

    def add(lines: list[str | Table]) -> None:
        if not isinstance(lines, list):
            raise file.error('dependencies must be a list. Write them like ["torch==2.3.1"].')
        for line in lines:
            if isinstance(line, dict):
                include(Choice("group", canonicalize_name(line["include-group"])))
                continue
            for entry in _entries(file, [line]):
                if entry.name != canonicalize_name(project.get("name", "")):
                    entries.append(entry)
                    continue
                for extra in entry.extras:
                    include(Choice("extra", canonicalize_name(extra)))

    add(project.get("dependencies", []))
    add(document.get("tool", {}).get("uv", {}).get("dev-dependencies", []))
    for group in [*default_groups(document), *file.turned_on(choice, "group")]:
        include(Choice("group", canonicalize_name(group)))
    for extra in file.turned_on(choice, "extra"):
        include(Choice("extra", extra))
    return entries, active


def _entries(file: PinFile, lines: list[str]) -> Iterator[Entry]:
    for line in lines:
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            raise file.error(
                f"{line!r} is not a requirement. Write it like torch==2.3.1."
            ) from None
        if file.applies(requirement.marker):
            yield Entry.of(requirement)


def _limits(file: PinFile, lines: list[str]) -> list[Entry]:
    return [replace(entry, constraint=True) for entry in _entries(file, lines)]


def _with_source(file: PinFile, uv: Table, entry: Entry, active: set[Choice]) -> Entry:
    sources = {canonicalize_name(name): value for name, value in uv.get("sources", {}).items()}
    declared = sources.get(canonicalize_name(entry.name), [])
    for source in declared if isinstance(declared, list) else [declared]:
        needs = {Choice(k, canonicalize_name(source[k])) for k in ("extra", "group") if k in source}
        if needs <= active and file.applies(source.get("marker"), [part.name for part in active]):
            return _from_source(file, uv, entry, source)
    return entry


def _from_source(file: PinFile, uv: Table, entry: Entry, source: Table) -> Entry:
    subdirectory = source.get("subdirectory")
    if "index" in source:
        for index in uv.get("index", []):
            if index.get("name") == source["index"]:
                return replace(entry, index=file.location(index["url"]))
        raise file.error(
            f"{entry.name} uses the index {source['index']!r}, which is missing. "
            "Add it under [[tool.uv.index]], or give uv.lock."
        )
    if "git" in source:
        revision = source.get("rev") or source.get("tag") or source.get("branch")
        return replace(entry, url=file.git_url(source["git"], revision, subdirectory))
    if place := source.get("url") or source.get("path"):
        return replace(entry, url=file.url(place, subdirectory))
    if file.chosen is not None:  # the file goes on to uv, which finds the member
        return entry
    # By its name alone, a stranger's package would be installed in the member's place.
    raise file.error(
        f"{entry.name} is a workspace member, which only the lock places. Give uv.lock."
    )


def _add_indexes(file: PinFile, uv: Table, listing: Listing) -> None:
    default = uv.get("index-url")
    listing.indexes += map(file.location, uv.get("extra-index-url", []))
    listing.find_links += map(file.location, uv.get("find-links", []))
    for index in uv.get("index", []):
        if index.get("explicit"):
            continue
        if index.get("default"):
            default = index["url"]
        else:
            places = listing.find_links if index.get("format") == "flat" else listing.indexes
            places.append(file.location(index["url"]))
    if default:
        listing.indexes.append(file.location(default))
        listing.default_index = listing.indexes[-1]
    # uv takes a package from the first index that has it, and PyTorch's are sure to have torch.
    pytorch = (url for url in listing.indexes if url.startswith(_PYTORCH_INDEXES))
    listing.default_index = next(pytorch, listing.default_index)
