"""From a gate's findings and today's waivers to its verdict. Nothing here needs a run."""

import datetime
import re
from collections.abc import Sequence

from torchrepro.commands.gate.answer import GateAnswer
from torchrepro.commands.gate.causes import Causes, new_causes
from torchrepro.commands.gate.model import EXPIRED, LISTS, GateFinding, by_case, by_reason
from torchrepro.core.formats.settings import Waiver, check_reasons, waiver_for, waiver_to_paste
from torchrepro.core.results.model import Result

_Shared = tuple[str, str | None]  # a glob of tests, and their cause


def decide(results: GateAnswer, waivers: Sequence[Waiver], today: datetime.date) -> None:
    """Apply the waivers in place of any earlier ones, and fill in the gate's lists."""
    gate = results.gate
    check_reasons(waivers)
    names = {name for finding in gate.findings for name in (finding.case, *finding.ids)}
    waivers = [waiver.literal_among(names) for waiver in waivers]
    waivable = [finding for finding in gate.findings if finding.unwaived]
    candidates, causes = by_case(results.results, "candidate"), Causes(results.results)
    shared = _shared_waivers(waivable, causes)
    for finding in waivable:
        if candidate := candidates.get((finding.suite, finding.case)):
            labels = [cause.label for cause in causes.of(finding)] if finding.happens else []
            _offer_waiver(finding, candidate, shared.get(id(finding)), today)
            _waive(finding, candidate, [] if finding.not_tried else labels, waivers, today)
    for name in LISTS:
        setattr(gate, name, [f.case for f in gate.findings if f.category == name])
    if results.compare:
        results.compare.apply(waivers, today)
        results.list_differences()
    gate.causes = new_causes(gate, results.results)
    gate.passed = results.complete and not (gate.new or gate.inconclusive or results.errors)


def _shared_waivers(findings: list[GateFinding], causes: Causes) -> dict[int, list[_Shared]]:
    """For tests that one waiver can cover together, by the identity of each finding."""
    failed = [one for one in findings if one.suite and one.happens and not one.not_tried]
    groups: list[tuple[list[GateFinding], str | None]]
    groups = [(group, None) for group in by_reason(findings) if len(group) > 1]
    groups += [(group.findings, group.cause.label) for group in causes.groups(failed)]
    shared: dict[int, list[_Shared]] = {}
    for group, cause in groups:  # the largest first
        name = _glob_for([one.case for one in group]) if len(group) > 1 else group[0].case
        for finding in group:
            if len(group) > 1 or id(finding) in shared:
                shared.setdefault(id(finding), []).append((name, cause))
    return shared


def _glob_for(tests: list[str]) -> str:
    """The narrowest function, class, file or folder that holds them all."""
    first = tests[0]
    ends = [mark.end() for mark in re.finditer(r"\[|::|/", "".join(first.partition("[")[:2]))]
    shared = (first[:end] for end in ends if all(name.startswith(first[:end]) for name in tests))
    return max(shared, key=len, default="") + "*"


def _ids_of(finding: GateFinding, candidate: Result) -> list[str]:
    return [*(finding.ids or [candidate.repro]), *filter(None, [candidate.script])]


def _offer_waiver(
    finding: GateFinding, candidate: Result, shared: list[_Shared] | None, today: datetime.date
) -> None:
    # A script's stem would also name the next script of that name, in whichever folder.
    paths = [id for id in _ids_of(finding, candidate) if id.endswith(".py") and not candidate.area]
    facts = (candidate.backend, candidate.build.torch, today, finding.not_tried)
    named = shared or [(max(paths, key=len, default=candidate.repro), None)]
    finding.waiver = "\n\n".join(waiver_to_paste(name, *facts, cause) for name, cause in named)


def _waive(
    finding: GateFinding,
    candidate: Result,
    causes: Sequence[str],
    waivers: Sequence[Waiver],
    today: datetime.date,
) -> None:
    """A case with several causes needs a waiver for each, or one for the whole case."""
    assert finding.unwaived
    finding.category = finding.unwaived
    if finding.expired:
        finding.explanation = finding.explanation.removesuffix(EXPIRED + finding.expired)
    where = (candidate.backend, candidate.build.torch, today, finding.not_tried)

    def best_for(cause: str | None) -> Waiver | None:
        named = (waiver_for(waivers, id, *where, cause) for id in _ids_of(finding, candidate))
        return min(filter(None, named), key=lambda one: one.has_expired(today), default=None)

    each = [best_for(cause) for cause in causes] or [best_for(None)]
    waiver = max(each, key=lambda one: (one is None, bool(one and one.has_expired(today))))
    if waiver and waiver.has_expired(today):
        finding.expired = str(waiver.expires)
        finding.explanation += EXPIRED + finding.expired
    elif waiver:
        finding.category, finding.waiver = "waived", waiver.reason
