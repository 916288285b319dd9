"""Which of torch's public names each release has. Only those that some release lacks are kept."""

import json
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import groupby
from typing import Literal

from packaging.version import Version
from pydantic import BaseModel

Listing = Mapping[str, Mapping[str, bool]]  # a module's members, and whether each is torch's own


class NameTable(BaseModel):
    format: Literal[1] = 1
    releases: list[str]  # the builds that were listed, one for each minor release
    # By module, and then by the minor releases that lack them: members, with spaces between.
    absent: dict[str, dict[str, str]]

    @cached_property
    def _minors(self) -> list[str]:
        return [_minor(Version(release)) for release in self.releases]

    def covers(self, torch: Version) -> bool:
        return not torch.is_devrelease and _minor(torch) in self._minors

    def missing_part(self, name: str, torch: Version) -> str | None:
        """The shortest beginning of a dotted name that this release lacks and another one has."""
        if not self.covers(torch):
            return None
        here, parts = self._minors.index(_minor(torch)), name.split(".")
        for count in range(1, len(parts)):
            for spans, members in self.absent.get(".".join(parts[:count]), {}).items():
                if f" {parts[count]} " in f" {members} " and here in self._positions(spans):
                    return ".".join(parts[: count + 1])
        return None

    def _positions(self, spans: str) -> set[int]:
        ends = ([self._minors.index(end) for end in span.split("-")] for span in spans.split())
        return {index for span in ends for index in range(span[0], span[-1] + 1)}

    def to_text(self) -> str:
        """One module a line, so that a diff shows what a release changed."""
        rows = (f"{json.dumps(name)}: {json.dumps(self.absent[name])}" for name in self.absent)
        head = f'{{"format": 1, "releases": {json.dumps(self.releases)}, "absent": {{\n'
        return head + ",\n".join(rows) + "\n}}\n"


def table_of(listings: Mapping[str, Listing]) -> NameTable:
    """Take listings by release, oldest first. A module that was not listed lacks nothing."""
    minors = [_minor(Version(release)) for release in listings]
    absent = {}
    for module in sorted({module for listing in listings.values() for module in listing}):
        each = [listing.get(module) for listing in listings.values()]
        own = {name for members in filter(None, each) for name in members if members[name]}
        by_spans = defaultdict(list)
        for name in sorted(own):
            if spans := _spans(minors, [one is not None and name not in one for one in each]):
                by_spans[spans].append(name)
        if by_spans:
            absent[module] = {spans: " ".join(names) for spans, names in by_spans.items()}
    return NameTable(releases=list(listings), absent=absent)


def _spans(minors: list[str], lacks: list[bool]) -> str:
    """For example: 1.13-2.3 2.16."""
    runs = groupby(zip(minors, lacks, strict=True), key=lambda pair: pair[1])
    lacking = ([minor for minor, _ in run] for is_lacking, run in runs if is_lacking)
    return " ".join("-".join(dict.fromkeys((run[0], run[-1]))) for run in lacking)


def _minor(torch: Version) -> str:
    return f"{torch.major}.{torch.minor}"
