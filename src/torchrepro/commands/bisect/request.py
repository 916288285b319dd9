"""What `bisect` is asked."""

from pathlib import Path

from torchrepro.commands.options import Attempting, NamingTargets, Words
from torchrepro.commands.request import option
from torchrepro.core.errors import InputError


class BisectRequest(NamingTargets, Attempting):
    """It searches releases or nightlies for one target. Exits 0 for two adjacent builds."""

    examples = ("crash.py --good 2.3.1 --bad 2.8.0 --python 3.12", "crash.py --bad nightly")
    common = ("bad", "good", "python", "command", "pytest")
    without = ("jobs",)
    follows_one_case = True
    targets: Words = option("TARGET", "A repro's id or a script.", "`--command` or `--pytest`")
    bad: str | None = option(
        "--bad VERSION",
        "A build that fails: a version, a nightly's date, `latest` or `nightly`.",
        "from `--unexpected`; one of the two is needed",
    )
    good: str | None = option(
        "--good VERSION",
        "A build that does not fail. One later than `--bad` finds the fix.",
        "step back from `--bad`",
    )
    unexpected: Path | None = option(
        "--unexpected RESULTS", "Bisect each unexpected failure in this `--json` file."
    )
    restart: bool = option("--restart", "Forget an interrupted search instead of resuming it.")

    def check(self) -> None:
        super().check()
        if not (self.bad or self.unexpected):
            raise InputError("give --bad: a version or a date at which the target fails")
        if self.unexpected:
            if self.json or self.junit or self.html:
                raise InputError("--unexpected has several answers, and writes --markdown only")
            if self.targets or self.command or self.pytest or self.bad:
                raise InputError("--unexpected takes its targets and --bad from the file")
            why = "with --unexpected, which takes it from the file"
            self.refuse(("python", "backend", "workaround"), why)
