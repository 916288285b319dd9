"""A hunt, as a results file holds it."""

import datetime
from typing import Literal

from pydantic import Field

from torchrepro.commands.answer import Part
from torchrepro.commands.bisect.answer import Bisect
from torchrepro.core.results.differences import Difference
from torchrepro.core.results.model import Build


class Finding(Difference):
    """A difference between two builds, or a failure of one."""

    script: str | None = Field(None, description="Fails on the candidate, and passes on a baseline")
    call: str = Field("", description="The script's lines that make the call")
    also: list[str] = Field([], description="The ids of other functions with the same cause")
    unusual: list[str] = Field([], description="What it takes that few programs give")
    wrong: Literal["baseline", "candidate"] | None = Field(None, description="By the reference")
    reference: str = Field("", description="What float64 or finite differences say")
    report: str | None = Field(None, description="The file with a report to paste upstream")
    came: Bisect | None = Field(None, description="What `--bisect` found")

    @property
    def ids(self) -> list[str]:
        return [self.id, *self.also]

    @property
    def other_functions(self) -> list[str]:
        return sorted({id.rpartition(":")[0] for id in self.also} - {self.function})

    @property
    def blocks(self) -> bool:
        return super().blocks and not self.known


class Hunt(Part):
    differences: list[Finding] = []
    calls: int = 0
    valid: int = Field(
        0, description="The calls that returned, and were compared if two builds ran"
    )
    functions: int = Field(0, description="How many had a valid call")
    seed: int = 0
    compiled: int = Field(0, description="The valid calls that were held against torch.compile")
    seconds: float = Field(0, description="For how long all cores made the calls that were eager")
    not_tried: list[str] = Field([], description="The functions that had no valid call")
    not_reached: list[str] = Field([], description="The functions whose turn had not yet come")
    lone_crashes: list[str] = Field(
        [], description="The ids of crashes that did not recur alone, or that the baseline has too"
    )
    unconfirmed: list[Finding] = Field([], description="Seen in a fork, and by no script")
    seen_again: list[str] = Field([], description="The ids that `--since` left out")
    reported: dict[str, datetime.date] = Field(
        {}, description="When each finding was last seen, by its id and its error"
    )
    baseline: Build | None = None
    candidate: Build | None = None
