"""What every format is read into, and how that comes down to one torch."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename

from torchrepro.builds.conda.recipe import Recipe
from torchrepro.builds.index.sources import conda_source
from torchrepro.builds.index.wheels import filename_in
from torchrepro.builds.pins.file import Choice, PinFile
from torchrepro.core.errors import NamesNoTorch, suggest
from torchrepro.core.versions import CONDA_FORGE, number_of


@dataclass(frozen=True)
class Pins:
    """The torch that a file asks for, and where the file looks for it."""

    torch: Requirement  # without a marker; may be a range or a URL
    source: str | None  # a URL, a folder of wheels or a conda source; None for the public index
    indexes: tuple[str, ...]  # the others, apart from the public one
    find_links: tuple[str, ...]
    requires_python: str | None


@functools.cache
def is_public(url: str) -> bool:
    """Whether this is the public index, for which the user's mirror stands in."""
    from unearth import PackageFinder  # slow, and `check` of a pinned version never gets here

    return url.rstrip("/") == PackageFinder().sources[0]["url"].rstrip("/")


@dataclass(frozen=True)
class Listed:
    """One package that applies to this Python."""

    name: str  # canonical; empty for a bare URL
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
    """All that a file asks for on one Python."""

    entries: list[Listed] = field(default_factory=list)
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
    conda: Recipe | None = None  # the entries are then its PyPI part
    unisolated: list[str] = field(default_factory=list)  # what pixi builds without isolation


def choose(
    file: PinFile, listing_of: Callable[[PinFile], Listing], choices: list[Choice], *, locked: bool
) -> Listing:
    """List what was chosen. If that has no torch, add the part that has, provided all agree."""
    check_chosen(file, choices)
    files = {None: file} | {part: replace(file, chosen=(*file.chosen, part)) for part in choices}
    listings = {choice: listing_of(file) for choice, file in files.items()}
    found = {
        choice: _torches(listing)
        for choice, listing in listings.items()
        if any(not torch.constraint for torch in _torches(listing))
    }
    # An extra that only narrows the project's own range is no rival to it.
    versions_matter = locked or None not in found
    variants = {
        choice: (
            frozenset((t.specifier if versions_matter else "", t.url, t.index) for t in torches),
            frozenset(conda.torch_specs if (conda := listings[choice].conda) else ()),
        )
        for choice, torches in found.items()
    }
    first = next(iter(found), None)
    rivals = tuple(choice for choice in found if choice and variants[choice] != variants[first])
    if rivals and first:
        names = ", ".join(" ".join(choice) for choice in found if choice)
        export = ", or give the output of `uv export` or `poetry export`"
        raise file.error(
            f"torch differs between {names}. Choose one with --extra NAME or --group NAME"
            f"{'' if listings[first].conda else export}."
        )
    rivals = () if file.chosen else rivals
    return replace(listings[first], chosen=files[first].chosen, rivals=rivals)


def check_chosen(file: PinFile, choices: list[Choice]) -> None:
    for kind, name in file.chosen:
        known = _unique(canonicalize_name(part.name) for part in choices if part.kind == kind)
        if canonicalize_name(name) not in known:
            hint = suggest(name, known) or f" It has: {', '.join(known) or 'none'}."
            raise file.error(f"has no {kind} named {name!r}.{hint}")


def combine(file: PinFile, listing: Listing) -> Pins:
    """Bring the file's pins of torch down to one, or refuse it."""
    if listing.unread_pin:
        raise file.error(listing.unread_pin)
    torches = _torches(listing)
    if not torches:
        raise NamesNoTorch(
            f"{file.path}: names no torch for Python {file.python} on Linux. "
            "Give the file that pins torch, another Python, or a torch version."
        )
    if recipe := listing.conda:
        own = recipe.python
        listing = replace(listing, requires_python=own and f"=={number_of(own)}.*")
        if recipe.torch_specs and torches[0].index == _source_of(recipe):
            with file.refusing_malformed():
                torch = _intersect(file, torches)
            return Pins(torch, torches[0].index, (), (), listing.requires_python)
    sources = _unique(entry.index for entry in torches)
    if len(sources) > 1:
        raise file.error("torch is taken from more than one index. Keep one for Linux.")
    source = sources[0] if sources else listing.default_index
    named = [listing.default_index, *listing.indexes, *(entry.index for entry in listing.entries)]
    others = [place for place in _unique(named) if place != source]
    with file.refusing_malformed():
        return Pins(
            torch=_intersect(file, torches),
            source=None if source and is_public(source) else source,
            indexes=tuple(place for place in others if "://" in place and not is_public(place)),
            find_links=_unique([*listing.find_links, *(p for p in others if "://" not in p)]),
            requires_python=listing.requires_python and str(SpecifierSet(listing.requires_python)),
        )


def _torches(listing: Listing) -> list[Listed]:
    """PyPI's packages are installed after conda's, so another torch among them takes its place."""
    torches = [entry for entry in listing.entries if entry.name == "torch"]
    if not (listing.conda and listing.conda.torch_specs):
        return torches
    exact, source = _unique(s.exact for s in listing.conda.torch_specs), _source_of(listing.conda)
    if not exact:  # only solving can tell
        return [Listed("torch", index=source)]
    if any(
        listing.kind == "lock" or torch.url or not SpecifierSet(torch.specifier).contains(exact[0])
        for torch in torches
    ):
        return torches
    return [Listed("torch", f"=={version}", index=source) for version in exact]


def _source_of(recipe: Recipe) -> str:
    """Before solving, a guess: the channel named with torch, else the first known to have it."""
    named = [spec.channel for spec in recipe.torch_specs if spec.channel]
    named += [channel for channel in recipe.channels if channel in ("pytorch", CONDA_FORGE)]
    return conda_source([*named, *recipe.channels, CONDA_FORGE][0]).name


def _unique(values: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, values)))


def _intersect(file: PinFile, torches: list[Listed]) -> Requirement:
    allowed = SpecifierSet(",".join(entry.specifier for entry in torches))
    urls = _unique(entry.url for entry in torches)
    exact = [s.version for s in allowed if s.operator == "==" and "*" not in s.version]
    extras = tuple(sorted({extra for entry in torches for extra in entry.extras}))
    name = str(Listed("torch", extras=extras))
    if urls:
        wheel = filename_in(urls[0])
        fits = not wheel.endswith(".whl") or allowed.contains(parse_wheel_filename(wheel)[1], True)
        if fits and len(urls) == 1:
            return Requirement(f"{name} @ {urls[0]}")
    elif exact:
        for version in sorted(exact):
            if allowed.contains(version, prereleases=True):
                return Requirement(f"{name}=={version}")
    elif not allowed.is_unsatisfiable():
        return Requirement(f"{name}{allowed}")
    pins = " and ".join(map(str, torches))
    raise file.error(f"conflicting pins for Python {file.python}: {pins}. Keep one of them.")
