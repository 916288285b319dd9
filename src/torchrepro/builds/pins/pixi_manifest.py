"""pixi.toml, and pixi's tables in a pyproject.toml."""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from torchrepro.builds.conda.activation import Activation
from torchrepro.builds.conda.packages import SUBDIR
from torchrepro.builds.conda.recipe import Recipe
from torchrepro.builds.conda.specs import Spec
from torchrepro.builds.pins import pyproject
from torchrepro.builds.pins.file import Choice, PinFile, Table
from torchrepro.builds.pins.listing import Listed, Listing, check_chosen, choose

_TARGETS = ("unix", "linux", SUBDIR)  # each beats those before it
_DEPENDENCIES = ("dependencies", "host-dependencies", "build-dependencies")


def tables_in(document: Table) -> Table | None:
    """Give pixi's tables, if the document is a workspace of pixi's."""
    own = document.get("tool", {}).get("pixi", document)
    workspace = own.get("workspace") or own.get("project") or {}
    return own if "channels" in workspace else None


def parse(file: PinFile) -> Listing:
    tables = tables_in(file.toml) or {}
    names = ["default", *tables.get("environments", {})]
    usable = [name for name in names if _is_for_this_machine(tables, name)]
    return choose_environment(file, usable, _listing, locked=False)


def choose_environment(
    file: PinFile,
    names: Collection[str],
    listing_of: Callable[[PinFile, str], Listing],
    *,
    locked: bool,
) -> Listing:
    """--group and --extra each name one of the environments that are for this machine."""
    by_name = {str(canonicalize_name(name)): name for name in names}
    if not by_name:
        raise file.error(f"has no environment for {SUBDIR}. Add that to its platforms.")
    check_chosen(file, [Choice(kind, n) for kind in ("extra", "group") for n in by_name])
    if len({*file.turned_on("extra"), *file.turned_on("group")}) > 1:
        raise file.error("pixi installs one environment at a time. Name one with --group.")

    def of_chosen(file: PinFile) -> Listing:
        name = canonicalize_name(file.chosen[0].name) if file.chosen else "default"
        return listing_of(file, by_name.get(name) or next(iter(names)))

    if file.chosen:
        return replace(of_chosen(file), chosen=file.chosen)
    return choose(file, of_chosen, [Choice("group", name) for name in by_name], locked=locked)


def beside(lock: PinFile) -> PinFile | None:
    """Find the manifest of a lock."""
    for name in ("pixi.toml", "pyproject.toml"):
        if tables_in(lock.optional_toml(Path(name)) or {}):
            return lock.sibling(name)
    return None


def activation_of_prefix(prefix: Path) -> Activation:
    """What `pixi run` adds, for an environment that lies in a workspace's .pixi/envs."""
    if prefix.parts[-3:-1] != (".pixi", "envs"):
        return Activation()
    lock = PinFile(prefix.parents[2] / "pixi.lock", "3.12")  # no marker is read
    with lock.refusing_malformed():
        return activation_of(beside(lock), prefix.name)


def activation_of(manifest: PinFile | None, environment: str) -> Activation:
    if manifest is None:
        return Activation()
    tables = tables_in(manifest.toml) or {}
    project = manifest.toml.get("project", {}) | _workspace(tables)
    variables = {
        "PIXI_PROJECT_ROOT": manifest.location("."),
        "PIXI_PROJECT_NAME": project.get("name") or os.path.basename(manifest.location(".")),
        "PIXI_ENVIRONMENT_NAME": environment,
    }
    scripts: list[str] = []
    last: dict[str, str] = {}
    for feature in reversed(_features(tables, environment).values()):
        own = [part.get("activation", {}) for part in _with_targets(feature)]
        scripts[:0] = next((one["scripts"] for one in reversed(own) if "scripts" in one), [])
        last |= {name: str(value) for one in own for name, value in one.get("env", {}).items()}
    found = (path for path in map(manifest.location, scripts) if os.path.isfile(path))
    return Activation(tuple(variables.items()), tuple(found), tuple(last.items()))


def unisolated(manifest: PinFile | None, environment: str) -> list[str]:
    """Name the packages that are built without isolation. `:all:` stands for all."""
    tables = (manifest and tables_in(manifest.toml)) or {}
    named = (options.get("no-build-isolation") for options in _pypi_options(tables, environment))
    return [name for names in named for name in ([":all:"] if names is True else names or [])]


def _workspace(tables: Table) -> Table:
    return dict(tables.get("workspace") or tables.get("project") or {})


def _features(tables: Table, environment: str) -> dict[str, Table]:
    """In the order of their priority. One may be only a group of the pyproject.toml."""
    declared = tables.get("environments", {}).get(environment, [])
    declared = declared if isinstance(declared, dict) else {"features": declared}
    features = {n: tables.get("feature", {}).get(n, {}) for n in declared.get("features", [])}
    default = {} if declared.get("no-default-feature") else {"default": tables}
    return {"": declared} | features | default  # an environment can hold dependencies itself


