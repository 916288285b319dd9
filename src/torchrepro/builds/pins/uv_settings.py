"""The settings that uv would find for a pin file, in a uv.toml or under [tool.uv]."""

import os
from fnmatch import fnmatch
from pathlib import Path

from torchrepro.builds.pins.file import PinFile, Table


def find(file: PinFile, document: Table | None = None) -> Table:
    """Take those of the workspace's root, else the nearest at or above the file.

    `document` stands for the pyproject.toml beside it, which may be saved under another name.
    """
    start = Path(os.path.abspath(file.path.parent))
    nearest: Table = {}
    for folder in (start, *start.parents):
        is_given = folder == start and document is not None
        project = document if is_given else file.optional_toml(folder / "pyproject.toml")
        in_project: Table = (project or {}).get("tool", {}).get("uv", {})
        own_file = file.optional_toml(folder / "uv.toml")
        settings = in_project
        if own_file is not None:
            # It takes the table's place, but `sources` can still name the table's indexes.
            settings = own_file | {
                "index": [*own_file.get("index", []), *in_project.get("index", [])]
            }
        if workspace := in_project.get("workspace"):
            is_member = _has_member(workspace, os.path.relpath(start, folder))
            return settings if is_member else nearest or settings
        nearest = nearest or settings
    return nearest


def _has_member(workspace: Table, path: str) -> bool:
    def lists(key: str) -> bool:
        return any(fnmatch(path, os.path.normpath(glob)) for glob in workspace.get(key, []))

    return lists("members") and not lists("exclude")
