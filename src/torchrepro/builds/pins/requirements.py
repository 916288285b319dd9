"""pip's requirements and constraints files."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from torchrepro.builds.pins.file import PinFile
from torchrepro.builds.pins.listing import Entry, Listing

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def parse(file: PinFile, text: str) -> Listing:
    reader = _Reader()
    reader.add(file, text, constraint=False, parents=())
    listing = reader.listing
    if listing.no_index:
        listing.default_index = next(iter(listing.find_links), None)
        listing.indexes.clear()
    return listing


class _Reader:
    """Follows includes itself, since the library would open them behind `read`'s back."""

    def __init__(self) -> None:
        self.listing = Listing()

    def add(self, file: PinFile, text: str, *, constraint: bool, parents: tuple[str, ...]) -> None:
        import pip_requirements_parser as pip  # slow to import, and only this format needs it

        parents = (*parents, os.path.abspath(file.path))
        for line in pip.preprocess(text):
            if isinstance(line, pip.CommentLine):
                continue
            number, written = line
            expanded = _expand(file, number, " ".join(written.split()))
            try:
                requirement, options = _parse_line(expanded)
            except Exception:  # the library raises many kinds, and they quote expanded secrets
                shown = " ".join(word[:60] for word in written.split()[:6])
                shown = "it" if "@" in written or "://" in written else repr(shown)
                raise file.error(
                    f"line {number}: {shown} is not a requirement or an option of pip's. "
                    "Write a pin like torch==2.3.1."
                ) from None
            if not requirement:
                self._add_options(file, options)
                for target in options.requirements or ():
                    self._include(file, number, target, constraint, parents)
                for target in options.constraints or ():
                    self._include(file, number, target, True, parents)
            elif file.applies(requirement.marker):
                hashes = tuple(re.findall(r"--hash[= ](\w+:\w+)", expanded))
                entry = replace(_entry(file, requirement), constraint=constraint, hashes=hashes)
                self.listing.entries.append(entry)

    def _add_options(self, file: PinFile, options: Any) -> None:
        if options.index_url:
            self.listing.default_index = file.location(options.index_url)
        self.listing.indexes += map(file.location, options.extra_index_urls or ())
        self.listing.find_links += map(file.location, options.find_links or ())
        self.listing.no_index |= bool(options.no_index)
        self.listing.options += ["--prerelease=allow"] if options.pre else []
        for kind in ("no_binary", "only_binary"):
            names = ",".join(getattr(options, kind) or ()).replace(",", " ").split()
            self.listing.options += [f"--{kind.replace('_', '-')}={name}" for name in names]

    def _include(
        self, file: PinFile, number: int, target: str, constraint: bool, parents: tuple[str, ...]
    ) -> None:
        if "://" in target:
            raise file.error(f"line {number} includes a URL. Save that file and include the copy.")
        included = file.sibling(target)
        if os.path.abspath(included.path) in parents:
            raise file.error(f"line {number} includes {target} in a cycle. Remove that line.")
        self.add(included, included.text(), constraint=constraint, parents=parents)


def _expand(file: PinFile, number: int, line: str) -> str:
    for name in _VARIABLE.findall(line):
        if not os.environ.get(name):
            raise file.error(f"line {number} uses ${{{name}}}, which is not set. Export it.")
    return _VARIABLE.sub(lambda match: os.environ[match[1]], line)


def _parse_line(line: str) -> tuple[Any, Any]:
    """A requirement or a line of options, with None for the other."""
    import pip_requirements_parser as pip

    requirement, _ = pip.break_args_options(line)
    if requirement:
        return pip.build_install_req(requirement), None
    _, options, _ = pip.get_line_parser()(line)
    if not options.editables:
        return None, options
    target = re.sub(r"^(-e|--editable)[ =]?", "", line).partition(" --")[0]
    # The library drops an editable's marker, which `uv export` writes.
    editable = pip.build_editable_req(options.editables[0].rstrip(";"))
    editable.marker = target.partition("; ")[2]
    return editable, None


def _entry(file: PinFile, parsed: Any) -> Entry:
    if not parsed.link:
        return Entry.of(parsed.req)
    name = canonicalize_name(parsed.name or "")
    place = parsed.link.url
    if "://" not in place or place.startswith("file:"):
        place = _local_path(file, place.partition("#")[0])
    return Entry(name, url=file.url(place) if name else place, extras=tuple(sorted(parsed.extras)))


def _local_path(file: PinFile, place: str) -> str:
    """pip starts from the current folder, which for `-e .` in requirements/dev.txt is above it."""
    beside = Path(file.location(place))
    for folder in (file.path.parent, Path.cwd()):
        path = folder / place
        if any(map(os.path.isfile, (path, path / "pyproject.toml", path / "setup.py"))):
            return os.path.abspath(path)
    return str(beside)
