"""What `record` is asked."""

from pathlib import Path

from torchrepro.commands.options import Recording, Reporting
from torchrepro.commands.request import REQUIRED, option


class RecordRequest(Recording, Reporting):
    """Recording the same results twice changes nothing."""

    examples = ("results.json",)
    files: tuple[Path, ...] = option("RESULTS", "Files that `--json` wrote.", default=REQUIRED)
