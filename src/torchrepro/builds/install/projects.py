"""A team's project: the file that pins it, and what its own tool would install from that."""

import contextlib
import functools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement

from torchrepro.builds.conda.recipe import Recipe
from torchrepro.builds.index.mirror import with_credentials
from torchrepro.builds.index.sources import DEFAULT, Source, source_at
from torchrepro.builds.install.compiler import Compiler, Job, Unsatisfiable
from torchrepro.builds.install.conda_base import CondaBases
from torchrepro.builds.install.jobs import flat_job, index_at, job_for, job_within
from torchrepro.builds.install.provided import provided_by
from torchrepro.builds.install.shadow import shadow
from torchrepro.builds.install.uv_export import export
from torchrepro.builds.pins import read_listing, uv_settings
from torchrepro.builds.pins.build_settings import BuildSettings
from torchrepro.builds.pins.file import PinFile, Table, WrongPython
from torchrepro.builds.pins.listing import Listed, Listing, is_public
from torchrepro.builds.pins.pinned import Locked, Pinned
from torchrepro.builds.requests import ProjectFile, exact_version
from torchrepro.core.errors import BuildError, InputError
from torchrepro.core.privacy.secrets import without_login
from torchrepro.core.progress import Progress
from torchrepro.core.versions import allows, minor
from torchrepro.files import NoSuchFile

_REQUIRED_UV = re.compile(r"(?m)^required-version\s*=.*$")  # we have only the one


@dataclass(frozen=True)
class Locking:
    """A project to resolve, and how that is to differ from what its own tool would do."""

    project: ProjectFile
    python: str
    without_torch: bool = False  # a build will bring its own
    bounds: tuple[str, ...] = ()  # what that build needs of other packages, heeded if they fit
    source: Source = DEFAULT  # one more place to find torch


class Projects:
    """`lock` gives every package of a project its version and origin, once in a run."""

    def __init__(self, compiler: Compiler, bases: CondaBases, progress: Progress) -> None:
        self._bases = bases
        self._uv = compiler.uv
        self._compile = compiler.compile
        self._progress = progress
        self.lock = functools.cache(self._lock)

    def conda_python(self, project: ProjectFile) -> str | None:
        """The Python that a conda or pixi file installs, if it is one. This may take a solve."""
        if (recipe := project.recipe()) is None:
            return None
        return recipe.python or self._settle(project, recipe, None).python

    def _settle(
        self, project: ProjectFile, recipe: Recipe, python: str | None, without_torch: bool = False
    ) -> Recipe:
        self._progress.status(f"solving {project.path}")
        try:
            recipe = self._bases.settle(recipe, python, without_torch=without_torch)
        except BuildError as error:
            raise type(error)(f"cannot solve {project.path}: {error}") from None
        if recipe.python is None:
            raise InputError(f"{project.path} installs no Python. Add it, and lock it again.")
        return recipe

    def _lock(self, asked: Locking) -> Locked:
        project, file = asked.project, asked.project.open(asked.python)
        what = f"{project.path} for Python {asked.python}"
        self._progress.status(f"resolving {what}")
        is_built = project.path.name == "setup.py" and project.package
        listing = Listing(kind="pyproject") if is_built else read_listing(file)
        if listing.unread_pin and not asked.without_torch:
            raise file.error(listing.unread_pin)
        if not allows(bound := listing.requires_python, file.python):
            raise WrongPython(f"{project.path} requires Python {bound}, not {file.python}")
        if listing.conda:
            if (python := listing.conda.python) not in (None, minor(file.python)):
                raise WrongPython(f"{project.path} is for Python {python}, not {file.python}")
            recipe = self._settle(project, listing.conda, asked.python, asked.without_torch)
            listing = replace(listing, conda=recipe)
        try:
            locked = self._packages(asked, file, listing)
        except BuildError as error:
            raise type(error)(f"cannot resolve {what}:\n{error}") from None
        if package := listing.package or project.package:
            own = Pinned("", url=Path(os.path.abspath(package)).as_uri())
            others = (other for other in locked.packages if other.path != own.path)
            locked = replace(locked, packages=(*others, own))
        rivals = tuple(f"--{kind} {name}" for kind, name in listing.rivals if kind != "member")
        return replace(locked, rivals=rivals)

    def _packages(self, asked: Locking, file: PinFile, listing: Listing) -> Locked:
        with file.refusing_malformed():
            known = _declared_indexes(uv_settings.find(file))
        settings = BuildSettings.of(file, listing)
        if listing.kind == "uv.lock":
            listing = export(self._uv, file, listing)
        if listing.kind == "lock" or (listing.conda and not listing.entries):
            locked = Locked(tuple(_pinned(entry, known) for entry in listing.entries))
            needs = listing.torch_dependencies
        else:
            with shadow(_differences(asked.project, file, listing)) as root:
                job = job_for(file, listing, root, known)
                job = replace(job, without_torch=asked.without_torch, settings=settings)
                if listing.conda:
                    job = replace(job, provided=provided_by(listing.conda.packages))
                locked = _out_of(root, self._resolve(asked, job, listing), listing)
            needs = None if asked.without_torch else locked.torch_needs
        if listing.conda and listing.conda.torch_specs and not locked.get("torch"):
            needs = frozenset()  # conda installs them
        needs = self._needs(asked, locked, listing) if needs is None else needs
        return replace(locked, torch_needs=needs, settings=settings, conda=listing.conda)

    def _resolve(self, asked: Locking, job: Job, listing: Listing) -> Locked:
        job, python = replace(job, indexes=[asked.source, *job.indexes]), asked.python
        try:
            return self._compile(
                replace(job, constraints=[*job.constraints, *asked.bounds]), python
            )
        except Unsatisfiable:
            if not asked.bounds:
                raise
            return self._compile(job, python)
        except BuildError as error:  # some package cannot be fetched or built
            alone = None if job.without_torch or job.provided else _torch_alone(listing)
            if alone is None:
                raise
            # uv's cache will do, unless an index that is out of reach might have torch.
            with contextlib.suppress(BuildError):
                locked = self._compile(job.adding("--offline"), python)
                torch = locked.get("torch")
                if torch and (torch.url or {*job.indexes, *job.known} <= {DEFAULT, torch.source}):
                    return locked
            with contextlib.suppress(BuildError):
                return replace(self._compile(alone, python), problem=str(error))
            raise

    def _needs(self, asked: Locking, locked: Locked, listing: Listing) -> frozenset[str]:
        """Find what the project's own torch pulls in, where the resolution does not say."""
        if asked.without_torch and not any(p.is_gpu_library for p in locked.packages):
            return frozenset()  # nothing would give way for it
        if torch := locked.get("torch"):
            held = [package for package in locked.packages if package.wheel and package != torch]
            job: Job | None = job_within(locked, [torch.requirement], held)
        else:
            job = _torch_alone(listing)
        try:
            return self._compile(job, asked.python).torch_needs if job else frozenset()
        except Unsatisfiable:
            if not asked.without_torch:
                raise
            return frozenset()  # that torch cannot be had here, so all that is named stays


