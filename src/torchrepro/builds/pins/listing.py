"""What every format is read into, and how that becomes one torch and the rest."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, Self
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from torchrepro.builds.pins.file import Choice, PinFile
from torchrepro.core.errors import NamesNoTorch, suggest


@dataclass(frozen=True)
class Pins:
    torch: Requirement  # without a marker; may be a range or a URL
    torch_index: str | None  # a URL or a folder of wheels, as the file has it
    other_indexes: tuple[str, ...]
    find_links: tuple[str, ...]
    requirements: tuple[str, ...]  # what a user's own script needs, apart from torch
    constraints: tuple[str, ...]  # the versions allowed for whatever torch brings in
    torch_dependencies: frozenset[str] | None  # transitive; None if the file has no graph
    requires_python: str | None

    @property
    def source(self) -> str | None:
        """None for the public index, which the user's mirror stands in for."""
        return None if self.torch_index and is_public(self.torch_index) else self.torch_index

    @property
    def indexes(self) -> tuple[str, ...]:
        return tuple(url for url in self.other_indexes if not is_public(url))


@functools.cache
def is_public(url: str) -> bool:
    from unearth import PackageFinder  # slow, and `check` of a pinned version never gets here

    return url.rstrip("/") == PackageFinder().sources[0]["url"].rstrip("/")


@dataclass(frozen=True)
class Entry:
    """One package that applies to this Python."""

    name: str  # canonical; empty for a bare path or URL
    specifier: str = ""
    url: str | None = None
    extras: tuple[str, ...] = ()
    index: str | None = None
    constraint: bool = False  # limits the package without asking for it
    hashes: tuple[str, ...] = ()

    @classmethod
    def of(cls, requirement: Requirement) -> Self:
        extras = tuple(sorted(requirement.extras))
        name = canonicalize_name(requirement.name)
        return cls(name, str(requirement.specifier), requirement.url, extras)

    def __str__(self) -> str:
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        if not self.name:
            return f"{self.url}{extras}"
        return f"{self.name}{extras}" + (f" @ {self.url}" if self.url else self.specifier)


@dataclass
class Listing:
    entries: list[Entry] = field(default_factory=list)
    default_index: str | None = None
    indexes: list[str] = field(default_factory=list)
    find_links: list[str] = field(default_factory=list)
    torch_dependencies: frozenset[str] | None = None
    requires_python: str | None = None
    kind: Literal["requirements", "lock", "uv.lock", "pyproject"] = "requirements"
    package: str | None = None  # the folder of the project itself, if its tool installs it
    options: list[str] = field(default_factory=list)  # those of pip's that uv takes as flags
    no_index: bool = False
    chosen: tuple[Choice, ...] = ()
    rivals: tuple[Choice, ...] = ()  # optional parts that were not chosen and have another torch
    unread_pin: str | None = None  # the refusal, if torch is also pinned where we do not read


def choose(
    file: PinFile,
    listing_with: Callable[[Choice | None], Listing],
    choices: Iterable[Choice],
    *,
    locked: bool,
) -> Listing:
    """What was chosen, or else with the optional part that has torch, if all agree on the torch."""
    choices = list(choices)
    _check_chosen(file, choices)
    listings = {choice: listing_with(choice) for choice in [None, *choices]}
    found = {
        choice: _torches(listing)
        for choice, listing in listings.items()
        if any(not torch.constraint for torch in _torches(listing))
    }
    # An extra that only narrows the project's own range is no rival to it.
    versions_matter = locked or None not in found
    variants = {
        choice: frozenset((t.specifier if versions_matter else "", t.url, t.index) for t in torches)
        for choice, torches in found.items()
    }
    first = next(iter(found), None)
    rivals = tuple(choice for choice in found if choice and variants[choice] != variants[first])
    if rivals and (first or file.chosen is None):
        names = ", ".join(" ".join(choice) if choice else "the default" for choice in found)
        raise file.error(
            f"torch differs between {names}. Choose one with --extra NAME or --group NAME,"
            " or give the output of `uv export` or `poetry export`."
        )
    chosen = tuple(filter(None, [*(file.chosen or ()), first]))
    return replace(listings[first], chosen=chosen, rivals=() if file.chosen else rivals)


