"""From a gate's findings and today's waivers to its verdict. Nothing here needs a run."""

import datetime
import re
from collections.abc import Sequence

from torchrepro.commands.gate.answer import GateAnswer
from torchrepro.commands.gate.model import EXPIRED, LISTS, GateFinding, by_case, by_reason
from torchrepro.core.formats.settings import Waiver, check_reasons, waiver_for, waiver_to_paste
from torchrepro.core.results.model import Result


def decide(results: GateAnswer, waivers: Sequence[Waiver], today: datetime.date) -> None:
    """Apply the waivers in place of any earlier ones, and fill in the gate's lists."""
    gate = results.gate
    check_reasons(waivers)
    names = {name for finding in gate.findings for name in (finding.case, *finding.ids)}
    waivers = [waiver.literal_among(names) for waiver in waivers]
    candidates = by_case(results.results, "candidate")
    for group in by_reason(gate.findings):
        shared = _glob_for([finding.case for finding in group]) if len(group) > 1 else None
        for finding in group:
            if candidate := candidates.get((finding.suite, finding.case)):
                _waive(finding, candidate, shared, waivers, today)
    for name in LISTS:
        setattr(gate, name, [f.case for f in gate.findings if f.category == name])
    gate.passed = results.complete and not (gate.new or gate.inconclusive or results.errors)


def _glob_for(tests: list[str]) -> str:
    """The narrowest function, class, file or folder that holds them all."""
    first = tests[0]
    ends = [mark.end() for mark in re.finditer(r"\[|::|/", "".join(first.partition("[")[:2]))]
    shared = (first[:end] for end in ends if all(name.startswith(first[:end]) for name in tests))
    return max(shared, key=len, default="") + "*"


def _waive(
    finding: GateFinding,
    candidate: Result,
    shared_name: str | None,
    waivers: Sequence[Waiver],
    today: datetime.date,
) -> None:
    if finding.unwaived is None:
        return
    backend, torch = candidate.backend, candidate.build.torch
    finding.category = finding.unwaived
    if finding.expired:
        finding.explanation = finding.explanation.removesuffix(EXPIRED + finding.expired)
    ids = [*(finding.ids or [candidate.repro]), *filter(None, [candidate.script])]
    # A script's stem would also name the next script of that name, in whichever folder.
    paths = [id for id in ids if id.endswith(".py")] if candidate.area is None else []
    name = shared_name or max(paths, key=len, default=candidate.repro)
    why = finding.not_tried
    finding.waiver = waiver_to_paste(name, backend, torch, today, why)
    named = filter(None, (waiver_for(waivers, id, backend, torch, today, why) for id in ids))
    waiver = min(named, key=lambda one: one.has_expired(today), default=None)
    if waiver and waiver.has_expired(today):
        finding.expired = str(waiver.expires)
        finding.explanation += EXPIRED + finding.expired
    elif waiver:
        finding.category, finding.waiver = "waived", waiver.reason
