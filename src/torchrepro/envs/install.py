"""Resolving and installing one build."""

import contextlib
import csv
import hashlib
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from torchrepro.core.errors import BuildError
from torchrepro.core.progress import Progress
from torchrepro.core.text import format_size
from torchrepro.core.versions import is_python_version, parse_version, release_of
from torchrepro.envs.cache import Cache, Marker
from torchrepro.envs.index import Index
from torchrepro.envs.interpreters import describe
from torchrepro.envs.pythons import Pythons
from torchrepro.envs.sources import DEFAULT, Source
from torchrepro.envs.spec import BuildSpec
from torchrepro.envs.uv import Uv
from torchrepro.envs.wheels import Wheel

_FROM_THE_SOURCE_ONLY = re.compile(r"torch(vision|audio)?|(pytorch-)?triton(-\w+)?")


@dataclass(frozen=True)
class Package:
    name: str
    filename: str
    download: int  # bytes; 0 where the index does not say
    unpacked: int


@dataclass(frozen=True)
class Resolution:
    requirements: list[str]
    packages: list[Package]

    def missing(self, held: set[str]) -> list[Package]:
        return [package for package in self.packages if package.filename not in held]


def companions(torch: Version) -> list[str]:
    """What torch needs in practice and does not ask for."""
    release = release_of(torch)
    numpy = "numpy<2" if release < Version("2.3") else "numpy"
    # Old builds import pkg_resources, which setuptools has dropped.
    return (
        [numpy, "setuptools<70", "packaging"] if release < Version("2.2") else [numpy, "setuptools"]
    )


