"""From a gate's findings and today's waivers to its verdict. Nothing here needs a run."""

import datetime
import re
from collections.abc import Sequence

from torchrepro.core.model import Gate, GateFinding, Result, Results
from torchrepro.core.settings import Waiver, waiver_for, waiver_to_paste

LISTS = ("new", "fixed", "persisting", "inconclusive", "waived", "skipped", "not_comparable")
_EXPIRED = "; its waiver expired on "


def decide(results: Results, waivers: Sequence[Waiver], today: datetime.date) -> None:
    """Apply the waivers in place of any earlier ones, and fill in the gate's lists."""
    gate = results.gate
    assert gate
    names = {finding.case for finding in gate.findings}
    waivers = [waiver.literal_among(names) for waiver in waivers]
    candidates = by_case(results.results, "candidate")
    for finding in gate.findings:
        if candidate := candidates.get((finding.suite, finding.case)):
            _waive(finding, candidate, waivers, today)
    _fill_lists(gate)
    gate.passed = results.complete and not (gate.new or gate.inconclusive or results.errors)


def by_case(results: Sequence[Result], side: str) -> dict[tuple[str | None, str], Result]:
    """One side's results by suite and name, since two suites may hold the same test."""
    return {(result.suite, result.name): result for result in results if result.side == side}


def _fill_lists(gate: Gate) -> None:
    for name in LISTS:
        setattr(gate, name, [f.case for f in gate.findings if f.category == name])


def _waive(
    finding: GateFinding, candidate: Result, waivers: Sequence[Waiver], today: datetime.date
) -> None:
    if finding.unwaived is None and finding.waiver:  # from a file that did not say
        finding.unwaived = "inconclusive" if finding.category == "inconclusive" else "new"
    if finding.unwaived is None:
        return
    backend, torch = candidate.backend, candidate.build.torch
    finding.category = finding.unwaived
    finding.explanation = re.sub(f"{_EXPIRED}.*", "", finding.explanation)
    finding.waiver = waiver_to_paste(candidate.repro, backend, torch, today)
    ids = finding.ids or [candidate.repro]
    named = filter(None, (waiver_for(waivers, id, backend, torch, today) for id in ids))
    waiver = min(named, key=lambda one: one.has_expired(today), default=None)
    if waiver and waiver.has_expired(today):
        finding.explanation += f"{_EXPIRED}{waiver.expires}"
    elif waiver:
        finding.category, finding.waiver = "waived", waiver.reason
