"""Resolving requirements with `uv pip compile`, and reading where each package comes from."""

import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

import tomli_w
from packaging.utils import canonicalize_name

from torchrepro.builds.index.client import Index
from torchrepro.builds.index.sources import DEFAULT, Source, source_at
from torchrepro.builds.install.provided import without_provided, write_placeholders
from torchrepro.builds.install.pythons import Pythons
from torchrepro.builds.install.uv import Uv, UvFailed, index_tables
from torchrepro.builds.pins.build_settings import BuildSettings
from torchrepro.builds.pins.graph import reachable
from torchrepro.builds.pins.pinned import SIBLINGS, Locked, Pinned
from torchrepro.core.privacy.secrets import without_login

PIPS_RULES = "--index-strategy=unsafe-best-match"  # the best version on any index wins
FIRST_INDEX = "--index-strategy=first-index"
FIRST_THAT_FITS = "--index-strategy=unsafe-first-match"

# Defaults are spelled out too, since a project's [tool.uv.pip] can change them.
_OUTPUT = (
    *("--no-header", "--annotate", "--annotation-style=line", "--emit-index-annotation"),
    *("--no-universal", "--strip-markers", "--strip-extras", "--no-generate-hashes"),
    *("--no-emit-index-url", "--no-emit-find-links", "--no-emit-build-options"),
)
_PIN = re.compile(r"(?m)^(?!#)(\S.*?) *(?:  # via (.*))?(?:\n +# from (\S+))?$")


class Unsatisfiable(UvFailed):
    """The indexes answered, and no versions on them fit together."""


@dataclass(frozen=True)
class Job:
    """What uv is asked to resolve."""

    requirements: Sequence[str] = ()
    constraints: Sequence[str] = ()
    preferred: Sequence[Pinned] = ()  # kept wherever they fit
    indexes: Sequence[Source] = ()
    default: Source = DEFAULT
    only_from: Mapping[str, Source] = field(default_factory=dict)  # by package name
    options: Sequence[str] = ()
    without_torch: bool = False  # leave torch out, and let its siblings have any version
    project: Path | None = None  # a folder whose pyproject.toml uv reads by itself
    known: Sequence[Source] = ()  # indexes that the project names
    settings: BuildSettings = field(default_factory=BuildSettings)
    provided: Sequence[Pinned] = ()  # by conda: kept wherever they fit, and then left out

    def adding(self, *options: str, requirements: Sequence[str] = ()) -> "Job":
        wanted = [*self.requirements, *requirements]
        return replace(self, requirements=wanted, options=[*self.options, *options])


