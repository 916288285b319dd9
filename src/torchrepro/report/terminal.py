"""Results in a terminal: a grid, then details only for what needs attention."""

from collections import defaultdict

from torchrepro.core.gating import by_case
from torchrepro.core.results.model import (
    Bisect,
    Check,
    Gate,
    GateFinding,
    Places,
    PlannedCell,
    Rank,
    Result,
    Results,
)
from torchrepro.core.text import counted, format_size
from torchrepro.report import catalogue, housekeeping, portrait, wording
from torchrepro.report.screen import Cell, Screen

_STYLES = {
    "ok": "green",
    "known": "yellow",
    "unexpected": "bold red",
    "not-reproduced": "bold magenta",
    "inconclusive": "bold magenta",
    "skipped": "dim",
}
_MOST_LINES_SHOWN = 30
_DETECTION = "docs/reference/detection.md"
_SECTION_STYLES = {"new": "red", "inconclusive": "magenta", "skipped": "yellow", "fixed": "green"}


def show(results: Results, screen: Screen) -> None:
    match results.made_by:
        case "plan":
            _show_plan(results.cells or [], screen)
        case "list":
            catalogue.show_list(results.repros or [], screen)
        case "show" if results.repros:
            portrait.show_repro(results.repros[0], screen)
        case "new" if results.created:
            housekeeping.show_created(results.created, screen)
        case "record" if results.recorded:
            housekeeping.show_recorded(results.recorded, screen)
        case "sweep" if results.recorded:
            _show_run([r for r in results.results if wording.needs_attention(r)], screen)
            housekeeping.show_recorded(results.recorded, screen)
        case "cache" if results.cache:
            housekeeping.show_cache(results.cache, screen)
        case "gate" if results.gate:
            _show_gate(results.gate, results.results, screen)
        case "check" if results.check:
            _show_check(results.check, screen)
        case "match" if results.match:
            screen.line(f"Found: {results.match.seen}.\n")
            screen.line("\n".join([*wording.resemblance_lines(results.match.candidates), ""]))
        case "reduce" | "triage":
            _show_reduction(results, screen)
        case "rank" if results.rank:
            _show_rank(results.rank, screen)
        case "bisect" if results.bisect:
            _show_bisect(results.bisect, screen)
        case "run":
            _show_run(results.results, screen)
    for note in results.notes:
        screen.line(note, "yellow")
    for error in results.errors:
        screen.line(f"error: {error}", "red")
    if results.made_by in wording.COMMANDS_WITH_A_VERDICT:
        style = ("bold green", "bold red", "bold magenta")[results.exit_status]
        screen.line(wording.headline(results), style)


def _show_run(results: list[Result], screen: Screen) -> None:
    if not results:
        return
    tests = [result for result in results if result.suite]
    results = [r for r in results if not r.suite or wording.needs_attention(r) or len(results) == 1]
    results, left_out = wording.first_tests(results)
    if results:
        _show_grid(results, screen)
    _show_suites(tests, screen)
    skipped = _by_summary([result for result in results if result.verdict == "skipped"])
    lacking = [result for result in results if result.skip_kind == "api"]
    for reason, group in skipped.items():
        if len(lacking) < 4 or group[0].skip_kind != "api":
            screen.line(f"Skipped, {reason}: {_names(group)}", "dim")
    if len(lacking) >= 4:
        screen.line(f"Skipped, that torch lacks the API: {len(lacking)} cases", "dim")
    if unconfirmed := [result for result in results if result.unconfirmed and not result.failures]:
        screen.line(f"Unconfirmed, never yet seen failing: {_names(unconfirmed)}", "dim")
    if any(attempt.mode == "hook" for result in results for attempt in result.attempts):
        screen.line(f"Ran without ptrace, which misses some crashes: see {_DETECTION}", "dim")
    for reason, group in _by_summary([r for r in results if r.status == "error"]).items():
        screen.line(f"\nCould not run {_names(group)} on {group[0].build.label}:", "bold magenta")
        screen.line(reason, indent=2)
    for result in results:
        if result.status != "error" and (
            wording.needs_attention(result) or (len(results) == 1 and result.attempts)
        ):
            _show_details(result, screen)
    _show_left_out(left_out, screen)
    screen.line()


def _show_suites(tests: list[Result], screen: Screen) -> None:
    suites = defaultdict(list)
    for test in tests:
        suites[test.suite, test.build.label].append(test)
    for (suite, build), results in suites.items():
        screen.line(f"{suite} on {build}: {wording.counts(results)}")


def _show_left_out(count: int, screen: Screen) -> None:
    if count:
        screen.line(f"... and {count} more tests, which --json, --junit and --html have.", indent=2)


def _by_summary(results: list[Result]) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[result.summary].append(result)
    return groups


def _names(results: list[Result]) -> str:
    names = list(dict.fromkeys(result.name for result in results))
    return ", ".join(names) if len(names) <= 4 else f"{len(names)} targets"


