"""What counts against a release, in order of weight."""

from dataclasses import dataclass

from torchrepro.commands.check.answer import CheckFinding
from torchrepro.commands.rank.answer import Ranked
from torchrepro.core.results.model import Build, Places


@dataclass(frozen=True)
class Standing:
    build: Build
    findings: list[CheckFinding]
    places: Places | None  # where the code could meet each repro; None if no code was read
    missing: Places
    names_unknown: bool

    def _ids(self, state: str) -> list[str]:
        return [finding.repro for finding in self.findings if finding.state == state]

    def _counting(self, state: str, *, met: bool = False) -> list[str]:
        waived = {finding.repro for finding in self.findings if finding.waiver}
        ids = [id for id in self._ids(state) if id not in waived]
        return [id for id in ids if (self.places or {}).get(id)] if met else ids

    @property
    def drawbacks(self) -> tuple[int, ...]:
        """Less is better. A failure that is unknown on a release weighs as much as one seen."""
        met, may_meet = (len(self._counting(state, met=True)) for state in ("affected", "unknown"))
        affected, unknown = (len(self._counting(state)) for state in ("affected", "unknown"))
        return len(self.missing), self.names_unknown, met + may_meet, affected + unknown, unknown

    def ranked(self) -> Ranked:
        places = self.places or {}
        return Ranked(
            torch=self.build.torch or "",
            python=self.build.python,
            relevant={id: places[id] for id in self._ids("affected") if places.get(id)},
            missing_api=self.missing,
            affected=self._ids("affected"),
            unknown=self._ids("unknown"),
            reason=self._reason(),
        )

    def _reason(self) -> str:
        if self.places is None:
            affected, unknown = (len(self._counting(state)) for state in ("affected", "unknown"))
            return f"{affected} known failures affect it, and {unknown} are unknown"
        parts = {
            "it lacks": list(self.missing),
            "your code can meet": self._counting("affected", met=True),
            "unknown here:": self._counting("unknown", met=True),
        }
        said = [f"{words} {_first_few(names)}" for words, names in parts.items() if names]
        if self.names_unknown:
            said.append("its names are not on record")
        return "; ".join(said) or "your code was not seen to meet any of its failures"


def _first_few(names: list[str]) -> str:
    first = ", ".join(names[:3])
    return f"{first} and {len(names) - 3} more" if len(names) > 3 else first