def _with_targets(feature: Table) -> list[Table]:
    targets = feature.get("target", {})
    return [feature, *(targets[name] for name in _TARGETS if name in targets)]


def _entries_of(feature: Table, *keys: str) -> Table:
    parts = [part.get(key, {}) for key in keys for part in _with_targets(feature)]
    return {name: entry for part in parts for name, entry in part.items()}


def _is_for_this_machine(tables: Table, environment: str) -> bool:
    def subdir(platform: Any) -> str:
        return platform.get("platform") or platform["name"] if isinstance(platform, dict) else ""

    declared = _workspace(tables).get("platforms", [SUBDIR])
    named = {p["name"] for p in declared if subdir(p) == SUBDIR and "name" in p}
    limits = [f["platforms"] for f in _features(tables, environment).values() if "platforms" in f]
    return all(
        any(subdir(p) == SUBDIR or str(p).startswith(SUBDIR) or str(p) in named for p in platforms)
        for platforms in limits or [declared]
    )


def _pypi_options(tables: Table, environment: str) -> list[Table]:
    parts = [*_features(tables, environment).values(), _workspace(tables)]
    return [part.get("pypi-options", {}) for part in parts]


def _listing(file: PinFile, environment: str) -> Listing:
    tables = tables_in(file.toml) or {}
    listing = Listing(conda=_recipe(file, tables, environment))
    features = _features(tables, environment)
    if tables is not file.toml:
        listing.entries += pyproject.entries_of_parts(file, features)
    for feature in features.values():
        entries = _entries_of(feature, "pypi-dependencies").items()
        listing.entries += (_pypi_entry(file, name, entry) for name, entry in entries)
    for options in _pypi_options(tables, environment):
        listing.default_index = listing.default_index or options.get("index-url")
        listing.indexes += options.get("extra-index-urls", [])
        links = (link.get("url") or link["path"] for link in options.get("find-links", []))
        listing.find_links += map(file.location, links)
        for name, entry in options.get("dependency-overrides", {}).items():
            override = _pypi_entry(file, name, entry)
            listing.entries = [override if e.name == override.name else e for e in listing.entries]
            listing.entries.append(replace(override, constraint=True))
    listing.unisolated = unisolated(file, environment)
    return listing


def _recipe(file: PinFile, tables: Table, environment: str) -> Recipe:
    workspace, features = _workspace(tables), _features(tables, environment).values()
    specs = [
        _spec(file, workspace, name, entry)
        for feature in features
        for name, entry in _entries_of(feature, *_DEPENDENCIES, "dev").items()
    ]
    names = {spec.name for spec in specs}
    limits = (item for f in features for item in _entries_of(f, "constraints").items())
    specs += [_spec(file, workspace, name, entry) for name, entry in limits if name in names]
    if tables is not file.toml and "python" not in names:
        specs.append(Spec.parse(f"python {file.toml['project'].get('requires-python', '*')}"))
    named = [channel for part in (*features, workspace) for channel in part.get("channels", [])]
    channels = [one if isinstance(one, dict) else {"channel": one} for one in named]
    channels.sort(key=lambda one: -one.get("priority", 0))
    drivers = (feature.get("system-requirements", {}).get("cuda") for feature in features)
    priorities = (part.get("channel-priority") for part in (*features, workspace))
    return Recipe(
        channels=tuple(dict.fromkeys(file.channel(one["channel"]) for one in channels)),
        specs=tuple(dict.fromkeys(specs)),
        activation=activation_of(file, environment),
        is_pixi=True,
        is_strict=next(filter(None, priorities), "strict") == "strict",
        cuda=next(map(str, filter(None, drivers)), None),
    )


def _spec(file: PinFile, workspace: Table, name: str, entry: Any) -> Spec:
    if isinstance(entry, dict) and entry.get("workspace"):
        entry = workspace["dependencies"][name]
    if not isinstance(entry, dict):
        return Spec.parse(name + " " + entry)
    if entry.keys() & {"path", "git", "url"}:
        raise file.error(f"{name} comes from a path or an address. Give the pixi.lock.")
    spec = Spec.parse(name + " " + entry.get("version", "*"))
    channel = entry.get("channel") and file.channel(entry["channel"])
    return replace(spec, build=entry.get("build", "*"), channel=channel)


def _pypi_entry(file: PinFile, name: str, entry: Any) -> Listed:
    table = entry if isinstance(entry, dict) else {"version": entry}
    version = table.get("version", "*")
    return Listed(
        canonicalize_name(name),
        "" if version == "*" else str(SpecifierSet(version)),
        file.source_url(table),
        tuple(sorted(table.get("extras", []))),
        table.get("index"),
    )
