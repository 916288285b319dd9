"""What `plan` answers, and how that is shown."""

import json

from pydantic import Field

from torchrepro.commands.answer import Part, Results
from torchrepro.core.decisions.verdict import COULD_NOT_TELL, NOTHING_WRONG
from torchrepro.core.text import counted, format_size
from torchrepro.report.view import (
    Table,
    View,
)


class PlannedCell(Part):
    python: str
    torch: str | None
    backend: str | None
    source: str | None = None
    download_bytes: int | None = None
    cached: bool = False
    skipped: str | None = None
    error: str | None = None

    @property
    def download(self) -> str:
        if self.skipped or self.error:
            return f"skipped: {self.skipped}" if self.skipped else f"error: {self.error}"
        if self.cached:
            return "cached"
        return "same build" if self.download_bytes is None else format_size(self.download_bytes)


class Fleet(Part):
    """What it takes to run a plan on several machines."""

    shards: int
    matrix: str | None = Field(None, description="A matrix file with every version pinned")


class PlanAnswer(Results):
    cells: list[PlannedCell]
    fleet: Fleet | None = None  # older files lack it

    def own_status(self) -> int:
        return COULD_NOT_TELL if any(cell.error for cell in self.cells) else NOTHING_WRONG

    def own_view(self) -> View:
        rows = [[c.torch or "none", c.python, c.backend or "any", c.download] for c in self.cells]
        total = format_size(sum(cell.download_bytes or 0 for cell in self.cells))
        count = counted(len(self.cells), "cell")
        headline = f"{count}, {total} to download. What builds share is counted once."
        return View(
            headline, [Table(("torch", "python", "backend", "download"), rows)], (), "plain"
        )

    def render(self, kind: str) -> str:
        if self.fleet and kind == "write_matrix":
            return self.fleet.matrix or ""
        if self.fleet and kind == "github_matrix":
            count = self.fleet.shards
            jobs = [{"shard": f"{index}/{count}", "index": index} for index in range(1, count + 1)]
            return json.dumps({"include": jobs}) + "\n"
        return super().render(kind)