@dataclass
class Compiler:
    """Resolves jobs to pinned packages."""

    uv: Uv
    index: Index
    pythons: Pythons

    def compile(self, job: Job, python: str) -> Locked:
        """Downloads metadata only, and builds only what has none."""
        if not job.provided:
            return self._compile(job, python)
        with tempfile.TemporaryDirectory(prefix="torchrepro-") as name:
            write_placeholders(Path(name), job.provided)
            if not any(option.startswith("--index-strategy") for option in job.options):
                job = job.adding(FIRST_THAT_FITS)
            indexes, preferred = [source_at(name), *job.indexes], [*job.provided, *job.preferred]
            last = {package.name: package for package in preferred}.values()
            locked = self._compile(replace(job, indexes=indexes, preferred=list(last)), python)
        return replace(locked, packages=tuple(without_provided(locked.packages, job.provided)))

    def _compile(self, job: Job, python: str) -> Locked:
        indexes = index_tables(*job.indexes)
        for number, login in enumerate(source for source in job.only_from.values() if source.url):
            indexes += index_tables(login, name=f"login{number}", explicit=True)  # lends its login
        with tempfile.TemporaryDirectory(prefix="torchrepro-") as name:
            try:
                # Not as a pylock.toml: for that, uv downloads every wheel without a listed hash.
                output = self.uv.run(
                    *("pip", "compile", *self._inputs(job, Path(name)), *_OUTPUT),
                    *(*self._target(python), *job.options, "--only-binary=torch"),
                    indexes=indexes + index_tables(job.default, default=True),
                    project=job.project,
                    settings={} if job.project else job.settings.table,
                )
            except UvFailed as error:
                raise Unsatisfiable(str(error)) if "No solution" in str(error) else error from None
        return self._read(output, job)

    def _target(self, python: str) -> list[str | Path]:
        """A Python that is not installed is not downloaded just to resolve for it."""
        installed = self.pythons.installed_minors()
        if re.fullmatch(r"3\.\d+", python) and python not in installed:
            return ["--python", self.pythons.get(installed[0]).path, "--python-version", python]
        return ["--python", self.pythons.get(python).path]

    def _inputs(self, job: Job, folder: Path) -> list[str | Path]:
        def write(name: str, lines: Sequence[str]) -> Path:
            (folder / name).write_bytes(os.fsencode("\n".join(lines)))
            return folder / name

        inputs: list[str | Path] = [write("wanted.txt", job.requirements)]
        if job.project:
            has_toml = (job.project / "pyproject.toml").exists()
            inputs.append(job.project / ("pyproject.toml" if has_toml else "setup.py"))
        elif job.only_from:
            inputs.append(write("pyproject.toml", [self._sourced(job.only_from)]))
        else:
            inputs.append("--no-sources")  # pip does not follow a local project's uv sources
        if job.constraints:
            inputs += ["--constraints", write("constraints.txt", job.constraints)]
        if job.without_torch:
            inputs += ["--excludes", write("excludes.txt", ["torch"])]
            inputs += ["--overrides", write("overrides.txt", SIBLINGS)]
        earlier = [f"{p.name}=={p.known_version}" for p in job.preferred if p.known_version]
        return [*inputs, "--output-file", write("earlier.txt", earlier)]

    def _sourced(self, only_from: Mapping[str, Source]) -> str:
        """Write a pyproject.toml, since only that can tie a package to an index."""
        names = {source: f"i{number}" for number, source in enumerate(only_from.values())}
        indexes = []
        for source, name in names.items():
            url = None if source.folder else without_login(self.index.url_of(source))
            indexes += index_tables(replace(source, url=url), name=name, explicit=True)
        project = {"name": "torchrepro-build", "version": "0", "dependencies": list(only_from)}
        sources = {package: {"index": names[source]} for package, source in only_from.items()}
        uv = {"sources": sources, "index": indexes}
        return tomli_w.dumps({"project": project, "tool": {"uv": uv}})

    def _read(self, output: str, job: Job) -> Locked:
        # uv prints an index without its credentials.
        given = [*job.known, *job.indexes, *job.only_from.values(), job.default, DEFAULT]
        sources = {_address(str(s.folder or self.index.url_of(s))): s for s in given}
        packages, needs = [], defaultdict(set)
        for line, parents, origin in _PIN.findall(output):
            package = _pinned(line, job.project or Path("/"))
            if origin:
                source = sources.get(_address(origin)) or source_at(_address(origin))
                package = Pinned(package.name, package.version, source=source)
            packages.append(package)
            for parent in parents.split(", "):
                needs[parent].add(package.name)
        below_torch = reachable(needs["torch"], lambda name: needs[name])
        return Locked(tuple(packages), frozenset(below_torch) - {"torch"})


def _address(place: str) -> str:
    return unquote(without_login(place)).removeprefix("file://").rstrip("/")


def _pinned(line: str, folder: Path) -> Pinned:
    if found := re.fullmatch(r"([\w.-]+)==(\S+)", line):
        return Pinned(canonicalize_name(found[1]), found[2])
    name, _, place = line.removeprefix("-e ").rpartition(" @ ")
    url = place if "://" in place else Path(os.path.abspath(folder / place)).as_uri()
    if not name and place.endswith(".whl"):
        name = place.rpartition("/")[2].partition("-")[0]
    return Pinned(canonicalize_name(name), url=url)
