"""The cache on disk: what is in it, what it takes, and how room is made.

An environment's files are hard links into uv's store, so a build's space comes back only when
both are gone. Installs run side by side: each reserves its room first, and the store is swept only
while no uv is running.
"""

import contextlib
import itertools
import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from pydantic import BaseModel, ValidationError

from torchrepro.builds.cache.conda_store import sweep_packages
from torchrepro.builds.cache.locks import Waiting, locked
from torchrepro.core.errors import BuildError, InputError
from torchrepro.core.text import format_size
from torchrepro.files import write_text

_MARKER = "torchrepro.json"
_KEPT_LOG_FOLDERS = 20
_SMALL_DISK_LIMIT = 12_000_000_000


class NoRoom(BuildError):
    """It would fit if builds that are in use were let go."""


class Marker(BaseModel):
    """What a build's folder holds. It is written last."""

    python: str
    torch: str
    source: str
    wheels: list[str]
    digest: str | None = None


@dataclass(frozen=True)
class Cached:
    """A folder in the cache. Without a marker, its install did not finish."""

    key: str
    folder: Path
    marker: Marker | None
    last_used: float


class Cache:
    """The folder that holds the builds, uv's store, the locks and the logs."""

    def __init__(self, limit: int | None = None) -> None:
        root = os.environ.get("TORCHREPRO_CACHE") or platformdirs.user_cache_path("torchrepro")
        self.root = Path(root).expanduser().resolve()
        self.store = self.root / "uv"
        self.conda_store = self.root / "conda"
        self.locks = self.root / "locks"
        self._limit = limit
        self.compared: set[str] = set()  # torch wheels between which this run goes back and forth
        self._used: set[str] = set()
        # Given what a wait is for, returns what to call while it lasts.
        self.waiting_for: Callable[[str], Waiting] = lambda _: lambda: None

    def prepare(self) -> None:
        try:
            self.locks.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"cannot use {self.root} as the cache: {error.strerror}; set TORCHREPRO_CACHE"
            ) from None

    def folder(self, key: str) -> Path:
        return self.root / "builds" / key

    def prefix(self, key: str) -> Path:
        """The environment itself. conda's lies deeper in the folder, whose `bin` leads to it."""
        link = self.folder(key) / "bin"
        return (link.parent / link.readlink() if link.is_symlink() else link).parent

    def marker(self, key: str) -> Marker | None:
        if not (self.folder(key) / "bin" / "python").exists():
            return None
        try:
            return Marker.model_validate_json((self.folder(key) / _MARKER).read_bytes())
        except (OSError, ValidationError):
            return None

    def finish(self, key: str, marker: Marker) -> None:
        write_text(self.folder(key) / _MARKER, marker.model_dump_json())

    def entries(self) -> list[Cached]:
        """Least recently used first."""
        found = []
        for path in self.root.glob("builds/torch-*"):
            with contextlib.suppress(FileNotFoundError):
                found.append(Cached(path.name, path, self.marker(path.name), path.stat().st_mtime))
        return sorted(found, key=lambda entry: entry.last_used)

    def held_wheels(self) -> set[str]:
        return {wheel for entry in self.entries() if entry.marker for wheel in entry.marker.wheels}

    @contextlib.contextmanager
    def using(self, key: str) -> Iterator[None]:
        """Keeps a build from being evicted."""
        self._used.add(key)
        with locked(self.locks / key, self.waiting_for(f"{key} to be evicted"), shared=True):
            try:
                yield
            finally:
                with contextlib.suppress(OSError):
                    os.utime(self.folder(key))

    def changing(self, key: str, rival: str) -> AbstractContextManager[None]:
        """The right to write in one build's folder. `rival` says who else may have it."""
        return locked(self.locks / f"{key}.install", self.waiting_for(rival))

    def installing(self, waiting: Waiting | None = None) -> AbstractContextManager[None]:
        """Keep every uv out of the cache."""
        return locked(self.locks / "install", waiting)

    def running_uv(self) -> AbstractContextManager[None]:
        waiting = self.waiting_for("another run to finish clearing the cache")
        return locked(self.locks / "install", waiting, shared=True)

    @contextlib.contextmanager
    def reserving(
        self, key: str, label: str, needed: int, whole: int, wanted: list[str]
    ) -> Iterator[list[Cached]]:
        """Make room for an install, keep others from taking it, and yield what was evicted.

        It adds `needed` bytes, and takes `whole` with the `wanted` wheels that it shares.
        """
        claim = self.locks / f"{key}.room"
        with contextlib.ExitStack() as held:
            waiting = self.waiting_for("another run to make room in the cache")
            with locked(self.locks / "room", waiting):
                evicted = self._make_room(label, needed, whole, wanted)
                held.enter_context(locked(claim, waiting))
                claim.write_text(str(needed))
            yield evicted

    def _reserved(self) -> int:
        """What the installs that are going on have claimed."""
        claims = (claim for claim in self.locks.glob("*.room") if self.is_in_use(claim.name))
        return sum(int(claim.read_text() or 0) for claim in claims)

    def trim(self) -> None:
        """Evict down to the limit, if that takes no waiting."""
        for entry in self._unspared():
            if (usage := self.usage()) <= self.limit(usage):
                break
            with contextlib.suppress(BlockingIOError), self.installing():
                self.evict(entry)

    def _unspared(self) -> list[Cached]:
        """Leave out the compared builds: those used so far, and the latest with each torch."""
        entries = self.entries()
        held = [
            (wheel, entry.key)
            for entry in entries
            for wheel in self.compared.intersection(entry.marker.wheels if entry.marker else ())
        ]
        spared = {*dict(held).values(), *(key for _, key in held if key in self._used)}
        return [entry for entry in entries if entry.key not in spared]

    def is_in_use(self, key: str) -> bool:
        try:
            with locked(self.locks / key):
                return False
        except BlockingIOError:
            return True

    def usage(self) -> int:
        return disk_usage(self.root)

    def limit(self, usage: int) -> int:
        """By default half of what the cache could have; more of it on a small disk."""
        if self._limit is not None:
            return self._limit
        possible = usage + shutil.disk_usage(self.root).free
        return int(max(possible / 2, min(possible * 0.9, _SMALL_DISK_LIMIT)))

    def _make_room(self, label: str, needed: int, whole: int, wanted: list[str]) -> list[Cached]:
        self.clear_leftovers()
        usage = self.usage()
        limit, disk = self.limit(usage), shutil.disk_usage(self.root)
        on_disk = usage + disk.free - min(disk.total // 20, 200_000_000)
        ceiling = min(limit, on_disk)
        shortage = (
            f"the cache limit is {format_size(limit)}; raise --cache-limit"
            if ceiling == self._limit
            else f"the disk has {format_size(disk.free)} free; free some, or set TORCHREPRO_CACHE"
        )
        problem = f"{label} needs about {format_size(whole)} in {self.root}, and {shortage}"
        if usage + needed > ceiling and whole > ceiling:
            raise BuildError(problem)
        if usage + needed + self._reserved() <= ceiling:
            return []
        with self.installing(self.waiting_for("another run's install to end, to make room")):
            self.sweep(wanted)
            evicted = self._evict_down_to(ceiling - needed, self._unspared(), wanted)
            if len(self._unspared()) < len(self.entries()):
                # Each round would download them again, so only the disk parts them.
                ceiling = on_disk
                evicted += self._evict_down_to(ceiling - needed, self.entries(), wanted)
            usage = self.usage() + self._reserved()
        if usage + needed <= ceiling:
            return evicted
        if self.entries():
            raise NoRoom(f"{problem}. The other builds there are in use")
        raise BuildError(problem)

    def _evict_down_to(self, size: int, entries: list[Cached], wanted: list[str]) -> list[Cached]:
        while_over = itertools.takewhile(lambda _: self.usage() + self._reserved() > size, entries)
        return [entry for entry in while_over if self.evict(entry, wanted)]

    def evict(self, entry: Cached, wanted: Collection[str] = ()) -> bool:
        """Remove a build unless it is in use. The `wanted` wheels stay in the store."""
        try:
            with locked(self.locks / entry.key):
                self.remove(entry.key)
        except BlockingIOError:
            return False
        self._sweep_store(wanted)
        return True

    def remove(self, key: str) -> None:
        (self.folder(key) / _MARKER).unlink(missing_ok=True)
        shutil.rmtree(self.folder(key), ignore_errors=True)

    def clear_leftovers(self) -> None:
        """Sweep, unless another install is going on; a later one will then."""
        with contextlib.suppress(BlockingIOError), self.installing():
            self.sweep()

    def sweep(self, wanted: Collection[str] = ()) -> None:
        """Remove what failed or killed installs left. The caller keeps every uv out."""
        for entry in self.entries():
            if entry.marker is None and not self.is_in_use(entry.key):
                self.remove(entry.key)
        for partial in self.store.glob(".tmp*"):
            shutil.rmtree(partial, ignore_errors=True)
        self._sweep_store(wanted)

    def _sweep_store(self, wanted: Collection[str]) -> None:
        """Drop the unpacked wheels and conda packages that no environment links to."""
        sweep_packages(self.conda_store, {*wanted, *self.held_wheels()})
        kept = {"-".join(wheel.lower().split("-")[:2]) + ".dist-info" for wheel in wanted}
        unused = {
            archive for archive in self.store.glob("archive-v*/*") if not _is_needed(archive, kept)
        }
        # First uv's pointers to them, which it would trust even if the archive were half gone.
        for link in self.store.glob("[ws]*-v*/**/*") if unused else ():
            if link.is_symlink() and link.resolve() in unused:
                for pointer in (f"{link}.http", f"{link}.rev", link):
                    Path(pointer).unlink(missing_ok=True)
        for archive in unused:
            shutil.rmtree(archive, ignore_errors=True)

    def new_log_folder(self, name: str) -> Path:
        """`name` starts with the time, so the oldest sort first."""
        for old in sorted(self.root.glob("logs/*"))[:-_KEPT_LOG_FOLDERS]:
            shutil.rmtree(old, ignore_errors=True)
        return self.root / "logs" / name


def _is_needed(archive: Path, kept: set[str]) -> bool:
    metadata = next(archive.glob("*.dist-info/METADATA"), None)
    if metadata is None:
        return False
    return metadata.stat().st_nlink > 1 or metadata.parent.name.lower() in kept


def disk_usage(root: Path) -> int:
    """Counts a file with several links once."""
    sizes: dict[int, int] = {}
    pending = [str(root)]
    while pending:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.inode() not in sizes:
                    with contextlib.suppress(OSError):
                        sizes[entry.inode()] = entry.stat(follow_symlinks=False).st_blocks * 512
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
    return sum(sizes.values())
