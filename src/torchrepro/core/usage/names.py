"""Which of torch's public names each release has. Only those that some release lacks are kept.

A *stub* is a name that is still there, and only raises an error which says that it was removed.
"""

from functools import cached_property
from typing import Literal

from packaging.version import Version
from pydantic import BaseModel


class NameTable(BaseModel):
    format: Literal[1] = 1
    releases: list[str]  # the builds that were listed, one for each minor release
    # By module, and then by the minor releases that lack them: members, with spaces between.
    absent: dict[str, dict[str, str]]
    # By name: the minor releases in which it is a stub, and the name that its error offers.
    stubs: dict[str, tuple[str, str]] = {}

    @cached_property
    def _minors(self) -> list[str]:
        return [minor_of(Version(release)) for release in self.releases]

    def covers(self, torch: Version) -> bool:
        return not torch.is_devrelease and minor_of(torch) in self._minors

    def missing_part(self, name: str, torch: Version) -> str | None:
        """The shortest beginning of a dotted name that this release lacks and another one has."""
        if not self.covers(torch):
            return None
        here, parts = self._minors.index(minor_of(torch)), name.split(".")
        for count in range(1, len(parts)):
            for spans, members in self.absent.get(".".join(parts[:count]), {}).items():
                if f" {parts[count]} " in f" {members} " and here in self._positions(spans):
                    return ".".join(parts[: count + 1])
        return None

    def stub_in(self, name: str, torch: Version) -> str | None:
        """The name, if it is a stub in this release."""
        if name not in self.stubs or not self.covers(torch):
            return None
        here = self._minors.index(minor_of(torch))
        return name if here in self._positions(self.stubs[name][0]) else None

    def tensor_stubs(self, torch: Version) -> list[str]:
        methods = (name for name in self.stubs if name.startswith("torch.Tensor."))
        return [name.rpartition(".")[2] for name in methods if self.stub_in(name, torch)]

    def _positions(self, spans: str) -> set[int]:
        ends = ([self._minors.index(end) for end in span.split("-")] for span in spans.split())
        return {index for span in ends for index in range(span[0], span[-1] + 1)}


def minor_of(torch: Version) -> str:
    return f"{torch.major}.{torch.minor}"
