"""`record`."""

import hashlib
from argparse import Namespace
from collections import defaultdict
from pathlib import Path

from torchrepro.catalogue import (
    DATA,
    IS_CHECKOUT,
    display_path,
    evidence_folder,
    load_script,
    read_evidence,
)
from torchrepro.core.errors import InputError
from torchrepro.core.evidence import Record, contradictions, records_of
from torchrepro.core.header import Header
from torchrepro.core.model import Result
from torchrepro.files import check_writable, write_text
from torchrepro.report.screen import Screen
from torchrepro.stored_results import read_results


def record(arguments: Namespace) -> int:
    found: dict[Path, list[Record]] = defaultdict(list)
    headers: dict[Path, Header] = {}
    for file in arguments.files:
        for result in read_results(file).results:
            script = (
                Path(result.script).absolute()
                if result.script
                else DATA / "repros" / f"{result.repro}.py"
            )
            header = load_script(script).header if script.is_file() else None
            if header:
                path = (arguments.evidence or _folder_for(script, result)) / f"{script.stem}.json"
                found[path] += records_of(result, _fingerprint(result))
                headers[path] = header
    if not any(found.values()):
        raise InputError(
            "nothing to record: only repros with a header count, run without extra arguments or"
            " packages, and a team's own are looked for from the folder that they were run in"
        )
    # Everything is read before anything is written, so bad input changes nothing.
    evidence = {path: read_evidence(path) for path, records in found.items() if records}
    for path in evidence:
        check_writable(path)
    screen, added = Screen(), 0
    for path, known in evidence.items():
        added += sum([known.add(new) for new in found[path]])
        write_text(path, known.to_text())
        for problem in contradictions(headers[path], known):
            screen.line(f"{path.stem}: update its header: {problem}", "yellow")
    folders = ", ".join(sorted({display_path(path.parent.absolute()) for path in evidence}))
    screen.line(f"Recorded {added} new measurement(s) of {len(evidence)} repro(s) in {folders}.")
    return 0


def _folder_for(script: Path, result: Result) -> Path:
    """An installed package is not ours to write to."""
    return evidence_folder(script) if result.script or IS_CHECKOUT else Path("evidence")


def _fingerprint(result: Result) -> str:
    """The same for a result in a shard's file and in the merged one, so that it counts once."""
    runs = [(attempt.seconds, attempt.log, attempt.outcome) for attempt in result.attempts]
    return hashlib.sha256(repr((runs, result.side)).encode()).hexdigest()[:6]
