"""The line of builds that a bisection searches: releases or nightlies, on one Python."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from torchrepro.builds.index.sources import Source
from torchrepro.builds.index.wheels import CondaTorch, Wheel
from torchrepro.builds.resolver import NoWheel, Resolver, is_nightly, source_for
from torchrepro.builds.spec import BuildSpec
from torchrepro.core.errors import BuildError, InputError
from torchrepro.core.formats.matrix import torch_request
from torchrepro.core.versions import OLDEST_TORCH, parse_version

_Line = dict[Version, list[Wheel]]


@dataclass(frozen=True)
class History:
    """From the good end to the bad one, whichever is older."""

    versions: list[str]
    specs: list[BuildSpec | None]  # None: a release with no wheel for this Python
    python: str
    finds_fix: bool


def _date_in(bound: str) -> int | None:
    try:
        return int(datetime.date.fromisoformat(bound.strip()).strftime("%Y%m%d"))
    except ValueError:
        return None


def _torch_in(bound: str) -> str:
    try:
        return "nightly" if _date_in(bound) else torch_request(bound)
    except ValueError as error:
        raise InputError(f"{error}, or a nightly's date like 2026-11-30") from None


def find_history(
    resolver: Resolver, good: str | None, bad: str, python: str | None, source_name: str | None
) -> History:
    """List the builds between two bounds. Without `good`, start at the oldest that is supported."""
    nightly = is_nightly(_torch_in(bad))
    if good and is_nightly(_torch_in(good)) != nightly:
        raise InputError("releases and nightlies are not one line; give two of a kind as bounds")
    source = source_for(_torch_in(bad), source_name)
    line = _line(resolver.provider.index.wheels(source), bad, nightly)
    if not line:
        raise BuildError(
            f"{source.name} has no torch {'nightlies' if nightly else 'releases'} for this machine"
        )
    ends = [_locate(resolver, line, bound, source) for bound in filter(None, (good, bad))]
    if good and ends[0] == ends[1]:
        raise InputError(f"--good and --bad are both {ends[0]}")
    order = list(line)
    last = order.index(ends[-1])
    first = order.index(ends[0]) if good else min(last, sum(v < OLDEST_TORCH for v in order))
    span = {version: line[version] for version in order[min(first, last) : max(first, last) + 1]}
    python = python or _choose_python(resolver, span, ends)
    specs: dict[Version, BuildSpec | None] = {}
    for version, wheels in span.items():
        try:
            specs[version] = resolver.pick(wheels, python, source)
        except NoWheel as error:
            if version in ends:
                raise InputError(f"{error}. {_offers(resolver, span)}") from None
            # A day without a nightly for this Python is like any day without one.
            if not nightly and (specs or good):
                specs[version] = None
    ordered = list(specs)[:: -1 if first > last else 1]
    return History([str(v) for v in ordered], [specs[v] for v in ordered], python, first > last)


def _line(wheels: Sequence[Wheel], bad: str, nightly: bool) -> _Line:
    """Oldest first, and of one flavour: that of --bad, or else the plainest."""
    named = None if _date_in(bad) else parse_version(bad)
    by_version = defaultdict(list)
    for wheel in wheels:
        is_of_kind = wheel.version.is_devrelease if nightly else not wheel.version.is_prerelease
        is_of_flavour = not (named and named.local) or wheel.version.local == named.local
        if is_of_kind and is_of_flavour and not wheel.yanked:
            by_version[Version(wheel.version.public)].append(wheel)
    line = {}
    for public in sorted(by_version, key=lambda version: (version.dev or 0, version)):
        plainest = min((wheel.version for wheel in by_version[public]), key=lambda v: len(str(v)))
        line[plainest] = [wheel for wheel in by_version[public] if wheel.version == plainest]
    return line


def _locate(resolver: Resolver, line: _Line, bound: str, source: Source) -> Version:
    oldest = next(iter(line))
    version = None if _date_in(bound) else parse_version(bound)
    day = _date_in(bound) or (version.dev if version else None)
    if day and day < (oldest.dev or 0):
        raise InputError(
            f"{bound} is older than the oldest nightly on {source.name}, {oldest}. Only the newest"
            " 60 stay listed; for older ones, give a folder of saved wheels as --source"
        )
    if day and version is None:
        found = [version for version in line if (version.dev or 0) <= day][-1]
        if found.dev != day:
            resolver.provider.progress.say(f"There is no nightly of {bound}; using {found}.")
        return found
    wanted = resolver.wheels(torch_request(bound), source)[0].version
    same = [version for version in line if version.public == wanted.public]
    if not same:
        raise InputError(
            f"{wanted} is yanked, a release candidate or of another flavour; choose a neighbour"
        )
    return same[0]


def _choose_python(resolver: Resolver, span: _Line, ends: list[Version]) -> str:
    supported = {version: resolver.pythons_of(wheels) for version, wheels in span.items()}
    usable = [p for p in supported[ends[0]] if all(p in supported[end] for end in ends)]
    if not usable:
        problem = f"no Python has wheels for both {ends[0]} and {ends[-1]}"
        raise InputError(f"{problem}. {_offers(resolver, span)}")
    everywhere = [p for p in usable if all(p in pythons for pythons in supported.values())]
    python = resolver.newest_obtainable(
        everywhere if len(ends) == 2 and everywhere else usable,
        by_conda=isinstance(span[ends[0]][0], CondaTorch),
    )
    resolver.provider.progress.say(f"Using Python {python}; --python chooses another.")
    return python


def _offers(resolver: Resolver, span: _Line) -> str:
    reach = defaultdict(list)
    for version, wheels in span.items():
        for python in resolver.pythons_of(wheels):
            reach[python].append(version)
    ranges = [f"{v[0]} to {v[-1]} on Python {python}" for python, v in reach.items() if len(v) > 1]
    return "These ranges work: " + "; ".join(ranges) if ranges else "No two of them share a Python"
