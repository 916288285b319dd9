"""How far a run of a suite has got. It is no pydantic model, since the supervisor fills it in."""

from dataclasses import dataclass

from torchrepro.core.text import counted, duration

_LEAST_TO_GO_BY = 2  # seconds of tests, before the rest is estimated


@dataclass(frozen=True)
class Tally:
    total: int | None = None  # None while pytest collects
    done: int = 0
    failed: int = 0
    seconds: float = 0  # since the first test began

    def then(self, later: "Tally") -> "Tally":
        """Both as one, where `later` is of a process that took up the tests that were left."""
        total = later.total if self.total is None else self.total
        done, failed = self.done + later.done, self.failed + later.failed
        return Tally(total, done, failed, self.seconds + later.seconds)

    def __str__(self) -> str:
        if self.total is None:
            return "collecting tests"
        said = f"{self.done:,} of {counted(self.total, 'test')}, {self.failed:,} failed"
        if 0 < self.done < self.total and self.seconds >= _LEAST_TO_GO_BY:
            said += f", about {duration(self.seconds / self.done * (self.total - self.done))} left"
        return said
