"""What `compare` is asked."""

from torchrepro.commands import values
from torchrepro.commands.options import Comparing, ComparingResults, NamingTargets, Words
from torchrepro.commands.request import option


class CompareRequest(NamingTargets, ComparingResults, Comparing):
    """It runs your job on the build that you have, the baseline, and on the one that you want, the
    candidate, and names the lines that give other numbers, raise or get slower. The job needs no
    change, and runs several times. Exits 1 for a difference that blocks."""

    examples = (
        "train.py --from 2.8.0 --to 2.16.0 -o out -- --steps 20",
        "--pytest tests --from-ref origin/main --to uv.lock",
    )
    common = ("from_", "from_ref", "python", "pytest", "command", "out", "budget")
    without = ("attempts", "min_rate", "confidence", "jobs", "workaround", "fresh", "backend")
    targets: Words = option(
        "TARGET",
        "A script, a notebook or a folder of them.",
        "without `--command` and `--pytest`, those in your settings",
    )
    budget: float | None = option(
        "--budget SECONDS",
        "Let the runs of your jobs take about this long, and compare what was seen by then.",
        "no limit",
        values.SECONDS,
    )
    timeout: float | None = option(
        "--timeout SECONDS",
        "Call it a hang when a job neither prints nor calls torch for this long.",
        "60",
        values.SECONDS,
    )
