"""Several results files as one."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Sequence

from torchrepro.commands.answer import Results
from torchrepro.core.errors import InputError
from torchrepro.core.results.model import Shard

_MOST_NAMED = 10


def merge(parts: Sequence[Results]) -> Results:
    """Shards must be the whole of one plan. Other runs are put end to end."""
    shards = [part.shard for part in parts if part.shard]
    if not shards and len(parts) == 1:
        return parts[0]
    if 0 < len(shards) < len(parts):
        raise InputError("some of these files are shards and some are not; merge the shards first")
    if len(commands := {part.command for part in parts}) > 1:
        named = " and ".join(sorted(commands))
        raise InputError(f"these files are from {named}; report them one at a time")
    if shards:
        _check_whole(shards)
        parts = sorted(parts, key=lambda part: part.shard.index if part.shard else 0)
    results = [result for part in parts for result in part.results]
    if shards:
        results.sort(key=lambda result: (result.side or "", result.build.order, result.name))
    shared = {
        "id": hashlib.sha256(repr(sorted(part.id for part in parts)).encode()).hexdigest()[:8],
        "complete": all(part.complete for part in parts),
        "strict": any(part.strict for part in parts),
        "results": results,
        "notes": list(dict.fromkeys(note for part in parts for note in part.notes)),
        "errors": list(dict.fromkeys(error for part in parts for error in part.errors)),
    }
    return parts[0].merged(parts, shared)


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
    more = " and more" if len(indexes) > _MOST_NAMED else ""
    return f"shard {names} is" if len(indexes) == 1 else f"shards {names}{more} are"
