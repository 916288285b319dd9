"""What each command is asked to do. A field has the name of its flag, with `_` for `-`.

This module imports little, so that building a request is quick.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from torchrepro.commands import keywords, values
from torchrepro.core.errors import BadValue, suggest

Words = tuple[str, ...]

# How the value of a field is read from text. Those in _SEVERAL hold any number of values.
_READERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("timeout", "budget"), values.seconds),
    **dict.fromkeys(("attempts", "jobs", "examples", "shards"), values.count),
    **dict.fromkeys(("memory_limit", "cache_limit"), values.size),
    **dict.fromkeys(("python", "from_python", "to_python"), values.python),
    **dict.fromkeys(("with_", "from_with", "to_with"), values.requirement),
    **dict.fromkeys(("project", "matrix", "script", "folder", "evidence", "files"), Path),
    **dict.fromkeys(("unexpected", "only_failed", "file", "out", "writable"), Path),
    "confidence": values.confidence,
    "min_rate": values.rate,
    "backend": values.backend,
    "shard": values.shard,
}
_FRACTIONS = {
    *("timeout", "budget", "confidence", "min_rate", "memory_limit", "cache_limit", "arguments"),
    *("attempts", "jobs", "examples", "shards"),
}
_SEVERAL = {
    *("targets", "command", "area", "backend", "extra", "group", "require", "arguments"),
    *("with_", "from_with", "to_with", "files", "pytest", "code", "writable"),
}


@dataclass(frozen=True, kw_only=True)
class Request:
    @classmethod
    def of(cls, **given: Any) -> Self:
        """Build a request from values as a user gives them. None stands for the default."""
        fields = {field.name: field for field in dataclasses.fields(cls)}
        for name in sorted(given.keys() - fields.keys()):
            raise BadValue(f"there is no keyword {name!r}.{suggest(name, fields)}")
        for name, field in fields.items():
            if field.default is dataclasses.MISSING and given.get(name) is None:
                raise BadValue(f"{name}: it is required")
        named = {name: value for name, value in given.items() if value is not None}
        read: dict[str, Any] = {name: _read(fields[name], value) for name, value in named.items()}
        return cls(**read)

    @classmethod
    def field_names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]


def _read(field: dataclasses.Field[object], value: object) -> object:
    try:
        if field.type is bool:
            return keywords.switch(value)
        if field.name in _SEVERAL:
            return tuple(_read_one(field.name, item) for item in keywords.several(value))
        if field.name == "shard":
            value = "/".join(map(str, keywords.several(value)))
        return _read_one(field.name, value)
    except BadValue as error:
        raise BadValue(f"{field.name}: {error}") from None


def _read_one(name: str, value: object) -> object:
    text = keywords.text(value, may_be_fraction=name in _FRACTIONS)
    if not text and name not in ("arguments", "pytest", "command", "specifier"):
        raise BadValue("it is empty")  # as from a shell variable that is not set
    return _READERS.get(name, str)(text)


@dataclass(frozen=True, kw_only=True)
class Installing(Request):
    """Where builds come from, and what is installed beside torch."""

    python: str | None = None
    source: str | None = None
    backend: Words = ()
    with_: Words = ()
    project: Path | None = None
    extra: Words = ()
    group: Words = ()
    cache_limit: int | None = None


@dataclass(frozen=True, kw_only=True)
class Running(Installing):
    """How attempts are made."""

    timeout: float | None = None
    attempts: int | None = None
    confidence: float = 0.95
    min_rate: float | None = None
    budget: float | None = None
    jobs: int | None = None
    memory_limit: int | None = None
    workaround: bool = False
    fresh: bool = False
    no_trace: bool = False
    arguments: Words = ()  # for the scripts


@dataclass(frozen=True, kw_only=True)
class Selecting(Installing):
    """Which builds: one torch, or a profile of a matrix."""

    torch: str | None = None
    matrix: Path | None = None
    profile: str | None = None


@dataclass(frozen=True, kw_only=True)
class RunningOn(Running, Selecting):
    """Attempts on the builds that are selected."""


@dataclass(frozen=True, kw_only=True)
class RunRequest(RunningOn):
    targets: Words = ()
    command: Words = ()
    pytest: Words = ()
    area: Words = ()
    shard: tuple[int, int] | None = None
    strict: bool = False
    slow: bool = False


@dataclass(frozen=True, kw_only=True)
class SweepRequest(RunningOn):
    targets: Words = ()
    area: Words = ()
    evidence: Path | None = None


@dataclass(frozen=True, kw_only=True)
class PlanRequest(Selecting):
    shard: tuple[int, int] | None = None
    shards: int | None = None
    pin: bool = False  # also give the matrix with every version pinned


@dataclass(frozen=True, kw_only=True)
class GateRequest(Running):
    to: str
    from_: str | None = None
    from_ref: str | None = None
    targets: Words = ()
    command: Words = ()
    pytest: Words = ()
    area: Words = ()
    require: Words = ()
    code: Words = ()
    only_failed: Path | None = None
    shard: tuple[int, int] | None = None
    from_python: str | None = None
    from_source: str | None = None
    from_with: Words = ()
    to_python: str | None = None
    to_source: str | None = None
    to_with: Words = ()


@dataclass(frozen=True, kw_only=True)
class BisectRequest(Running):
    targets: Words = ()
    command: Words = ()
    pytest: Words = ()
    good: str | None = None
    bad: str | None = None
    unexpected: Path | None = None
    restart: bool = False


@dataclass(frozen=True, kw_only=True)
class ExploreRequest(RunningOn):
    id: str
    examples: int = 50


@dataclass(frozen=True, kw_only=True)
class NewRequest(RunningOn):
    name: str
    script: Path | None = None
    folder: Path = Path("repros")
    writable: tuple[Path, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ReduceRequest(RunningOn):
    script: Path
    out: Path
    writable: tuple[Path, ...] = ()  # where a changed copy may write, beside its scratch folder


@dataclass(frozen=True, kw_only=True)
class TriageRequest(ReduceRequest):
    """`out` is a folder."""


@dataclass(frozen=True, kw_only=True)
class MatchRequest(Request):
    file: Path
    torch: str | None = None
    python: str | None = None


@dataclass(frozen=True, kw_only=True)
class CheckRequest(Request):
    build: str | None = None
    python: str | None = None
    source: str | None = None
    area: Words = ()
    extra: Words = ()
    group: Words = ()
    code: Words = ()


@dataclass(frozen=True, kw_only=True)
class RankRequest(Request):
    specifier: str
    python: str | None = None
    area: Words = ()
    code: Words = ()


@dataclass(frozen=True, kw_only=True)
class ListRequest(Request):
    targets: Words = ()
    area: Words = ()
    with_evidence: bool = True


@dataclass(frozen=True, kw_only=True)
class ShowRequest(Request):
    id: str


@dataclass(frozen=True, kw_only=True)
class RecordRequest(Request):
    files: tuple[Path, ...]
    evidence: Path | None = None


@dataclass(frozen=True, kw_only=True)
class ReportRequest(Request):
    files: tuple[Path, ...]
    strict: bool = False
    rejudge: bool = False


@dataclass(frozen=True, kw_only=True)
class CacheRequest(Request):
    prune: bool = False
    cache_limit: int | None = None
