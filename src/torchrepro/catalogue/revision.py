"""The user's files as they are at another git revision."""

import os
import subprocess
from pathlib import Path

from torchrepro.core.errors import InputError
from torchrepro.core.privacy.secrets import redact


class Revision:
    """One commit of the repository that holds a pin file."""

    def __init__(self, ref: str, near: Path) -> None:
        folder = next(parent for parent in near.resolve().parents if parent.is_dir())
        problem = f"--from-ref needs a git repository at {folder}"
        self._top = Path(os.fsdecode(_git(folder, problem, "rev-parse", "--show-toplevel").strip()))
        problem = f"git does not know {ref!r}; in a shallow clone, fetch it first"
        flags = ("--quiet", "--verify", "--end-of-options")
        commit = _git(folder, problem, "rev-parse", *flags, f"{ref}^{{commit}}")
        self._commit = commit.decode().strip()

    def changed_pin_files(self) -> tuple[Path, ...]:
        """List the files that could hold pins and differ from the working tree's."""
        kinds = ("*.toml", "*.txt", "*.in", "*.cfg", "*setup.py")
        flags = ("--name-only", "--no-renames", "-z", self._commit)
        names = self._ask("diff", *flags, "--", *kinds)
        return tuple(self._top / os.fsdecode(name) for name in names.split(b"\0") if name)

    def read(self, path: Path) -> bytes:
        """Give a file's content at the revision. One outside the repository has no other."""
        if not path.parent.resolve().is_relative_to(self._top):
            return path.read_bytes()
        whole = path.resolve()
        if not whole.is_relative_to(self._top):
            raise FileNotFoundError(2, "a link that leaves the repository", str(path))
        name = whole.relative_to(self._top).as_posix()
        if not self._ask("--literal-pathspecs", "ls-tree", self._commit, "--", name):
            raise FileNotFoundError(2, f"not in commit {self._commit[:12]}", str(path))
        return self._ask("cat-file", "blob", f"{self._commit}:{name}")

    def _ask(self, *arguments: str) -> bytes:
        return _git(self._top, f"git cannot read commit {self._commit[:12]}", *arguments)


def _git(folder: Path, problem: str, *arguments: str) -> bytes:
    """A failure is never taken for an empty answer, which would read as no change."""
    try:
        done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=False)
    except OSError as error:
        raise InputError(f"--from-ref needs git: {error.strerror}") from None
    if done.returncode:
        said = redact(done.stderr.decode(errors="replace").strip())
        raise InputError(f"{problem}. git says:\n{said}" if said else problem)
    return done.stdout
