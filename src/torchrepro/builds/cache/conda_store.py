"""The packages that micromamba, conda and pixi keep in the cache, each in a layout of its own."""

import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path

_ARCHIVE = re.compile(r"\.(conda|tar\.bz2)$")


def sweep_packages(store: Path, kept: Collection[str]) -> None:
    """Remove all archives, and what was unpacked from any but those with these file names."""
    names = {_ARCHIVE.sub("", filename) for filename in kept}
    for folder, folders, files in os.walk(store):
        for name in [name for name in folders if Path(folder, name, "info").is_dir()]:
            folders.remove(name)
            if name not in names:
                shutil.rmtree(Path(folder, name), ignore_errors=True)
        for name in filter(_ARCHIVE.search, files):
            Path(folder, name).unlink(missing_ok=True)
