"""pip's requirements and constraints files."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from torchrepro.builds.pins.file import PinFile
from torchrepro.builds.pins.listing import Listed, Listing

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def parse(file: PinFile, text: str | None = None) -> Listing:
    """`text` is the part of another kind of file that holds requirements."""
    listing = Listing()
    _add(file, file.text if text is None else text, listing, constraint=False, parents=())
    if listing.no_index:
        listing.default_index = next(iter(listing.find_links), None)
        listing.indexes.clear()
    return listing


def _add(
    file: PinFile, text: str, listing: Listing, *, constraint: bool, parents: tuple[str, ...]
) -> None:
    """Follow includes too, since the library would take them from the disk at any revision."""
    import pip_requirements_parser as pip  # slow to import, and only this format needs it

    parents = (*parents, os.path.abspath(file.path))
    lines = (line for line in pip.preprocess(text) if not isinstance(line, pip.CommentLine))
    for number, written in lines:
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
            _add_options(file, listing, options)
            for targets, limits in (options.requirements, constraint), (options.constraints, True):
                for target in targets or ():
                    included = _included(file, number, target, parents)
                    _add(included, included.text, listing, constraint=limits, parents=parents)
        elif file.applies(requirement.marker):
            hashes = tuple(re.findall(r"--hash[= ](\w+:\w+)", expanded))
            entry = replace(_entry(file, requirement), constraint=constraint, hashes=hashes)
            listing.entries.append(entry)


def _add_options(file: PinFile, listing: Listing, options: Any) -> None:
    if options.index_url:
        listing.default_index = file.location(options.index_url)
    listing.indexes += map(file.location, options.extra_index_urls or ())
    listing.find_links += map(file.location, options.find_links or ())
    listing.no_index |= bool(options.no_index)
    listing.options += ["--prerelease=allow"] if options.pre else []
    for kind in ("no_binary", "only_binary"):
        names = ",".join(getattr(options, kind) or ()).replace(",", " ").split()
        listing.options += [f"--{kind.replace('_', '-')}={name}" for name in names]


def _included(file: PinFile, number: int, target: str, parents: tuple[str, ...]) -> PinFile:
    if "://" in target:
        raise file.error(f"line {number} includes a URL. Save that file and include the copy.")
    if os.path.abspath(file.path.parent / target) in parents:
        raise file.error(f"line {number} includes {target} in a cycle. Remove that line.")
    return file.sibling(target)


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


def _entry(file: PinFile, parsed: Any) -> Listed:
    if not parsed.link:
        return Listed.of(parsed.req)
    name = canonicalize_name(parsed.name or "")
    place = parsed.link.url
    if "://" not in place or place.startswith("file:"):
        place = _local_path(file, place.partition("#")[0])
    return Listed(name, url=file.url(place), extras=tuple(sorted(parsed.extras)))


def _local_path(file: PinFile, place: str) -> str:
    """pip starts from the current folder, which for `-e .` in requirements/dev.txt is above it."""
    for folder in (file.path.parent, Path.cwd()):
        path = folder / place
        if any(map(os.path.isfile, (path, path / "pyproject.toml", path / "setup.py"))):
            return os.path.abspath(path)
    return place
