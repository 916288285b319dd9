"""What `gate` is asked."""

from pathlib import Path

from torchrepro.commands import values
from torchrepro.commands.options import (
    Comparing,
    ComparingResults,
    NamingTargets,
    ReadingCode,
    Sharding,
    Words,
)
from torchrepro.commands.request import option
from torchrepro.core.errors import InputError

_REPEAT_FOR = 120.0


class GateRequest(NamingTargets, ReadingCode, Sharding, ComparingResults, Comparing):
    """It runs the same targets on the build that you have, the baseline, and on the one that you
    want, the candidate. Exits 1 for a failure that the candidate brings. If no target is named,
    it takes the catalogue and the targets in your settings, and their `areas` and `require`."""

    examples = (
        "--from 2.3.1 --to 2.4.0 --python 3.12 --area profiler",
        "--from-ref origin/main --to uv.lock --pytest tests",
    )
    common = ("from_", "from_ref", "python", "pytest", "project", "compare")
    usual_rate = 0.1
    compare: bool = option(
        "--compare",
        "Also compare the numbers, time and memory of your own targets, as `compare` does.",
        setting="compare",
    )
    only_failed: Path | None = option(
        "--only-failed RESULTS", "Run only what was new or inconclusive in this `--json` file."
    )
    require: Words = option(
        "--require NAME",
        "Exit 2 if this repro or backend is skipped.",
        commas=True,
        setting="require",
    )
    repeat_for: float | None = option(
        "--repeat-for SECONDS",
        "Repeat a script or command of yours that passes for at most this long on each build.",
        f"{_REPEAT_FOR:g}",
        values.SECONDS,
    )

    def check(self) -> None:
        super().check()
        if self.repeat_for and (self.attempts or self.min_rate):
            raise InputError("--repeat-for cannot limit --attempts or --min-rate; give one of them")

    @property
    def seconds_for_repeats(self) -> float | None:
        """None if the user has said how much to rule out, however long that takes."""
        return None if self.attempts or self.min_rate else self.repeat_for or _REPEAT_FOR

    def updated_results(self) -> Path | None:
        return self.only_failed
