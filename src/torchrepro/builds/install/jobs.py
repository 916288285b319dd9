"""From a pin file to what uv is asked to resolve."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torchrepro.builds.index.sources import DEFAULT, Source, source_at
from torchrepro.builds.install.compiler import FIRST_INDEX, PIPS_RULES, Job
from torchrepro.builds.pins import pyproject
from torchrepro.builds.pins.file import PinFile
from torchrepro.builds.pins.listing import Listed, Listing, is_public
from torchrepro.builds.pins.pinned import Locked, Pinned


def job_for(file: PinFile, listing: Listing, root: str, known: Sequence[Source]) -> Job:
    """`root` is the shadow in which local files are read, and `known` the project's indexes."""
    if listing.kind == "pyproject":
        groups = [] if file.path.name == "setup.py" else pyproject.default_groups(file.toml)
        parts = [*listing.chosen, *(("group", group) for group in groups)]
        return Job(
            options=[f"--{kind}={name}" for kind, name in parts],
            project=Path(root + file.location(".")),
            known=[*known, *(source_at(link, is_page=True) for link in listing.find_links)],
        )
    return flat_job(listing, root)


def flat_job(listing: Listing, root: str = "") -> Job:
    """A list of requirements, resolved by pip's rules."""
    links = [source_at(link, is_page=True) for link in listing.find_links]
    indexes = [*map(index_at, listing.indexes), *links]
    default = links[0] if listing.no_index and links else index_at(listing.default_index)
    if DEFAULT in indexes:  # it can be searched only as the default
        indexes, default = [default, *indexes], DEFAULT
    wanted = [entry for entry in listing.entries if not entry.constraint]
    limits = [entry for entry in listing.entries if entry.constraint and entry.name]
    is_pixi = listing.conda and listing.conda.is_pixi
    return Job(
        requirements=[_line(entry, root) for entry in wanted],
        constraints=[str(replace(entry, extras=())) for entry in limits],
        indexes=[index for index in indexes if index != default],
        default=default,
        only_from={entry.name: index_at(entry.index) for entry in wanted if entry.index},
        options=[FIRST_INDEX if is_pixi else PIPS_RULES, *listing.options],
    )


def job_within(locked: Locked, wanted: list[str], held: list[Pinned]) -> Job:
    """Requirements on a lock's indexes. What is `held` keeps its version; the rest may move."""
    return Job(
        wanted,
        [package.requirement for package in held],
        preferred=locked.packages,
        indexes=[package.source for package in locked.packages],
        options=[PIPS_RULES],
    )


def _line(entry: Listed, root: str) -> str:
    """A local project is read in the shadow, where it has the revision's pins."""
    if entry.url and entry.url.startswith("file:"):
        entry = replace(entry, url=entry.url.replace("file://", f"file://{root}", 1))
    return str(entry)


def index_at(place: str | None) -> Source:
    """The user's mirror stands in for the public index."""
    return DEFAULT if place is None or is_public(place) else source_at(place)
