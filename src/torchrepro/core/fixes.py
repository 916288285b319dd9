"""Which release fixes a failure. That may depend on the Python."""

from collections.abc import Sequence

from packaging.version import Version

from torchrepro.core.versions import Range, covered, parse_version


def fixing_range(ranges: Sequence[Range], torch: str | None, python: str | None) -> Range | None:
    """The range whose end is the fix to name for a build, if any is."""
    ended = [one for one in ranges if one.fixed and not _comes_back(one, ranges, torch)]
    here = [one for one in ended if not python or one.covers_python(python)] or ended
    version = parse_version(torch or "")
    ahead = [one for one in here if version and version < Version(one.fixed or "0")]
    return ahead[0] if ahead else next(reversed(here), None)


def python_condition(entry: Range, ranges: Sequence[Range]) -> str:
    """Such as " on Python 3.13.8 or newer", unless all ranges are about the same Pythons."""
    is_only_kind = all(_pythons(one) == _pythons(entry) for one in ranges)
    return "" if is_only_kind else entry.python_words


def fix_words(ranges: Sequence[Range], torch: str | None = None, python: str | None = None) -> str:
    """What follows "Fixed in": for a build that is affected, or else for all builds."""
    holding = python and covered(ranges, torch, python)
    if python and holding and (entry := fixing_range(ranges, torch, python)):
        fix = f"{entry.fixed}{python_condition(entry, ranges)}"
        return (
            fix if entry.covers_python(python) else f"{fix}, but in no release on Python {python}"
        )
    if holding or not any(one.fixed for one in ranges):
        return "no release on record"
    return "; ".join(_end_of(one, ranges) for one in sorted(ranges, key=lambda one: not one.fixed))


def _end_of(entry: Range, ranges: Sequence[Range]) -> str:
    condition = python_condition(entry, ranges)
    if entry.fixed:
        return f"{entry.fixed}{condition}"
    is_back = any(one.fixed and _pythons(one) == _pythons(entry) for one in ranges)
    since = entry.introduced or entry.version
    return f"back in {since}{condition}" if is_back and since else f"no release{condition}"


def _comes_back(entry: Range, ranges: Sequence[Range], torch: str | None) -> bool:
    """Whether its fix is of no use from `torch`: it is older, and the failure has returned."""
    version = parse_version(torch or "")
    later = (one for one in ranges if not one.fixed and _pythons(one) == _pythons(entry))
    return any(later) and not (version and version < Version(entry.fixed or "0"))


def _pythons(entry: Range) -> tuple[str | None, bool]:
    return entry.python, entry.free_threaded
