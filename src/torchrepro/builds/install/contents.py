"""Which packages an environment gets: torch, what goes with it, and perhaps a whole project."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from torchrepro.builds.conda.packages import CondaPackage
from torchrepro.builds.install.compiler import FIRST_THAT_FITS, Compiler, Job, Unsatisfiable
from torchrepro.builds.install.conda_base import suits
from torchrepro.builds.install.jobs import job_within
from torchrepro.builds.install.provided import is_provided, provided_by, without_provided
from torchrepro.builds.pins.build_settings import BuildSettings
from torchrepro.builds.pins.pinned import SIBLINGS, TRITON, Locked, Pinned
from torchrepro.builds.requests import ProjectFile, name_of
from torchrepro.builds.spec import BuildSpec
from torchrepro.core.errors import BuildError
from torchrepro.core.progress import Progress
from torchrepro.core.versions import release_of

COMPANION_NAMES = ("numpy", "setuptools")
_FROM_THE_SOURCE_ONLY = re.compile(rf"torch(vision|audio)?|{TRITON.pattern}")


def companions(torch: Version) -> list[str]:
    """What torch needs in practice and does not ask for."""
    if release_of(torch) < Version("2.2"):
        # Old builds import pkg_resources, which setuptools has dropped.
        return ["numpy<2", "setuptools<70", "packaging"]
    return ["numpy<2" if release_of(torch) < Version("2.3") else "numpy", "setuptools"]


def local_folder(requirement: str) -> Path | None:
    """The project that a requirement such as `/code/lib[fast]` names."""
    path = requirement.partition("[")[0]
    return Path(path) if path.startswith("/") and os.path.isdir(path) else None


def build_settings_of(spec: BuildSpec) -> BuildSettings:
    """Take those of the project that the build holds, else of a folder in it, else of its file."""
    if spec.installed:
        return spec.installed.settings
    for folder in filter(None, map(local_folder, spec.requirements)):
        return BuildSettings.of(ProjectFile(folder / "pyproject.toml").open(spec.python))
    return spec.locked.settings if spec.locked else BuildSettings()


class Contents:
    """Works out the packages of one build."""

    def __init__(
        self, spec: BuildSpec, compiler: Compiler, progress: Progress, conda: Sequence[CondaPackage]
    ) -> None:
        """`conda` is what conda installs first, which may be torch itself."""
        assert spec.wheel
        self._provided = provided_by(conda)
        self._condas_torch = next((package for package in conda if package.name == "pytorch"), None)
        self._companions = [] if self._condas_torch else companions(spec.wheel.version)
        self._spec = spec
        self._torch = spec.wheel.version
        self._compiler = compiler
        self._progress = progress

    def packages(self) -> list[Pinned]:
        spec = self._spec
        if spec.installed and spec.installed.problem:
            raise BuildError(spec.installed.problem)
        wanted = [r for r in spec.requirements if not local_folder(r)]
        folders = [r for r in spec.requirements if local_folder(r)]
        is_own_lock = spec.installed == spec.locked
        guests = [] if is_own_lock or not spec.installed else list(spec.installed.packages)
        if folders:
            preferred = [*guests, *(spec.locked.packages if spec.locked else ())]
            job = Job(folders, preferred=preferred, without_torch=True, options=[FIRST_THAT_FITS])
            guests += self._compile(job)
        # A guest is a project that was not resolved with this torch, so its siblings are replaced.
        wanted += [_sibling(p.name, self._torch) for p in guests if p.name in SIBLINGS]
        if not self._condas_torch:
            left_out = {name for recipe in spec.recipes for name in recipe.names}
            wanted += [_sibling(name, self._torch) for name in SIBLINGS if name in left_out]
        wanted = [line for line in wanted if not is_provided(line, self._provided)]
        if torch := self._condas_torch:
            guests = [package for package in guests if suits(torch, package)]
        if spec.locked:
            base = self._from_lock(spec.locked, wanted, guests)
        elif self._condas_torch:
            base = self._compile(Job(wanted, preferred=guests)) if wanted else []
        else:
            base = self._from_source(wanted, guests)
        replaced = {"torch", *SIBLINGS, *(spec.installed.torchs_own if spec.installed else ())}
        libraries = {package.library: package.name for package in base if package.is_gpu_library}
        replaced |= {p.name for p in guests if libraries.get(p.library, p.name) != p.name}
        packages = _merged(base, [package for package in guests if package.name not in replaced])
        return without_provided(packages, self._provided)

    def _compile(self, job: Job) -> list[Pinned]:
        job = replace(job, settings=build_settings_of(self._spec), provided=self._provided)
        if self._condas_torch:  # PyPI's of the same version would bring its CUDA libraries
            job = replace(job, constraints=[*job.constraints, f"torch==={self._torch}"])
        return list(self._compiler.compile(job, self._spec.python).packages)

    def _from_source(self, wanted: list[str], guests: list[Pinned]) -> list[Pinned]:
        source = self._spec.source
        job = Job([f"torch==={self._torch}", *wanted], preferred=guests, indexes=[source])
        if source.folder:  # uv would go on using what it read from a wheel that was since rebuilt
            job = job.adding("--refresh-package=torch")
        # PyTorch's indexes hold a few old versions of other packages, which may not fit.
        jobs = [job] if source.is_default else [job, job.adding(FIRST_THAT_FITS)]
        packages = self._with_companions(jobs, self._companions)
        for package in packages:
            is_stray = package.version and package.source != source
            if is_stray and _FROM_THE_SOURCE_ONLY.fullmatch(package.name):
                raise BuildError(
                    f"it needs {package.name} {package.version}, which {source.name} does not"
                    " have; torch's companions are taken only from torch's own source"
                )
        return packages

    def _from_lock(self, locked: Locked, wanted: list[str], guests: list[Pinned]) -> list[Pinned]:
        """The lock is never resolved again, since its own tool may have overridden pins."""
        needed = {"torch", *locked.torch_needs, *map(name_of, self._companions)}
        whole = self._spec.installed == locked
        base = [package for package in locked.packages if whole or package.name in needed]
        missing = [r for r in self._companions if not locked.get(name_of(r))]
        missing = [line for line in missing if not is_provided(line, self._provided)]
        if not (wanted or missing):
            return base
        # What is asked for by name beats the file; all else in it holds.
        asked = {name_of(r) for r in wanted if name_of(r) != r}
        held = [p for p in locked.packages if p.name and p.name not in asked and not p.is_folder]
        job = replace(job_within(locked, wanted, held), preferred=[*guests, *locked.packages])
        added = self._with_companions([job], missing)
        kept = {package.name: package for package in held}
        return _merged([kept.get(package.name, package) for package in added], base)

    def _with_companions(self, jobs: Sequence[Job], extras: list[str]) -> list[Pinned]:
        """Resolve the first job that can be. The user's own pins come before the companions."""
        # The newest numpy may have no wheel for this Python, and takes many minutes to compile.
        unpinned = set(map(name_of, extras)) - {package.name for package in jobs[0].preferred}
        unpinned -= {package.name for package in self._provided}
        wheels_only = [f"--only-binary={name}" for name in sorted(unpinned)]
        for added, options in ((extras, wheels_only), (extras, []), ([], [])):
            for job in jobs:
                try:
                    packages = self._compile(job.adding(*options, requirements=added))
                except Unsatisfiable as error:
                    refusal = error
                    continue
                if added != extras:
                    names, label = ", ".join(extras), self._spec.label
                    self._progress.say(f"Not all of {names} fit beside {label}; none is added.")
                return packages
        raise refusal


def _sibling(name: str, torch: Version) -> str:
    """torchaudio is numbered like torch, and its later releases no longer pin one."""
    is_bound = name == "torchaudio" and torch.major > 1
    return f"{name}<{torch.major}.{torch.minor + 1}" if is_bound else name


def _merged(first: Iterable[Pinned], second: Iterable[Pinned]) -> list[Pinned]:
    """`first` decides versions. At the same version, `second` gives the origin and hashes."""
    merged = {package.path or package.name or package.url: package for package in first}
    for package in second:
        key = package.path or package.name or package.url
        if key not in merged or merged[key].known_version == package.known_version:
            merged[key] = package
    return list(merged.values())
