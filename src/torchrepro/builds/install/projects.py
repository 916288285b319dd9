"""A team's project: the file that pins it, and what its own tool would install from that."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from torchrepro.builds.index.mirror import with_credentials
from torchrepro.builds.index.sources import DEFAULT, Source, source_at
from torchrepro.builds.install.compiler import PIPS_RULES, Compiler, Job, Unsatisfiable
from torchrepro.builds.install.jobs import flat_job, index_at, job_for
from torchrepro.builds.install.shadow import shadow
from torchrepro.builds.install.uv import Uv
from torchrepro.builds.install.uv_export import export
from torchrepro.builds.interpreters import version_of
from torchrepro.builds.pins import read_listing, refusing_malformed, uv_settings
from torchrepro.builds.pins.build_settings import BuildSettings
from torchrepro.builds.pins.file import PinFile, Table, read_bytes
from torchrepro.builds.pins.listing import Entry, Listing, is_public
from torchrepro.builds.pins.pinned import Locked, Pinned
from torchrepro.builds.requests import ProjectFile, exact_version
from torchrepro.core.errors import BuildError, InputError
from torchrepro.core.privacy.secrets import without_login
from torchrepro.core.progress import Progress
from torchrepro.core.versions import allows

_REQUIRED_UV = re.compile(r"(?m)^required-version\s*=.*$")  # we have only the one


@dataclass(frozen=True)
class Change:
    """How a resolution is to differ from the project's own."""

    without_torch: bool = False  # a build will bring its own
    bounds: tuple[str, ...] = ()  # what that build needs of other packages, heeded if they fit
    source: Source = DEFAULT  # one more place to find torch


class Projects:
    def __init__(self, uv: Uv, compiler: Compiler, progress: Progress) -> None:
        self._uv = uv
        self._compiler = compiler
        self._progress = progress
        self._locked: dict[tuple[ProjectFile, str, Change], Locked] = {}

    def lock(self, project: ProjectFile, python: str, change: Change | None = None) -> Locked:
        """Every package with its version and origin, the project's own included."""
        key = (project, python, change or Change())
        if key not in self._locked:
            self._progress.status(f"resolving {project.path} for Python {python}")
            try:
                self._locked[key] = self._lock(*key)
            except BuildError as error:
                message = f"cannot resolve {project.path} for Python {python}:\n{error}"
                raise type(error)(message) from None
        return self._locked[key]

    def _lock(self, project: ProjectFile, python: str, change: Change) -> Locked:
        reading = _Reading(project, version_of(python))
        listing = reading.listing
        if listing.unread_pin and not change.without_torch:
            raise reading.file.error(listing.unread_pin)
        with refusing_malformed(reading.file):
            known = _declared_indexes(uv_settings.find(reading.file))
        pip_options = listing.options if listing.kind == "requirements" else None
        settings = BuildSettings.of(reading.file, pip_options)
        bound, version = listing.requires_python, version_of(python)
        if not allows(bound, version):
            raise InputError(f"{project.path} requires Python {bound}, not {version}")
        rivals = tuple(f"--{kind} {name}" for kind, name in listing.rivals if kind != "member")
        if listing.kind == "uv.lock":
            listing = export(self._uv, reading.file, listing)
        if listing.kind == "lock":
            packages = tuple(_pinned(entry, known) for entry in listing.entries)
            locked = Locked(packages, listing.torch_dependencies or frozenset())
            lacks_graph = listing.torch_dependencies is None
        else:
            with shadow(reading.differences()) as root:
                job = job_for(reading.file, listing, root, known)
                indexes = [change.source, *job.indexes]
                job = dataclasses.replace(
                    job, indexes=indexes, without_torch=change.without_torch, settings=settings
                )
                locked = _out_of(root, self._resolve(job, listing, python, change))
            locked = _with_hashes(locked, listing)
            lacks_graph = change.without_torch
        if lacks_graph:
            needs = self._needs(locked, listing, python, change)
            locked = dataclasses.replace(locked, torch_needs=needs)
        if package := listing.package or project.package:
            own = Pinned("", url=Path(os.path.abspath(package)).as_uri())
            others = (other for other in locked.packages if other.path != own.path)
            locked = dataclasses.replace(locked, packages=(*others, own))
        return dataclasses.replace(locked, rivals=rivals, settings=settings)

    def _resolve(self, job: Job, listing: Listing, python: str, change: Change) -> Locked:
        try:
            bounded = dataclasses.replace(job, constraints=[*job.constraints, *change.bounds])
            return self._compiler.compile(bounded, python)
        except Unsatisfiable:
            if not change.bounds:
                raise
            return self._compiler.compile(job, python)
        except BuildError as error:
            alone = None if change.without_torch else _torch_alone(listing)
            if alone is None:
                raise
            locked = self._from_cache(job, python) or self._partly(alone, python, error)
            if locked is None:
                raise
            return locked

    def _from_cache(self, job: Job, python: str) -> Locked | None:
        """Resolve without the network, unless an index that is out of reach might have torch."""
        try:
            offline = dataclasses.replace(job, options=[*job.options, "--offline"])
            locked = self._compiler.compile(offline, python)
        except BuildError:
            return None
        torch = locked.get("torch")
        others = {*job.indexes, *job.known} - {DEFAULT}
        return locked if torch and (torch.url or others <= {torch.source}) else None

    def _partly(self, torch_alone: Job, python: str, error: BuildError) -> Locked | None:
        """Resolve only torch, when some other package cannot be fetched or built."""
        try:
            locked = self._compiler.compile(torch_alone, python)
        except BuildError:
            return None
        return dataclasses.replace(locked, problem=str(error))

    def _needs(
        self, locked: Locked, listing: Listing, python: str, change: Change
    ) -> frozenset[str]:
        """Find what the project's own torch pulls in, where the resolution does not say."""
        if change.without_torch and not any(p.is_gpu_library for p in locked.packages):
            return frozenset()  # nothing would give way for it
        if torch := locked.get("torch"):
            job: Job | None = Job(
                [torch.requirement],
                [p.requirement for p in locked.packages if p.wheel and p != torch],
                preferred=locked.packages,
                indexes=[package.source for package in locked.packages],
                options=[PIPS_RULES],
            )
        else:
            job = _torch_alone(listing)
        try:
            return self._compiler.compile(job, python).torch_needs if job else frozenset()
        except Unsatisfiable:
            if not change.without_torch:
                raise
            return frozenset()  # that torch cannot be had here, so all that is named stays


