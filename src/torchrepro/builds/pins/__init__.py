"""Read which torch a requirements, project or lock file asks for, without the network."""

from collections.abc import Callable

from torchrepro.builds.pins import foreign, poetry_lock, pylock, pyproject, requirements, uv_lock
from torchrepro.builds.pins.file import PinFile
from torchrepro.builds.pins.listing import Listing

# A line for each format: how its content tells it, and what reads it. The first that fits is taken.
# The name says little, since a baseline is often saved under another.
_FORMATS: list[tuple[Callable[[PinFile], object], Callable[[PinFile], Listing]]] = [
    (lambda file: not file.is_toml, requirements.parse),
    (lambda file: "lock-version" in file.toml, pylock.parse),
    (lambda file: "content-hash" in file.toml.get("metadata", {}), poetry_lock.parse),
    (lambda file: file.toml.keys() >= {"version", "package"}, uv_lock.parse),
    (lambda file: file.toml.keys() & pyproject.TABLES, pyproject.parse),
]


def read_listing(file: PinFile) -> Listing:
    """Read all that the file asks for on its Python, whether or not torch is named in it."""
    with file.refusing_malformed():
        foreign.refuse(file)
        for fits, parse in _FORMATS:
            if fits(file):
                return parse(file)
    raise file.error(
        "not a pyproject.toml, uv.lock, poetry.lock or pylock.toml. "
        "Export it as a requirements file."
    )
