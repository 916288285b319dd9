"""Hands out environments, installing them on demand and holding them against eviction."""

import contextlib
import functools
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torchrepro.builds.cache.locks import announcing
from torchrepro.builds.cache.store import Cache, Marker, NoRoom
from torchrepro.builds.environment import Environment, this_cpu, this_platform
from torchrepro.builds.index.client import Index
from torchrepro.builds.index.mirror import configured_mirror
from torchrepro.builds.install.compiler import Compiler
from torchrepro.builds.install.copies import Copies
from torchrepro.builds.install.installer import Installer
from torchrepro.builds.install.pythons import Pythons
from torchrepro.builds.install.uv import Uv
from torchrepro.builds.interpreters import describe
from torchrepro.builds.spec import BuildSpec
from torchrepro.core.errors import BuildError
from torchrepro.core.progress import Progress
from torchrepro.core.results.model import Build
from torchrepro.process.client import Cancelled

if TYPE_CHECKING:
    from torchrepro.builds.install.projects import Projects

_WAIT_FOR_OTHER_RUNS = 120  # seconds, when their builds fill the cache


@dataclass
class _Lease:
    environment: Environment
    held: contextlib.ExitStack
    users: int = 0


class Provider:
    def __init__(self, cache: Cache, progress: Progress) -> None:
        cache.prepare()
        mirror = configured_mirror()
        self.cache = cache
        self.progress = progress
        self.index = Index(mirror, cache.root / "listings")
        self._uv = Uv(cache.store, mirror, cache.running_uv)
        self.pythons = Pythons(self._uv, progress)
        self.installer = Installer(cache, self.index, self._uv, self.pythons, progress)
        self.on_release: Callable[[Environment], None] = lambda _: None
        self._lock = threading.RLock()
        self._opening: dict[BuildSpec, threading.Lock] = defaultdict(threading.Lock)
        self._leases: dict[BuildSpec, _Lease] = {}
        self._failures: dict[BuildSpec, BuildError] = {}
        self.is_stopped = False
        cache.waiting_for = self.waiting_for

    @functools.cached_property
    def projects(self) -> "Projects":
        from torchrepro.builds.install.projects import Projects  # most runs read no pin file

        compiler = Compiler(self._uv, self.index, self.pythons)
        return Projects(self._uv, compiler, self.progress)

    def waiting_for(self, what: str) -> Callable[[], None]:
        return announcing(self.progress, what, self.check_stopped)

    def is_cached(self, spec: BuildSpec) -> bool:
        return spec.wheel is None or self.cache.marker(self.installer.key(spec)) is not None

    @contextlib.contextmanager
    def environment(self, spec: BuildSpec) -> Iterator[Environment]:
        """The build stays held, and so stays warm, until another one is opened."""
        with self._lock:
            opening = self._opening[spec]
        with opening:
            with self._lock:
                if lease := self._leases.get(spec):
                    lease.users += 1
            if lease is None:
                lease = self._leases[spec] = self._open(spec)
        try:
            yield lease.environment
        finally:
            with self._lock:
                lease.users -= 1

    def stop(self) -> None:
        self.is_stopped = True
        self._uv.stop()

    def check_stopped(self) -> None:
        if self.is_stopped:
            raise Cancelled

    def release_idle(self) -> None:
        with self._lock:
            for spec in [spec for spec, lease in list(self._leases.items()) if not lease.users]:
                lease = self._leases.pop(spec)
                self.on_release(lease.environment)
                lease.held.close()

    def _open(self, spec: BuildSpec) -> _Lease:
        if spec in self._failures:
            raise self._failures[spec]
        self.release_idle()
        with contextlib.ExitStack() as held:
            if spec.wheel is None:
                own = describe(spec.python)
                build = Build(
                    python=own.version, torch=own.torch, platform=this_platform(), cpu=this_cpu()
                )
                return _Lease(Environment(own.path, build, None), held.pop_all(), users=1)
            key = self.installer.key(spec)
            held.enter_context(self.cache.using(key, self.waiting_for(f"{key} to be evicted")))
            marker = self.cache.marker(key) or self._install(spec, key)
            build = Build(
                python=marker.python,
                torch=marker.torch,
                source=spec.source.name,
                platform=this_platform(),
                cpu=this_cpu(),
                wheel=spec.wheel.filename,
                digest=marker.digest,
            )
            folder = self.cache.folder(key)
            if (copies := Copies(folder, self.cache.root)).exist():
                with self.cache.installing(self.waiting_for("another run to copy a project"), key):
                    copies.refresh()
            return _Lease(
                Environment(folder / "bin/python", build, folder), held.pop_all(), users=1
            )

    def _install(self, spec: BuildSpec, key: str) -> Marker:
        waiting = self.waiting_for(f"another run that is installing {spec.label}")
        give_up = time.monotonic() + _WAIT_FOR_OTHER_RUNS
        has_said = False
        while True:
            try:
                with self.cache.installing(waiting, key):
                    return self.cache.marker(key) or self.installer.install(spec)
            except NoRoom as error:
                # Our own builds are let go by the caller, not by waiting here.
                if self._leases:
                    raise
                if time.monotonic() > give_up:
                    self._failures[spec] = BuildError(str(error))
                    raise
                if not has_said:
                    has_said = True
                    self.progress.say(
                        "Waiting for other runs to let go of the builds in the cache."
                    )
                self.check_stopped()
                time.sleep(1)
            except (BuildError, OSError) as error:
                self.check_stopped()
                self._failures[spec] = BuildError(str(error))
                raise self._failures[spec] from None
