"""From a pin file that is no lock to what uv is asked to resolve."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from torchrepro.builds.index.sources import DEFAULT, Source, source_at
from torchrepro.builds.install.compiler import PIPS_RULES, Job
from torchrepro.builds.pins import pyproject
from torchrepro.builds.pins.file import PinFile
from torchrepro.builds.pins.listing import Entry, Listing, is_public


def job_for(file: PinFile, listing: Listing, root: str, known: Sequence[Source]) -> Job:
    """`root` is the shadow in which local files are read, and `known` the project's indexes."""
    if listing.kind == "pyproject":
        groups = [] if file.path.name == "setup.py" else pyproject.default_groups(file.toml())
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
    return Job(
        requirements=[_line(entry, root) for entry in wanted],
        constraints=[
            str(dataclasses.replace(entry, extras=()))
            for entry in listing.entries
            if entry.constraint and entry.name
        ],
        indexes=[index for index in indexes if index != default],
        default=default,
        only_from={entry.name: index_at(entry.index) for entry in wanted if entry.index},
        options=[PIPS_RULES, *listing.options],
    )


def _line(entry: Entry, root: str) -> str:
    """A local project is read in the shadow, where it has the revision's pins."""
    url = entry.url or ""
    url = Path(url).as_uri() if url.startswith("/") else url
    if not url.startswith("file:"):
        return str(entry)
    return str(dataclasses.replace(entry, url=url.replace("file://", f"file://{root}", 1)))


def index_at(place: str | None) -> Source:
    """The user's mirror stands in for the public index."""
    return DEFAULT if place is None or is_public(place) else source_at(place)
