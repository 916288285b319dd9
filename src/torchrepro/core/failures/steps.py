"""What one pytest process did. These are no pydantic models, since the supervisor fills them in."""

from dataclasses import dataclass, field
from typing import Literal

StepOutcome = Literal["passed", "failed", "skipped", "xfailed", "died", "stopped", "unfinished"]


@dataclass
class Step:
    """One test, or the collection of one path."""

    index: int
    name: str
    is_test: bool
    runner: int  # the pytest process, which under xdist is a worker
    began: float
    ended: float | None = None
    seconds: float = 0
    outcome: StepOutcome = "unfinished"
    message: str = ""
    was_called: bool = False  # the test got past its fixtures
    output: str = ""  # of its last failed report
    skipped_subtests: dict[str, str] = field(default_factory=dict)  # the reason, by label


@dataclass
class SuiteSeen:
    """The steps, and what pytest said of the run as a whole."""

    root: str | None = None  # node ids count from here; None if pytest never got that far
    paths: list[str] = field(default_factory=list)  # the arguments that say what to collect
    has_workers: bool = False
    collected: list[str] | None = None
    parametrised: dict[str, list[str]] = field(default_factory=dict)  # ids, in order of making
    status: int | None = None  # the exit status that pytest meant to have
    steps: list[Step] = field(default_factory=list)
