"""Resolving requirements with `uv pip compile`, and reading where each package comes from."""

import json
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from packaging.utils import canonicalize_name

from torchrepro.builds.index.client import Index
from torchrepro.builds.index.sources import DEFAULT, Source, source_at
from torchrepro.builds.install.pythons import Pythons
from torchrepro.builds.install.uv import Uv, index_table
from torchrepro.builds.pins.build_settings import BuildSettings
from torchrepro.builds.pins.pinned import SIBLINGS, Locked, Pinned
from torchrepro.core.errors import BuildError
from torchrepro.core.privacy.secrets import without_login

PIPS_RULES = "--index-strategy=unsafe-best-match"  # the best version on any index wins
FIRST_THAT_FITS = "--index-strategy=unsafe-first-match"

# Defaults are spelled out too, since a project's [tool.uv.pip] can change them.
_OUTPUT = (
    *("--no-header", "--annotate", "--annotation-style=line", "--emit-index-annotation"),
    *("--no-universal", "--strip-markers", "--strip-extras", "--no-generate-hashes"),
    *("--no-emit-index-url", "--no-emit-find-links", "--no-emit-build-options"),
)
_PIN = re.compile(r"(?m)^(?!#)(\S.*?) *(?:  # via (.*))?(?:\n +# from (\S+))?$")


class Unsatisfiable(BuildError):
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


class Compiler:
    def __init__(self, uv: Uv, index: Index, pythons: Pythons) -> None:
        self._uv = uv
        self._index = index
        self._pythons = pythons

    def compile(self, job: Job, python: str) -> Locked:
        """Downloads metadata only, and builds only what has none."""
        with tempfile.TemporaryDirectory(prefix="torchrepro-") as name:
            try:
                # Not as a pylock.toml: for that, uv downloads every wheel without a listed hash.
                output = self._uv.run(
                    *("pip", "compile", *self._inputs(job, Path(name)), *_OUTPUT),
                    *(*self._target(python), *job.options, "--only-binary=torch"),
                    indexes=job.indexes,
                    default=job.default,
                    logins=[source for source in job.only_from.values() if source.url],
                    project=job.project,
                    settings={} if job.project else job.settings.table,
                )
            except BuildError as error:
                raise Unsatisfiable(str(error)) if "No solution" in str(error) else error from None
        return self._read(output, job)

    def _target(self, python: str) -> list[str | Path]:
        """A Python that is not installed is not downloaded just to resolve for it."""
        installed = self._pythons.installed_minors()
        if re.fullmatch(r"3\.\d+", python) and python not in installed:
            return ["--python", self._pythons.get(installed[0]).path, "--python-version", python]
        return ["--python", self._pythons.get(python).path]

    def _inputs(self, job: Job, folder: Path) -> list[str | Path]:
        def write(name: str, lines: Sequence[str]) -> Path:
            (folder / name).write_bytes(os.fsencode("\n".join(lines)))
            return folder / name

        inputs: list[str | Path] = [write("wanted.txt", job.requirements)]
        if job.project:
            inputs.append(job.project / _project_file(job.project))
        elif job.only_from:
            inputs.append(write("pyproject.toml", self._sourced(job.only_from)))
        else:
            inputs.append("--no-sources")  # pip does not follow a local project's uv sources
        if job.constraints:
            inputs += ["--constraints", write("constraints.txt", job.constraints)]
        if job.without_torch:
            inputs += ["--excludes", write("excludes.txt", ["torch"])]
            inputs += ["--overrides", write("overrides.txt", SIBLINGS)]
        earlier = [f"{p.name}=={p.known_version}" for p in job.preferred if p.known_version]
        return [*inputs, "--output-file", write("earlier.txt", earlier)]

    def _sourced(self, only_from: Mapping[str, Source]) -> list[str]:
        """Only a project file can tie a package to an index."""
        lines = ["[project]", 'name = "torchrepro-build"', 'version = "0"']
        lines += [f"dependencies = {json.dumps(list(only_from))}", "[tool.uv.sources]"]
        sources = list(dict.fromkeys(only_from.values()))
        lines += [f'"{name}" = {{index = "i{sources.index(s)}"}}' for name, s in only_from.items()]
        for number, source in enumerate(sources):
            url = None if source.folder else without_login(self._index.url_of(source))
            _, *keys = index_table(Source(source.name, url, source.folder, source.is_page))
            lines += ["[[tool.uv.index]]", *keys, f'name = "i{number}"', "explicit = true"]
        return lines

    def _read(self, output: str, job: Job) -> Locked:
        # uv prints an index without its credentials.
        given = [*job.known, *job.indexes, *job.only_from.values(), job.default, DEFAULT]
        sources = {self._address(source): source for source in given}
        packages, needs = [], defaultdict(set)
        for line, parents, origin in _PIN.findall(output):
            package = _pinned(line, job.project or Path("/"))
            if origin:
                place = unquote(origin).removeprefix("file://").rstrip("/")
                source = sources.get(without_login(place)) or source_at(place)
                package = Pinned(package.name, package.version, source=source)
            packages.append(package)
            for parent in parents.split(", "):
                needs[parent].add(package.name)
        return Locked(tuple(packages), _reached_from("torch", needs))

    def _address(self, source: Source) -> str:
        place = str(source.folder or self._index.url_of(source))
        return unquote(without_login(place)).removeprefix("file://").rstrip("/")


def _project_file(folder: Path) -> str:
    return "pyproject.toml" if (folder / "pyproject.toml").exists() else "setup.py"


def _pinned(line: str, folder: Path) -> Pinned:
    if found := re.fullmatch(r"([\w.-]+)==(\S+)", line):
        return Pinned(canonicalize_name(found[1]), found[2])
    name, _, place = line.removeprefix("-e ").rpartition(" @ ")
    url = place if "://" in place else Path(os.path.abspath(folder / place)).as_uri()
    if not name and place.endswith(".whl"):
        name = place.rpartition("/")[2].partition("-")[0]
    return Pinned(canonicalize_name(name), url=url)


def _reached_from(root: str, needs: Mapping[str, Collection[str]]) -> frozenset[str]:
    reached = {root}
    while more := {name for parent in reached for name in needs.get(parent, ())} - reached:
        reached |= more
    return frozenset(reached - {root})
