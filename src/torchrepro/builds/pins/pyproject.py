"""pyproject.toml: the standard tables, with uv's sources and indexes."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torchrepro.builds.pins import foreign, poetry_project, uv_settings
from torchrepro.builds.pins.file import Choice, PinFile, Table
from torchrepro.builds.pins.graph import reachable
from torchrepro.builds.pins.listing import Listed, Listing, choose

TABLES = {"project", "tool", "dependency-groups", "build-system"}
_PYTORCH_INDEXES = "https://download.pytorch.org/"
_POETRYS_OWN = {"dependencies", "group", "source"}
_SHARED_SETTINGS = (
    *("constraint-dependencies", "override-dependencies"),
    *("index-url", "extra-index-url", "find-links"),
)


def parse(file: PinFile) -> Listing:
    document = file.toml
    tool = document.get("tool", {})
    poetry = tool.get("poetry", {})
    choices = [*_optional_parts(document)]
    choices += [Choice("extra", name) for name in poetry.get("extras", {})]
    choices += [Choice("group", name) for name in poetry.get("group", {})]
    if "optional-dependencies" in document.get("project", {}).get("dynamic", []):
        choices += file.chosen  # only a build can tell which there are
    if not poetry.keys() & _POETRYS_OWN:
        # The settings that uv finds elsewhere count too, as far as they choose versions.
        own, found = tool.get("uv", {}), uv_settings.find(file, document)
        uv = own | {key: found[key] for key in _SHARED_SETTINGS if key in found}
        uv["index"] = [*own.get("index", []), *found.get("index", [])]
        document = document | {"tool": tool | {"uv": uv}}
    listing = choose(file, partial(listing_of, document), choices, locked=False)
    return replace(listing, unread_pin=foreign.unread_pin(document))


def listing_of(document: Table, file: PinFile) -> Listing:
    """List what a pyproject.toml asks for, with the optional parts that `file` has chosen."""
    tool = document.get("tool", {})
    uv = tool.get("uv", {})
    entries, active = _declared(file, document)
    entries += _entries(file, uv.get("constraint-dependencies", []), constraint=True)
    for override in _entries(file, uv.get("override-dependencies", []), constraint=True):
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
    poetry_project.add(file, tool.get("poetry", {}), listing)
    if tool.get("poetry", {}).keys() & _POETRYS_OWN:
        listing.package = poetry_project.own_package(file, document)
    else:
        listing.kind = "pyproject"
        is_package = "build-system" in document or os.path.exists(file.location("setup.py"))
        listing.package = file.location(".") if uv.get("package", is_package) else None
    return listing


def entries_of_parts(file: PinFile, names: Collection[str]) -> list[Listed]:
    """For pixi, to which extras and groups are alike, and the project's own are `default`."""
    document = {key: file.toml.get(key, {}) for key in ("project", "dependency-groups")}
    if "default" not in names:
        document["project"] = document["project"] | {"dependencies": []}
    chosen = tuple(Choice(kind, name) for kind in ("extra", "group") for name in names)
    document["tool"] = {"uv": {"default-groups": []}}
    entries, active = _declared(replace(file, chosen=chosen), document)
    uv = file.toml["tool"].get("uv", {})
    return [_with_source(file, uv, entry, active) for entry in entries]


def default_groups(document: Table, groups: Collection[str] | None = None) -> list[str]:
    """Name those that `uv sync` takes without being asked, of `groups` or else the document's."""
    groups = document.get("dependency-groups", {}) if groups is None else groups
    named = document.get("tool", {}).get("uv", {}).get("default-groups", ["dev"])
    return list(groups) if named == "all" else [group for group in named if group in groups]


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


def _declared(file: PinFile, document: Table) -> tuple[list[Listed], set[Choice]]:
    """The entries, and the extras and groups that they turn on by including each other."""
    project, parts = document.get("project", {}), _optional_parts(document)
    entries = []

    def add(lines: list[str | Table]) -> Iterator[Choice]:
        """Yield the parts that the lines include."""
        if not isinstance(lines, list):
            raise file.error('dependencies must be a list. Write them like ["torch==2.3.1"].')
        groups = (line["include-group"] for line in lines if isinstance(line, dict))
        yield from (Choice("group", canonicalize_name(group)) for group in groups)
        for entry in _entries(file, [line for line in lines if not isinstance(line, dict)]):
            if entry.name == canonicalize_name(project.get("name", "")):
                yield from (Choice("extra", canonicalize_name(extra)) for extra in entry.extras)
            else:
                entries.append(entry)

    wanted = [*(Choice("group", group) for group in default_groups(document)), *file.chosen]
    wanted += add(project.get("dependencies", []))
    wanted += add(document.get("tool", {}).get("uv", {}).get("dev-dependencies", []))
    roots = (Choice(kind, canonicalize_name(name)) for kind, name in wanted)
    return entries, set(reachable(roots, lambda part: add(parts.get(part, []))))


def _entries(file: PinFile, lines: list[str], *, constraint: bool = False) -> Iterator[Listed]:
    for line in lines:
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            raise file.error(
                f"{line!r} is not a requirement. Write it like torch==2.3.1."
            ) from None
        if file.applies(requirement.marker):
            yield replace(Listed.of(requirement), constraint=constraint)


def _with_source(file: PinFile, uv: Table, entry: Listed, active: set[Choice]) -> Listed:
    sources = {canonicalize_name(name): value for name, value in uv.get("sources", {}).items()}
    declared = sources.get(canonicalize_name(entry.name), [])
    for source in declared if isinstance(declared, list) else [declared]:
        needs = {Choice(k, canonicalize_name(source[k])) for k in ("extra", "group") if k in source}
        if needs <= active and file.applies(source.get("marker"), [part.name for part in active]):
            if "index" in source:
                return replace(entry, index=_index_named(file, uv, source["index"], entry))
            return replace(entry, url=file.source_url(source) or entry.url)  # uv finds a member
    return entry


def _index_named(file: PinFile, uv: Table, name: str, user: Listed) -> str:
    for index in uv.get("index", []):
        if index.get("name") == name:
            return file.location(index["url"])
    raise file.error(
        f"{user.name} uses the index {name!r}, which is missing. "
        "Add it under [[tool.uv.index]], or give uv.lock."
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
