"""What `check`, `rank` and `gate` say about the user's code."""

import sys
from collections.abc import Sequence

from packaging.version import Version

from torchrepro.catalogue.code import name_table
from torchrepro.catalogue.targets import Target
from torchrepro.core.results.model import CodeRead, Results
from torchrepro.core.text import counted
from torchrepro.core.usage.project import Usage
from torchrepro.core.versions import parse_version

_MOST_NAMED = 10


def places_by_repro(usage: Usage, targets: Sequence[Target]) -> dict[str, list[str]]:
    return {t.id: usage.places_of(t.header.triggers) for t in targets if t.header}


def describe_code(results: Results, usage: Usage, torch: Version | None = None) -> None:
    """Add what was read, and name all that was not."""
    results.code = CodeRead(files=usage.files, unread=usage.unread, frameworks=usage.frameworks)
    if usage.unread:
        named = [f"\n  {file}: {why}" for file, why in list(usage.unread.items())[:_MOST_NAMED]]
        more = "\n  and more, which --json has" * (len(usage.unread) > _MOST_NAMED)
        # A gate's verdict comes from what ran. That of the others rests on the code.
        (results.notes if results.gate else results.errors).append(
            f"{counted(len(usage.unread), 'file')} could not be read:{''.join(named)}{more}\n"
            "Mend what is broken, or leave it out of --code. For syntax that is newer than"
            f" Python 3.{sys.version_info.minor}, install torchrepro with a newer Python."
        )
    if usage.frameworks:
        results.notes.append(
            f"Your code uses torch through {', '.join(usage.frameworks)}, and those calls were not"
            " read. Add the package's folder to --code to read them."
        )
    if torch and not name_table().covers(torch):
        results.notes.append(f"The names of torch {torch} are not on record, so none was checked.")


def explain_gate(results: Results, usage: Usage, targets: Sequence[Target]) -> None:
    """Put first what the code can meet. No finding changes its category."""
    gate = results.gate
    assert gate
    places = places_by_repro(usage, targets)
    repro_of = {result.name: result.repro for result in results.results if not result.suite}
    for finding in gate.findings:
        finding.relevant = places.get(repro_of.get(finding.case, ""))
    gate.findings.sort(key=lambda finding: finding.relevant == [])
    order = {finding.case: index for index, finding in enumerate(gate.findings)}
    gate.new.sort(key=order.__getitem__)
    torch = parse_version((gate.candidate and gate.candidate.torch) or "")
    gate.missing_api = usage.missing(name_table(), torch)[0] if torch else {}
    describe_code(results, usage, torch)