def _differences(project: ProjectFile, file: PinFile, listing: Listing) -> dict[Path, bytes | None]:
    """The files that uv must not take from the disk as they are. None is for one that is absent."""
    files: dict[Path, bytes | None] = dict.fromkeys(project.changed)
    for path in project.changed:
        with contextlib.suppress(FileNotFoundError):
            files[path] = (project.read or Path.read_bytes)(path)
    if listing.kind == "pyproject" and file.path.name != "setup.py":
        path = Path(os.path.abspath(file.path.with_name("pyproject.toml")))
        content = _REQUIRED_UV.sub("", file.text).encode()
        if not path.is_file() or path.read_bytes() != content:
            files[path] = content
        with contextlib.suppress(NoSuchFile):
            if _REQUIRED_UV.search(settings := file.sibling("uv.toml").text):
                files[path.with_name("uv.toml")] = _REQUIRED_UV.sub("", settings).encode()
    return files


def _out_of(root: str, locked: Locked, listing: Listing) -> Locked:
    """Turn paths in the shadow into the working tree's, and add the hashes that the file has."""
    hashes = {entry.name: entry.hashes for entry in listing.entries if entry.hashes}

    def moved(package: Pinned) -> Pinned:
        source = package.source
        if root and source.folder and source.folder.is_relative_to(root):
            source = source_at(str(source.folder).removeprefix(root))
        url = package.url and package.url.replace(f"file://{root}/", "file:///", 1)
        return replace(package, url=url, source=source, hashes=hashes.get(package.name, ()))

    return replace(locked, packages=tuple(map(moved, locked.packages)))


def _pinned(entry: Listed, known: Sequence[Source]) -> Pinned:
    source = index_at(entry.index)
    same = (other for other in known if without_login(other.name).rstrip("/") == source.url)
    version = None if entry.url else entry.specifier.removeprefix("==")
    return Pinned(entry.name, version, entry.url, next(same, source), entry.hashes)


def _declared_indexes(uv: Table) -> list[Source]:
    """A lock has neither their credentials nor their format."""
    links = [{"url": link, "format": "flat"} for link in uv.get("find-links", [])]
    return [
        source_at(with_credentials(i["url"], i.get("name")), is_page=i.get("format") == "flat")
        for i in [*uv.get("index", []), *links]
        if "://" in i.get("url", "") and not is_public(i["url"])
    ]


def _torch_alone(listing: Listing) -> Job | None:
    """Ask only for torch, if the file pins it exactly."""
    torches = (entry for entry in listing.entries if entry.name == "torch")
    pins = [torch for torch in torches if exact_version(Requirement(str(torch)))]
    if not pins:
        return None
    return replace(
        flat_job(listing),
        requirements=[str(pin) for pin in pins],
        constraints=[e.name + e.specifier for e in listing.entries if e.name and e.specifier],
        only_from={pin.name: index_at(pin.index) for pin in pins if pin.index},
    )
