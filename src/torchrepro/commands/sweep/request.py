"""What `sweep` is asked."""

from torchrepro.commands.options import Attempting, NamingRepros, Recording, Selecting
from torchrepro.commands.request import option


class SweepRequest(NamingRepros, Recording, Selecting, Attempting):
    """Without `--torch` it installs every minor release in turn. It can be stopped and resumed.
    Exits 1 if a repro does not do what its header says."""

    examples = ("repros/my_crash.py --cache-limit 20GB",)
    common = ("torch", "cache_limit", "budget")
    without = ("with_", "arguments", "project", "workaround")  # evidence is of repros as they are
    profile: str | None = option(
        "--profile NAME", "Use this list of builds in the matrix.", "`releases`"
    )
