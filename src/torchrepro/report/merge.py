"""Several results files as one."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Sequence

from packaging.version import Version

from torchrepro.core.errors import InputError
from torchrepro.core.gating import LISTS
from torchrepro.core.results.model import Build, Gate, Results, Shard
from torchrepro.core.versions import parse_version, python_order

_MOST_NAMED = 10


def merge(parts: Sequence[Results]) -> Results:
    """Shards must be the whole of one plan. Other runs are put end to end."""
    shards = [part.shard for part in parts if part.shard]
    is_unchanged = all(part.gate and part.gate.unchanged for part in parts)
    if not shards and (len(parts) == 1 or is_unchanged):  # such a gate ends before it is split
        return parts[0]
    _check_kinds(parts, sharded=bool(shards))
    if shards:
        _check_whole(shards)
        parts = sorted(parts, key=lambda part: part.shard.index if part.shard else 0)
    merged = Results(
        command=parts[0].made_by,
        id=hashlib.sha256(repr(sorted(part.id for part in parts)).encode()).hexdigest()[:8],
        complete=all(part.complete for part in parts),
        strict=any(part.strict for part in parts),
        results=[result for part in parts for result in part.results],
        code=parts[0].code,
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        errors=list(dict.fromkeys(error for part in parts for error in part.errors)),
    )
    if shards:
        merged.results.sort(key=lambda r: (r.side or "", version_order(r.build), r.name))
    if gates := [part.gate for part in parts if part.gate]:
        merged.gate = gate = _merge_gates(gates)
        if not gate.unchanged and all(f.category == "skipped" for f in gate.findings):
            gate.passed = False
            merged.errors.append("no shard tried anything")
    return merged


def version_order(build: Build) -> tuple[Version, ...]:
    """By torch, then by Python. What is not a version comes first."""
    return parse_version(build.torch or "") or Version("0"), python_order(build.python_minor)


def _check_kinds(parts: Sequence[Results], *, sharded: bool) -> None:
    if sharded and not all(part.shard for part in parts):
        raise InputError("some of these files are shards and some are not; merge the shards first")
    kinds = {part.made_by for part in parts}
    if kinds != {"run"} and not (sharded and kinds == {"gate"}):
        raise InputError(
            f"these files are from {' and '.join(sorted(kinds))}; only runs, or the shards of"
            " one gate, can be merged. Report them one at a time"
        )


def _check_whole(shards: Sequence[Shard]) -> None:
    if len({(shard.plan, shard.count) for shard in shards}) > 1:
        raise InputError(
            "these shards are of different plans; give every shard the same targets, the same N"
            " and the matrix that `plan --write-matrix` pinned"
        )
    count, given = shards[0].count, Counter(shard.index for shard in shards)
    absent = (index for index in range(1, count + 1) if index not in given)
    faults = {
        "missing": list(itertools.islice(absent, _MOST_NAMED + 1)),
        "given more than once": sorted(index for index in given if given[index] > 1),
        "out of range": sorted(index for index in given if not 1 <= index <= count),
    }
    problems = [f"{_named(indexes, count)} {fault}" for fault, indexes in faults.items() if indexes]
    if problems:
        raise InputError("; ".join(problems))


def _named(indexes: list[int], count: int) -> str:
    names = ", ".join(f"{index}/{count}" for index in indexes[:_MOST_NAMED])
    more = " and more" * (len(indexes) > _MOST_NAMED)
    return f"shard {names} is" if len(indexes) == 1 else f"shards {names}{more} are"


def _merge_gates(gates: Sequence[Gate]) -> Gate:
    merged = Gate(
        passed=all(gate.passed for gate in gates),
        unchanged=all(gate.unchanged for gate in gates),
        baseline=_best_known([gate.baseline for gate in gates]),
        candidate=_best_known([gate.candidate for gate in gates]),
        missing_api=gates[0].missing_api,
        findings=sorted((f for gate in gates for f in gate.findings), key=lambda f: f.case),
    )
    for name in LISTS:
        setattr(merged, name, sorted(case for gate in gates for case in getattr(gate, name)))
    return merged


def _best_known(builds: Sequence[Build | None]) -> Build | None:
    """A shard that installed nothing knows only what was asked for."""
    return max(filter(None, builds), key=lambda build: bool(build.platform), default=None)
