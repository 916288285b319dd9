"""What `report` is asked."""

from pathlib import Path

from torchrepro.commands.options import Reporting
from torchrepro.commands.request import REQUIRED, option


class ReportRequest(Reporting):
    """It runs nothing, and exits as the run did."""

    examples = ("results.json --html report.html", "gate.json --rejudge")
    common = ("html", "markdown", "junit")
    files: tuple[Path, ...] = option("RESULTS", "Files that `--json` wrote.", default=REQUIRED)
    strict: bool = option("--strict", "Also exit 1 if an expected failure stayed away.")
    rejudge: bool = option("--rejudge", "Apply today's waivers to a gate or a comparison.")

    def updated_results(self) -> Path | None:
        return self.files[0] if len(self.files) == 1 else None
