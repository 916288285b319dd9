"""From a gate's findings and today's waivers to its verdict. Nothing here needs a run."""

import datetime
import re
from collections import defaultdict
from collections.abc import Sequence

from torchrepro.core.formats.settings import Waiver, check_reasons, waiver_for, waiver_to_paste
from torchrepro.core.results.model import Gate, GateFinding, Result, Results

LISTS = ("new", "fixed", "persisting", "inconclusive", "waived", "skipped", "not_comparable")
_EXPIRED = "; its waiver expired on "


def decide(results: Results, waivers: Sequence[Waiver], today: datetime.date) -> None:
    """Apply the waivers in place of any earlier ones, and fill in the gate's lists."""
    gate = results.gate
    assert gate
    check_reasons(waivers)
    names = {name for finding in gate.findings for name in (finding.case, *finding.ids)}
    waivers = [waiver.literal_among(names) for waiver in waivers]
    candidates = by_case(results.results, "candidate")
    for group in by_reason(gate.findings):
        shared = _glob_for([finding.case for finding in group]) if len(group) > 1 else None
        for finding in group:
            if candidate := candidates.get((finding.suite, finding.case)):
                _waive(finding, candidate, shared, waivers, today)
    _fill_lists(gate)
    gate.passed = results.complete and not (gate.new or gate.inconclusive or results.errors)


def by_case(results: Sequence[Result], side: str) -> dict[tuple[str | None, str], Result]:
    """One side's results by suite and name, since two suites may hold the same test."""
    return {(result.suite, result.name): result for result in results if result.side == side}


def by_reason(findings: Sequence[GateFinding]) -> list[list[GateFinding]]:
    """The tests of a suite that were not tried for one reason together, and the rest alone."""
    groups: dict[object, list[GateFinding]] = defaultdict(list)
    for index, finding in enumerate(findings):
        is_shared = finding.suite and finding.not_tried
        groups[(finding.suite, finding.not_tried) if is_shared else index].append(finding)
    return list(groups.values())


def _glob_for(tests: list[str]) -> str:
    """The narrowest function, class, file or folder that holds them all."""
    first = tests[0]
    ends = [mark.end() for mark in re.finditer(r"\[|::|/", "".join(first.partition("[")[:2]))]
    shared = (first[:end] for end in ends if all(name.startswith(first[:end]) for name in tests))
    return max(shared, key=len, default="") + "*"


def _fill_lists(gate: Gate) -> None:
    for name in LISTS:
        setattr(gate, name, [f.case for f in gate.findings if f.category == name])


def _waive(
    finding: GateFinding,
    candidate: Result,
    shared_name: str | None,
    waivers: Sequence[Waiver],
    today: datetime.date,
) -> None:
    if finding.unwaived is None and finding.waiver:  # from a file that did not say
        finding.unwaived = "inconclusive" if finding.category == "inconclusive" else "new"
    if finding.unwaived is None:
        return
    backend, torch = candidate.backend, candidate.build.torch
    finding.category = finding.unwaived
    finding.explanation = re.sub(f"{_EXPIRED}.*", "", finding.explanation)
    ids = [*(finding.ids or [candidate.repro]), *filter(None, [candidate.script])]
    # A script's stem would also name the next script of that name, in whichever folder.
    paths = [id for id in ids if id.endswith(".py")] if candidate.area is None else []
    name = shared_name or max(paths, key=len, default=candidate.repro)
    why = finding.not_tried
    finding.waiver = waiver_to_paste(name, backend, torch, today, why)
    named = filter(None, (waiver_for(waivers, id, backend, torch, today, why) for id in ids))
    waiver = min(named, key=lambda one: one.has_expired(today), default=None)
    if waiver and waiver.has_expired(today):
        finding.explanation += f"{_EXPIRED}{waiver.expires}"
    elif waiver:
        finding.category, finding.waiver = "waived", waiver.reason
