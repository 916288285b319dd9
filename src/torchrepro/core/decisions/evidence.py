"""What each repro did on each build, and what follows from that."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from packaging.version import Version
from pydantic import BaseModel

from torchrepro.core.decisions.statistics import lower_bound
from torchrepro.core.decisions.verdict import LACKS_API
from torchrepro.core.formats.header import Header
from torchrepro.core.privacy.secrets import without_login
from torchrepro.core.results.model import Attempt, Record, Result, Trace
from torchrepro.core.versions import covered, parse_version, release_of

_TRACES_PER_RELEASE = 3


class Evidence(BaseModel):
    """The file of one repro."""

    format: Literal[1] = 1
    records: list[Record] = []
    traces: list[Trace] = []  # what its failure looks like

    def to_text(self) -> str:
        """One record a line, in version order, so that a diff shows what was measured."""
        shown = {"failures": 0, "attempts": 0}
        lines = [
            json.dumps({"torch": r.torch} | shown | r.model_dump(exclude_defaults=True))
            for r in sorted(self.records, key=lambda record: record.key)
        ]
        traces = [json.dumps(trace.model_dump(exclude_defaults=True)) for trace in self.traces]
        looks = '], "traces": [\n' + ",\n".join(traces) + "\n" if traces else ""
        return '{"format": 1, "records": [\n' + ",\n".join(lines) + f"\n{looks}]}}\n"

    def add_trace(self, trace: Trace, release: str) -> None:
        known = next(
            (old for old in self.traces if old.model_copy(update={"torch": []}) == trace), None
        )
        if known is None and sum(release in old.torch for old in self.traces) < _TRACES_PER_RELEASE:
            self.traces.append(known := trace.model_copy())
        if known:
            known.torch = sorted({*known.torch, release}, key=Version)

    def add(self, record: Record) -> bool:
        """Count a measurement once. It takes the place of one of the script's earlier code."""
        if record.code:
            outdated = [old for old in self.of_other_code(record.code) if old.case == record.case]
            self.records = [old for old in self.records if old not in outdated]
        alike = [old for old in self.records if old.key == record.key]
        known = next((old for old in alike if old.provenance == record.provenance), None)
        is_counted = not record.missing_api and any(set(record.runs) & set(o.runs) for o in alike)
        if is_counted or (known and known.missing_api and record.missing_api):
            return False
        if known is None:
            self.records.append(record)
        else:
            known.failures += record.failures
            known.attempts += record.attempts
            known.other_failures += record.other_failures
            known.missing_api = not known.attempts
            known.runs += record.runs
        return True

    def of_other_code(self, code: str | None) -> list[Record]:
        return [record for record in self.records if record.code not in (None, code)]

    def plain(self, backend: str | None = None) -> list[Record]:
        """The records of the repro itself, not of its workaround."""
        return [r for r in self.records if not r.workaround and backend in (None, r.backend)]

    def lacks(self, release: Version, python: str) -> bool:
        """Whether this build is on record as lacking the repro's API."""
        return any(
            r.missing_api and (r.release, r.python) == (release, python) for r in self.plain()
        )

    def has_gap_at(self, release: Version, python: str) -> bool:
        """Whether this build lacks the API, although an earlier and a later release have it."""
        if not self.lacks(release, python):
            return False
        tried = [record.release for record in self.plain() if record.attempts]
        return min(tried, default=release) < release < max(tried, default=release)

    def failure_rate(self, backend: str | None) -> float | None:
        """A lower bound of the rate on affected builds.

        Builds are pooled, since most have few attempts, but the bound never exceeds what the
        least affected build showed.
        """
        records = self.plain(backend)
        affected = {(r.torch, r.python) for r in records if r.failures}
        counts = [_count(r for r in records if (r.torch, r.python) == build) for build in affected]
        if not counts:
            return None
        pooled = lower_bound(sum(k for k, _ in counts), sum(n for _, n in counts))
        return min(pooled, *(k / n for k, n in counts))

    def nearest_clean(self, header: Header, torch: str, python: str) -> str | None:
        """The next release recorded clean, or else the last one before."""
        version = parse_version(torch)
        records = self.plain()
        clean = {r.release for r in records if r.is_clean}
        clean = {v for v in clean if not covered(header.affected, str(v), python)}
        if version is None or not clean - {release_of(version)}:
            return None
        later = [v for v in clean if v > release_of(version)]
        return str(min(later) if later else max(clean - {release_of(version)}))


def _count(records: Iterable[Record]) -> tuple[int, int]:
    """An attempt that failed in another way is neither a failure nor a clean run."""
    listed = list(records)
    return sum(r.failures for r in listed), sum(r.attempts - r.other_failures for r in listed)


def records_of(result: Result, run: str) -> list[Record]:
    """What one result of this run adds to the evidence: its fresh and its warm attempts."""
    build = result.build
    if result.altered or not build.platform or not parse_version(build.torch or ""):
        return []
    blank = Record(
        torch=build.torch or "",
        python=build.python_minor,
        platform=build.platform,
        backend=result.backend,
        workaround=result.workaround,
        runs=[run],
        code=result.code,
        python_patch=build.python,
        wheel=build.wheel,
        digest=build.digest and build.digest[:12],
        source=build.source and without_login(build.source),
        cpu=build.cpu,
    )
    if _lacks_api(result):
        return [] if result.workaround else [blank.model_copy(update={"missing_api": True})]
    attempts = [*result.attempts, *result.fresh_retries]
    groups = {warm: [a for a in attempts if a.warm == warm] for warm in (False, True)}
    return [
        blank.model_copy(update={"warm": warm, **_tally(group)}, deep=True)
        for warm, group in groups.items()
        if group
    ]


def _lacks_api(result: Result) -> bool:
    # Files from before `stopped` call every exit status 77 a missing API; only the wording tells.
    is_sure = result.stopped is not None or result.summary.startswith(LACKS_API)
    return result.skip_kind == "api" and not result.attempts and is_sure


def _tally(attempts: Sequence[Attempt]) -> dict[str, int]:
    return {
        "attempts": len(attempts),
        "failures": sum(attempt.matched for attempt in attempts),
        "other_failures": sum(attempt.failed and not attempt.matched for attempt in attempts),
    }


def contradictions(header: Header, evidence: Evidence) -> list[str]:
    """Where a header claims what its records deny, or claims what no record shows."""
    problems = []
    plain = evidence.plain()
    if not header.unconfirmed and not any(record.failures for record in plain):
        problems.append("it is not marked unconfirmed, but no failure is on record")
    builds = defaultdict(list)
    for record in evidence.records:
        builds[record.torch, record.exact_python, record.workaround].append(record)
    for (torch, exact, workaround), records in builds.items():
        failures, attempts = _count(records)
        key = "workaround-fails" if workaround else "affected"
        claimed = covered(header.workaround_fails if workaround else header.affected, torch, exact)
        python = records[0].python
        if attempts and header.why_masked(torch, exact):
            problems.append(f"{torch} on {python} could be tried, inside `masked`")
        elif failures and claimed is False:
            problems.append(f"{torch} on {python} fails, outside `{key}`")
        elif attempts and not failures and claimed and not header.race:
            problems.append(f"{torch} on {python} is clean, inside `{key}`")
    tried = {record.release for record in plain if record.attempts}
    lacking = {record.release for record in plain if record.missing_api} - tried
    problems += [
        f"{entry.fixed} lacks the API, which is no fix"
        for entry in header.affected
        if entry.fixed and Version(entry.fixed) in lacking
    ]
    return sorted(set(problems))
