"""What `uv sync` would install from a uv.lock, asked of uv itself. It needs no network."""

import tempfile
from dataclasses import replace
from pathlib import Path

import tomli_w

from torchrepro.builds.install.uv import Uv
from torchrepro.builds.pins import pyproject, read_listing, uv_lock
from torchrepro.builds.pins.downloads import hashes_to_check
from torchrepro.builds.pins.file import PinFile
from torchrepro.builds.pins.listing import Listing


def export(uv: Uv, file: PinFile, listing: Listing) -> Listing:
    """`listing` is our own reading of the lock, which has chosen its optional parts."""
    lock, manifest = file.toml, file.toml.get("manifest", {})
    root = next((p for p in lock["package"] if "." in p["source"].values()), None)
    if root is None and "members" not in manifest:  # the lock of a script
        return replace(listing, kind="lock")
    groups = root.get("dev-dependencies", {}) if root else manifest.get("dependency-groups", {})
    flags = [f"--group={name}" for name in pyproject.default_groups(file.project_beside(), groups)]
    flags += [f"--{kind}={name}" for kind, name in listing.chosen if kind != "member"]
    if root is None or any(kind == "member" for kind, _ in listing.chosen):
        flags.append("--all-packages")
    # The real pyproject.toml may be of another revision, and uv wants no more of it than this.
    stub = tomli_w.dumps({"project": {"name": root["name"], "version": "0"}}) if root else ""
    with tempfile.TemporaryDirectory(prefix="torchrepro-") as folder:
        Path(folder, "uv.lock").write_text(file.text, encoding="utf-8")
        Path(folder, "pyproject.toml").write_text(f"{stub}[tool.uv.workspace]\nmembers = []\n")
        # Not as a pylock.toml: for that, uv downloads every wheel that has no hash in the lock.
        text = uv.run("export", "--directory", folder, "--frozen", "--no-default-groups", *flags)
    entries = read_listing(PinFile(file.path, file.python, lambda _: text.encode())).entries
    # The export names no indexes. Where a version is locked from two, ours is that for Linux.
    with file.refusing_malformed():
        indexed = (package for package in lock["package"] if "registry" in package["source"])
        hashes = {uv_lock.entry_of(file, p): hashes_to_check(p, file.python) for p in indexed}
    placed = {str(e): replace(e, hashes=hashes[e]) for e in [*hashes, *listing.entries] if e.index}
    return replace(listing, kind="lock", entries=[placed.get(str(e), e) for e in entries])