class _Reading:
    """A pin file as it was read, perhaps from another revision."""

    def __init__(self, project: ProjectFile, python: str) -> None:
        self._project = project
        self.file = PinFile(project.path, python, self._read, project.chosen)
        is_built = project.path.name == "setup.py" and project.package
        self.listing = Listing(kind="pyproject") if is_built else read_listing(self.file)

    def _read(self, path: Path) -> bytes:
        return (self._project.read or read_bytes)(path)

    def differences(self) -> dict[Path, bytes | None]:
        """The files that uv must not take from the disk as they are."""
        files: dict[Path, bytes | None] = {}
        for path in self._project.changed:
            try:
                files[path] = self._read(path)
            except FileNotFoundError:
                files[path] = None
        if self.listing.kind == "pyproject" and self.file.path.name != "setup.py":
            path = Path(os.path.abspath(self.file.path.with_name("pyproject.toml")))
            content = _REQUIRED_UV.sub("", self.file.text()).encode()
            if not path.is_file() or path.read_bytes() != content:
                files[path] = content
            with contextlib.suppress(OSError):
                settings = self._read(path.with_name("uv.toml"))
                if _REQUIRED_UV.search(text := settings.decode(errors="replace")):
                    files[path.with_name("uv.toml")] = _REQUIRED_UV.sub("", text).encode()
        return files


def _out_of(root: str, locked: Locked) -> Locked:
    """Turn paths in the shadow into real ones, so that the working tree's code is installed."""

    def moved(package: Pinned) -> Pinned:
        source = package.source
        if root and source.folder and source.folder.is_relative_to(root):
            source = source_at(str(source.folder).removeprefix(root))
        url = package.url and package.url.replace(f"file://{root}/", "file:///", 1)
        return dataclasses.replace(package, url=url, source=source)

    return dataclasses.replace(locked, packages=tuple(map(moved, locked.packages)))


def _with_hashes(locked: Locked, listing: Listing) -> Locked:
    hashes = {entry.name: entry.hashes for entry in listing.entries if entry.hashes}
    packages = (dataclasses.replace(p, hashes=hashes.get(p.name, ())) for p in locked.packages)
    return dataclasses.replace(locked, packages=tuple(packages))


def _pinned(entry: Entry, known: Sequence[Source]) -> Pinned:
    source = index_at(entry.index)
    same = (other for other in known if without_login(other.name).rstrip("/") == source.url)
    version = None if entry.url else entry.specifier.removeprefix("==")
    return Pinned(entry.name, version, entry.url, next(same, source), entry.hashes)


def _declared_indexes(uv: Table) -> list[Source]:
    """A lock has neither their credentials nor their format."""
    indexes = [index for index in uv.get("index", []) if "://" in index.get("url", "")]
    links = [link for link in uv.get("find-links", []) if "://" in link]
    return [
        *(
            source_at(with_credentials(i["url"], i.get("name")), is_page=i.get("format") == "flat")
            for i in indexes
            if not is_public(i["url"])
        ),
        *(source_at(link, is_page=True) for link in links),
    ]


def _torch_alone(listing: Listing) -> Job | None:
    """Ask only for torch, if the file pins it exactly."""
    torches = (entry for entry in listing.entries if entry.name == "torch")
    pins = [torch for torch in torches if exact_version(Requirement(str(torch)))]
    if not pins:
        return None
    return dataclasses.replace(
        flat_job(listing),
        requirements=[str(pin) for pin in pins],
        constraints=[e.name + e.specifier for e in listing.entries if e.name and e.specifier],
        only_from={pin.name: index_at(pin.index) for pin in pins if pin.index},
    )
