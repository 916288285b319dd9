"""Runs the candidates of a reduction, several at once, and says which still fail alike."""

import dataclasses
import json
import os
import re
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from torchrepro.core.decisions.statistics import attempts_for
from torchrepro.core.errors import TorchreproError
from torchrepro.core.failures.sameness import Sameness, is_same_failure
from torchrepro.core.privacy.secrets import hide, secrets_in
from torchrepro.core.reduction.privacy import Privacy
from torchrepro.core.results.model import Attempt, Result
from torchrepro.core.results.refusals import Refusal
from torchrepro.engine.cases import Case, Trial
from torchrepro.engine.copies import as_copy, harms, needs_more_rights
from torchrepro.engine.oracle import Oracle, Question
from torchrepro.engine.runner import Engine

_MOST_PROBES = 40
_FAILURES_TO_MEASURE = 4
_SHORTEST_TIMEOUT = 1.5  # seconds
_CONFIRMED_HANG = 15


class OutOfTime(Exception):
    pass


class Trier:
    def __init__(self, engine: Engine, case: Case, failure: Attempt, out: Path) -> None:
        """`case` runs an unchanged copy of the script. `out` is where the result will be."""
        assert case.copy
        self.width = engine.options.jobs
        self.pool = ThreadPoolExecutor(self.width)  # for the caller to shut down
        self.tried = 0
        self.rate = 1.0
        self._engine = engine
        self._case = case
        self._copy = case.copy
        self._failure = failure
        self._out = out.absolute()
        arguments = [w for w in case.arguments if hide(w, secrets_in(os.environ, case.words)) == w]
        self._privacy = Privacy([case.copy.source, *arguments], os.environ)
        self._trial = Trial(failure.seconds + 60, warm=False, finalize=True)
        # What the unchanged script does, and so a copy may do too.
        self._usual_files: set[str] = set()
        self._usual_refusals: set[Refusal] = set()

    @property
    def is_warm(self) -> bool:
        return self._trial.warm

    def calibrate(self, source: str, *, warm: bool) -> bool:
        """Find how long and how often the script must run to fail. False if it does not."""
        is_hang = self._failure.outcome == "hang"
        finalize = not warm or self._failure.phase == "exit"
        # Making an optimizer imports this, which takes as long as importing torch.
        has_dynamo = (self._case.cell.torch or "").startswith("2.")
        is_needed = re.search(r"optim\.|compile\b", source) and has_dynamo
        variables = (("TORCHREPRO_PRELOAD", "torch._dynamo" if is_needed else ""),)
        timeout = _SHORTEST_TIMEOUT if is_hang else 2 * self._failure.seconds + 10
        attempts: list[Attempt] = []
        while len(attempts) < _MOST_PROBES and self._count(attempts) < self._wanted(attempts):
            self._trial = Trial(timeout, warm, finalize, variables)
            attempts += self.pool.map(self._attempt, [source] * self.width)
            if source == self._copy.source:
                self._learn_what_is_usual(attempts)
            if self._count(attempts):
                continue
            if is_hang and attempts[-1].outcome == "hang" and timeout < self._failure.seconds:
                timeout, attempts = timeout * 3, []  # it had not got there yet
            elif len(attempts) > 3 and all(attempt.failed for attempt in attempts):
                break
        failed = list(filter(self.accepts, attempts))
        if failed and not is_hang:
            timeout = max(_SHORTEST_TIMEOUT, 3 * max(attempt.seconds for attempt in failed))
        self._trial = dataclasses.replace(self._trial, timeout=timeout)
        self.rate = len(failed) / len(attempts)
        return bool(failed)

    def _learn_what_is_usual(self, attempts: list[Attempt]) -> None:
        if all(map(harms, attempts)):
            raise needs_more_rights(self._case.target.words[0], harms(attempts[0]))
        for attempt in attempts:
            self._usual_files.update(attempt.changed)
            self._usual_refusals.update(set(attempt.refused) - set(harms(attempt)))

    def accepts(self, attempt: Attempt) -> bool:
        """Whether a copy failed alike, and would have done no harm under plain `python`."""
        # There, its relative paths lead into one of the user's folders.
        unusual = [p for p in attempt.changed.keys() - self._usual_files if not os.path.isabs(p)]
        folders = (Path.cwd(), self._copy.modules, self._out.parent)
        would_harm = any(os.path.lexists(folder / path) for folder in folders for path in unusual)
        is_harmless = not would_harm and self._usual_refusals.issuperset(attempt.refused)
        return is_harmless and is_same_failure(attempt, self._failure, Sameness.ANY_SCRIPT)

    def _count(self, attempts: list[Attempt]) -> int:
        return sum(map(self.accepts, attempts))

    def _wanted(self, attempts: list[Attempt]) -> int:
        is_steady_hang = self._failure.outcome == "hang" and self._count(attempts) == len(attempts)
        return 2 if is_steady_hang else _FAILURES_TO_MEASURE

    def first_failing(self, sources: Sequence[str]) -> int | None:
        self.tried += len(sources)
        verdicts = list(self.pool.map(self._fails, sources))
        return verdicts.index(True) if any(verdicts) else None

    def _fails(self, source: str) -> bool:
        """It must fail twice, or else a race would get rarer with every step."""
        tries = attempts_for(self.rate, 0.9)
        is_steady_hang = self._failure.outcome == "hang" and tries == 1
        return all(self._fails_within(source, tries) for _ in range(1 if is_steady_hang else 2))

    def _fails_within(self, source: str, tries: int) -> bool:
        for _ in range(tries):
            attempt = self._attempt(source)
            if self.accepts(attempt):
                return True
            if attempt.refused or attempt.outcome in ("exception", "hang", "killed"):
                return False  # the edit broke it, and another try would only take time
        return False

    def values_of(self, spying: str) -> dict[str, str]:
        with tempfile.TemporaryDirectory(prefix="torchrepro-") as folder:
            self._attempt(spying, Path(folder))
            file = Path(folder, "values")
            lines = file.read_text().splitlines(keepends=True) if file.exists() else []
        seen = dict(json.loads(line) for line in lines if line.endswith("]\n"))
        return {key: value for key, value in seen.items() if self._privacy.allows(value)}

    def confirm(self, source: str, tries: int) -> Result:
        """Run a script afresh until it fails alike, whatever is left of the budget."""
        timeout = self._engine.options.timeout or max(_CONFIRMED_HANG, 5 * self._trial.timeout)
        trial = Trial(timeout, warm=False, finalize=True, is_last=True)
        case = dataclasses.replace(as_copy(self._case, source, self._out), trial=trial, attempts=1)
        with self._engine.budget.lifted():
            answer = Oracle(self._engine).ask(Question(case))
            for _ in range(tries - 1):
                if self._count(answer.result.attempts) or answer.result.stopped:
                    break
                answer = Oracle(self._engine).ask(Question(case, answer.result))
        return answer.result

    def _attempt(self, source: str, artifacts: Path | None = None) -> Attempt:
        case = as_copy(self._case, source)
        case = dataclasses.replace(case, trial=self._trial, attempts=1, artifacts=artifacts)
        result = self._engine.run_case(case)
        if result.ran_out:
            raise OutOfTime
        if not result.build.platform:
            raise TorchreproError(result.summary)
        return result.attempts[0] if result.attempts else Attempt(outcome="killed")
