"""What `compare` answers."""

from torchrepro.commands.answer import Results
from torchrepro.commands.compare.model import Comparison
from torchrepro.commands.compare.view import blocks_of, cases_of
from torchrepro.core.decisions.verdict import COULD_NOT_TELL, FINDING, NOTHING_WRONG
from torchrepro.core.text import counted
from torchrepro.report.view import Text, View


class CompareAnswer(Results):
    compare: Comparison

    def own_status(self) -> int:
        if self.compare.blocking:
            return FINDING
        return NOTHING_WRONG if self.compare.calls.compared else COULD_NOT_TELL

    def own_view(self) -> View:
        comparison = self.compare
        compared = counted(comparison.calls.compared, "distinct call")
        found = "No blocking difference" if comparison.differences else "No difference"
        headline = (
            f"{found} in the {compared} compared.",
            f"Blocked: {counted(len(comparison.blocking), 'difference')}.",
            "Could not tell.",
        )[self.exit_status]
        blocks = list(blocks_of(comparison))
        if comparison.baseline and comparison.candidate:
            builds = f"From {comparison.baseline.label} to {comparison.candidate.label}"
            blocks.insert(0, Text(builds, "strong"))
        return View(headline, blocks, cases_of(comparison))
