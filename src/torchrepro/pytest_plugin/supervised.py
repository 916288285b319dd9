"""The `supervise` fixture: runs a script from a test, and sees a crash anywhere in its tree."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torchrepro.commands.run.request import RunRequest
from torchrepro.commands.running import execute
from torchrepro.core.errors import InputError
from torchrepro.core.progress import Progress
from torchrepro.core.results.model import Result
from torchrepro.report import wording
from torchrepro.report.screen import inert


@dataclass(frozen=True)
class Supervised:
    result: Result

    def assert_clean(self) -> None:
        """Fail the test unless every attempt was made, and was clean."""
        __tracebackhide__ = True
        if self.result.verdict not in ("ok", "not-reproduced"):
            raise AssertionError(failure_report(self.result))


@dataclass(frozen=True)
class Supervise:
    """Runs scripts with the interpreter of the tests."""

    root: Path

    def __call__(
        self,
        script: str | os.PathLike[str],
        arguments: Sequence[str | os.PathLike[str]] = (),
        *,
        attempts: int | None = None,
        timeout: float | None = None,
        memory_limit: int | str | None = None,
    ) -> Supervised:
        """Run a script or a repro's id. A path counts from the current folder or pytest's root."""
        from_root = self.root / script
        path = from_root if from_root.is_file() and not os.path.exists(script) else script
        limits = {"attempts": attempts, "timeout": timeout, "memory_limit": memory_limit}
        given = {"targets": path, "python": sys.executable, "arguments": arguments, **limits}
        results = execute(RunRequest.of(given), Progress())
        if not results.complete:
            raise KeyboardInterrupt
        tried = [result for result in results.results if result.skip_kind != "gpu"]
        if len(tried) > 1:
            raise InputError(f"{script} is {len(tried)} cases; supervise one at a time")
        return Supervised((tried or results.results)[0])


def failure_report(result: Result) -> str:
    """Describe a result for a test's failure: each way that it failed, with its stacks."""
    lines = [f"{result.name}: {wording.explanation(result)}"]
    for failure in result.distinct_failures:
        facts = {"signal": failure.signal, "process": failure.process, "phase": failure.phase}
        lines += [failure.title, ", ".join(f"{k}: {v}" for k, v in facts.items() if v)]
        lines += [*wording.failure_lines(failure, 12, 6), f"log: {failure.log}"]
    return inert("\n".join([*lines, f"rerun: {result.rerun}"]))
