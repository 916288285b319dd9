"""What `gate` answers."""

from collections.abc import Sequence
from typing import Any, Self

from torchrepro.commands.gate.causes import new_causes
from torchrepro.commands.gate.model import LISTS, Gate
from torchrepro.commands.gate.view import Layout
from torchrepro.commands.relevance import CodeAnswer
from torchrepro.core.decisions.verdict import COULD_NOT_TELL, FINDING, NOTHING_WRONG
from torchrepro.core.results.model import Build
from torchrepro.core.text import counted
from torchrepro.report.view import (
    View,
)


class GateAnswer(CodeAnswer):
    gate: Gate

    def own_status(self) -> int:
        if self.gate.new:
            return FINDING
        return NOTHING_WRONG if self.gate.passed else COULD_NOT_TELL

    def own_view(self) -> View:
        gate = self.gate
        waived = f", except {len(gate.waived)} waived" if gate.waived else ""
        layout = Layout(gate, self.results)
        causes = f", from {counted(len(layout.causes), 'cause')}" if len(gate.new) > 1 else ""
        headline = (
            "Gate passed: unchanged, not run."
            if gate.unchanged
            else f"Gate passed: no new failure{waived}.",
            f"Gate blocked: {counted(len(gate.new), 'new failure')}{causes}.",
            "Gate could not tell.",
        )[self.exit_status]
        return View(headline, [*layout.blocks(self.code)], layout.cases(), facts=layout.facts())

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
        for name in LISTS:
            setattr(gate, name, sorted(case for one in gates for case in getattr(one, name)))
        gate.causes = new_causes(gate, shared["results"])
        if not gate.unchanged and all(finding.category == "skipped" for finding in gate.findings):
            gate.passed = False
            shared["errors"].append("no shard tried anything")
        return cls(gate=gate, code=parts[0].code, **shared)


def _best_known(builds: Sequence[Build | None]) -> Build | None:
    """A shard that installed nothing knows only what was asked for."""
    return max(filter(None, builds), key=lambda build: bool(build.platform), default=None)
