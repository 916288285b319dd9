"""Which packages an environment gets: torch, what goes with it, and perhaps a whole project."""

import dataclasses
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchrepro.builds.index.sources import source_at
from torchrepro.builds.install.compiler import (
    FIRST_THAT_FITS,
    PIPS_RULES,
    Compiler,
    Job,
    Unsatisfiable,
)
from torchrepro.builds.interpreters import version_of
from torchrepro.builds.pins.build_settings import BuildSettings
from torchrepro.builds.pins.pinned import SIBLINGS, TRITON, Locked, Pinned
from torchrepro.builds.spec import BuildSpec
from torchrepro.core.errors import BuildError
from torchrepro.core.progress import Progress
from torchrepro.core.versions import release_of

COMPANION_NAMES = ("numpy", "setuptools")
_FROM_THE_SOURCE_ONLY = re.compile(rf"torch(vision|audio)?|{TRITON.pattern}")


def companions(torch: Version) -> list[str]:
    """What torch needs in practice and does not ask for."""
    release = release_of(torch)
    numpy = "numpy<2" if release < Version("2.3") else "numpy"
    # Old builds import pkg_resources, which setuptools has dropped.
    return (
        [numpy, "setuptools<70", "packaging"] if release < Version("2.2") else [numpy, "setuptools"]
    )


def name_of(requirement: str) -> str:
    """The canonical name that a requirement is for. A path stands for itself."""
    try:
        return canonicalize_name(Requirement(requirement).name)
    except InvalidRequirement:
        return requirement


def local_folder(requirement: str) -> Path | None:
    """The project that a requirement such as `/code/lib[fast]` names."""
    path = requirement.partition("[")[0]
    return Path(path) if path.startswith("/") and os.path.isdir(path) else None


def build_settings_of(spec: BuildSpec) -> BuildSettings:
    """Take those of the project that the build holds, else of a folder in it, else of its file."""
    if spec.installed:
        return spec.installed.settings
    for folder in filter(None, map(local_folder, spec.requirements)):
        return BuildSettings.in_folder(folder, version_of(spec.python))
    return spec.locked.settings if spec.locked else BuildSettings()


