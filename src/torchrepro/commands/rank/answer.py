"""What `rank` answers, and how that is shown."""

from pydantic import Field

from torchrepro.commands.answer import Informing, Part
from torchrepro.commands.relevance import CodeAnswer
from torchrepro.core.results.model import Places
from torchrepro.report.view import (
    TEXT,
    Table,
    Template,
    Text,
    View,
)

_ORDER = (
    "Fewest missing names first, then fewest failures that your code can meet, then fewest in all,"
    " then the newest. An unknown failure counts as one."
)


class Ranked(Part):
    torch: str
    python: str
    relevant: Places = {}
    missing_api: Places = {}
    affected: list[str]
    unknown: list[str]
    reason: str = Field("", description="What counts against it")


class Rank(Part):
    releases: list[Ranked] = Field(description="Best first")


class RankAnswer(CodeAnswer, Informing):
    rank: Rank

    def own_view(self) -> View:
        releases, rows = self.rank.releases, []
        for place, one in enumerate(releases, 1):
            counts = map(len, (one.missing_api, one.relevant, one.affected, one.unknown))
            rows.append([str(place), one.torch, one.python, *map(str, counts), one.reason])
        head = ("", "torch", "python", "lacks", "can meet", "affected", "unknown", "why")
        values = {"releases": releases, "has_code": self.code is not None}
        blocks = [
            Table(head, rows, media=TEXT),
            Template(name=f"{__package__}/ranking.html", values=values),
            Text(f"\n{_ORDER}", "faint"),
        ]
        headline = f"First of {len(releases)}: {releases[0].torch}, by the failures on record."
        return View(headline, blocks, tone="strong")
