"""The text of evidence/names.json, from the names that each release has."""

import json
from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby

from packaging.version import Version

from torchrepro.core.usage.names import minor_of

Listing = Mapping[str, Mapping[str, bool]]  # a module's members, and whether each is torch's own


def table_of(listings: Mapping[str, Listing]) -> str:
    """Take listings by release, oldest first. A module that was not listed lacks nothing."""
    minors = [minor_of(Version(release)) for release in listings]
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
    # One module a line, so that a diff shows what a release changed.
    rows = (f"{json.dumps(name)}: {json.dumps(absent[name])}" for name in absent)
    head = f'{{"format": 1, "releases": {json.dumps(list(listings))}, "absent": {{\n'
    return head + ",\n".join(rows) + "\n}}\n"


def _spans(minors: list[str], lacks: list[bool]) -> str:
    """For example: 1.13-2.3 2.16."""
    runs = groupby(zip(minors, lacks, strict=True), key=lambda pair: pair[1])
    lacking = ([minor for minor, _ in run] for is_lacking, run in runs if is_lacking)
    return " ".join("-".join(dict.fromkeys((run[0], run[-1]))) for run in lacking)
