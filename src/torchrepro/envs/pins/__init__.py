"""Read which torch a requirements, project or lock file asks for, without the network."""

import re
import tomllib
from collections.abc import Callable
from pathlib import Path

from torchrepro.envs.pins import poetry_lock, pylock, pyproject, requirements, uv_lock
from torchrepro.envs.pins.file import PinFile
from torchrepro.envs.pins.listing import Listing, Pins, combine

__all__ = ["Pins", "read_pins"]

_TABLE_HEADER = re.compile(r"^\[+[\w.-]+\]+\s*$", re.MULTILINE)


def read_pins(path: Path, python: str, read: Callable[[Path], bytes] = Path.read_bytes) -> Pins:
    """What the file pins for this CPython ("3.12" or "3.12.1") on Linux.

    Every file, includes too, is read through `read`, which may serve a git revision.
    """
    file = PinFile(path, python, read)
    text = file.text()
    try:
        return combine(file, _parse(file, text))
    except tomllib.TOMLDecodeError as error:
        raise file.error(f"not valid TOML: {error}. Correct or regenerate it.") from None
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        # These formats nest deeply, and a schema for each would take longer than the reading.
        cause = f"no {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise file.error(f"an entry is malformed ({cause}). Correct or regenerate it.") from None


def _parse(file: PinFile, text: str) -> Listing:
    """Tell the format by content, since a baseline is often saved under another name."""
    if file.path.suffix != ".toml" and not _TABLE_HEADER.search(text):
        return requirements.parse(file, text)
    document = tomllib.loads(text)
    if "lock-version" in document:
        return pylock.parse(file, document)
    if "content-hash" in document.get("metadata", {}):
        return poetry_lock.parse(file, document)
    if "version" in document and "package" in document:
        return uv_lock.parse(file, document)
    if document.keys() & {"project", "tool", "dependency-groups"}:
        return pyproject.parse(file, document)
    raise file.error(
        "not a pyproject.toml, uv.lock, poetry.lock or pylock.toml. "
        "Export it as a requirements file."
    )
