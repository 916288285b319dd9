"""The files that a uv.lock or a pylock.toml lists for a package, and which one gets installed."""

from packaging.utils import canonicalize_name

from torchrepro.builds.index.wheels import Wheel, filename_in
from torchrepro.builds.pins.file import Table

_HASHES = ("sha256", "sha512", "sha384", "blake2b", "md5")


def downloads_of(package: Table) -> dict[str, str | None]:
    """Map the URL or path of each wheel and source archive to its hash, such as `sha256:...`."""
    files = [*package.get("wheels", []), *filter(None, map(package.get, ("sdist", "archive")))]
    return {file.get("path") or file["url"]: _hash_of(file) for file in files}


def _hash_of(file: Table) -> str | None:
    hashes = file.get("hashes", {})
    return next((f"{kind}:{hashes[kind]}" for kind in _HASHES if kind in hashes), file.get("hash"))


def installed_one(package: Table, python: str) -> str:
    """Pick the wheel that suits this Python best, else the source, else one that uv will refuse."""

    def order(place: str) -> tuple[int, int]:
        wheel = Wheel(filename_in(place))
        if not wheel.filename.endswith(".whl"):
            return 1, 0
        if not wheel.is_of(canonicalize_name(package["name"])):
            return 3, 0
        rank = wheel.rank(python)
        return (2, 0) if rank is None else (0, rank)

    return min(downloads_of(package), key=order)


def hashes_to_check(package: Table, python: str) -> tuple[str, ...]:
    """Give no hash if the file to install has none, since the others' would refuse it."""
    hashes = downloads_of(package)
    can_check = all(hashes.values()) or hashes[installed_one(package, python)]
    return tuple(filter(None, hashes.values())) if can_check else ()
