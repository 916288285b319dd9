"""What `uv sync` would install from a uv.lock, asked of uv itself. It needs no network."""

import dataclasses
import json
import tempfile
from pathlib import Path

from torchrepro.builds.install.uv import Uv
from torchrepro.builds.pins import pyproject, read_listing
from torchrepro.builds.pins.downloads import Download, hashes_to_check
from torchrepro.builds.pins.file import PinFile, Table
from torchrepro.builds.pins.listing import Entry, Listing


def export(uv: Uv, file: PinFile, listing: Listing) -> Listing:
    """`listing` is our own reading of the lock, which has chosen its optional parts."""
    lock = file.toml()
    root = next((p for p in lock["package"] if "." in p["source"].values()), None)
    if root is None and "members" not in lock.get("manifest", {}):  # the lock of a script
        return dataclasses.replace(listing, kind="lock")
    flags = [f"--group={group}" for group in _default_groups(file, lock, root)]
    for kind, name in listing.chosen:
        flags += [] if kind == "member" else [f"--{kind}={name}"]
    if root is None or any(kind == "member" for kind, _ in listing.chosen):
        flags.append("--all-packages")
    # The real pyproject.toml may be of another revision, and uv wants no more of it than this.
    stub = f"[project]\nname = {json.dumps(root['name'])}\nversion = '0'\n" if root else ""
    with tempfile.TemporaryDirectory(prefix="torchrepro-") as folder:
        Path(folder, "uv.lock").write_text(file.text(), encoding="utf-8")
        Path(folder, "pyproject.toml").write_text(f"{stub}[tool.uv.workspace]\nmembers = []\n")
        # Not as a pylock.toml: for that, uv downloads every wheel that has no hash in the lock.
        text = uv.run("export", "--directory", folder, "--frozen", "--no-default-groups", *flags)
    entries = read_listing(PinFile(file.path, file.python, lambda _: text.encode())).entries
    packages = {
        (package["name"], f"=={package.get('version')}", file.location(registry)): package
        for package in lock["package"]
        if (registry := package["source"].get("registry"))
    }
    indexes = {(name, specifier): index for name, specifier, index in packages}
    # One version can be locked from two indexes, for two platforms.
    indexes |= {(e.name, e.specifier): e.index for e in listing.entries if e.index}
    placed = [_placed(entry, indexes.get((entry.name, entry.specifier))) for entry in entries]
    for position, entry in enumerate(placed):
        if entry.index:
            downloads = _downloads(packages[entry.name, entry.specifier, entry.index])
            hashes = hashes_to_check(downloads, entry.name, file.python)
            placed[position] = dataclasses.replace(entry, hashes=hashes)
    return dataclasses.replace(listing, kind="lock", entries=placed)


def _placed(entry: Entry, index: str | None) -> Entry:
    url = Path(entry.url).as_uri() if entry.url and entry.url.startswith("/") else entry.url
    return dataclasses.replace(entry, index=index, url=url)


def _downloads(package: Table) -> list[Download]:
    files = [*package.get("wheels", []), *filter(None, [package.get("sdist")])]
    return [Download(file.get("url") or file.get("path", ""), file.get("hash")) for file in files]


def _default_groups(file: PinFile, lock: Table, root: Table | None) -> list[str]:
    manifest = lock.get("manifest", {})
    locked = root.get("dev-dependencies", {}) if root else manifest.get("dependency-groups", {})
    return pyproject.default_groups(file.project_beside(), list(locked))