def _show_grid(results: list[Result], screen: Screen) -> None:
    columns: dict[tuple[str, str, str | None], dict[str, Cell]] = {}
    for result in results:
        heading = (result.build.torch or "no torch", f"py{result.build.python_minor}")
        column = columns.setdefault((*heading, result.build.source), {})
        mark = "! " * wording.needs_attention(result)
        column[result.name] = (mark + wording.cell_text(result), _STYLES[result.verdict])
    # A build on which nothing could start has no source; it is still one column.
    names = list(dict.fromkeys(result.name for result in results))
    room = screen.width - max(map(len, names))
    blocks: list[list[tuple[str, str, str | None]]] = [[]]
    left = room
    for key, column in columns.items():
        width = 2 + max(len(key[0]), *(len(cell[0]) for cell in column.values()))
        if width > left and blocks[-1]:
            blocks.append([])
            left = room
        blocks[-1].append(key)
        left -= width
    for block in blocks:
        head: list[list[Cell]] = [
            ["", *((str(key[line]), "bold") for key in block)] for line in (0, 1)
        ]
        screen.line()
        screen.table(
            [*head, *([name, *(columns[k].get(name, "") for k in block)] for name in names)]
        )
    screen.line("\nk/n: failed in k of n attempts. Without a !, that is as expected.", "dim")


def _show_details(result: Result, screen: Screen) -> None:
    heading = (
        f"\n{result.name} on {result.build.label}: {result.status}, {wording.explanation(result)}"
    )
    screen.line(heading, _STYLES[result.verdict])
    retried = [attempt for attempt in result.fresh_retries if attempt.failed][:1]
    for attempt in (*result.distinct_failures[:3], *retried):
        label = "fresh: " if attempt in retried else "warm: " * bool(result.fresh_retries)
        times = f" ({result.count_of(attempt)} times)" * (len(result.distinct_failures) > 1)
        screen.line(label + attempt.title + times * (attempt not in retried), "bold", indent=2)
        for line in wording.failure_lines(attempt, most_frames=8, most_stacks=4):
            screen.line(line, indent=4)
        for line in attempt.output.strip().splitlines()[-3:]:
            screen.line(f"| {line[:200]}", "dim", indent=4)
        screen.line(f"log:   {attempt.log}", indent=2)
    for attempt in result.distinct_failures[3:]:
        screen.line(f"{attempt.title} ({result.count_of(attempt)} times)", "bold", indent=2)
    if result.resembles:
        screen.line("resembles:", indent=2)
        screen.line("\n".join(wording.resemblance_lines(result.resembles[:2])), indent=4)
    if result.attempts and not result.failures and result.attempts[0].log:
        screen.line(f"log:   {result.attempts[0].log}", indent=2)
    if result.rerun:
        screen.line(f"rerun: {result.rerun}", indent=2)


def _show_plan(cells: list[PlannedCell], screen: Screen) -> None:
    rows: list[list[Cell]] = [
        [(word, "bold") for word in ("torch", "python", "backend", "download")]
    ]
    for cell in cells:
        size = "cached" if cell.cached else format_size(cell.download_bytes or 0)
        size = "same build" if cell.download_bytes is None and not cell.cached else size
        note = (
            f"skipped: {cell.skipped}"
            if cell.skipped
            else f"error: {cell.error}"
            if cell.error
            else size
        )
        rows.append([cell.torch or "none", cell.python, cell.backend or "any", note])
    screen.table(rows)
    total = format_size(sum(cell.download_bytes or 0 for cell in cells))
    count = counted(len(cells), "cell")
    screen.line(f"\n{count}, {total} to download. What builds share is counted once.")


def _show_gate(gate: Gate, results: list[Result], screen: Screen) -> None:
    if gate.baseline and gate.candidate:
        screen.line(f"\n{gate.baseline.label}  ->  {gate.candidate.label}", "bold")
    candidates = by_case(results, "candidate")
    for category, title in wording.GATE_SECTIONS.items():
        findings = wording.section_of(gate, category)
        if findings:
            style = f"bold {_SECTION_STYLES.get(category, '')}"
            screen.line(f"\n{title.upper()} ({len(findings)})", style)
        findings, left_out = wording.first_tests(wording.once_per_reason(findings), 5)
        for finding in findings:
            screen.line(f"{finding.case}: {finding.explanation}", indent=2)
            if category in ("new", "waived", "inconclusive"):
                _show_finding(finding, candidates.get((finding.suite, finding.case)), screen)
            elif finding.ways:
                screen.line("\n".join(finding.ways), indent=4)
        _show_left_out(left_out, screen)
    if clean := sum(finding.category == "clean" for finding in gate.findings):
        screen.line(f"\nClean on the candidate: {clean} more.")
    _show_missing("Your code uses names that the candidate lacks", gate.missing_api, screen)
    screen.line()


