"""What `check` answers, and how that is shown."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from torchrepro.commands.answer import Part
from torchrepro.commands.relevance import CodeAnswer, names_section
from torchrepro.core.decisions.verdict import COULD_NOT_TELL, FINDING, NOTHING_WRONG
from torchrepro.core.results.model import Build, Places
from torchrepro.core.text import counted
from torchrepro.report import wording
from torchrepro.report.view import (
    EVERYWHERE,
    TEXT,
    Block,
    Card,
    JUnitCase,
    Section,
    Text,
    View,
)


class CheckFinding(Part):
    repro: str
    state: Literal["affected", "unaffected", "unknown"]
    basis: Literal["measured", "inferred", "unknown"]
    explanation: str
    title: str = ""
    reports: list[str] = []
    workaround: str | None = None
    waiver: str | None = None
    relevant: list[str] | None = Field(None, description="Where the user's code could meet it")


class Check(Part):
    affected: list[str]
    unaffected: list[str]
    unknown: list[str]
    waived: list[str] = Field([], description="Those of `affected` that a waiver covers")
    build: Build
    findings: list[CheckFinding] = []
    relevant: Places | None = Field(None, description="Those of `affected` that the code can meet")
    missing_api: Places | None = Field(None, description="What the code uses, and this torch lacks")
    guarded_api: Places = Field({}, description="Likewise, but only used after a test for it")


class CheckAnswer(CodeAnswer):
    check: Check

    def own_status(self) -> int:
        check = self.check
        met = check.affected if check.relevant is None else check.relevant
        if set(met) - set(check.waived) or check.missing_api:
            return FINDING
        return NOTHING_WRONG if check.affected or check.unaffected else COULD_NOT_TELL

    def own_view(self) -> View:
        check = self.check
        failures, clear = counted(len(check.affected), "known failure"), len(check.unaffected)
        if check.relevant is None:
            affect = "affects" if len(check.affected) == 1 else "affect"
            standing = f"{failures} {affect} it, {clear} {'does' if clear == 1 else 'do'} not,"
        else:
            standing = (
                f"your code can meet {len(check.relevant)} of its {failures},"
                f" and uses {counted(len(check.missing_api or ()), 'name')} that it lacks."
            )
        headline = f"{check.build.label}: {standing} {len(check.unknown)} unknown."
        return View(headline, [*_blocks(check)], _cases(check))


def _state(finding: CheckFinding) -> str:
    if finding.waiver:
        return "waived"
    return "unmet" if finding.state == "affected" and finding.relevant == [] else finding.state


def _blocks(check: Check) -> Iterator[Block]:
    def section(title: str, findings: list[CheckFinding], *, is_open: bool = False) -> Section:
        cards = [*map(_card, findings)]
        return Section(
            title, len(cards), cards, "bad", is_open, media=EVERYWHERE if is_open else ("page",)
        )

    affected = [finding for finding in check.findings if finding.state == "affected"]
    title = "Affected" if check.relevant is None else "Your code can meet"
    yield section(title, [one for one in affected if one.relevant != []], is_open=True)
    yield names_section("Names that your code uses and this torch lacks", check.missing_api)
    yield names_section("It also lacks these, which your code tests for", check.guarded_api)
    if unmet := [finding for finding in affected if finding.relevant == []]:
        title = "Not seen in your code, which is no proof"
        yield section(title, unmet)
        more = f"{len(unmet)} more, which check lists without --code"
        yield Text(f"\n{title}: {more}.", "faint", media=TEXT)
    reasons = defaultdict(list)
    for finding in (unknown := [one for one in check.findings if one.state == "unknown"]):
        where = f" ({wording.places(finding.relevant)})" if finding.relevant else ""
        reasons[finding.explanation].append(finding.repro + where)
    for reason, repros in reasons.items():
        yield Text(f"\nUnknown, {reason}: {', '.join(repros)}", "notice", media=TEXT)
    yield section("Unknown", unknown)
    clear = [finding for finding in check.findings if finding.state == "unaffected"]
    yield section("Not affected", clear)
    measured = sum(finding.basis == "measured" for finding in clear)
    yield Text(f"\nUnaffected: {measured} measured, {len(clear) - measured} inferred.", media=TEXT)


def _card(finding: CheckFinding) -> Card:
    if finding.state == "unaffected":
        return Card(finding.repro, summary=f"{finding.basis}: {finding.explanation}", is_brief=True)
    facts = {
        "Your code": wording.places(finding.relevant or []),
        finding.basis.capitalize(): finding.explanation,
        "Workaround": finding.workaround or "None is known.",
        "Waived": finding.waiver or "",
    }
    state = "waived" if finding.waiver else finding.state
    return Card(finding.repro, title=finding.title, state=state, facts=facts, links=finding.reports)


def _cases(check: Check) -> Iterator[JUnitCase]:
    for finding in check.findings:
        lines = [*(finding.relevant or ()), *finding.reports]
        yield JUnitCase("check", finding.repro, _state(finding), finding.explanation, lines)
    for name, places in (check.missing_api or {}).items():
        yield JUnitCase("check", name, "affected", "this torch lacks the name", places)
