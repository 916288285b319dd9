"""`record`: folds results into the evidence of their repros."""

import hashlib
from collections import defaultdict
from pathlib import Path

from torchrepro._files import check_writable, write_text
from torchrepro.catalogue.project import own_targets
from torchrepro.catalogue.targets import (
    DATA,
    IS_CHECKOUT,
    Target,
    display_path,
    evidence_folder,
    load_script,
    read_evidence,
)
from torchrepro.commands.requests import RecordRequest
from torchrepro.core.errors import InputError
from torchrepro.core.evidence import contradictions, records_of
from torchrepro.core.header import Header
from torchrepro.core.model import Record, Recorded, Result, Results, Trace
from torchrepro.core.progress import Progress
from torchrepro.core.text import storable
from torchrepro.core.traces import trace_of
from torchrepro.report.stored import read_results


def record(request: RecordRequest, progress: Progress) -> Results:
    found: dict[Path, list[Record]] = defaultdict(list)
    headers: dict[Path, Header] = {}
    traces: dict[Path, list[tuple[Trace, str]]] = defaultdict(list)
    for result in (result for file in request.files for result in read_results(file).results):
        target = _target_of(result)
        if target and target.header and target.path:
            path = (request.evidence or _folder_for(target.path, result)) / f"{target.id}.json"
            found[path] += (records := records_of(result, _fingerprint(result)))
            traces[path] += _traces_of(result, str(records[0].release)) if records else []
            headers[path] = target.header
    if not any(found.values()):
        raise InputError(
            "nothing to record: only repros with a header count, run without extra arguments or"
            " packages, and a team's own must be in its settings or at the path that was run"
        )
    # Everything is read and checked before anything is written, so bad input changes nothing.
    evidence = {path: read_evidence(path) for path, records in found.items() if records}
    for path in evidence:
        check_writable(path)
    recorded = Recorded(added=0, files=[])
    for path, known in evidence.items():
        recorded.added += sum([known.add(new) for new in found[path]])
        for trace, release in traces[path]:
            known.add_trace(trace, release)
        write_text(path, known.to_text())
        recorded.files.append(storable(display_path(path.absolute())))
        if problems := contradictions(headers[path], known):
            recorded.contradictions[path.stem] = problems
    return Results(command="record", recorded=recorded)


def _traces_of(result: Result, release: str) -> list[tuple[Trace, str]]:
    failures = [] if result.workaround else result.distinct_failures
    return [(trace_of(failure), release) for failure in failures if failure.matched]


def _target_of(result: Result) -> Target | None:
    """Find the script where it was run from, or else by its id in the settings."""
    path = Path(result.script) if result.script else DATA / "repros" / f"{result.repro}.py"
    if path.is_file():
        return load_script(path)
    return next((target for target in own_targets() if target.id == result.repro), None)


def _folder_for(script: Path, result: Result) -> Path:
    """Choose the evidence folder. An installed package is not ours to write to."""
    return evidence_folder(script) if result.script or IS_CHECKOUT else Path("evidence")


def _fingerprint(result: Result) -> str:
    """Identify a result in a shard's file and in the merged one alike, so that it counts once."""
    runs = [(attempt.seconds, attempt.log, attempt.outcome) for attempt in result.attempts]
    return hashlib.sha256(repr((runs, result.side)).encode()).hexdigest()[:6]
