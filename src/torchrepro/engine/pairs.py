"""Cases on a pair of builds: the baseline, which the user has, and the candidate."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from torchrepro.core.decisions.sorting import Sorted
from torchrepro.core.results.model import Result
from torchrepro.engine.cases import Case

SIDES: tuple[Literal["baseline", "candidate"], ...] = ("baseline", "candidate")


@dataclass(slots=True)
class Pair:
    """The two cases and their results so far, by side. `sorted` is set once they are decided."""

    cases: dict[str, Case]
    results: dict[str, Result] = field(default_factory=dict)
    sorted: Sorted | None = None
    test: str | None = None  # its name, if the cases are those of a suite
    gone: frozenset[str] = frozenset()  # names of torch that only the baseline has
    workaround_works: bool | None = None

    @property
    def name(self) -> str:
        return self.test or self.cases["candidate"].name

    @property
    def case(self) -> Case:
        case = self.cases["candidate"]
        return replace(case, target=replace(case.target, id=self.test)) if self.test else case


def pairs_of(baseline: Sequence[Case], candidate: Sequence[Case]) -> list[Pair]:
    """Pair the same cases on two builds. Each side then has files and caches of its own."""
    return [
        Pair({side: replace(case, side=side) for side, case in zip(SIDES, both, strict=True)})
        for both in zip(baseline, candidate, strict=True)
    ]