class Contents:
    def __init__(self, compiler: Compiler, progress: Progress) -> None:
        self._compiler = compiler
        self._progress = progress

    def of(self, spec: BuildSpec) -> list[Pinned]:
        if spec.installed and spec.installed.problem:
            raise BuildError(spec.installed.problem)
        wanted = [r for r in spec.requirements if not local_folder(r)]
        folders = [r for r in spec.requirements if local_folder(r)]
        is_own_lock = spec.installed == spec.locked
        guests = [] if is_own_lock or not spec.installed else list(spec.installed.packages)
        if folders:
            preferred = [*guests, *(spec.locked.packages if spec.locked else ())]
            job = Job(folders, preferred=preferred, without_torch=True, options=[FIRST_THAT_FITS])
            guests += self._compile(spec, job)
        # A guest is a project that was not resolved with this torch, so its siblings are replaced.
        wanted += [_sibling(package.name, spec) for package in guests if package.name in SIBLINGS]
        if spec.locked:
            base = self._from_lock(spec, spec.locked, wanted, guests)
        else:
            base = self._from_source(spec, wanted, guests)
        replaced = {"torch", *SIBLINGS, *(spec.installed.torchs_own if spec.installed else ())}
        libraries = {package.library: package.name for package in base if package.is_gpu_library}
        replaced |= {p.name for p in guests if libraries.get(p.library, p.name) != p.name}
        return _merged(base, [package for package in guests if package.name not in replaced])

    def _compile(self, spec: BuildSpec, job: Job) -> list[Pinned]:
        job = dataclasses.replace(job, settings=build_settings_of(spec))
        return list(self._compiler.compile(job, spec.python).packages)

    def _from_source(
        self, spec: BuildSpec, wanted: list[str], guests: list[Pinned]
    ) -> list[Pinned]:
        links = [source_at(link, is_page=True) for link in spec.find_links]
        job = Job(
            [f"torch==={spec.torch}", *wanted],
            spec.constraints,
            preferred=guests,
            indexes=[spec.source, *spec.indexes, *links],
            # uv would go on using what it read from a wheel that has since been rebuilt.
            options=["--refresh-package=torch"] if spec.source.folder else [],
        )
        # PyTorch's indexes hold a few old versions of other packages, which may not fit.
        wider = dataclasses.replace(job, options=[*job.options, FIRST_THAT_FITS])
        packages = self._with_companions(
            spec, [job, wider] if job.indexes[1:] or not spec.source.is_default else [job]
        )
        for package in packages:
            is_stray = package.version and package.source != spec.source
            if is_stray and not spec.indexes and _FROM_THE_SOURCE_ONLY.fullmatch(package.name):
                raise BuildError(
                    f"it needs {package.name} {package.version}, which {spec.source.name} does not"
                    " have; torch's companions are taken only from torch's own source"
                )
        return packages

    def _from_lock(
        self, spec: BuildSpec, locked: Locked, wanted: list[str], guests: list[Pinned]
    ) -> list[Pinned]:
        """The lock is never resolved again, since its own tool may have overridden pins."""
        assert spec.wheel
        extras = {name_of(name) for name in companions(spec.wheel.version)}
        needed = {"torch", *locked.torch_needs, *extras}
        whole = spec.installed == locked
        base = [package for package in locked.packages if whole or package.name in needed]
        missing = extras - {package.name for package in base}
        if not (wanted or missing):
            return base
        # What is asked for by name beats the file; all else in it holds.
        asked = {name_of(r) for r in wanted if name_of(r) != r}
        held = [p for p in locked.packages if p.name and p.name not in asked and not p.is_folder]
        job = Job(
            wanted,
            [package.requirement for package in held],
            preferred=[*guests, *locked.packages],
            indexes=[package.source for package in locked.packages],
            options=[PIPS_RULES],
        )
        added = self._with_companions(spec, [job], only=missing)
        kept = {package.name: package for package in held}
        return _merged([kept.get(package.name, package) for package in added], base)

    def _with_companions(
        self, spec: BuildSpec, jobs: Sequence[Job], only: set[str] | None = None
    ) -> list[Pinned]:
        """The first job that can be resolved. The user's own pins come before the companions."""
        assert spec.wheel
        extras = [r for r in companions(spec.wheel.version) if only is None or name_of(r) in only]
        # The newest numpy may have no wheel for this Python, and takes many minutes to compile.
        unpinned = set(map(name_of, extras)) - {package.name for package in jobs[0].preferred}
        wheels_only = [f"--only-binary={name}" for name in sorted(unpinned)]
        for added, options in ((extras, wheels_only), (extras, []), ([], [])):
            for job in jobs:
                try:
                    whole = dataclasses.replace(
                        job,
                        requirements=[*job.requirements, *added],
                        options=[*job.options, *options],
                    )
                    packages = self._compile(spec, whole)
                except Unsatisfiable as error:
                    refusal = error
                    continue
                if added != extras:
                    left_out = ", ".join(extras)
                    self._progress.say(
                        f"Not all of {left_out} fit beside {spec.label}; none is added."
                    )
                return packages
        raise refusal


def _sibling(name: str, spec: BuildSpec) -> str:
    """torchaudio is numbered like torch, and its later releases no longer pin one."""
    assert spec.wheel
    major, minor = spec.wheel.version.release[:2]
    return f"{name}<{major}.{minor + 1}" if name == "torchaudio" and major > 1 else name


def _merged(first: Iterable[Pinned], second: Iterable[Pinned]) -> list[Pinned]:
    """`first` decides versions. At the same version, `second` gives the origin and hashes."""
    merged = {package.path or package.name or package.url: package for package in first}
    for package in second:
        key = package.path or package.name or package.url
        if key not in merged or merged[key].known_version == package.known_version:
            merged[key] = package
    return list(merged.values())
