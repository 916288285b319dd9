"""The user's files as they are at another git revision."""

import os
import subprocess
from pathlib import Path

from torchrepro.core.errors import InputError


class Revision:
    def __init__(self, ref: str, near: Path) -> None:
        folder = next(parent for parent in near.resolve().parents if parent.is_dir())
        top = _git(folder, "rev-parse", "--show-toplevel")
        if top is None:
            raise InputError(f"--from-ref needs a git repository, and {folder} is not in one")
        self._top = Path(os.fsdecode(top.strip()))
        commit = _git(folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        if commit is None:
            raise InputError(f"git does not know {ref!r}; in a shallow clone, fetch it first")
        self._commit = commit.decode().strip()

    def changed_pin_files(self) -> tuple[Path, ...]:
        """List the files that could hold pins and differ from the working tree's."""
        kinds = ("*.toml", "*.txt", "*.in", "*.cfg", "*setup.py")
        flags = ("--name-only", "--no-renames", "-z", self._commit)
        names = _git(self._top, "diff", *flags, "--", *kinds) or b""
        return tuple(self._top / os.fsdecode(name) for name in names.split(b"\0") if name)

    def read(self, path: Path) -> bytes:
        whole = path.resolve()
        inside = whole.is_relative_to(self._top)
        name = f"{self._commit}:{whole.relative_to(self._top).as_posix()}" if inside else ""
        content = _git(self._top, "cat-file", "blob", name) if inside else None
        if content is None:
            raise FileNotFoundError(2, f"not in commit {self._commit[:12]}", str(path))
        return content


def _git(folder: Path, *arguments: str) -> bytes | None:
    done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=False)
    return None if done.returncode else done.stdout
