"""What `explore` answers, and how that is shown."""

from torchrepro.commands.answer import Part, Results
from torchrepro.core.decisions.verdict import COULD_NOT_TELL, NOTHING_WRONG
from torchrepro.report.view import (
    Details,
    View,
)


class Explore(Part):
    smallest: dict[str, int]
    examples: int = 0


class ExploreAnswer(Results):
    explore: Explore

    def own_status(self) -> int:
        return NOTHING_WRONG if self.explore.smallest else COULD_NOT_TELL

    def own_view(self) -> View:
        values = ", ".join(f"{name} = {value}" for name, value in self.explore.smallest.items())
        headline = f"Smallest failing values: {values}." if values else "No values failed."
        blocks = [Details(result, media=("markdown", "page")) for result in self.results]
        return View(headline, blocks, tone="strong")
