"""What `sweep` answers, and how that is shown."""

from torchrepro.commands.record.answer import RecordAnswer
from torchrepro.commands.run.answer import blocks_of
from torchrepro.core.decisions.verdict import COULD_NOT_TELL, FINDING, NOTHING_WRONG, is_finding
from torchrepro.report import wording
from torchrepro.report.view import (
    View,
)


class SweepAnswer(RecordAnswer):
    def own_status(self) -> int:
        verdicts = {result.verdict for result in self.results}
        if self.recorded.contradictions or any(is_finding(r, self.strict) for r in self.results):
            return FINDING
        return COULD_NOT_TELL if "inconclusive" in verdicts else NOTHING_WRONG

    def own_view(self) -> View:
        view = super().own_view()
        urgent = [result for result in self.results if wording.needs_attention(result)]
        view.blocks = [*blocks_of(urgent), *view.blocks]
        return view
