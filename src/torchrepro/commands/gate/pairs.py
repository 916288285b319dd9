"""One case on both sides of a gate."""

from dataclasses import dataclass, field
from typing import Literal

from torchrepro.core.decisions.sorting import Sorted
from torchrepro.core.results.model import Result
from torchrepro.engine.cases import Case

SIDES: tuple[Literal["baseline", "candidate"], ...] = ("baseline", "candidate")


@dataclass
class Pair:
    """The two cases and their results so far, by side. `sorted` is set once they are decided."""

    cases: dict[str, Case]
    results: dict[str, Result] = field(default_factory=dict)
    sorted: Sorted | None = None
    workaround_works: bool | None = None

    @property
    def case(self) -> Case:
        return self.cases["candidate"]
