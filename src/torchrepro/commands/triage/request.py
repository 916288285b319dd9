"""What `triage` is asked."""

from pathlib import Path

from torchrepro.commands.reduce.request import ReduceRequest
from torchrepro.commands.request import REQUIRED, option


class TriageRequest(ReduceRequest):
    """Like `reduce`, it runs changed copies of the script, confined. What follows `--` goes to
    the script. Exits 0 once both files are written."""

    examples = ("job.py -o out --torch 2.4.0 --budget 600",)
    out: Path = option(
        "--out -o FOLDER", "Write `repro.py` and `report.md` into this folder.", default=REQUIRED
    )

    def own_outputs(self) -> list[tuple[str, Path]]:
        return [("-o", self.out / name) for name in ("repro.py", "report.md")]
