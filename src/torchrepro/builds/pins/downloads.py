"""The files that a lock lists for one package, and which of them gets installed."""

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from torchrepro.builds.index.wheels import Wheel


class Download(NamedTuple):
    """A wheel or a source archive."""

    place: str  # a URL, a path or a bare name
    digest: str | None  # such as "sha256:..."

    @property
    def filename(self) -> str:
        """The last part of its place."""
        return unquote(urlsplit(self.place).path).rpartition("/")[2]


def installed_one(downloads: Sequence[Download], package: str, python: str) -> Download:
    """Pick the wheel that suits this Python best, else the source, else one that uv will refuse."""

    def order(download: Download) -> tuple[int, int]:
        wheel = Wheel(download.filename)
        if not wheel.filename.endswith(".whl"):
            return 1, 0
        if not wheel.is_of(package):
            return 3, 0
        rank = wheel.rank(python)
        return (2, 0) if rank is None else (0, rank)

    return min(downloads, key=order)


def hashes_to_check(downloads: Sequence[Download], package: str, python: str) -> tuple[str, ...]:
    """Give no hash if the file to install has none, since the others' would refuse it."""
    digests = tuple(download.digest for download in downloads if download.digest)
    if len(digests) == len(downloads) or installed_one(downloads, package, python).digest:
        return digests
    return ()
