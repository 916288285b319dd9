"""A header's ranges of versions, in words."""

from collections.abc import Sequence

from packaging.version import Version

from torchrepro.core.formats.header import Header
from torchrepro.core.versions import Range


def affected_words(header: Header, releases: Sequence[str] = ()) -> str:
    """Such as: affects 2.2.0 to 2.3.1 on Python 3.12 or newer. `releases` supplies the 2.3.1."""
    if header.unconfirmed:
        return "unconfirmed: never yet seen failing"
    ranges = [range_words(entry, releases) for entry in header.affected]
    return f"affects {'; '.join(ranges) or 'no release on record'}"


def range_words(entry: Range, releases: Sequence[str] = ()) -> str:
    return _torch(entry, releases) + entry.python_words


def _torch(entry: Range, releases: Sequence[str]) -> str:
    first, fixed = entry.introduced, entry.fixed
    if entry.version:
        return entry.version
    if not fixed:
        return f"{first} and newer" if first else "every release that has the API"
    inside = [r for r in releases if Version(first or "0") <= Version(r) < Version(fixed)]
    if not inside:
        return f"{first} and newer, before {fixed}" if first else f"releases before {fixed}"
    last = max(inside, key=Version)
    if not first:
        return f"{last} and older"
    return last if Version(first) == Version(last) else f"{first} to {last}"
