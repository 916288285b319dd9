"""Hands out environments, installing them on demand and holding them against eviction."""

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from torchrepro.builds.cache.locks import announcing
from torchrepro.builds.cache.store import Cache, Marker, NoRoom
from torchrepro.builds.conda.activation import activated, is_conda_environment
from torchrepro.builds.conda.programs import Programs
from torchrepro.builds.conda.tools import Tools
from torchrepro.builds.environment import Environment, build_here
from torchrepro.builds.index.client import Index
from torchrepro.builds.index.mirror import configured_mirror
from torchrepro.builds.install.compiler import Compiler
from torchrepro.builds.install.conda_base import CondaBases
from torchrepro.builds.install.copies import Copies
from torchrepro.builds.install.installer import Installer
from torchrepro.builds.install.projects import Projects
from torchrepro.builds.install.pythons import Pythons
from torchrepro.builds.install.uv import Uv
from torchrepro.builds.interpreters import describe
from torchrepro.builds.pins.pixi_manifest import activation_of_prefix
from torchrepro.builds.spec import BuildSpec
from torchrepro.core.errors import BuildError
from torchrepro.core.progress import Progress
from torchrepro.process.client import Cancelled

_WAIT_FOR_OTHER_RUNS = 120  # seconds, when their builds fill the cache


@dataclass
class _Lease:
    environment: Environment
    held: contextlib.ExitStack
    users: int = 1


class Provider:
    """One run's access to the indexes, the Pythons and the cache. Threads may share it."""

    def __init__(self, cache: Cache, progress: Progress) -> None:
        cache.prepare()
        mirror = configured_mirror()
        self.cache = cache
        self.progress = progress
        self._programs = Programs(cache.running_uv)
        tools = Tools(self._programs, cache.conda_store)
        self.index = Index(mirror, cache.root / "listings", tools)
        self._uv = Uv(cache.store, mirror, cache.running_uv)
        self.pythons = Pythons(self._uv, progress)
        compiler = Compiler(self._uv, self.index, self.pythons)
        bases = CondaBases(tools, progress)
        self.projects = Projects(compiler, bases, progress)
        self.installer = Installer(cache, compiler, bases, progress)
        self.on_release: Callable[[Environment], None] = lambda _: None
        self._lock = threading.RLock()
        self._opening: dict[BuildSpec, threading.Lock] = defaultdict(threading.Lock)
        self._leases: dict[BuildSpec, _Lease] = {}
        self._failures: dict[BuildSpec, BuildError] = {}
        self.is_stopped = False
        cache.waiting_for = lambda what: announcing(progress, what, self.check_stopped)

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
        self._programs.stop()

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
                build = build_here(own.version, own.torch, source=own.source)
                variables = None
                if prefix := own.conda_prefix:
                    variables = activated(prefix, activation_of_prefix(prefix))
                return _Lease(Environment(own.path, build, None, variables), held.pop_all())
            key = self.installer.key(spec)
            held.enter_context(self.cache.using(key))
            marker = self.cache.marker(key) or self._install(spec, key)
            origin = {"source": spec.source.name, "wheel": spec.wheel.filename}
            if spec.source.channel:  # the solver chose among the builds of that version
                same = f"pytorch-{spec.wheel.filename.split('-')[1]}-"
                origin["wheel"] = next(name for name in marker.wheels if name.startswith(same))
            build = build_here(marker.python, marker.torch, digest=marker.digest, **origin)
            folder = self.cache.prefix(key)
            if (copies := Copies(folder, self.cache.root)).record.exists():
                with self.cache.changing(key, "another run to copy a project"):
                    copies.refresh()
            variables = activated(folder, spec.activation) if is_conda_environment(folder) else None
            environment = Environment(folder / "bin/python", build, folder, variables)
            return _Lease(environment, held.pop_all())

    def _install(self, spec: BuildSpec, key: str) -> Marker:
        give_up = time.monotonic() + _WAIT_FOR_OTHER_RUNS
        waiting = self.cache.waiting_for("other runs to let go of the builds in the cache")
        while True:
            try:
                with self.cache.changing(key, f"another run that is installing {spec.label}"):
                    return self.cache.marker(key) or self.installer.install(spec)
            except NoRoom as error:
                # Our own builds are let go by the caller, not by waiting here.
                if self._leases:
                    raise
                if time.monotonic() > give_up:
                    self._failures[spec] = BuildError(str(error))
                    raise
                for _ in range(50):  # measuring the cache is too slow to repeat more often
                    waiting()
                    time.sleep(0.02)
            except (BuildError, OSError) as error:
                self.check_stopped()
                self._failures[spec] = BuildError(str(error))
                raise self._failures[spec] from None
