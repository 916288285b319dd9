"""The cases that kept a saved gate from passing, for `gate --only-failed`."""

from dataclasses import dataclass
from pathlib import Path

from torchrepro.commands.stored import read_results
from torchrepro.core.errors import InputError
from torchrepro.engine.pairs import Pair


@dataclass(frozen=True)
class Failed:
    names: set[str]  # of cases and of suites
    tests: dict[str, list[str]]  # by suite, unless all of it must run again
    had_differences: bool

    def among(self, pairs: list[Pair]) -> list[Pair]:
        if missing := self.names - {pair.case.name for pair in pairs}:
            raise InputError(
                f"{min(missing)} failed in that gate and is no target of this one;"
                " give the same targets again"
            )
        return [pair for pair in pairs if pair.case.name in self.names]


def read_failed(path: Path) -> Failed:
    results = read_results(path)
    gate, comparison = results.gate, results.compare
    if gate is None:
        raise InputError(f"{path} is not from a gate; `gate --json FILE` writes one")
    findings = [f for f in gate.findings if f.category in ("new", "inconclusive")]
    # A difference may be in any line of a job, so all jobs are compared again.
    jobs = {job.target for job in comparison.jobs} if comparison and comparison.blocking else set()
    if not (findings or jobs):
        raise InputError(f"no case failed in {path}, so there is nothing to run again")
    whole = jobs | {f.suite for f in findings if f.suite == f.case or "::" not in f.case}
    tests: dict[str, list[str]] = {}
    for finding in findings:
        if finding.suite and finding.suite not in whole:
            tests.setdefault(finding.suite, []).extend([*finding.after, finding.case])
    names = jobs | {finding.suite or finding.case for finding in findings}
    tests = {suite: list(dict.fromkeys(ids)) for suite, ids in tests.items()}
    return Failed(names, tests, had_differences=bool(jobs))
