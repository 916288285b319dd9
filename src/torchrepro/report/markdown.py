"""Markdown for a job summary, a comment or an upstream report: the verdict first."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from torchrepro.core.gating import by_case
from torchrepro.core.model import Bisect, Check, Gate, GateFinding, Places, Result, Results
from torchrepro.report import catalogue, wording
from torchrepro.report.screen import inert

COMMENT_LIMIT = 65_536
_LEFT_OUT = "_The rest does not fit in a comment; `--html` and `--json` have all of it._"
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_LINE = 80, 8, 400
# Words that GitHub leaves alone: no list marker, markup, mention, reference, emoji or link.
_PLAIN = re.compile(r"(?ai)(?!\d+[.)]( |$))(?!.*(www\.|gh-\d))[a-z\d]([a-z\d ,.;%()'/+=-]|: )*")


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
    yield f"## {_text(wording.headline(results))}"
    if results.errors:
        yield "**Errors**\n\n" + _fence(_clipped("\n".join(results.errors).splitlines(), 40))
    yield from map(_note, results.notes)
    if results.cells is not None:
        rows = [
            [_text(c.torch or "none"), _text(c.python), _text(c.error or c.skipped or c.backend)]
            for c in results.cells
        ]
        yield _table(["torch", "Python", ""], rows)
    elif results.gate:
        yield from _gate(results.gate, results.results)
    elif results.bisect:
        yield from _bisect(results.bisect, results.results)
    elif results.check:
        yield _missing(results.check.missing_api)
        yield _check(results.check)
    elif results.rank:
        rows = [[_code(r.torch), _text(r.python), _text(r.reason)] for r in results.rank.releases]
        yield _table(["torch", "Python", "Why"], rows)
        yield wording.RANK_ORDER
    elif results.made_by == "run":
        yield from _run(results.results)


def _run(results: list[Result]) -> Iterator[str]:
    yield _grid(results)
    urgent = [r for r in results if wording.needs_attention(r) and r.status != "error"]
    urgent, left_out = wording.first_tests(sorted(urgent, key=lambda r: r.verdict != "unexpected"))
    for result in urgent:
        parts = [
            f"### {_code(result.name)} on {_text(result.build.label)}",
            _text(wording.explanation(result)),
            _failure(result),
            result.rerun and _fence(result.rerun, "sh"),
        ]
        yield "\n\n".join(filter(None, parts))
    yield _more_tests(left_out)
    for status, title in (("error", "Could not run"), ("skipped", "Not tried")):
        reasons = defaultdict(list)
        for result in results:
            if result.status == status:
                reasons[result.summary].append(result.name)
        rows = [[_names(names), _text(reason)] for reason, names in reasons.items()]
        yield _table([title, "Why"], rows)


def _note(text: str) -> str:
    """Our own sentence, which may hold a name or a flag."""
    return " ".join(
        word if re.fullmatch(r"[A-Za-z]+[,.]?", word) else _text(word) for word in text.split()
    )


def _more_tests(count: int) -> str:
    return f"{count} more tests are in `--json`, `--junit` and `--html`." * bool(count)


def _grid(results: list[Result]) -> str:
    """Repros by builds; where that is too large to read, one row a build."""
    builds: dict[str, list[Result]] = defaultdict(list)
    cells: dict[tuple[str, str], list[str]] = defaultdict(list)
    for result in results:
        builds[result.build.label].append(result)
        text = wording.cell_text(result)
        cell = f"**! {text}**" if wording.needs_attention(result) else text
        cells[result.name, result.build.label].append(cell)
    names = list(dict.fromkeys(result.name for result in results))
    if len(names) > _MOST_ROWS or len(builds) > _MOST_COLUMNS:
        rows = [[_text(label), wording.counts(group)] for label, group in builds.items()]
        return _table(["Build", "Cases"], rows)
    rows = [[_code(name), *(", ".join(cells[name, b][:4]) for b in builds)] for name in names]
    legend = "\n\nk/n: failed in k of n attempts. Without a !, that is as expected."
    return _table(["", *map(_text, builds)], rows) + legend * bool(rows)


def _failure(result: Result) -> str:
    lines = []
    for attempt in result.distinct_failures[:2]:
        lines += [attempt.title, *wording.failure_lines(attempt, most_frames=8, most_stacks=3)]
        lines += [f"| {line}" for line in attempt.output.strip().splitlines()[-8:]]
    text = _clipped(lines, 80)
    summary = "<details><summary>Stacks and output</summary>"
    return f"{summary}\n\n{_fence(text)}\n\n</details>" if text.strip() else ""


def _gate(gate: Gate, results: list[Result]) -> Iterator[str]:
    if gate.baseline and gate.candidate:
        yield f"From {_code(gate.baseline.label)} to {_code(gate.candidate.label)}."
    before, after = by_case(results, "baseline"), by_case(results, "candidate")
    sections, left_out = {}, 0
    for category in wording.GATE_SECTIONS:
        sections[category], more = wording.first_tests(wording.section_of(gate, category))
        left_out += more
    changes = [finding for section in sections.values() for finding in section]
    rows = [
        [
            wording.GATE_SECTIONS[finding.category],
            _code(finding.case),
            _side(before.get((finding.suite, finding.case))),
            _side(after.get((finding.suite, finding.case))),
            _text(finding.explanation),
        ]
        for finding in changes
    ]
    yield _table(["", "Case", "Before", "After", "Why"], rows)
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
        f"### {wording.GATE_SECTIONS[finding.category]}: {_code(finding.case)}",
        _facts(
            [
                *wording.finding_facts(finding).items(),
                *(("Upstream", url) for url in finding.reports),
            ]
        ),
        _failure(candidate) if candidate else "",
        commands and _fence(commands, "sh"),
    ]
    if finding.category != "waived" and finding.waiver:
        parts += ["To accept it, add to `pyproject.toml`:", _fence(finding.waiver, "toml")]
    return "\n\n".join(filter(None, parts))


def _bisect(bisect: Bisect, results: list[Result]) -> Iterator[str]:
    yield _facts(wording.bisect_facts(bisect).items())
    yield from map(_text, bisect.notes)
    roles = {bisect.good: "**good**", bisect.bad: "**bad**"}
    rows = [
        [_code(step.torch), "untested", _text(step.untested)]
        if step.untested
        else [_code(step.torch), f"{step.failures} of {step.attempts}", roles.get(step.torch, "")]
        for step in bisect.steps
    ]
    yield _table(["torch", "Failed", ""], rows)
    failed = [result for result in results if result.matches]
    at_bad = [r for r in failed if bisect.bad in (r.build.torch, str(r.build.torch).split("+")[0])]
    yield from map(_failure, (at_bad or failed)[:1])
    if bisect.script:
        yield "### To reproduce\n\n" + _fence(bisect.script.rstrip(), "python")


def _check(check: Check) -> str:
    states, has_code = ["affected", "unknown", "unaffected"], check.relevant is not None
    rows = [
        [_code(f.repro), f.state + ", waived" * bool(f.waiver), _text(f.explanation)]
        + [_text(wording.places(f.relevant or []))] * has_code
        for f in sorted(check.findings, key=lambda finding: states.index(finding.state))
    ]
    return _table(["Repro", "", "Why", *["Your code"] * has_code], rows)


def _missing(missing: Places | None) -> str:
    rows = [[_code(name), _text(wording.places(found))] for name, found in (missing or {}).items()]
    return _table(["This torch lacks", "Your code"], rows)


def _names(names: list[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(map(_code, distinct)) if len(distinct) <= 4 else f"{len(distinct)} targets"


def _facts(facts: Iterable[tuple[str, str]]) -> str:
    return "\n".join(
        f"- **{label}:** {f'<{text}>' if wording.is_link(text) else _text(text)}"
        for label, text in facts
    )


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [
        "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"
        for row in (head, ["---"] * len(head), *rows[:_MOST_ROWS])
    ]
    more = f"\n\n{len(rows) - _MOST_ROWS} more rows are in `--html`." * (len(rows) > _MOST_ROWS)
    return "\n".join(lines) + more if rows else ""


def _text(text: str | None) -> str:
    """Foreign text in a line. Only code is safe from all that GitHub does to words."""
    line = _one_line(text or "")
    return line if not line or _PLAIN.fullmatch(line) else _code(line)


def _code(text: str) -> str:
    line = _one_line(text)
    ticks, gap = _longer_ticks(line, 1), " " * ("`" in line or not line)
    return f"{ticks}{gap}{line}{gap}{ticks}"


def _fence(text: str, language: str = "text") -> str:
    plain = inert(text)  # first, since dropping a colour can join two runs of backticks
    ticks = _longer_ticks(plain, 3)
    return f"{ticks}{language}\n{plain}\n{ticks}"


def _longer_ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _one_line(text: str) -> str:
    return _shortened(" ".join(inert(text).split()))


def _shortened(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + "..."


def _clipped(lines: Sequence[str], most: int) -> str:
    return "\n".join([*map(_shortened, lines[:most]), *["..."] * (len(lines) > most)])
