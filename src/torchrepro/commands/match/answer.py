"""What `match` answers, and how that is shown."""

from pydantic import Field

from torchrepro.commands.answer import Part, Results
from torchrepro.core.decisions.verdict import COULD_NOT_TELL, NOTHING_WRONG
from torchrepro.core.results.model import Resemblance
from torchrepro.report.view import (
    Resembling,
    Text,
    View,
)


class Match(Part):
    candidates: list[Resemblance] = Field(description="The likeliest first")
    seen: str = Field("", description="What was found in the log")


class MatchAnswer(Results):
    match: Match

    def own_status(self) -> int:
        is_named = any(one.strength == "strong" for one in self.match.candidates)
        return NOTHING_WRONG if is_named else COULD_NOT_TELL

    def own_view(self) -> View:
        candidates = self.match.candidates
        blocks = [Text(f"Found: {self.match.seen}.\n"), Resembling(candidates)]
        if self.exit_status:
            return View("Could not tell: no known failure fits well.", blocks)
        headline = f"It looks like {candidates[0].repro}. A resemblance is no diagnosis."
        return View(headline, blocks, tone="strong")
