"""The cases that ran, as a map of targets by builds."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from torchrepro.core.results.model import Result
from torchrepro.report import wording
from torchrepro.report.view import Grid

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
class Square:
    result: Result
    state: str
    text: str
    shade: int


@dataclass
class Row:
    name: str
    title: str
    area: str
    tag: str
    cells: dict[Column, list[Square]] = field(default_factory=lambda: defaultdict(list))

    @property
    def urgency(self) -> int:
        states = {cell.state for cells in self.cells.values() for cell in cells}
        return next((rank for rank, s in enumerate(list(_STATES)[:3]) if s in states), 3)


def describe(grid: Grid) -> dict[str, object]:
    """Work out what map.html shows."""
    rows = _rows(grid)
    seen = {cell.state for row in rows for cells in row.cells.values() for cell in cells}
    states = _STATES if grid.changes is None else _STATES_COMPARED
    return {
        "rows": rows,
        "columns": _columns(grid.results),
        "states": {state: words for state, words in states.items() if state in seen},
        "is_comparison": grid.changes is not None,
    }


def _column(result: Result) -> Column:
    return Column(_SIDES[result.side], result.build.torch or "no torch", result.build.python_minor)


def _columns(results: Sequence[Result]) -> list[Column]:
    """The newest first, but a baseline before its candidate."""
    examples = {_column(result): result for result in results}
    newest = sorted(examples, key=lambda column: examples[column].build.order, reverse=True)
    return sorted(newest, key=lambda column: examples[column].side or "")


def _rows(grid: Grid) -> list[Row]:
    rows: dict[tuple[str | None, str], Row] = {}
    for result in grid.results:
        name = f"{result.name} (workaround)" if result.workaround else result.name
        change, tag = (grid.changes or {}).get((result.suite, result.name), ("", ""))
        about, area = result.suite or result.title, result.suite or result.area or ""
        row = rows.setdefault((result.suite, name), Row(name, about, area, tag))
        state = result.verdict if grid.changes is None else _compared(result, change)
        shade = math.ceil(_SHADES * result.failures / max(len(result.attempts), 1))
        row.cells[_column(result)].append(Square(result, state, wording.cell_text(result), shade))
    return sorted(rows.values(), key=lambda row: (row.urgency, not row.tag, row.name))


def _compared(result: Result, change: str) -> str:
    """Where builds are compared with each other, what a header expected does not count."""
    if result.side == "candidate" and change in ("new", "inconclusive"):
        return "unexpected" if change == "new" else "inconclusive"
    if result.verdict in ("skipped", "inconclusive"):
        return result.verdict
    return _STATE_OF_STATUS.get(result.status, "known")
