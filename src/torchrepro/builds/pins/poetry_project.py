"""The [tool.poetry] table of a pyproject.toml, and Poetry's own way to write versions."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchrepro.builds.pins.file import PinFile, Table
from torchrepro.builds.pins.listing import Listed, Listing

_CLAUSE = re.compile(r"\s*([<>=!~^]*)\s*([^\s,]+)")


def active_groups(file: PinFile, poetry: Table) -> list[str]:
    """Name the groups that `poetry install` takes without being asked, and those chosen."""
    groups = {"dev": {}} | poetry.get("group", {})
    usual = [canonicalize_name(name) for name, group in groups.items() if not group.get("optional")]
    return [*usual, *file.turned_on("group")]


def in_extras(file: PinFile, table: Table) -> set[str]:
    """Name the packages that the chosen extras ask for, in a project's table or in a lock."""
    return {
        canonicalize_name(re.split(r"[^\w.-]", name)[0])
        for extra, names in table.get("extras", {}).items()
        if canonicalize_name(extra) in file.turned_on("extra")
        for name in names
    }


def own_package(file: PinFile, project: Table) -> str | None:
    """The project's folder, if Poetry would find a package of it to install there."""
    poetry = project.get("tool", {}).get("poetry", {})
    name = project.get("project", {}).get("name") or poetry.get("name")
    if not name or not poetry.get("package-mode", True):
        return None
    module = canonicalize_name(name).replace("-", "_")
    places = (f"{parent}/{module}{end}" for parent in (".", "src") for end in ("", ".py"))
    has_code = "packages" in poetry or any(os.path.exists(file.location(p)) for p in places)
    return file.location(".") if has_code else None


def add(file: PinFile, poetry: Table, listing: Listing) -> None:
    """Add Poetry's dependencies and sources to those of the [project] table."""
    sources = poetry.get("source", [])
    indexes = {source["name"].lower(): source.get("url") for source in sources}
    implicit = [source for source in sources if source.get("priority") != "explicit"]
    listing.indexes += [source["url"] for source in implicit if "url" in source]
    for source in implicit:
        priority = source.get("priority", "secondary" if source.get("secondary") else "primary")
        if priority in ("default", "primary"):
            listing.default_index = source.get("url")
            break

    main = poetry.get("dependencies", {})
    listing.requires_python = listing.requires_python or python_range(main.get("python"))
    wanted = in_extras(file, poetry) | {entry.name for entry in listing.entries}
    tables = [main, poetry.get("dev-dependencies", {})]
    tables += [
        group.get("dependencies", {})
        for name, group in poetry.get("group", {}).items()
        if canonicalize_name(name) in active_groups(file, poetry)
    ]
    for name, declared in _applicable(file, tables):
        entry = _entry(file, name, declared)
        if "source" in declared:
            source = declared["source"].lower()
            if source not in indexes and source != "pypi":
                raise file.error(f"{name} uses the source {source!r}, which is missing. Add it.")
            entry = replace(entry, index=indexes.get(source))
            if name == "torch" and not entry.index:
                listing.default_index = None
        # Without a version, an entry only tells where a [project] dependency comes from.
        optional = declared.get("optional") or not (entry.url or "version" in declared)
        if not optional or name in wanted:
            listing.entries.append(entry)


def alternatives(declared: Any) -> list[Table]:
    """A dependency is a version, a table, or a list of tables for different platforms."""
    if isinstance(declared, str):
        return [{"version": declared}]
    return declared if isinstance(declared, list) else [declared]


def allows_python(file: PinFile, constraint: str) -> bool:
    return any(SpecifierSet(range_).contains(file.full_python) for range_ in _ranges(constraint))


def python_range(constraint: str | None) -> str | None:
    """Write a constraint as a PEP 440 specifier, unless it has alternatives or allows all."""
    ranges = _ranges(constraint or "*")
    return ranges[0] or None if len(ranges) == 1 else None


def _applicable(file: PinFile, tables: list[Table]) -> Iterator[tuple[str, Table]]:
    for table in tables:
        for name in table:
            for declared in alternatives(table[name]):
                if (
                    name != "python"
                    and file.applies(declared.get("markers"), file.turned_on("extra"))
                    and declared.get("platform", "linux") == "linux"
                    and allows_python(file, declared.get("python", "*"))
                ):
                    yield canonicalize_name(name), declared


def _entry(file: PinFile, name: str, declared: Table) -> Listed:
    entry = Listed(name, extras=tuple(declared.get("extras", ())))
    if url := file.source_url(declared):
        return replace(entry, url=url)
    # PEP 440 has no "or", and Poetry prefers the newest.
    return replace(entry, specifier=max(_ranges(declared.get("version", "*")), key=_lower_bound))


def _lower_bound(range_: str) -> Version:
    bounds = (s.version for s in SpecifierSet(range_) if s.operator not in ("<", "<=", "!="))
    return max((Version(bound.removesuffix(".*")) for bound in bounds), default=Version("0"))


def _ranges(constraint: str) -> list[str]:
    """Each alternative of a Poetry constraint, as a PEP 440 specifier."""
    return [
        ",".join(_clause(op, version) for op, version in _CLAUSE.findall(part) if version != "*")
        for part in re.split(r"\|\|?", constraint)
    ]


def _clause(operator: str, version: str) -> str:
    if operator in ("", "=", "==", "!="):
        return f"{'!=' if operator == '!=' else '=='}{version}"
    version = version.removesuffix(".*")
    if operator not in ("^", "~"):
        return f"{operator}{version}"
    lowest = Version(version)
    release = lowest.release
    last = len(release) - 1
    # ^ holds the first part that is not zero; ~ holds the minor version if one is given.
    held = next((i for i, n in enumerate(release) if n), last) if operator == "^" else min(1, last)
    return f">={lowest.public},<{'.'.join(map(str, [*release[:held], release[held] + 1]))}"
