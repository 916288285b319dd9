"""Markdown for a job summary, a comment or an upstream report: the verdict first."""

import re
from collections import defaultdict
from collections.abc import Iterator

from torchrepro.core.gating import by_case
from torchrepro.core.results.model import Bisect, Check, Gate, GateFinding, Places, Result, Results
from torchrepro.core.text import counted
from torchrepro.report import catalogue, wording
from torchrepro.report.blocks import MOST_ROWS, clipped, code, facts, fence, table, text
from torchrepro.report.screen import inert

COMMENT_LIMIT = 65_536
_LEFT_OUT = "_The rest does not fit in a comment; `--html` and `--json` have all of it._"
_MOST_COLUMNS = 8


def render(results: Results, limit: int = COMMENT_LIMIT) -> str:
    """Blocks come in order of importance and are kept or dropped whole, so none is left open."""
    if results.repros is not None:
        return inert(catalogue.catalogue_page(results.repros))
    kept, room = [], limit - len(_LEFT_OUT) - 1
    for block in map(inert, filter(None, _blocks(results))):
        room -= len(block.encode()) + 2  # in bytes, which no way of counting characters exceeds
        if room < 0:
            kept.append(_LEFT_OUT)
            break
        kept.append(block)
    return "\n\n".join(kept) + "\n"


def _blocks(results: Results) -> Iterator[str]:
    yield f"## {text(wording.headline(results))}"
    if results.errors:
        yield "**Errors**\n\n" + fence(clipped("\n".join(results.errors).splitlines(), 40))
    yield from map(_note, results.notes)
    if results.cells is not None:
        rows = [
            [text(c.torch or "none"), text(c.python), text(c.error or c.skipped or c.backend)]
            for c in results.cells
        ]
        yield table(["torch", "Python", ""], rows)
    elif results.gate:
        yield from _gate(results.gate, results.results)
    elif results.bisect:
        yield from _bisect(results.bisect, results.results)
    elif results.check:
        yield _missing(results.check.missing_api)
        yield _check(results.check)
    elif results.match:
        yield fence("\n".join(wording.resemblance_lines(results.match.candidates)))
    elif results.reduce:
        yield from map(text, wording.triage_findings(results.triage) if results.triage else ())
        yield fence(results.reduce.script.rstrip(), "python")
        yield _failure(results.results[0])
    elif results.rank:
        rows = [[code(r.torch), text(r.python), text(r.reason)] for r in results.rank.releases]
        yield table(["torch", "Python", "Why"], rows)
        yield wording.RANK_ORDER
    elif results.made_by == "run":
        yield from _run(results.results)


def _run(results: list[Result]) -> Iterator[str]:
    yield _grid(results)
    urgent = [r for r in results if wording.needs_attention(r) and r.status != "error"]
    urgent, left_out = wording.first_tests(sorted(urgent, key=lambda r: r.verdict != "unexpected"))
    for result in urgent:
        parts = [
            f"### {code(result.name)} on {text(result.build.label)}",
            text(wording.explanation(result)),
            _failure(result),
            result.rerun and fence(result.rerun, "sh"),
        ]
        yield "\n\n".join(filter(None, parts))
    yield _more_tests(left_out)
    for status, title in (("error", "Could not run"), ("skipped", "Not tried")):
        reasons = defaultdict(list)
        for result in results:
            if result.status == status:
                reasons[result.summary].append(result.name)
        rows = [[_names(names), text(reason)] for reason, names in reasons.items()]
        yield table([title, "Why"], rows)


def _note(note: str) -> str:
    """Our own sentence, which may hold a name or a flag."""
    return " ".join(
        word if re.fullmatch(r"[A-Za-z]+[,.]?", word) else text(word) for word in note.split()
    )


def _more_tests(count: int) -> str:
    return f"`--json`, `--junit` and `--html` have {counted(count, 'more test')}." * bool(count)


def _grid(results: list[Result]) -> str:
    """Repros by builds; where that is too large to read, one row a build."""
    builds: dict[str, list[Result]] = defaultdict(list)
    cells: dict[tuple[str, str], list[str]] = defaultdict(list)
    for result in results:
        builds[result.build.label].append(result)
        said = wording.cell_text(result)
        cell = f"**! {said}**" if wording.needs_attention(result) else said
        cells[result.name, result.build.label].append(cell)
    names = list(dict.fromkeys(result.name for result in results))
    if len(names) > MOST_ROWS or len(builds) > _MOST_COLUMNS:
        rows = [[text(label), wording.counts(group)] for label, group in builds.items()]
        return table(["Build", "Cases"], rows)
    rows = [[code(name), *(", ".join(cells[name, b][:4]) for b in builds)] for name in names]
    legend = "\n\nk/n: failed in k of n attempts. Without a !, that is as expected."
    return table(["", *map(text, builds)], rows) + legend * bool(rows)


