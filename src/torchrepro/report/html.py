"""One self-contained page. Cells are HTML; what opens from them is JSON, read on demand."""

import base64
import hashlib
import json
import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from importlib import resources

import jinja2
from markupsafe import Markup

from torchrepro.core.model import Attempt, Result, Results
from torchrepro.core.text import printable
from torchrepro.core.verdict import exit_status
from torchrepro.report import wording
from torchrepro.report.catalogue import evidence_results
from torchrepro.report.merge import version_order
from torchrepro.report.screen import inert
from torchrepro.report.wording import (
    GATE_SECTIONS,
    bisect_facts,
    finding_facts,
    headline,
    is_link,
)

# Each has a mark as well as a colour. The most urgent comes first.
_STATES = {
    "unexpected": ("!", "unexpected"),
    "inconclusive": ("?", "could not tell"),
    "not-reproduced": ("○", "not reproduced"),
    "known": ("●", "known failure"),
    "ok": ("✓", "clean"),
    "skipped": ("·", "not tried"),
}
_STATES_COMPARED = _STATES | {"unexpected": ("!", "new failure"), "known": ("●", "failed")}
_STATE_OF_STATUS = {"clean": "ok", "skipped": "skipped", "error": "inconclusive"}
_SIDES = {"baseline": "Before", "candidate": "After", None: ""}
_SHADES = 3


@dataclass(frozen=True)
class Column:
    side: str
    torch: str
    python: str


@dataclass(frozen=True)
class Cell:
    index: int  # into the details
    state: str
    text: str
    shade: int


@dataclass
class Row:
    name: str
    title: str
    area: str
    change: str
    cells: dict[Column, list[Cell]] = field(default_factory=lambda: defaultdict(list))

    @property
    def urgency(self) -> int:
        states = {cell.state for cells in self.cells.values() for cell in cells}
        return next((rank for rank, s in enumerate(list(_STATES)[:3]) if s in states), 3)


def render(results: Results) -> str:
    if results.repros is not None:
        results = evidence_results(results.repros)
    rows, columns = _rows(results), _columns(results.results)
    tally = Counter(cell.state for row in rows for cells in row.cells.values() for cell in cells)
    states = _STATES_COMPARED if results.gate or results.bisect else _STATES
    is_evidence = _is_evidence(results)
    style, script = _asset("page.css"), _asset("page.js")
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        finalize=lambda value: inert(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["link"] = is_link
    return environment.get_template("page.html").render(
        results=results,
        headline=f"Evidence: {len(rows)} cases on {len(columns)} builds"
        if is_evidence
        else headline(results),
        status="none" if is_evidence or results.made_by == "plan" else exit_status(results),
        rows=rows,
        columns=columns,
        areas=sorted({row.area for row in rows if row.area}),
        states={state: (*words, tally[state]) for state, words in states.items() if tally[state]},
        sections=GATE_SECTIONS,
        finding_facts=finding_facts,
        bisect_facts=bisect_facts,
        places=wording.places,
        resemblance_lines=wording.resemblance_lines,
        details=_embedded([_details(result) for result in results.results]),
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; base-uri 'none'; form-action 'none';"
        f" style-src {_hash(style)}; script-src {_hash(script)}",
    )


def _is_evidence(results: Results) -> bool:
    """Results that name no command are evidence if they have counts but no attempts."""
    if results.command or results.made_by != "run":
        return results.made_by == "list"
    counted = any(result.status in ("reproduced", "clean") for result in results.results)
    is_whole = results.complete and not results.errors
    return is_whole and counted and not any(result.attempts for result in results.results)


def _column(result: Result) -> Column:
    return Column(_SIDES[result.side], result.build.torch or "no torch", result.build.python_minor)


def _columns(results: list[Result]) -> list[Column]:
    examples = {_column(result): result for result in results}
    return sorted(
        examples, key=lambda c: (examples[c].side or "", version_order(examples[c].build))
    )


def _rows(results: Results) -> list[Row]:
    changes = {f.case: f.category for f in results.gate.findings} if results.gate else {}
    rows: dict[str, Row] = {}
    for index, result in enumerate(results.results):
        name = result.name + " (workaround)" * result.workaround
        change = changes.get(result.name, "")
        row = rows.setdefault(name, Row(name, result.title, result.area or "", change))
        state = _compared(result, change) if results.gate or results.bisect else result.verdict
        row.cells[_column(result)].append(_cell(index, result, state))
    return sorted(rows.values(), key=lambda row: (row.urgency, row.name))


def _compared(result: Result, change: str) -> str:
    """Where builds are compared with each other, what a header expected does not count."""
    if result.side == "candidate" and change in ("new", "inconclusive"):
        return "unexpected" if change == "new" else "inconclusive"
    if result.verdict in ("skipped", "inconclusive"):
        return result.verdict
    return _STATE_OF_STATUS.get(result.status, "known")


def _cell(index: int, result: Result, state: str) -> Cell:
    failures, attempts, text = result.failures, len(result.attempts), wording.cell_text(result)
    counted = re.match(r"(\d{1,9}) of (\d{1,9})", result.summary)
    if not attempts and counted and result.status != "error":
        failures, attempts = int(counted[1]), int(counted[2])
        text = f"{failures}/{attempts}" + " other" * (result.status == "other-failure")
    elif result.status == "skipped":
        text = "skip"  # no wider than a count, so that the evidence fits many builds across
    return Cell(index, state, text, math.ceil(_SHADES * failures / max(attempts, failures, 1)))


def _details(result: Result) -> dict[str, object]:
    build = result.build
    said = wording.explanation(result) if result.attempts and not result.side else result.summary
    facts = {
        "Result": f"{result.status}: {said}".removesuffix(": "),
        "About": result.title,
        "After": ", ".join(result.after),
        "Build": ", ".join(filter(None, (f"Python {build.python}", build.source, build.platform))),
        "Commit": build.git_version,
    }
    shown = [("", attempt) for attempt in result.distinct_failures or result.attempts[:1]]
    shown += [("Fresh: ", attempt) for attempt in result.fresh_retries if attempt.failed][:1]
    blocks = [("Rerun", result.rerun)]
    blocks += [("Resembles", "\n".join(wording.resemblance_lines(result.resembles)))]
    blocks += [block for label, attempt in shown for block in _blocks(label, attempt)]
    return {
        "heading": printable(f"{result.name} on {build.label}"),
        "facts": [(label, printable(text)) for label, text in facts.items() if text]
        + [("Upstream", printable(url), is_link(url)) for url in result.reports],
        "blocks": [(printable(label), printable(text)) for label, text in blocks if text],
    }


def _blocks(label: str, attempt: Attempt) -> list[tuple[str, str]]:
    lines = wording.failure_lines(attempt, most_stacks=len(attempt.stacks))
    where = "\n".join(lines) or ("No stack was recorded." if attempt.failed else "")
    return [
        (label + (attempt.title or attempt.signal or attempt.outcome), where),
        ("End of the output", attempt.output.strip("\n")),
        ("Whole log, on the machine that ran it", attempt.log or ""),
    ]


def _embedded(data: object) -> Markup:
    """On one line, and with nothing that ends a script element or that a CI runner obeys."""
    text = json.dumps(data, separators=(",", ":"))
    return Markup(text.replace("<", r"\u003c").replace("##", r"#\u0023"))


def _asset(name: str) -> str:
    return resources.files("torchrepro.report").joinpath("templates", name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
