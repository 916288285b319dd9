"""`record`: folds results into the evidence of their repros."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from torchrepro.catalogue.targets import (
    DATA,
    IS_CHECKOUT,
    Target,
    evidence_folder,
    load_script,
    read_evidence,
    stored_path,
)
from torchrepro.commands.context import Context
from torchrepro.commands.outputs import check_not_among
from torchrepro.commands.record.answer import RecordAnswer, Recorded
from torchrepro.commands.record.request import RecordRequest
from torchrepro.commands.stored import read_results
from torchrepro.core.decisions.evidence import Evidence, contradictions, records_of
from torchrepro.core.errors import InputError
from torchrepro.core.failures.traces import trace_of
from torchrepro.core.results.model import Result
from torchrepro.core.text import counted
from torchrepro.files import check_writable, write_text


def carry_out(request: RecordRequest, context: Context) -> RecordAnswer:
    measured = []
    for result in (result for file in request.files for result in read_results(file).results):
        target = _target_of(result, context)
        if target and target.header and records_of(result, ""):
            if result.code not in (None, target.metadata.code):
                raise InputError(f"the code of {target.id} has changed since it ran; run it again")
            measured.append((target, result))
    if not measured:
        raise InputError(
            "nothing to record: only repros with a header count, run without extra arguments or"
            " packages, and a team's own must be in its settings or at the path that was run"
        )
    # Everything is read and checked before anything is written, so bad input changes nothing.
    recorder = Recorder(request.evidence)
    for target, result in measured:
        recorder.add(target, result)
    recorder.check_apart_from(request.files)
    recorder.write()
    return RecordAnswer(recorded=recorder.describe())


class Recorder:
    """The evidence of some repros, as results are added to it."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._opened: dict[Path, tuple[Target, Evidence]] = {}
        self._unwritten: set[Path] = set()
        self._added = 0

    def evidence_of(self, target: Target) -> Evidence:
        if (path := self._path_of(target)) not in self._opened:
            check_writable(path)
            self._opened[path] = (target, read_evidence(path))
        return self._opened[path][1]

    def _path_of(self, target: Target) -> Path:
        """An installed package is not ours to write to."""
        assert target.path
        is_ours = IS_CHECKOUT or not target.in_catalogue
        folder = self._folder or (evidence_folder(target.path) if is_ours else Path("evidence"))
        return folder / f"{target.id}.json"

    def add(self, target: Target, result: Result) -> None:
        evidence, records = self.evidence_of(target), records_of(result, _fingerprint(result))
        self._added += sum([evidence.add(new) for new in records])
        if records:
            for failure in result.distinct_failures:
                # A wrong result leaves nothing in a user's log that `match` could know it by.
                if failure.matched and not (result.workaround or failure.wrong_result):
                    evidence.add_trace(trace_of(failure), str(records[0].release))
            self._unwritten.add(self._path_of(target))

    def check_apart_from(self, inputs: Iterable[Path]) -> None:
        check_not_among((("--evidence", path) for path in self._unwritten), inputs)

    def write(self) -> None:
        while self._unwritten:
            path = self._unwritten.pop()
            write_text(path, self._opened[path][1].to_text())

    def describe(self) -> Recorded:
        recorded = Recorded(added=self._added, files=[])
        for path, (target, evidence) in self._opened.items():
            assert target.header
            recorded.files.append(stored_path(path))
            denied = contradictions(target.header, evidence)
            problems = [f"update its header: {problem}" for problem in denied]
            if outdated := evidence.of_other_code(target.metadata.code):
                problems.append(
                    f"{counted(len(outdated), 'record')} measured its earlier code:"
                    " sweep it, and delete any that this machine cannot measure again"
                )
            if problems:
                recorded.contradictions[path.stem] = problems
        return recorded


def _target_of(result: Result, context: Context) -> Target | None:
    """Find the script where it was run from, or else by its id in the settings."""
    path = Path(result.script) if result.script else DATA / "repros" / f"{result.repro}.py"
    if path.is_file():
        return load_script(path)
    return next((target for target in context.own_targets() if target.id == result.repro), None)


def _fingerprint(result: Result) -> str:
    """Identify a result in a shard's file and in the merged one alike, so that it counts once."""
    runs = [(attempt.seconds, attempt.log, attempt.outcome) for attempt in result.attempts]
    return hashlib.sha256(repr((runs, result.side)).encode()).hexdigest()[:6]
