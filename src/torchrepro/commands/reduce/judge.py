"""Runs the candidates of a reduction, several at once, and says which still fail alike."""

import dataclasses
import itertools
import json
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from torchrepro.core.errors import TorchreproError
from torchrepro.core.model import Attempt, Result
from torchrepro.core.reduction.sameness import fails_alike
from torchrepro.core.statistics import attempts_for
from torchrepro.core.verdict import OUT_OF_TIME
from torchrepro.engine.cases import Case, Trial
from torchrepro.engine.oracle import Oracle, Question
from torchrepro.engine.runner import Engine

_MOST_PROBES = 40
_FAILURES_TO_MEASURE = 4
_SHORTEST_TIMEOUT = 1.5  # seconds
_CONFIRMED_HANG = 15


class OutOfTime(Exception):
    pass


class Judge:
    def __init__(
        self, engine: Engine, case: Case, failure: Attempt, folder: Path, pool: ThreadPoolExecutor
    ) -> None:
        """`folder` takes the candidates' files."""
        self.width = engine.options.jobs
        self.tried = 0
        self.rate = 1.0
        self._engine = engine
        self._case = case
        self._failure = failure
        self._folder = folder
        self._pool = pool
        self._numbers = itertools.count()
        self._values = folder / "values"
        assert case.target.path
        near = [str(case.target.path.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        self._variables = {
            "PYTHONPATH": os.pathsep.join(near),
            "TORCHREPRO_VALUES": str(self._values),
        }
        self._trial = Trial(failure.seconds + 60, warm=False, finalize=True)

    @property
    def is_warm(self) -> bool:
        return self._trial.warm

    def calibrate(self, source: str, *, warm: bool) -> bool:
        """Find how long and how often the script must run to fail. False if it does not."""
        is_hang = self._failure.outcome == "hang"
        finalize = not warm or self._failure.phase == "exit"
        # Making an optimizer imports this, which takes as long as importing torch.
        is_needed = re.search(r"optim\.|compile\b", source) and self._has_dynamo()
        self._variables["TORCHREPRO_PRELOAD"] = "torch._dynamo" if is_needed else ""
        timeout = _SHORTEST_TIMEOUT if is_hang else 2 * self._failure.seconds + 10
        attempts: list[Attempt] = []
        while len(attempts) < _MOST_PROBES and self._count(attempts) < self._wanted(attempts):
            self._trial = Trial(timeout, warm, finalize)
            attempts += self._pool.map(self._attempt, [source] * self.width)
            if self._count(attempts):
                continue
            if is_hang and attempts[-1].outcome == "hang" and timeout < self._failure.seconds:
                timeout, attempts = timeout * 3, []  # it had not got there yet
            elif len(attempts) > 3 and all(attempt.failed for attempt in attempts):
                break
        failed = [attempt for attempt in attempts if fails_alike(attempt, self._failure)]
        if failed and not is_hang:
            timeout = max(_SHORTEST_TIMEOUT, 3 * max(attempt.seconds for attempt in failed))
        self._trial = dataclasses.replace(self._trial, timeout=timeout)
        self.rate = len(failed) / len(attempts)
        return bool(failed)

    def _has_dynamo(self) -> bool:
        return (self._case.cell.torch or "").startswith("2.")

    def _count(self, attempts: list[Attempt]) -> int:
        return sum(fails_alike(attempt, self._failure) for attempt in attempts)

    def _wanted(self, attempts: list[Attempt]) -> int:
        is_steady_hang = self._failure.outcome == "hang" and self._count(attempts) == len(attempts)
        return 2 if is_steady_hang else _FAILURES_TO_MEASURE

    def first_failing(self, sources: Sequence[str]) -> int | None:
        self.tried += len(sources)
        verdicts = list(self._pool.map(self._fails, sources))
        return verdicts.index(True) if any(verdicts) else None

    def _fails(self, source: str) -> bool:
        """It must fail twice, or else a race would get rarer with every step."""
        tries = attempts_for(self.rate, 0.9)
        is_steady_hang = self._failure.outcome == "hang" and tries == 1
        return all(self._fails_within(source, tries) for _ in range(1 if is_steady_hang else 2))

    def _fails_within(self, source: str, tries: int) -> bool:
        for _ in range(tries):
            attempt = self._attempt(source)
            if fails_alike(attempt, self._failure):
                return True
            if attempt.outcome in ("exception", "hang", "killed"):
                return False  # the edit broke it, and another try would only take time
        return False

    def values_of(self, spying: str) -> dict[str, str]:
        self._values.write_text("")
        self._attempt(spying)
        lines = self._values.read_text().splitlines(keepends=True)
        return dict(json.loads(line) for line in lines if line.endswith("]\n"))

    def confirm(self, script: Path, tries: int) -> Result:
        """Run a script afresh until it fails alike, whatever is left of the budget."""
        timeout = self._engine.options.timeout or max(_CONFIRMED_HANG, 5 * self._trial.timeout)
        trial = Trial(timeout, False, True, tuple(self._variables.items()), is_last=True)
        target = dataclasses.replace(self._case.target, path=script.absolute())
        case = dataclasses.replace(self._case, target=target, trial=trial, attempts=1)
        with self._engine.without_budget():
            answer = Oracle(self._engine).ask(Question(case))
            for _ in range(tries - 1):
                if self._count(answer.result.attempts) or answer.result.stopped:
                    break
                answer = Oracle(self._engine).ask(Question(case, answer.result))
        return answer.result

    def _attempt(self, source: str) -> Attempt:
        assert self._case.target.path
        path = self._folder / str(next(self._numbers)) / self._case.target.path.name
        path.parent.mkdir()
        path.write_text(source, encoding="utf-8", errors="backslashreplace")
        trial = dataclasses.replace(self._trial, variables=tuple(self._variables.items()))
        target = dataclasses.replace(self._case.target, path=path)
        case = dataclasses.replace(self._case, target=target, trial=trial, attempts=1)
        result = self._engine.run_case(case)
        if result.stopped == OUT_OF_TIME:
            raise OutOfTime
        if not result.build.platform:
            raise TorchreproError(result.summary)
        return result.attempts[0] if result.attempts else Attempt(outcome="killed")
