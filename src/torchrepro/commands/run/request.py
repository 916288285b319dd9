"""What `run` is asked."""

from torchrepro.commands.options import Attempting, InAreas, NamingTargets, Selecting, Sharding
from torchrepro.commands.request import option


class RunRequest(NamingTargets, InAreas, Sharding, Selecting, Attempting):
    """Exits 1 for a failure that was not expected. What follows `--` goes to the scripts.
    Without `--torch` it downloads every build of the matrix; `plan` gives the size."""

    examples = (
        "nested_profilers --torch 2.4.0 --python 3.12",
        "train.py --torch 2.8.0 --project . -- --epochs 1",
    )
    common = ("torch", "python", "project", "command", "pytest", "attempts")
    slow: bool = option("--slow", "Also run the slow repros, as naming targets or an area does.")
    strict: bool = option("--strict", "Also exit 1 if an expected failure stays away.")
    git_bisect: bool = option("--git-bisect", "Exit 0, 1 or 125, as `git bisect run` wants.")
