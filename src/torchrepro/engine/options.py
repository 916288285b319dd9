"""How attempts are made, for a whole run."""

import functools
from dataclasses import dataclass, field

import psutil


@functools.cache
def _half_of_memory() -> int:
    return psutil.virtual_memory().total // 2


@dataclass(frozen=True)
class Options:
    timeout: float | None = None
    attempts: int | None = None
    confidence: float = 0.95
    min_rate: float | None = None
    budget: float | None = None
    jobs: int = field(default_factory=lambda: len(psutil.Process().cpu_affinity() or [0]))
    fresh: bool = False
    trace: bool = True
    memory_limit: int = field(default_factory=_half_of_memory)
    waiting_jobs: int = 0  # beyond `jobs`, for repros that will only wait out their timeout

    @property
    def flags(self) -> list[str]:
        """The flags that a rerun needs in order to do the same."""
        valued = {
            "--timeout": self.timeout,
            "--attempts": self.attempts,
            "--min-rate": self.min_rate,
            "--confidence": self.confidence != Options.confidence and self.confidence,
            "--memory-limit": self.memory_limit != _half_of_memory() and self.memory_limit,
        }
        given = {flag: f"{value:.15g}" for flag, value in valued.items() if value}
        flags = [word for pair in given.items() for word in pair]
        switches = {"--fresh": self.fresh, "--no-trace": not self.trace}
        return flags + [flag for flag, is_on in switches.items() if is_on]
