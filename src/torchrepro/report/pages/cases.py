"""The cases that ran, as a map of targets by builds."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field

from torchrepro.core.results.model import Result, Results
from torchrepro.report import wording
from torchrepro.report.merge import version_order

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
_FEW = 3


@dataclass(frozen=True)
class Column:
    side: str
    torch: str
    python: str


@dataclass(frozen=True)
class Cell:
    index: int  # into the results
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


def describe(results: Results) -> dict[str, object]:
    rows = _rows(results)
    seen = {cell.state for row in rows for cells in row.cells.values() for cell in cells}
    states = _STATES_COMPARED if results.gate else _STATES
    numbered = list(enumerate(results.results))
    return {
        "rows": rows,
        "columns": _columns(results.results),
        "states": {state: words for state, words in states.items() if state in seen},
        "featured": _featured(results.results),
        "candidates": {(r.suite, r.name): i for i, r in numbered if r.side == "candidate"},
        "on_build": {str(r.build.torch).partition("+")[0]: i for i, r in numbered},
    }


def _featured(results: list[Result]) -> list[int]:
    """The results that need attention, the worst first; failing that, a few known failures."""
    urgent = [index for index, result in enumerate(results) if wording.needs_attention(result)]
    known = [index for index, result in enumerate(results) if result.failures]
    urgent.sort(key=lambda index: list(_STATES).index(results[index].verdict))
    return urgent or (known if len(known) <= _FEW else [])


def _column(result: Result) -> Column:
    return Column(_SIDES[result.side], result.build.torch or "no torch", result.build.python_minor)


def _columns(results: list[Result]) -> list[Column]:
    """The newest first, but a gate's baseline before its candidate."""
    examples = {_column(result): result for result in results}
    newest = sorted(examples, key=lambda c: version_order(examples[c].build), reverse=True)
    return sorted(newest, key=lambda column: examples[column].side or "")


def _rows(results: Results) -> list[Row]:
    changes = {(f.suite, f.case): f.category for f in results.gate.findings} if results.gate else {}
    rows: dict[tuple[str | None, str], Row] = {}
    for index, result in enumerate(results.results):
        name = result.name + " (workaround)" * result.workaround
        change = changes.get((result.suite, result.name), "")
        about, area = result.suite or result.title, result.suite or result.area or ""
        row = rows.setdefault((result.suite, name), Row(name, about, area, change))
        state = _compared(result, change) if results.gate else result.verdict
        row.cells[_column(result)].append(_cell(index, result, state))
    unchanged = ("", "clean")
    return sorted(rows.values(), key=lambda row: (row.urgency, row.change in unchanged, row.name))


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
        is_other = result.status == "other-failure"
        text = "failed in another way" if is_other else f"{failures}/{attempts}"
    return Cell(index, state, text, math.ceil(_SHADES * failures / max(attempts, failures, 1)))
