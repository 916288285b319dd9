"""The text of evidence/names.json, from the names that each release has."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby

from packaging.version import Version

from torchrepro.core.usage.names import minor_of

# A module's members: whether each is torch's own, or its message if a call can only raise.
Listing = Mapping[str, Mapping[str, bool | str]]
_SAYS_IT_IS_GONE = re.compile(r"removed|no longer|deprecated", re.IGNORECASE)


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
    head = f'{{"format": 1, "releases": {json.dumps(list(listings))}'
    return f'{head}, "absent": {_rows(absent)}, "stubs": {_rows(_stubs(minors, listings))}}}\n'


def _rows(table: Mapping[str, object]) -> str:
    """One to a line, so that a diff shows what a release changed."""
    rows = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in table.items())
    return "{\n" + ",\n".join(rows) + "\n}"


def _stubs(minors: list[str], listings: Mapping[str, Listing]) -> dict[str, tuple[str, str]]:
    each = [
        {
            f"{module}.{name}": message
            for module, members in listing.items()
            for name, message in members.items()
            if isinstance(message, str) and _SAYS_IT_IS_GONE.search(message)
        }
        for listing in listings.values()
    ]
    newest = {name: message for stubs in each for name, message in stubs.items()}
    return {
        name: (_spans(minors, [name in stubs for stubs in each]), _offered(name, newest[name]))
        for name in sorted(newest)
    }


def _offered(stub: str, message: str) -> str:
    """The name that a stub's message offers in its place, if it offers one."""
    last = stub.rpartition(".")[2]
    own = (stub, f"torch.{last}", f"torch.jit.{last}")
    names = [name for name in re.findall(r"torch(?:\.\w+)+", message) if name not in own]
    return min(names, key=lambda name: not name.endswith(f".{last}"), default="")


def _spans(minors: list[str], lacks: list[bool]) -> str:
    """For example: 1.13-2.3 2.16."""
    runs = groupby(zip(minors, lacks, strict=True), key=lambda pair: pair[1])
    lacking = ([minor for minor, _ in run] for is_lacking, run in runs if is_lacking)
    return " ".join("-".join(dict.fromkeys((run[0], run[-1]))) for run in lacking)
