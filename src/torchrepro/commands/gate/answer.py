"""What `gate` answers."""

import itertools
from collections.abc import Sequence
from typing import Any, Self

from torchrepro.commands.compare.model import Comparison
from torchrepro.commands.compare.view import blocks_of, cases_of
from torchrepro.commands.gate.causes import new_causes
from torchrepro.commands.gate.model import LISTS, Gate
from torchrepro.commands.gate.view import Layout
from torchrepro.commands.relevance import CodeAnswer
from torchrepro.core.decisions.verdict import COULD_NOT_TELL, FINDING, NOTHING_WRONG
from torchrepro.core.results.model import Build
from torchrepro.core.text import counted
from torchrepro.report.view import Grid, Text, View

_NOT_COMPARED = "Numbers, time and memory were not compared; --compare does that."


class GateAnswer(CodeAnswer):
    gate: Gate
    compare: Comparison | None = None

    def list_differences(self) -> None:
        """Add those that block to the gate's `new`, and the waived ones to its `waived`."""
        for found in self.compare.differences if self.compare else ():
            if found.blocks or found.waived:
                (self.gate.new if found.blocks else self.gate.waived).append(found.id)

    def own_status(self) -> int:
        if self.gate.new:
            return FINDING
        return NOTHING_WRONG if self.gate.passed else COULD_NOT_TELL

    def own_view(self) -> View:
        gate = self.gate
        waived = f", except {len(gate.waived)} waived" if gate.waived else ""
        layout = Layout(gate, self.results)
        differences = len(self.compare.blocking) if self.compare else 0
        failures = len(gate.new) - differences
        causes = f", from {counted(len(layout.causes), 'cause')}" if failures > 1 else ""
        found = {counted(failures, "new failure") + causes: failures}
        found[counted(differences, "difference")] = differences
        headline = (
            "Gate passed: unchanged, not run."
            if gate.unchanged
            else f"Gate passed: no new failure{' or difference' if self.compare else ''}{waived}.",
            f"Gate blocked: {' and '.join(said for said, count in found.items() if count)}.",
            "Gate could not tell.",
        )[self.exit_status]
        blocks, cases = [*layout.blocks(self.code)], layout.cases()
        if self.compare:
            maps = [block for block in blocks if isinstance(block, Grid)]  # they end the page
            blocks[len(blocks) - len(maps) :] = [*blocks_of(self.compare), *maps]
            cases = itertools.chain(cases, cases_of(self.compare))
        elif not gate.unchanged:
            blocks.append(Text(_NOT_COMPARED, "faint"))
        return View(headline, blocks, cases, facts=layout.facts())

    @classmethod
    def merged(cls, parts: Sequence[Self], shared: dict[str, Any]) -> Self:
        gates = [part.gate for part in parts]
        if not parts[0].shard:  # an unchanged gate ends before it is split
            return (
                parts[0] if all(one.unchanged for one in gates) else super().merged(parts, shared)
            )
        gate = Gate(
            passed=all(one.passed for one in gates),
            unchanged=all(one.unchanged for one in gates),
            baseline=_best_known([one.baseline for one in gates]),
            candidate=_best_known([one.candidate for one in gates]),
            missing_api=gates[0].missing_api,
            packages={name: both for one in gates for name, both in one.packages.items()},
            findings=sorted((f for one in gates for f in one.findings), key=lambda f: f.case),
        )
        comparisons = [part.compare for part in parts if part.compare]
        comparison = Comparison.merged(comparisons) if comparisons else None
        differences = {found.id for one in comparisons for found in one.differences}
        for name in LISTS:
            cases = (case for one in gates for case in getattr(one, name))
            setattr(gate, name, sorted(case for case in cases if case not in differences))
        gate.causes = new_causes(gate, shared["results"])
        if not gate.unchanged and all(finding.category == "skipped" for finding in gate.findings):
            gate.passed = False
            shared["errors"].append("no shard tried anything")
        answer = cls(gate=gate, code=parts[0].code, compare=comparison, **shared)
        answer.list_differences()
        return answer


def _best_known(builds: Sequence[Build | None]) -> Build | None:
    """A shard that installed nothing knows only what was asked for."""
    return max(filter(None, builds), key=lambda build: bool(build.platform), default=None)
