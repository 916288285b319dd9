"""From what was asked for (2.10, latest, auto) to the wheels that a source really has."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchrepro.builds.index.sources import Source, parse_source
from torchrepro.builds.index.wheels import CondaTorch, Wheel
from torchrepro.builds.install.contents import companions
from torchrepro.builds.install.projects import Locking
from torchrepro.builds.interpreters import describe, version_of
from torchrepro.builds.pins import read_listing
from torchrepro.builds.provider import Provider
from torchrepro.builds.requests import ProjectFile
from torchrepro.builds.spec import BuildSpec
from torchrepro.core.errors import BuildError, InputError, TorchreproError
from torchrepro.core.formats.matrix import MatrixRequest
from torchrepro.core.versions import (
    allows,
    is_python_version,
    last_patches,
    parse_version,
    python_order,
)


class NoSuchVersion(BuildError):
    """The source answered, and does not have it."""


class NoWheel(BuildError):
    """That torch exists, but not for that Python."""


@dataclass(frozen=True)
class Cell:
    """One build of the matrix. Without a spec it cannot run, and `problem` says why."""

    python: str
    torch: str | None
    backends: tuple[str, ...] = ()
    spec: BuildSpec | None = None
    problem: str = ""
    skipped: bool = False  # the problem is no error


def cell_of(spec: BuildSpec, backends: tuple[str, ...] = ()) -> Cell:
    if spec.wheel:
        return Cell(spec.python, spec.torch, backends, spec)
    own = describe(spec.python)
    return Cell(own.version, own.torch, backends, spec)


def is_nightly(torch: str) -> bool:
    version = parse_version(torch)
    return torch == "nightly" or (version is not None and version.is_devrelease)


def source_for(torch: str, source: str | None) -> Source:
    """Choose the source of a torch: the one named, or the default, which has no nightlies."""
    version = parse_version(torch)
    local = version.local if version and version.local else "cpu"
    return parse_source(f"nightly-{local}" if is_nightly(torch) and source is None else source)


@dataclass
class Resolver:
    """Settles versions and Pythons. It installs no torch."""

    provider: Provider
    download_pythons: bool = True
    project: ProjectFile | None = None  # each build carries it, for the user's own targets

    def cells(self, requests: Iterable[MatrixRequest]) -> list[Cell]:
        """Expand a matrix. A build that it names twice is one cell, with the backends of both."""
        merged: dict[object, Cell] = {}
        for request in requests:
            for cell in self._expand(request):
                key = cell.spec or (cell.python, cell.torch, cell.problem)
                known = merged.setdefault(key, cell)
                both = dict.fromkeys(known.backends + cell.backends)
                backends = tuple(both) if known.backends and cell.backends else ()
                merged[key] = dataclasses.replace(known, backends=backends)
        return list(merged.values())

    def _expand(self, request: MatrixRequest) -> list[Cell]:
        try:
            source = source_for(request.torch, request.source)
            wanted = [request.torch]
            if request.torch == "minors":
                listed = (wheel.version for wheel in self._unyanked(source))
                wanted = [version.public for version in last_patches(listed)]
            return [cell for torch in wanted for cell in self._pairs(request, torch, source)]
        except TorchreproError as error:
            return [Cell(request.python, request.torch, request.backends, problem=str(error))]

    def _pairs(self, request: MatrixRequest, torch: str, source: Source) -> list[Cell]:
        wheels = self.wheels(torch, source, request.python)
        pythons = [request.python]
        if request.python == "all":
            pythons = self.pythons_of(wheels)
        elif request.python == "auto":
            pythons = [self.choose_python([wheels])]
        cells, found, backends = [], str(wheels[0].version), request.backends
        for python in pythons:
            try:
                cells.append(cell_of(self.pick(wheels, python, source), backends))
            except NoWheel as error:
                cells.append(Cell(python, found, backends, None, str(error), request.crossed))
        return cells

    def wheels(self, torch: str, source: Source, python: str | None = None) -> list[Wheel]:
        """The wheels of the one version that `torch` means. An exact one needs no network."""
        version = parse_version(torch)
        if version and (len(version.release) > 2 or version.is_prerelease):
            known = _of_version(self.provider.index.remembered(source), version, source)
            if known and _fitting(known, python):
                return known
            if found := _of_version(self.provider.index.wheels(source), version, source):
                return found
        listed = self._unyanked(source)
        if torch == "nightly":
            nightlies = [wheel for wheel in listed if wheel.version.is_devrelease]
            candidates = _fitting(nightlies, python) or nightlies
        else:
            candidates = [wheel for wheel in listed if not wheel.version.is_prerelease]
        if version:
            candidates = [w for w in candidates if w.version.release[:2] == version.release]
            candidates = [w for w in candidates if version.local in (None, w.version.local)]
        if not candidates or not (version or torch in ("latest", "nightly")):
            raise NoSuchVersion(_no_such_version(torch, listed, source))
        newest = max(wheel.version for wheel in candidates)
        return _of_version(candidates, Version(newest.public), source)

    def _unyanked(self, source: Source) -> list[Wheel]:
        return [wheel for wheel in self.provider.index.wheels(source) if not wheel.yanked]

    def newest_matching(self, wanted: SpecifierSet, source: Source, python: str | None) -> str:
        listed = _fitting(self._unyanked(source), python)
        matching = list(wanted.filter(wheel.version for wheel in listed))
        if not matching:
            where = f" for Python {python}" if python else ""
            raise NoSuchVersion(f"{source.name} has no torch{wanted}{where}")
        return max(matching).public

    def pick(self, wheels: Sequence[Wheel], python: str, source: Source) -> BuildSpec:
        """Make the build of the wheel that suits this Python."""
        if fitting := _fitting(wheels, python):
            path = python if is_python_version(python) else str(describe(python).path)
            spec = BuildSpec(path, max(fitting, key=lambda wheel: wheel.filename), source)
            return self.with_project(spec, self.project) if self.project else spec
        what = "build" if source.channel else "wheel"
        raise NoWheel(
            f"torch {wheels[0].version} has no {what} for Python {python};"
            f" it has {what}s for {', '.join(self.pythons_of(wheels)) or 'no Python here'}"
        )

    def with_project(self, spec: BuildSpec, project: ProjectFile) -> BuildSpec:
        """The build, with a project that is resolved to fit its torch."""
        assert spec.wheel
        bounds = tuple(name for name in companions(spec.wheel.version) if "<" in name)
        own = self.provider.projects.lock(Locking(project, spec.python, True, bounds))
        name = str(project.package or project.path)
        return dataclasses.replace(spec, own=own, own_file=name, choices=project.flags)

    def pythons_of(self, wheels: Sequence[Wheel]) -> list[str]:
        """Oldest first. A pure wheel names none, so the installed ones stand in."""
        named = {python for wheel in wheels for python in wheel.built_for}
        if not all(wheel.built_for for wheel in wheels):
            named |= {p for p in self.provider.pythons.installed_minors() if allows(">=3.8", p)}
        return sorted((python for python in named if _fitting(wheels, python)), key=Version)

    def choose_python(self, builds: Sequence[Sequence[Wheel]]) -> str:
        """The newest with wheels for all the builds, of those that can be had."""
        each = [self.pythons_of(wheels) for wheels in builds]
        common = [p for p in each[0] if all(p in pythons for pythons in each)]
        if not common:
            offers = "; ".join(
                f"{wheels[0].version} has {', '.join(pythons) or 'none'}"
                for wheels, pythons in zip(builds, each, strict=True)
            )
            raise InputError(f"no one Python has wheels for all these builds: {offers}")
        by_conda = all(isinstance(wheels[0], CondaTorch) for wheels in builds)
        return self.newest_obtainable(common, by_conda=by_conda)

    def newest_obtainable(self, pythons: Sequence[str], *, by_conda: bool = False) -> str:
        """Pick the newest that can be had, of those that the project allows if it allows any."""
        if project := self.project:
            if (own := self.provider.projects.conda_python(project)) and own in pythons:
                return own
            pythons = [python for python in pythons if _is_for(project, python)] or pythons
        newest = max(pythons, key=python_order)
        if by_conda or newest in self.provider.pythons.installed_minors():
            return newest
        obtainable = (python for python in self.provider.pythons.minors() if python in pythons)
        return next(filter(self.can_have, obtainable), newest)

    def can_have(self, python: str) -> bool:
        """Whether a Python is installed or can be downloaded, which this does if need be."""
        pythons = self.provider.pythons
        try:
            is_offered = python in pythons.minors()
            return is_offered and (not self.download_pythons or bool(pythons.get(python)))
        except BuildError:
            return False


def _is_for(project: ProjectFile, python: str) -> bool:
    """False only if the file says that it is not for this Python."""
    try:
        return allows(read_listing(project.open(python)).requires_python, python)
    except InputError:
        return True


def _fitting(wheels: Sequence[Wheel], python: str | None) -> list[Wheel]:
    if python in (None, "auto", "all"):
        return list(wheels)
    return [wheel for wheel in wheels if wheel.supports(version_of(python))]


def _of_version(wheels: Sequence[Wheel], version: Version, source: Source) -> list[Wheel]:
    """A local tag must match. Without one, the source must leave no doubt."""
    exact = [wheel for wheel in wheels if wheel.version == version]
    if exact or version.local:
        return exact
    tagged = [wheel for wheel in wheels if Version(wheel.version.public) == version]
    names = sorted({str(wheel.version) for wheel in tagged}, key=len)
    # cpu.cxx11.abi is a variant of cpu, not a rival to it.
    if not all(name.startswith(names[0]) for name in names):
        raise BuildError(f"{source.name} has {' and '.join(names)}; name one of them")
    return [wheel for wheel in tagged if str(wheel.version) == names[0]]


def _no_such_version(torch: str, listed: Sequence[Wheel], source: Source) -> str:
    versions = sorted({wheel.version for wheel in listed})
    if not versions:
        return f"{source.name} has no torch wheel for this machine"
    version = parse_version(torch)
    if version and version.local and any(v.public == version.public for v in versions):
        have = ", ".join(str(v) for v in versions if v.public == version.public)
        return f"{source.name} has torch {have} but not {torch}; try --source {version.local}"
    position = sum(v < version for v in versions) if version else len(versions)
    near = ", ".join(map(str, versions[max(0, position - 3) : position + 3]))
    return (
        f"{source.name} has no torch {torch}. The nearest are {near};"
        f" it has {versions[0]} to {versions[-1]}"
    )
