"""What `record` answers, and how that is shown."""

import posixpath

from pydantic import Field

from torchrepro.commands.answer import Informing, Part
from torchrepro.core.text import counted
from torchrepro.report.view import (
    Text,
    View,
)


class Recorded(Part):
    added: int
    files: list[str]
    contradictions: dict[str, list[str]] = Field({}, description="By repro: what to update")


class RecordAnswer(Informing):
    recorded: Recorded

    def own_view(self) -> View:
        recorded = self.recorded
        blocks = [
            Text(f"{repro}: {problem}", "notice")
            for repro, problems in recorded.contradictions.items()
            for problem in problems
        ]
        folders = ", ".join(sorted({posixpath.dirname(file) or "." for file in recorded.files}))
        added, repros = (
            counted(recorded.added, "new measurement"),
            counted(len(recorded.files), "repro"),
        )
        return View(f"Recorded {added} of {repros} in {folders}.", blocks, (), "plain")
