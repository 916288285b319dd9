"""Read which torch a requirements, project or lock file asks for, without the network."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from torchrepro.builds.pins import foreign, poetry_lock, pylock, pyproject, requirements, uv_lock
from torchrepro.builds.pins.file import Choice, PinFile, read_bytes
from torchrepro.builds.pins.listing import Listing, Pins, combine
from torchrepro.core.validation import parse_toml

__all__ = ["Pins", "read_listing", "read_pins", "refusing_malformed"]

_TABLE_HEADER = re.compile(r"^\[+[\w.-]+\]+\s*$", re.MULTILINE)


def read_pins(
    path: Path,
    python: str,
    read: Callable[[Path], bytes] = read_bytes,
    chosen: tuple[Choice, ...] | None = None,
) -> Pins:
    """What the file pins for this CPython ("3.12" or "3.12.1") on Linux.

    Every file, includes too, is read through `read`, which may serve a git revision.
    """
    file = PinFile(path, python, read, chosen)
    with refusing_malformed(file):
        return combine(file, _parse(file))


def read_listing(file: PinFile) -> Listing:
    """All that the file asks for, whether or not torch is named in it."""
    with refusing_malformed(file):
        return _parse(file)


@contextmanager
def refusing_malformed(file: PinFile) -> Iterator[None]:
    """Turn what goes wrong in reading the file into a refusal that names it."""
    # These formats nest deeply, and a schema for each would take longer than the reading.
    try:
        yield
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        cause = f"no {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise file.error(f"an entry is malformed ({cause}). Correct or regenerate it.") from None


def _parse(file: PinFile) -> Listing:
    """Tell the format by content, since a baseline is often saved under another name."""
    text = file.text()
    foreign.refuse(file, text)
    if file.path.suffix != ".toml" and not _TABLE_HEADER.search(text):
        return requirements.parse(file, text)
    document = parse_toml(text, str(file.path))
    if "lock-version" in document:
        return pylock.parse(file, document)
    if "content-hash" in document.get("metadata", {}):
        return poetry_lock.parse(file, document)
    if "version" in document and "package" in document:
        return uv_lock.parse(file, document)
    if document.keys() & {"project", "tool", "dependency-groups", "build-system"}:
        return pyproject.parse(file, document)
    raise file.error(
        "not a pyproject.toml, uv.lock, poetry.lock or pylock.toml. "
        "Export it as a requirements file."
    )
