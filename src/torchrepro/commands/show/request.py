"""What `show` is asked."""

from torchrepro.commands.options import Reporting
from torchrepro.commands.request import REQUIRED, option


class ShowRequest(Reporting):
    """It says what goes wrong, on which builds, and how to avoid it."""

    examples = ("nested_profilers",)
    id: str = option("ID", "A repro's id or path.", default=REQUIRED)
