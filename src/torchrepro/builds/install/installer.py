"""Sizing and installing one build."""

import contextlib
import csv
import functools
import hashlib
import os
import shutil
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from torchrepro.builds.cache.store import Cache, Marker
from torchrepro.builds.conda.activation import activated, is_conda_environment
from torchrepro.builds.conda.packages import CondaPackage, without_credentials
from torchrepro.builds.environment import site_packages
from torchrepro.builds.index.sources import DEFAULT, Source, source_at
from torchrepro.builds.index.wheels import Wheel
from torchrepro.builds.install.compiler import FIRST_THAT_FITS, Compiler
from torchrepro.builds.install.conda_base import CondaBases, in_order_of_need
from torchrepro.builds.install.contents import Contents, build_settings_of, local_folder
from torchrepro.builds.install.copies import BUILD_FILES, Copies, Tree
from torchrepro.builds.install.uv import index_tables
from torchrepro.builds.interpreters import describe, version_of
from torchrepro.builds.pins.file import Table
from torchrepro.builds.pins.pinned import Locked, Pinned
from torchrepro.builds.spec import BuildSpec
from torchrepro.core.errors import BuildError
from torchrepro.core.privacy.secrets import redact
from torchrepro.core.progress import Progress
from torchrepro.core.text import format_size
from torchrepro.core.validation import parse_toml
from torchrepro.core.versions import parse_version
from torchrepro.files import read_text


@dataclass(frozen=True)
class Package:
    """The file that a pinned package is installed from. A size is 0 where it is not known."""

    pinned: Pinned | CondaPackage
    filename: str
    download: int = 0  # bytes
    unpacked: int = 0


@dataclass(frozen=True)
class Resolution:
    """All that a build installs."""

    packages: list[Package]

    def missing(self, held: set[str]) -> list[Package]:
        return [package for package in self.packages if package.filename not in held]


@dataclass(frozen=True)
class _Batch:
    """What the packages of one `uv pip install` have in common."""

    source: Source
    sees_environment: bool  # they are built without isolation
    build_sources: tuple[Source, ...]  # of what they are built with at the environment's versions