class Installer:
    def __init__(
        self, cache: Cache, index: Index, uv: Uv, pythons: Pythons, progress: Progress
    ) -> None:
        self._cache = cache
        self._index = index
        self._uv = uv
        self._pythons = pythons
        self._progress = progress
        self._resolutions: dict[BuildSpec, Resolution] = {}

    def key(self, spec: BuildSpec) -> str:
        assert spec.wheel
        sources = [self._index.identity(source) for source in (spec.source, *spec.indexes)]
        extras = (sorted(spec.requirements), sorted(spec.constraints), spec.find_links)
        identity = repr((spec.python, spec.wheel.filename, spec.wheel.stamp, sources, extras))
        digest = hashlib.sha256(identity.encode()).hexdigest()[:10]
        return f"torch-{spec.torch}-py{_python_version(spec)}-{digest}"

    def resolve(self, spec: BuildSpec) -> Resolution:
        """Downloads metadata only."""
        assert spec.wheel
        if spec not in self._resolutions:
            asked = [f"torch==={spec.torch}", *spec.requirements]
            try:
                try:
                    resolution = self._compile(spec, [*asked, *companions(spec.wheel.version)])
                except BuildError as error:
                    if "No solution" not in str(error):
                        raise
                    # The user's own pins and index come before our idea of what helps.
                    resolution = self._compile(spec, asked)
            except BuildError as error:
                raise BuildError(f"cannot resolve {spec.label}:\n{error}") from None
            self._check_origins(spec, resolution)
            self._resolutions[spec] = resolution
        return self._resolutions[spec]

    def dependencies_of(self, spec: BuildSpec) -> set[str]:
        """The names of all that torch itself pulls in."""
        return {package.name for package in self._compile(spec, [f"torch==={spec.torch}"]).packages}

    def install(self, spec: BuildSpec) -> Marker:
        """The caller holds the install lock."""
        python = self._pythons.get(spec.python)
        self._progress.status(f"resolving {spec.label}")
        resolution = self.resolve(spec)
        missing = resolution.missing(self._cache.held_wheels())
        wheels = [package.filename for package in resolution.packages]
        whole = sum(package.unpacked for package in resolution.packages)
        bytecode = min(whole // 10, 100_000_000)
        needed = sum(package.unpacked for package in missing) + bytecode
        for entry in self._cache.make_room(spec.label, needed, whole + bytecode, wheels):
            self._progress.say(f"Evicted {entry.key} from the cache.")
        self._progress.say(
            f"Installing {spec.label}: {format_size(sum(p.download for p in missing))} to"
            f" download, about {format_size(needed)} of disk."
        )
        key = self.key(spec)
        folder = self._cache.folder(key)
        try:
            self._uv.run("venv", "--no-project", "--python", python.path, folder)
            self._fill(folder, spec, resolution)
            marker = Marker(
                python=python.version,
                torch=str(spec.torch),
                source=spec.source.name,
                wheels=wheels,
                digest=_digest_of_torch(folder, spec),
            )
            self._cache.finish(key, marker)
        except BaseException as error:
            self._cache.clear_leftovers()
            if isinstance(error, BuildError):
                raise BuildError(f"cannot install {spec.label}:\n{error}") from None
            raise
        with contextlib.suppress(BuildError):  # the size was an estimate
            self._cache.make_room(spec.label, 0, 0)
        return marker

    def _fill(self, folder: Path, spec: BuildSpec, resolution: Resolution) -> None:
        def show(line: str) -> None:
            self._progress.status(f"installing {spec.label}: {line.strip().lower()}")

        # uv retries a failed request, but not every download that breaks off.
        for tries_left in (1, 0):
            try:
                with _inputs(spec, resolution.requirements) as (requirements, options):
                    self._uv.run(
                        *("pip", "install", "--python", folder, "-r", requirements, *options),
                        indexes=(spec.source, *spec.indexes),
                        on_line=show,
                    )
                return
            except BuildError:
                if not tries_left or shutil.disk_usage(folder).free < 1_000_000:
                    raise

    def _compile(self, spec: BuildSpec, requirements: list[str]) -> Resolution:
        version = _python_version(spec)
        installed = (
            not is_python_version(spec.python) or version in self._pythons.installed_minors()
        )
        python = self._pythons.get(spec.python) if installed else self._pythons.installed()[0]
        with _inputs(spec, requirements) as (path, options):
            # Not as a pylock.toml: for that, uv downloads every wheel that has no listed hash.
            pins = self._uv.run(
                *("pip", "compile", path, "--no-header", "--no-annotate"),
                *("--python", python.path, *options),
                *(() if installed else ("--python-version", version)),
                indexes=(spec.source, *spec.indexes),
            )
        with ThreadPoolExecutor(8) as pool:
            named = re.findall(r"(?m)^([\w.-]+)(?:==| @ )(\S+)", pins)
            return Resolution(
                requirements, list(pool.map(lambda pin: self._package(spec, *pin), named))
            )

    def _package(self, spec: BuildSpec, name: str, version: str) -> Package:
        """From the first index that has it, as uv does. Without a wheel, its size is unknown."""
        python, wanted = _python_version(spec), parse_version(version)
        for source in (spec.source, *spec.indexes, DEFAULT) if wanted else ():
            with contextlib.suppress(BuildError):
                for wheel in self._index.wheels(source, name):
                    if wheel.version == wanted and wheel.supports(python):
                        return self._sized(name, wheel, source)
        return Package(name, name, 0, 0)

    def _sized(self, name: str, wheel: Wheel, source: Source) -> Package:
        if source.folder is None:
            size = self._index.size_of(wheel, source)
            return Package(name, wheel.filename, size, _unpacked_size(wheel.filename, size))
        try:
            with zipfile.ZipFile(source.folder / wheel.filename) as archive:
                return Package(
                    name, wheel.filename, 0, sum(f.file_size + 4096 for f in archive.infolist())
                )
        except (OSError, zipfile.BadZipFile) as error:
            raise BuildError(f"{wheel.filename}: {error}") from None

    def _check_origins(self, spec: BuildSpec, resolution: Resolution) -> None:
        """uv looks in the source first, but would go on to the default index."""
        for package in resolution.packages:
            if spec.source.is_default or not _FROM_THE_SOURCE_ONLY.fullmatch(package.name):
                continue
            if package.name != "torch" and not self._index.wheels(spec.source, package.name):
                raise BuildError(
                    f"{spec.label} needs {package.name}, which {spec.source.name} does not have;"
                    " torch's companions are taken only from torch's own source"
                )


def _python_version(spec: BuildSpec) -> str:
    return spec.python if is_python_version(spec.python) else describe(spec.python).version


def _unpacked_size(filename: str, download: int) -> int:
    """A little above what real wheels take: CUDA code compresses far worse than the rest."""
    if filename.startswith("nvidia"):
        return int(download * 1.9)
    return int(download * (2.4 if download > 400_000_000 else 4.2))


@contextlib.contextmanager
def _inputs(spec: BuildSpec, requirements: list[str]) -> Iterator[tuple[Path, list[str | Path]]]:
    with tempfile.TemporaryDirectory(prefix="torchrepro-") as name:
        wanted, constraints = Path(name, "requirements.txt"), Path(name, "constraints.txt")
        wanted.write_text("\n".join([*(f"-f {link}" for link in spec.find_links), *requirements]))
        constraints.write_text("\n".join(spec.constraints))
        options: list[str | Path] = ["--only-binary", "torch"]
        options += ["-c", constraints] if spec.constraints else []
        # uv would go on using what it unpacked from a wheel that has since been rebuilt.
        yield wanted, options + (["--refresh-package", "torch"] if spec.source.folder else [])


def _digest_of_torch(folder: Path, spec: BuildSpec) -> str:
    """Nightlies are listed without hashes, so record what was really installed."""
    records = list(folder.glob("lib/*/site-packages/torch-*.dist-info/RECORD"))
    found = [record.parent.name.removeprefix("torch-")[: -len(".dist-info")] for record in records]
    if [Version(version).public for version in found] != [Version(str(spec.torch)).public]:
        raise BuildError(f"uv installed torch {', '.join(found) or 'not at all'}")
    rows = csv.reader(records[0].read_text().splitlines())
    hashes = sorted(row[1] for row in rows if row[0].startswith("torch/"))
    return hashlib.sha256("".join(hashes).encode()).hexdigest()
