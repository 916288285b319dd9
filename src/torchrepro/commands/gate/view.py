"""How a gate's findings are shown."""

import dataclasses
from collections.abc import Iterator

from torchrepro.commands.gate.model import Gate, GateFinding, by_case, by_reason
from torchrepro.commands.relevance import names_section
from torchrepro.core.results.model import Result
from torchrepro.core.text import counted, percent
from torchrepro.report import wording
from torchrepro.report.view import (
    TEXT,
    Block,
    Card,
    Grid,
    JUnitCase,
    Section,
    Table,
    Text,
    Tone,
)

_SECTIONS: dict[str, tuple[str, Tone]] = {
    "new": ("New", "bad"),
    "inconclusive": ("Inconclusive", "unsure"),
    "waived": ("Waived", "strong"),
    "skipped": ("Not tried", "notice"),
    "not_comparable": ("Not comparable", "strong"),
    "fixed": ("Fixed", "good"),
    "persisting": ("Persisting", "strong"),
}
_IN_FULL = ("new", "inconclusive", "waived")
_MOST_TESTS = {"terminal": 5, "markdown": 10}
_MOST_CARDS = 10


class Layout:
    def __init__(self, gate: Gate, results: list[Result]) -> None:
        self._gate = gate
        self._results = results
        self._sides = [by_case(results, side) for side in ("baseline", "candidate")]

    def _results_of(self, finding: GateFinding) -> list[Result | None]:
        return [side.get((finding.suite, finding.case)) for side in self._sides]

    def blocks(self) -> Iterator[Block]:
        gate = self._gate
        if gate.baseline and gate.candidate:
            yield Text(f"\nFrom {gate.baseline.label} to {gate.candidate.label}", "strong")
        rows: list[list[str | Text]] = []
        sections = [self._section(category, rows) for category in _SECTIONS]
        yield Table(["", "Case", "Before", "After", "Why"], rows, media=("markdown",))
        yield from sections
        if clean := sum(finding.category == "clean" for finding in gate.findings):
            yield Text(f"\nClean on the candidate: {clean} more.", media=TEXT)
        yield names_section("Names that your code uses and the candidate lacks", gate.missing_api)
        if self._results:
            titles = {category: title for category, (title, _) in _SECTIONS.items()}
            changes = {
                (f.suite, f.case): (f.category, titles.get(f.category, "")) for f in gate.findings
            }
            yield Grid(self._results, changes, media=("page",))

    def _section(self, category: str, rows: list[list[str | Text]]) -> Section:
        """Adds its findings to `rows` too. Only a page has room for all of a suite's tests."""
        title, tone = _SECTIONS[category]
        findings = [finding for finding in self._gate.findings if finding.category == category]
        blocks: list[Block] = []
        tests = 0
        # Of the tests that were not tried for one reason, the first stands for all.
        for number, (finding, *alike) in enumerate(by_reason(findings)):
            card = self._card(finding, len(alike))
            is_crowded = card.is_brief or number >= _MOST_CARDS
            blocks.append(dataclasses.replace(card, is_brief=is_crowded, media=("page",)))
            tests += bool(finding.suite)
            media = [one for one in TEXT if tests <= _MOST_TESTS[one] or not finding.suite]
            shown = tuple(one for one in media if one == "terminal" or not card.is_brief)
            blocks.append(dataclasses.replace(card, media=shown))
            if "markdown" in media:
                sides = (
                    wording.cell_text(r) if r else "not run" for r in self._results_of(finding)
                )
                rows.append([title, Text(finding.case, is_code=True), *sides, card.summary])
        for medium in TEXT:
            if (more := tests - _MOST_TESTS[medium]) > 0:
                blocks.append(Text(wording.more_tests(more), media=(medium,)))
        is_open = category in _IN_FULL or (category == "skipped" and len(findings) <= 20)
        return Section(title, len(findings), blocks, tone, is_open)

    def _card(self, finding: GateFinding, alike: int) -> Card:
        result, summary = self._results_of(finding)[1], finding.explanation
        if alike:
            summary += f" (and {counted(alike, 'more test')}, for the same reason)"
        if finding.category not in _IN_FULL:
            ways = {"Ways": "\n".join(finding.ways)}
            return Card(finding.case, summary=summary, facts=ways, result=result, is_brief=True)
        failures = result.distinct_failures if result else []
        failure = next((one for one in failures if one.title == finding.happens), None)
        is_own = result is not None and result.area is None and finding.category != "waived"
        excerpts = {}
        if failure and is_own:
            excerpts["Stack"] = "\n".join(wording.failure_lines(failure, 5, most_stacks=1))
        if is_own or finding.category == "inconclusive":
            excerpts["Output"] = "\n".join(line[:200] for line in finding.last_lines.splitlines())
            excerpts["Log"] = finding.log or ""
        return Card(
            finding.case,
            result.title if result else "",
            title=finding.happens,
            summary=summary,
            state=finding.category,
            facts=_facts(finding),
            links=finding.reports,
            resembles=finding.resembles,
            commands={"Rerun": finding.rerun, "Bisect": finding.bisect},
            waiver="" if finding.category == "waived" else finding.waiver,
            result=result,
            failure=failure,
            excerpts=excerpts,
        )

    def case(self, finding: GateFinding) -> JUnitCase:
        sides = [result for result in self._results_of(finding) if result]
        facts = wording.facts_of(finding.happens, _facts(finding), finding.resembles)
        lines = [f"{side.side} {side.build.label}: {wording.cell_text(side)}" for side in sides]
        lines += [f"{label}: {text}" for label, text in facts.items() if text]
        lines += [*finding.reports, finding.rerun, finding.bisect]
        group = finding.suite or "gate"
        return JUnitCase(group, finding.case, finding.category, finding.explanation, lines, sides)


def _facts(finding: GateFinding) -> dict[str, str]:
    facts = {"After": ", ".join(finding.after), "Ways": "\n".join(finding.ways)}
    if finding.relevant is not None:
        unseen = "not seen to use what this needs, which is no proof"
        facts["Your code"] = wording.places(finding.relevant) or unseen
    if finding.confidence:
        facts["Confidence"] = f"{percent(finding.confidence)} that the builds really differ here"
    if finding.workaround:
        tried = {True: "seen to work", False: "did NOT work", None: "not tried"}
        facts["Workaround"] = (
            f"{finding.workaround} ({tried[finding.workaround_works]} on the candidate)"
        )
    facts["Clean in"] = finding.nearest_clean or ""
    facts["Waived"] = finding.waiver if finding.category == "waived" else ""
    return facts
