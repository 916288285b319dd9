"""What `plan` is asked."""

from pathlib import Path

from torchrepro.commands import values
from torchrepro.commands.options import Selecting, Sharding
from torchrepro.commands.request import option, output


class PlanRequest(Sharding, Selecting):
    """It installs nothing."""

    examples = ("--profile releases", "--write-matrix pinned.yaml")
    common = ("profile", "torch", "python")
    without = ("project", "cache_limit")
    pin: bool = option("--pin", "Put the matrix, with every version pinned, into the results.")
    write_matrix: Path | None = output("--write-matrix", "Write that pinned matrix.")
    github_matrix: Path | None = output(
        "--github-matrix", "Write the shards as a matrix for GitHub Actions."
    )
    shards: int | None = option(
        "--shards N", "Make this many shards.", "one for each build", values.COUNT
    )