def _check_chosen(file: PinFile, choices: list[Choice]) -> None:
    for kind, name in file.chosen or ():
        known = [canonicalize_name(choice.name) for choice in choices if choice.kind == kind]
        if canonicalize_name(name) not in known:
            hint = suggest(name, known) or f" It has: {', '.join(known) or 'none'}."
            raise file.error(f"has no {kind} named {name!r}.{hint}")


def combine(file: PinFile, listing: Listing) -> Pins:
    if listing.unread_pin:
        raise file.error(listing.unread_pin)
    torches = _torches(listing)
    if not torches:
        raise NamesNoTorch(
            f"{file.path}: names no torch for Python {file.python} on Linux. "
            "Give the file that pins torch, another Python, or a torch version."
        )
    torch = _intersect(file, torches)
    sources = _unique(entry.index for entry in torches)
    if len(sources) > 1:
        raise file.error("torch is taken from more than one index. Keep one for Linux.")
    source = sources[0] if sources else listing.default_index
    others = [entry for entry in listing.entries if entry.name != "torch"]
    places = [
        place
        for place in _unique([listing.default_index, *listing.indexes, *(e.index for e in others)])
        if place != source
    ]
    return Pins(
        torch=torch,
        torch_index=source,
        other_indexes=tuple(place for place in places if "://" in place),
        find_links=_unique([*listing.find_links, *(p for p in places if "://" not in p)]),
        requirements=_unique(str(entry) for entry in others if not entry.constraint),
        constraints=_unique(_as_constraint(entry) for entry in others if entry.name),
        torch_dependencies=listing.torch_dependencies,
        requires_python=listing.requires_python and str(SpecifierSet(listing.requires_python)),
    )


def _torches(listing: Listing) -> list[Entry]:
    return [entry for entry in listing.entries if entry.name == "torch"]


def _unique(values: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, values)))


def _as_constraint(entry: Entry) -> str | None:
    if entry.url:
        return f"{entry.name} @ {entry.url}" if entry.constraint else None
    return f"{entry.name}{SpecifierSet(entry.specifier)}" if entry.specifier else None


def _intersect(file: PinFile, torches: list[Entry]) -> Requirement:
    allowed = SpecifierSet(",".join(entry.specifier for entry in torches))
    urls = _unique(entry.url for entry in torches)
    exact = [s.version for s in allowed if s.operator == "==" and "*" not in s.version]
    extras = tuple(sorted({extra for entry in torches for extra in entry.extras}))
    name = str(Entry("torch", extras=extras))
    if urls:
        wheel = unquote(urlsplit(urls[0]).path).rpartition("/")[2]
        fits = not wheel.endswith(".whl") or allowed.contains(parse_wheel_filename(wheel)[1], True)
        if fits and len(urls) == 1:
            return Requirement(f"{name} @ {urls[0]}")
    elif exact:
        for version in sorted(exact):
            if allowed.contains(version, prereleases=True):
                return Requirement(f"{name}=={version}")
    elif _has_room(allowed):
        return Requirement(f"{name}{allowed}")
    pins = " and ".join(map(str, torches))
    raise file.error(f"conflicting pins for Python {file.python}: {pins}. Keep one of them.")


def _has_room(allowed: SpecifierSet) -> bool:
    """A range that allows anything allows one of its bounds, or a version just above one."""
    bounds = [Version(specifier.version.removesuffix(".*")) for specifier in allowed]
    if any(bound.is_prerelease for bound in bounds):
        return True  # left to the index, which knows the nightlies
    candidates = ["0", *map(str, bounds), *(f"{bound.base_version}.0.0.1" for bound in bounds)]
    return any(allowed.contains(candidate) for candidate in candidates)