class Installer:
    """`key` names a build's folder in the cache, and `resolve` lists and sizes its packages."""

    def __init__(
        self, cache: Cache, compiler: Compiler, bases: CondaBases, progress: Progress
    ) -> None:
        self._bases = bases
        self._cache = cache
        self._compiler = compiler
        self._index = compiler.index
        self._progress = progress
        self.key = functools.cache(self._key)
        self.resolve = functools.cache(self._resolve)

    def _key(self, spec: BuildSpec) -> str:
        """Changes with anything that changes what is installed, but not with credentials."""
        assert spec.wheel
        # The shape of these tuples is part of the name of every build that is cached.
        wheel = (spec.wheel.filename, spec.wheel.stamp, [self._index.identity(spec.source)])
        identity = repr((spec.python, *wheel, (sorted(spec.requirements), [], ())))
        # The same lock is another environment as the build than as a guest in one.
        identity += self._identity(spec.locked) if spec.locked else ""
        identity += f"holding {self._identity(spec.installed)}" if spec.installed else ""
        if settings := build_settings_of(spec).table:
            identity += repr(settings)
        local = (local_folder(r) or Path(r) for r in spec.requirements if r.startswith("/"))
        identity += "".join(map(_stamp, local))
        identity += "".join(Tree(f, self._cache.root).stamp() for f in _projects_of(spec))
        digest = hashlib.sha256(os.fsencode(identity)).hexdigest()[:10]
        return f"torch-{spec.torch}-py{version_of(spec.python)}-{digest}"

    def _identity(self, locked: Locked) -> str:
        packages = [
            (redact(p.line), self._index.identity(p.source), p.path and _stamp(p.path))
            for p in locked.packages
        ]
        identity = repr((packages, sorted(locked.torchs_own), bool(locked.problem)))
        if conda := locked.conda:
            files = sorted((without_credentials(p.url), p.digest or "") for p in conda.packages)
            identity += repr((files, sorted(conda.names)))
        return identity

    def _resolve(self, spec: BuildSpec) -> Resolution:
        """Downloads metadata only."""
        try:
            conda = self._bases.packages_of(spec)
            pinned = Contents(spec, self._compiler, self._progress, conda).packages()
        except BuildError as error:
            raise BuildError(f"cannot resolve {spec.label}:\n{error}") from None
        with ThreadPoolExecutor(8) as pool:
            wheels = pool.map(lambda package: self._package(spec, package), pinned)
            return Resolution([*pool.map(self._conda_package, conda), *wheels])

    def install(self, spec: BuildSpec) -> Marker:
        """Make room for a build and install it. The caller holds the lock for that."""
        key = self.key(spec)
        is_condas = bool(spec.source.channel or spec.recipes)
        python = None if is_condas else self._compiler.pythons.get(spec.python)
        self._progress.status(f"resolving {spec.label}")
        resolution = self.resolve(spec)
        missing = resolution.missing(self._cache.held_wheels())
        wheels = [package.filename for package in resolution.packages]
        whole = sum(package.unpacked for package in resolution.packages)
        bytecode = min(whole // 10, 100_000_000)
        needed = sum(package.unpacked for package in missing) + bytecode
        self._cache.remove(key)  # what a killed install left
        with self._cache.reserving(key, spec.label, needed, whole + bytecode, wheels) as evicted:
            for entry in evicted:
                self._progress.say(f"Evicted {entry.key} from the cache.")
            self._progress.say(
                f"Installing {spec.label}: {format_size(sum(p.download for p in missing))} to"
                f" download, about {format_size(needed)} of disk."
            )
            folder = self._cache.folder(key)
            try:
                if python:
                    self._compiler.uv.run("venv", "--no-project", "--python", python.path, folder)
                else:
                    folder = self._create_with_conda(folder, spec, resolution.packages)
                self._fill(folder, spec, resolution.packages)
                marker = Marker(
                    python=(python or describe(str(folder))).version,
                    torch=str(spec.torch),
                    source=spec.source.name,
                    wheels=wheels,
                    digest=None if spec.source.channel else _digest_of_torch(folder, spec),
                )
                self._cache.finish(key, marker)
            except BaseException as error:
                self._cache.remove(key)
                self._cache.clear_leftovers()
                if isinstance(error, BuildError):
                    raise BuildError(f"cannot install {spec.label}:\n{error}") from None
                raise
        self._cache.trim()  # the size was an estimate
        if self._cache.compared and (usage := self._cache.usage()) > self._cache.limit(usage):
            self._progress.say(
                f"The cache takes {format_size(usage)}, more than its limit, to keep both builds."
            )
        return marker

    def _create_with_conda(self, folder: Path, spec: BuildSpec, packages: list[Package]) -> Path:
        """Give the environment, which lies below the folder."""
        tool = self._bases.tools.find(prefer_pixi=any(recipe.is_pixi for recipe in spec.recipes))
        listed = [one.pinned for one in packages if isinstance(one.pinned, CondaPackage)]
        self._progress.status(f"installing {spec.label} with {os.path.basename(tool.path)}")
        folder.mkdir(parents=True)
        # Two of conda cannot share a store.
        with self._cache.changing("conda", "another install of conda packages"):
            prefix = tool.create(folder, in_order_of_need(listed))
        (folder / "bin").symlink_to(prefix.relative_to(folder) / "bin")
        return prefix

    def _fill(self, folder: Path, spec: BuildSpec, packages: list[Package]) -> None:
        """One install for each index, so that no package can come from another."""
        settings = build_settings_of(spec)
        files = {one.pinned: one.filename for one in packages if isinstance(one.pinned, Pinned)}
        pinned = list(files)
        projects = [package.path for package in pinned if package.path and package.is_folder]
        copies = Copies(folder, self._cache.root).make(projects)
        batches: dict[_Batch, list[str]] = {}
        for package, filename in files.items():
            matched = settings.matched_by(package.name)
            batch = _Batch(
                package.source,
                settings.sees_environment(package.name, filename.endswith(".whl")),
                tuple(dict.fromkeys(other.source for other in pinned if other.name in matched)),
            )
            if package.path in copies:
                package = replace(package, url=copies[package.path].as_uri())
            batches.setdefault(batch, []).append(package.line)
        table = settings.for_installing({p.name: p.requirement for p in pinned if p.name})
        # A package that is compiled here may need conda's compiler.
        is_condas = batches and is_conda_environment(folder)
        variables = activated(folder, spec.activation).items() if is_condas else ()
        added = {name: value for name, value in variables if os.environ.get(name) != value}
        for batch in sorted(batches, key=lambda batch: batch.sees_environment):
            # uv retries a failed request, but not every download that breaks off.
            for tries_left in (1, 0):
                try:
                    self._install(folder, spec, batch, batches[batch], table, added)
                    break
                except BuildError as error:
                    is_lasting = "Hash mismatch" in str(error) or "Failed to build" in str(error)
                    if is_lasting or not tries_left or shutil.disk_usage(folder).free < 1_000_000:
                        raise

    def _install(
        self,
        folder: Path,
        spec: BuildSpec,
        batch: _Batch,
        lines: list[str],
        settings: Table,
        variables: dict[str, str],
    ) -> None:
        def show(line: str) -> None:
            self._progress.status(f"installing {spec.label}: {line.strip().lower()}")

        with tempfile.NamedTemporaryFile(prefix="torchrepro-", suffix=".txt") as wanted:
            wanted.write(os.fsencode("\n".join(lines)))
            wanted.flush()
            self._compiler.uv.run(
                *("pip", "install", "--python", folder, "-r", wanted.name),
                *("--no-deps", "--no-sources", "--only-binary=torch"),
                # uv would go on using what it unpacked from a wheel that has since been rebuilt.
                *(["--refresh-package=torch"] if batch.source.folder else []),
                # It would also give one torch what it had compiled against another.
                *(["--no-cache"] if batch.sees_environment else []),
                *([FIRST_THAT_FITS] if batch.build_sources else []),
                indexes=index_tables(batch.source, *batch.build_sources),
                on_line=show,
                settings=settings,
                variables=variables,
            )

    def _conda_package(self, package: CondaPackage) -> Package:
        size = package.size or self._index.size_of(Wheel("", url=package.url), DEFAULT)
        return Package(package, package.filename, size, size * 6)  # with the archive, for a time

    def _package(self, spec: BuildSpec, package: Pinned) -> Package:
        wheel, source = package.wheel, package.source
        if wheel and package.path:
            source = source_at(str(package.path.parent))
        elif package.version:
            with contextlib.suppress(BuildError):
                listed = self._index.wheels(source, package.name)
                same = (w for w in listed if w.version == parse_version(package.version))
                wheel = next((w for w in same if w.supports(version_of(spec.python))), None)
        if wheel is None:
            return Package(package, package.name)
        if source.folder is None:
            size = self._index.size_of(wheel, source)
            return Package(package, wheel.filename, size, _unpacked_size(wheel.filename, size))
        try:
            with zipfile.ZipFile(source.folder / wheel.filename) as archive:
                size = sum(file.file_size + 4096 for file in archive.infolist())
        except (OSError, zipfile.BadZipFile) as error:
            raise BuildError(f"{wheel.filename}: {error}") from None
        return Package(package, wheel.filename, unpacked=size)


def _unpacked_size(filename: str, download: int) -> int:
    """A little above what real wheels take: CUDA code compresses far worse than the rest."""
    if filename.startswith("nvidia"):
        return int(download * 1.9)
    return int(download * (2.4 if download > 400_000_000 else 4.2))


def _projects_of(spec: BuildSpec) -> list[Path]:
    held = [p.path for p in spec.installed.packages if p.is_folder] if spec.installed else []
    return [folder for folder in (*held, *map(local_folder, spec.requirements)) if folder]


def _stamp(path: Path) -> str:
    """Tells when a local wheel or project has to be installed again."""
    if path.is_dir():
        files = (path / name for name in BUILD_FILES)
        return repr([_build_settings(file) for file in files if file.is_file()])
    return str(path.stat().st_mtime_ns) if path.exists() else ""


def _build_settings(file: Path) -> object:
    """Without our own table, so that a new waiver does not install both sides of a gate again."""
    if file.suffix != ".toml":
        return file.read_bytes()
    document = parse_toml(read_text(file), str(file))
    tools = document.pop("tool", {})
    if isinstance(tools, dict):
        tools.pop("torchrepro", None)
    return document, tools


def _digest_of_torch(folder: Path, spec: BuildSpec) -> str:
    """Nightlies are listed without hashes, so record what was really installed."""
    records = list(site_packages(folder).glob("torch-*.dist-info/RECORD"))
    found = [record.parent.name.removeprefix("torch-")[: -len(".dist-info")] for record in records]
    if [Version(version).public for version in found] != [Version(str(spec.torch)).public]:
        raise BuildError(f"uv installed torch {', '.join(found) or 'not at all'}")
    rows = csv.reader(records[0].read_text().splitlines())
    hashes = sorted(row[1] for row in rows if row[0].startswith("torch/"))
    return hashlib.sha256("".join(hashes).encode()).hexdigest()
