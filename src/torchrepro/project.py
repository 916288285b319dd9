"""The user's project: its settings, and its files at another git revision."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from torchrepro.catalogue import Target, find_targets
from torchrepro.core.errors import InputError
from torchrepro.core.settings import Settings, parse_settings
from torchrepro.files import read_text


@dataclass(frozen=True)
class Project:
    folder: Path
    settings: Settings

    def targets(self) -> list[Target]:
        """Its own scripts, whose paths and globs count from the pyproject.toml."""
        names: list[str] = []
        for pattern in self.settings.scripts:
            path = self.folder / pattern.replace("\\", "/")
            if any("**" in part and part != "**" for part in Path(pattern).parts):
                raise InputError(
                    f"{self.folder / 'pyproject.toml'}: `scripts` has {pattern!r}; ** must be a"
                    " whole part of the path, as in smoke/**/*.py"
                )
            found = (
                [path]
                if path.exists()
                else sorted(Path(path.anchor).glob(str(path.relative_to(path.anchor))))
            )
            if not found:
                raise InputError(
                    f"{self.folder / 'pyproject.toml'}: `scripts` has {pattern!r}; no such file"
                )
            names += map(str, found)
        return (
            find_targets(names, self.settings.commands) if names or self.settings.commands else []
        )


def find_project() -> Project:
    """The nearest pyproject.toml, here or above."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (path := folder / "pyproject.toml").is_file():
            return Project(folder, parse_settings(read_text(path), str(path)))
    return Project(Path.cwd(), Settings())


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
        """The files that could hold pins and differ from the working tree's."""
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
