"""What `explore` is asked."""

from torchrepro.commands import values
from torchrepro.commands.options import Attempting, Selecting
from torchrepro.commands.request import REQUIRED, option


class ExploreRequest(Selecting, Attempting):
    """It searches the `parameters` in the repro's header. Exits 2 if no values failed."""

    examples = ("fork_after_set_num_threads",)
    common = ("torch", "python", "tries")
    without = ("matrix", "profile", "project", "attempts", "min_rate", "confidence", "jobs")
    follows_one_case = True
    id: str = option("ID", "A repro's id or path.", default=REQUIRED)
    torch: str | None = option(
        "--torch BUILD", "Search on this build.", "the newest on record that fails"
    )
    tries: int = option(
        "--examples N", "Give up after this many tries.", "", values.COUNT, default=50
    )
