"""What `gate` is asked."""

from pathlib import Path

from torchrepro.commands.options import Comparing, NamingTargets, ReadingCode, Sharding, Words
from torchrepro.commands.request import option


class GateRequest(NamingTargets, ReadingCode, Sharding, Comparing):
    """It runs the same targets on the build that you have, the baseline, and on the one that you
    want, the candidate. Exits 1 for a failure that the candidate brings. If no target is named,
    it takes the catalogue and the targets in your settings, and their `areas` and `require`."""

    examples = (
        "--from 2.3.1 --to 2.4.0 --python 3.12 --area profiler",
        "--from-ref origin/main --to uv.lock --pytest tests",
    )
    common = ("from_", "from_ref", "python", "pytest", "project")
    usual_rate = 0.1
    only_failed: Path | None = option(
        "--only-failed RESULTS", "Run only what was new or inconclusive in this `--json` file."
    )
    require: Words = option(
        "--require NAME",
        "Exit 2 if this repro or backend is skipped.",
        commas=True,
        setting="require",
    )

    def updated_results(self) -> Path | None:
        return self.only_failed