def _show_finding(finding: GateFinding, candidate: Result | None, screen: Screen) -> None:
    facts = wording.finding_facts(finding)
    is_own = candidate is not None and candidate.area is None and finding.category != "waived"
    failures = candidate.distinct_failures if candidate and is_own else []
    for failure in [one for one in failures if one.title == finding.happens][:1]:
        facts["Stack"] = "\n".join(wording.failure_lines(failure, most_frames=5, most_stacks=1))
    if is_own or finding.category == "inconclusive":
        facts["Output"] = "\n".join(line[:200] for line in finding.last_lines.splitlines())
        facts["Log"] = finding.log or ""
    more = {"Upstream": " ".join(finding.reports), "Rerun": finding.rerun, "Bisect": finding.bisect}
    _show_facts(facts | more, screen, indent=4)
    if finding.category != "waived" and finding.waiver:
        screen.line("To accept it, add to pyproject.toml:", indent=4)
        screen.line(finding.waiver, indent=6)


def _show_check(check: Check, screen: Screen) -> None:
    for finding in check.findings:
        if finding.state == "affected" and finding.relevant != []:
            waived = f" (waived: {finding.waiver})" if finding.waiver else ""
            screen.line(
                f"{finding.repro}: {finding.title}{waived}", "yellow" if waived else "bold red"
            )
            if finding.relevant:
                screen.line(f"your code: {wording.places(finding.relevant)}", indent=2)
            screen.line(f"{finding.basis}: {finding.explanation}", indent=2)
            screen.line(f"workaround: {finding.workaround or 'none is known'}", indent=2)
            for report in finding.reports[:1]:
                screen.line(report, "dim", indent=2)
    _show_missing("Your code uses names that this torch lacks", check.missing_api, screen)
    _show_missing("It also lacks these, which your code tests for", check.guarded_api, screen, "")
    if unmet := [f.repro for f in check.findings if f.state == "affected" and f.relevant == []]:
        more = f"{len(unmet)} more, which check lists without --code"
        screen.line(f"\nNot seen in your code, which is no proof: {more}.", "dim")
    reasons = defaultdict(list)
    for finding in check.findings:
        if finding.state == "unknown":
            where = f" ({wording.places(finding.relevant)})" if finding.relevant else ""
            reasons[finding.explanation].append(finding.repro + where)
    for reason, repros in reasons.items():
        screen.line(f"\nUnknown, {reason}: {', '.join(repros)}", "magenta")
    bases = [finding.basis for finding in check.findings if finding.state == "unaffected"]
    screen.line(
        f"\nUnaffected: {bases.count('measured')} measured, {bases.count('inferred')} inferred."
    )


def _show_missing(
    heading: str, missing: Places | None, screen: Screen, style: str = "bold red"
) -> None:
    if missing:
        screen.line(f"\n{heading}:", style)
        screen.line("\n".join(wording.missing_lines(missing)), indent=2)


def _show_rank(rank: Rank, screen: Screen) -> None:
    heads = ("", "torch", "python", "lacks", "can meet", "affected", "unknown", "why")
    rows: list[list[Cell]] = [[(word, "bold") for word in heads]]
    for place, one in enumerate(rank.releases, 1):
        counts = map(len, (one.missing_api, one.relevant, one.affected, one.unknown))
        rows.append([str(place), one.torch, one.python, *map(str, counts), one.reason])
    screen.table(rows)
    screen.line(f"\n{wording.RANK_ORDER}", "dim")


def _show_reduction(results: Results, screen: Screen) -> None:
    if not (results.reduce and results.results):
        return
    first, triage = results.results[0], results.triage
    screen.line(f"\n{results.reduce.happens} ({first.summary} on {first.build.label})\n", "bold")
    if results.reduce.lines_after <= _MOST_LINES_SHOWN:
        screen.line(results.reduce.script, indent=4)
    similar = triage.resembles if triage else first.resembles
    for line in wording.resemblance_lines(similar[: 1 if triage and triage.known else 2]):
        screen.line(line)
    for sentence in wording.triage_findings(triage) if triage else ():
        screen.line(sentence)


def _show_bisect(bisect: Bisect, screen: Screen) -> None:
    rows: list[list[Cell]] = [[(word, "bold") for word in ("torch", "step", "failed", "")]]
    for step in bisect.steps:
        role = {bisect.good: "<- good", bisect.bad: "<- bad"}.get(step.torch, "")
        note = f"untested: {step.untested.splitlines()[0]}" if step.untested else role
        failed = (f"{step.failures} of {step.attempts}", "red" if step.failures else "green")
        rows.append([step.torch, str(step.order), "-" if step.untested else failed, note])
    screen.line()
    screen.table(rows)
    screen.line()
    _show_facts(wording.bisect_facts(bisect), screen)
    for note in bisect.notes:
        screen.line(note)


def _show_facts(facts: dict[str, str], screen: Screen, indent: int = 0) -> None:
    width = max(map(len, facts), default=0) + 2
    for label, text in facts.items():
        if text:
            aligned = text.replace("\n", "\n" + " " * width)
            screen.line(f"{label + ':':{width}}{aligned}", indent=indent)
