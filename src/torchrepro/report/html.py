"""A view as one self-contained page. What opens from it is kept as JSON, and parsed on demand."""

from torchrepro.report import heatmap
from torchrepro.report.document import document
from torchrepro.report.view import TONE_OF_STATUS, View, shown_in


def render(view: View) -> str:
    numbers = {id(result): number for number, result in enumerate(view.results)}
    tone = view.tone or TONE_OF_STATUS[view.status]
    return document(
        "answer",
        view=view,
        tone=tone if tone in TONE_OF_STATUS else "plain",
        shown=lambda blocks: [(type(one).__name__, one) for one in shown_in("page", blocks)],
        number_of=lambda result: numbers[id(result)],
        heatmap=heatmap.describe,
    )
