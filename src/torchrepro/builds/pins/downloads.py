"""The files that a lock lists for a package, and which one gets installed."""

import re
from urllib.parse import parse_qs, urlsplit

from packaging.utils import canonicalize_name

from torchrepro.builds.index.wheels import Wheel, filename_in
from torchrepro.builds.pins.file import PinFile, Table
from torchrepro.builds.pins.listing import Listed

# How the public index and its mirrors lay out their files.
PUBLIC_FILE = re.compile(r"://.*/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/[^/]+$")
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


def locked_file(
    file: PinFile, name: str, version: str | None, place: str, sha256: str | None
) -> Listed:
    """For pixi and conda-lock, which list only the one file, folder or commit to install."""
    name, parts = canonicalize_name(name), urlsplit(place := place.removeprefix("direct+"))
    if place.startswith("git+"):
        if not re.fullmatch(r"[0-9a-f]{40}", parts.fragment):
            return Listed(name, url=place)
        # pixi has the branch in the query or after an @, and the commit last.
        path, query = parts.path.partition("@")[0], parse_qs(parts.query)
        repository = f"{parts.scheme}://{parts.netloc}{path}"
        subdirectory = next(iter(query.get("subdirectory", [])), None)
        return Listed(name, url=file.git_url(repository, parts.fragment, subdirectory))
    is_archive = parts.path.endswith((".whl", ".tar.gz", ".zip"))
    hashes = (f"sha256:{sha256}",) if sha256 and is_archive else ()
    place = re.sub(r"#sha256=\w+$", "", place)
    if version and PUBLIC_FILE.search(place):
        return Listed(name, f"=={version}", hashes=hashes)
    return Listed(name, url=file.url(place), hashes=hashes)
