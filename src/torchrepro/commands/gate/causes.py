"""A gate's findings, grouped by what went wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from torchrepro.commands.gate.model import Gate, GateCause, GateFinding, by_case
from torchrepro.core.decisions.sorting import added_failures
from torchrepro.core.failures.causes import Cause, cause_of, short_path
from torchrepro.core.failures.names import missing_name, offered_instead, suspected_name
from torchrepro.core.failures.signatures import raising_frames
from torchrepro.core.results.frames import is_users
from torchrepro.core.results.model import Attempt, Result


@dataclass
class Group:
    """The findings that share a cause. One that was repeated comes first, with its failure."""

    cause: Cause
    failure: Attempt | None
    findings: list[GateFinding] = field(default_factory=list)
    lines: dict[str, str] = field(default_factory=dict)  # the user's, each with its source

    @property
    def gone(self) -> str | None:
        """The name whose loss is the cause."""
        name = self.failure and suspected_name(self.failure)
        return name if name in self.findings[0].gone else None

    @property
    def what(self) -> str:
        if not (self.failure and self.gone):
            return self.cause.what
        how = "is gone" if missing_name(self.failure) else "is now a stub that raises"
        return f"{self.gone} {how}"

    @property
    def instead(self) -> list[str]:
        return offered_instead(self.failure, self.gone) if self.failure and self.gone else []

    def stored(self) -> GateCause:
        lines = list(self.lines)
        return GateCause(
            title=self.what + "".join(f", at {line}" for line in lines[:1]),
            cases=[finding.case for finding in self.findings],
            lines=lines,
            gone=self.gone,
            instead=self.instead,
        )


class Causes:
    """Works from the results alone, so that a stored gate of any release has its causes."""

    def __init__(self, results: Sequence[Result]) -> None:
        failed = [result for result in results if result.failures]
        self._baseline, self._candidate = by_case(failed, "baseline"), by_case(failed, "candidate")

    def of(self, finding: GateFinding) -> dict[Cause, Attempt | None]:
        """The cause that decided it, and any other that came in each run and is new too."""
        key = (finding.suite, finding.case)
        candidate, baseline = self._candidate.get(key), self._baseline.get(key)
        if candidate is None or candidate.area is not None:  # a repro is a cause of its own
            what = candidate.title if candidate else finding.happens or finding.explanation
            return {Cause(finding.case, what=what): None}
        failures = candidate.distinct_failures
        added = added_failures(failures, baseline) if baseline else failures
        first = next((f for f in (*added, *failures) if f.title == finding.happens), failures[0])
        causes: dict[Cause, Attempt | None] = {cause_of(first): first}
        for failure in added:
            if candidate.count_of(failure) == len(candidate.attempts):
                causes.setdefault(cause_of(failure), failure)
        return causes

    def groups(self, findings: Sequence[GateFinding]) -> list[Group]:
        """The largest first. A test with several causes is in the group of each."""
        groups: dict[Cause, Group] = {}
        for finding in sorted(findings, key=lambda finding: finding.same_as is not None):
            for cause, failure in self.of(finding).items():
                group = groups.setdefault(cause, Group(cause, failure))
                group.findings.append(finding)
                frames = raising_frames(failure) if failure else []
                if frame := next((one for one in frames if is_users(one.file)), None):
                    group.lines[f"{short_path(frame.file)}:{frame.line}"] = frame.source
        return sorted(groups.values(), key=lambda group: -len(group.findings))


def new_causes(gate: Gate, results: Sequence[Result]) -> list[GateCause]:
    new = [finding for finding in gate.findings if finding.category == "new"]
    return [group.stored() for group in Causes(results).groups(new)]
