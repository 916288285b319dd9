"""Torch and Python versions, and half-open ranges of them."""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import Annotated

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version
from pydantic import BeforeValidator, model_validator

from torchrepro.core.validation import UserTable

OLDEST_TORCH = Version("1.7")
CONDA_FORGE, CONDA_PREFIX = "conda-forge", "conda:"  # a source, and what marks any other channel


def is_conda(source: str | None) -> bool:
    """Whether a torch from this source is a conda package, which is compiled unlike any wheel."""
    return source == CONDA_FORGE or (source or "").startswith(CONDA_PREFIX)


@functools.cache
def parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except ValueError:  # also a number too long to convert
        return None


def is_python_version(text: str) -> bool:
    return re.fullmatch(r"3\.\d{1,2}(\.\d{1,3})?t?", text) is not None


def minor(python: str) -> str:
    """3.12.1 is 3.12, and the free-threaded 3.14.2t is 3.14t."""
    return ".".join(number_of(python).split(".")[:2]) + ("t" if python.endswith("t") else "")


def number_of(python: str) -> str:
    """A Python's version without the `t` that marks a free-threaded build."""
    return python.removesuffix("t")


def python_order(python: str) -> Version:
    """Sorts a free-threaded build after the usual one, and what is no version first."""
    return parse_version(re.sub("t$", "+t", python)) or Version("0")


def allows(specifier: str | None, python: str) -> bool:
    """Whether a range like `>=3.10` allows this Python. 3.12 stands for any of its patches."""
    number = number_of(python)
    patches = [number] if number.count(".") > 1 else [f"{number}.{n}" for n in range(100)]
    return any(SpecifierSet(specifier or "").filter(patches, prereleases=True))


def release_of(version: Version) -> Version:
    """2.2.0.post100 and 2.2.0+cu121 are both the release 2.2.0."""
    return Version(version.base_version)


def last_patches(versions: Iterable[Version]) -> list[Version]:
    """The last patch of every minor release that is supported, oldest first."""
    releases = (v for v in sorted(versions) if not v.is_prerelease and v >= OLDEST_TORCH)
    return list({version.release[:2]: version for version in releases}.values())


def _quoted(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f'put the version in quotes: as a number, 2.10 is read as 2.1 ("{value}")')
    return value


def _version_text(value: object) -> str:
    if parse_version(text := _quoted(value)) is None:
        raise ValueError(f'{text!r} is not a version; write one like "2.4.0"')
    return text


def specifier_text(value: object) -> str:
    text = _quoted(value).strip()
    if bare := parse_version(text):
        text = f"=={text}.*" if len(bare.release) < 3 and not bare.local else f"=={text}"
    try:
        SpecifierSet(text)
    except InvalidSpecifier:
        raise ValueError(f'{value!r} is not a range; write one like ">=2.13,<2.17"') from None
    return text


VersionText = Annotated[str, BeforeValidator(_version_text)]
SpecifierText = Annotated[str, BeforeValidator(specifier_text)]
_BOUNDS = {">=": "{} or newer", "<=": "{} or older", "<": "before {}", ">": "after {}", "==": "{}"}


class Range(UserTable):
    """From `introduced` up to but not including `fixed`. A missing end is open.

    `version` names one release instead, where the ends have not been looked for.
    """

    introduced: VersionText | None = None
    fixed: VersionText | None = None
    python: SpecifierText | None = None
    version: VersionText | None = None
    free_threaded: bool = False  # only on a Python without the GIL

    @model_validator(mode="after")
    def _in_order(self) -> "Range":
        if self.introduced and self.fixed and Version(self.introduced) >= Version(self.fixed):
            raise ValueError("`introduced` must come before `fixed`")
        if self.version and (self.introduced or self.fixed):
            raise ValueError("give either `version`, or `introduced` and `fixed`")
        return self

    def covers_python(self, python: str) -> bool:
        if self.free_threaded and not python.endswith("t"):
            return False
        if self.python is None:
            return True
        return SpecifierSet(self.python).contains(number_of(python), prereleases=True)

    def covers(self, torch: Version, python: str) -> bool | None:
        """None for a nightly from the cycle in which the range begins or ends."""
        if not self.covers_python(python):
            return False
        release = release_of(torch)
        if self.version:
            return Version(self.version) in (release, Version(torch.public))
        ends = [Version(end) for end in (self.introduced, self.fixed) if end]
        if torch.is_prerelease and any(end.release[:2] == release.release[:2] for end in ends):
            return None
        return (not self.introduced or release >= Version(self.introduced)) and (
            not self.fixed or release < Version(self.fixed)
        )

    def __str__(self) -> str:
        ends = [f">={self.introduced}"] if self.introduced else []
        ends += [f"<{self.fixed}"] if self.fixed else []
        ends += [f"=={self.version}"] if self.version else []
        return (",".join(ends) or "all") + self._on_python(self.python or "")

    @property
    def python_words(self) -> str:
        """Such as " on Python 3.12 or newer", or nothing."""
        bounds = sorted(SpecifierSet(self.python or ""), key=str, reverse=True)  # the lower first
        words = [
            _BOUNDS.get(bound.operator, str(bound)).format(bound.version.removesuffix(".*"))
            for bound in bounds
        ]
        return self._on_python(" and ".join(words))

    def _on_python(self, versions: str) -> str:
        """The words that bind it to some Pythons, given those for their versions."""
        kind = "free-threaded Python" if self.free_threaded else "Python"
        return f" on {kind} {versions}".rstrip() if self.python or self.free_threaded else ""


@functools.cache
def _range_covers(entry: Range, torch: Version, python: str) -> bool | None:
    return entry.covers(torch, python)


def covered(ranges: Sequence[Range], torch: str | None, python: str) -> bool | None:
    """Whether a build is in one of the ranges. None if that cannot be told."""
    version = parse_version(torch or "")
    if version is None:
        return None if ranges else False
    answers = [_range_covers(entry, version, python) for entry in ranges]
    return True if True in answers else None if None in answers else False
