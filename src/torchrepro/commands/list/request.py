"""What `list` is asked."""

from torchrepro.commands.options import NamingRepros, Reporting
from torchrepro.commands.request import option


class ListRequest(NamingRepros, Reporting):
    """A repro is a small script that shows one known failure. `--markdown` writes a table of the
    repros and their workarounds, and `--html` all their evidence."""

    examples = ("--area profiler", "--html evidence.html")
    common = ("area", "html")
    with_evidence: bool = option("--with-evidence", "Put each repro's evidence into `--json` too.")
