"""What `reduce` is asked."""

from pathlib import Path

from torchrepro.commands.options import Confining
from torchrepro.commands.request import REQUIRED, option


class ReduceRequest(Confining):
    """It runs hundreds of changed copies of the script, which the kernel confines. What follows
    `--` goes to the script. Exits 0 once the result has failed in a fresh interpreter."""

    examples = ("job.py -o small.py --torch 2.4.0",)
    common = ("torch", "python", "project", "budget")
    usual_rate = 0.1
    script: Path = option("SCRIPT", "The script that fails. It is never changed.", default=REQUIRED)
    out: Path = option("--out -o OUT", "Write the smaller script to this file.", default=REQUIRED)
    torch: str | None = option(
        "--torch BUILD", "The build on which it fails.", "the active environment"
    )

    def own_outputs(self) -> list[tuple[str, Path]]:
        return [("-o", self.out)]