def _failure(result: Result) -> str:
    lines = []
    for attempt in result.distinct_failures[:2]:
        lines += [attempt.title, *wording.failure_lines(attempt, most_frames=8, most_stacks=3)]
        lines += [f"| {line}" for line in attempt.output.strip().splitlines()[-8:]]
    shown = clipped([*lines, *wording.resemblance_lines(result.resembles[:2])], 80)
    summary = "<details><summary>Stacks and output</summary>"
    return f"{summary}\n\n{fence(shown)}\n\n</details>" if shown.strip() else ""


def _gate(gate: Gate, results: list[Result]) -> Iterator[str]:
    if gate.baseline and gate.candidate:
        yield f"From {code(gate.baseline.label)} to {code(gate.candidate.label)}."
    before, after = by_case(results, "baseline"), by_case(results, "candidate")
    sections, left_out = {}, 0
    for category in wording.GATE_SECTIONS:
        findings = wording.once_per_reason(wording.section_of(gate, category))
        sections[category], more = wording.first_tests(findings)
        left_out += more
    changes = [finding for section in sections.values() for finding in section]
    rows = [
        [
            wording.GATE_SECTIONS[finding.category],
            code(finding.case),
            _side(before.get((finding.suite, finding.case))),
            _side(after.get((finding.suite, finding.case))),
            text(finding.explanation),
        ]
        for finding in changes
    ]
    yield table(["", "Case", "Before", "After", "Why"], rows)
    yield _more_tests(left_out)
    if clean := sum(finding.category == "clean" for finding in gate.findings):
        yield f"Clean on the candidate: {clean}{' more' * bool(rows)}."
    yield _missing(gate.missing_api)
    for finding in (*sections["new"], *sections["inconclusive"], *sections["waived"]):
        yield _finding(finding, after.get((finding.suite, finding.case)))


def _side(result: Result | None) -> str:
    return wording.cell_text(result) if result else "not run"


def _finding(finding: GateFinding, candidate: Result | None) -> str:
    commands = "\n".join(filter(None, (finding.rerun, finding.bisect)))
    parts = [
        f"### {wording.GATE_SECTIONS[finding.category]}: {code(finding.case)}",
        facts(
            [
                *wording.finding_facts(finding).items(),
                *(("Upstream", url) for url in finding.reports),
            ]
        ),
        _failure(candidate) if candidate else "",
        commands and fence(commands, "sh"),
    ]
    if finding.category != "waived" and finding.waiver:
        parts += ["To accept it, add to `pyproject.toml`:", fence(finding.waiver, "toml")]
    return "\n\n".join(filter(None, parts))


def _bisect(bisect: Bisect, results: list[Result]) -> Iterator[str]:
    yield facts(wording.bisect_facts(bisect).items())
    yield from map(text, bisect.notes)
    roles = {bisect.good: "**good**", bisect.bad: "**bad**"}
    rows = [
        [code(step.torch), "untested", text(step.untested)]
        if step.untested
        else [code(step.torch), f"{step.failures} of {step.attempts}", roles.get(step.torch, "")]
        for step in bisect.steps
    ]
    yield table(["torch", "Failed", ""], rows)
    failed = [result for result in results if result.matches]
    at_bad = [r for r in failed if bisect.bad in (r.build.torch, str(r.build.torch).split("+")[0])]
    yield from map(_failure, (at_bad or failed)[:1])
    if bisect.script:
        yield "### To reproduce\n\n" + fence(bisect.script.rstrip(), "python")


def _check(check: Check) -> str:
    states, has_code = ["affected", "unknown", "unaffected"], check.relevant is not None
    rows = [
        [code(f.repro), f.state + ", waived" * bool(f.waiver), text(f.explanation)]
        + [text(wording.places(f.relevant or []))] * has_code
        for f in sorted(check.findings, key=lambda finding: states.index(finding.state))
    ]
    return table(["Repro", "", "Why", *["Your code"] * has_code], rows)


def _missing(missing: Places | None) -> str:
    rows = [[code(name), text(wording.places(found))] for name, found in (missing or {}).items()]
    return table(["This torch lacks", "Your code"], rows)


def _names(names: list[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(map(code, distinct)) if len(distinct) <= 4 else f"{len(distinct)} targets"
