"""`Engine.run_case` is the only way that anything runs."""

import os
import re
import shlex
import shutil
import time
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import psutil
from packaging.specifiers import SpecifierSet

from torchrepro.cases import Case
from torchrepro.catalogue import Target
from torchrepro.core import verdict
from torchrepro.core.errors import BuildError, TorchreproError
from torchrepro.core.model import Attempt, Result, SkipKind
from torchrepro.core.signatures import matches
from torchrepro.core.statistics import attempts_for
from torchrepro.core.versions import covered
from torchrepro.envs.environment import Environment
from torchrepro.envs.locks import turn
from torchrepro.envs.provider import Provider
from torchrepro.logbook import Logbook
from torchrepro.process.client import Supervisors
from torchrepro.process.launch import Launch

DEFAULT_TIMEOUT = 60  # seconds, for a target without a header
CANNOT_RUN_HERE = 77
_PREPARE_TIMEOUT = 1200
_RACE_RATE = 0.1  # assumed for a race with no rate on record
_CHANCE_OF_A_MISS = 0.001  # over all the expected failures of a run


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
    memory_limit: int = field(default_factory=lambda: psutil.virtual_memory().total // 2)

    @property
    def flags(self) -> list[str]:
        """Those that a rerun needs in order to do the same."""
        valued = {
            "--timeout": self.timeout,
            "--attempts": self.attempts,
            "--min-rate": self.min_rate,
        }
        flags = [word for flag, value in valued.items() if value for word in (flag, f"{value:g}")]
        return flags + ["--fresh"] * self.fresh + ["--no-trace"] * (not self.trace)


class _Skip(Exception):
    def __init__(self, reason: str, kind: SkipKind = "other") -> None:
        super().__init__(reason)
        self.kind = kind


class Engine:
    def __init__(self, provider: Provider, options: Options) -> None:
        self.provider = provider
        self.options = options
        self.id = uuid.uuid4().hex[:8]
        self._supervisors = Supervisors()
        self._logbook = Logbook(provider.cache, f"{time.strftime('%Y%m%d-%H%M%S')}-{self.id}")
        self._deadline = time.monotonic() + (options.budget or float("inf"))
        self._api: set[str] = set()
        self._case_count = 1
        provider.on_release = lambda env: self._supervisors.cool_down(str(env.python))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.provider.release_idle()

    def stop(self) -> None:
        """Ends all attempts and installs. Threads inside `run_case` get Cancelled."""
        self.provider.stop()
        self._supervisors.close()

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def expect(self, targets: Iterable[Target], case_count: int) -> None:
        """Say what is coming, so that a build is probed once and the run is sized as a whole."""
        self._api = self._api.union(*(t.header.needs.api for t in targets if t.header))
        self._case_count = max(self._case_count, case_count)

    def probe(self, environment: Environment) -> None:
        def run(argv: list[str]) -> Attempt:
            variables = environment.variables(for_repro=True)
            return self._supervisors.attempt(self._launch(argv, variables, DEFAULT_TIMEOUT))

        environment.probe(self._api, run)

    def run_case(self, case: Case) -> Result:
        spec, build = case.spec, None
        self.expect([case.target], 1)
        try:
            if spec is None:
                raise (
                    _Skip(case.cell.problem, "wheel")
                    if case.cell.skipped
                    else BuildError(case.cell.problem)
                )
            if self.is_out_of_time:
                raise TorchreproError("the budget ended before this could run")
            with self.provider.environment(spec) as environment:
                self.probe(environment)
                build = environment.build
                self._check_needs(case, environment)
                locks, waiting = self.provider.cache.locks, self.provider.check_stopped
                with turn(locks, alone=case.runs_alone, waiting=waiting):
                    return self._run(case, environment)
        except _Skip as skip:
            return case.result("skipped", self._logbook.redact(str(skip)), build, skip.kind)
        except (TorchreproError, OSError) as error:
            return case.result("error", self._logbook.redact(str(error)), build)

    def attempts_for(self, case: Case, expected: bool | None) -> int:
        header = case.target.header
        rate = case.target.evidence.failure_rate(case.backend) or self.options.min_rate
        if rate is None and not (header and header.race):
            return 1
        sure = 1 - _CHANCE_OF_A_MISS / self._case_count if expected else 0
        return attempts_for(rate or _RACE_RATE, max(sure, self.options.confidence))

    def _check_needs(self, case: Case, environment: Environment) -> None:
        header, build, facts = case.target.header, environment.build, environment.facts
        broken = environment.import_failure
        if broken and broken.outcome not in ("crash", "hang"):
            raise BuildError(
                f"torch {build.torch} does not import: {broken.message or broken.title}"
            )
        python = case.target.metadata.requires_python
        if python and not SpecifierSet(python).contains(build.python, prereleases=True):
            raise _Skip(f"needs Python {python}")
        if case.workaround and not (header and header.has_workaround_flag):
            raise _Skip("has no workaround inside the script")
        if header is None:
            return
        if build.torch is None:
            raise BuildError(f"{environment.python} has no torch; add --torch to install one")
        if case.gpus > (facts.gpus if facts else 0):
            raise _Skip("needs a GPU" if case.gpus == 1 else f"needs {case.gpus} GPUs", "gpu")
        for name in header.needs.api:
            if facts and not facts.api[name]:
                raise _Skip(f"this torch has no {name}", "api")
        path = environment.variables(for_repro=True)["PATH"]
        for program in header.needs.programs:
            if not shutil.which(program, path=path):
                raise _Skip(f"needs the program {program}")

    def _run(self, case: Case, environment: Environment) -> Result:
        header, build = case.target.header, environment.build
        ranges = (
            [] if not header else header.workaround_fails if case.workaround else header.affected
        )
        expected = covered(ranges, build.torch, build.python)
        result = case.result("clean", "", build)
        result.expected, result.rerun = expected, case.rerun(self.options.flags)
        if header and header.prepare:
            self._prepare(case, environment)
        count = case.attempts or self.options.attempts or self.attempts_for(case, expected)
        exact = self.options.attempts is not None or not case.stop_early
        warm = bool(header and header.warm and not self.options.fresh)
        result.attempts = self._repeat(case, environment, count, exact=exact, warm=warm)
        if not result.attempts or (len(result.attempts) < count and not result.failures):
            result.status, result.verdict = "error", "inconclusive"
            result.summary = f"the budget ended after {len(result.attempts)} of {count} attempts"
            return result
        result.status = verdict.status_of(result.attempts)
        result.verdict = verdict.verdict_of(result.attempts, expected, result.unconfirmed)
        result.summary = verdict.summary_of(
            result.attempts, result.unconfirmed, self.options.confidence
        )
        if result.verdict == "unexpected" and any(attempt.warm for attempt in result.attempts):
            self._retry_fresh(case, environment, result)
        return result

    def _retry_fresh(self, case: Case, environment: Environment, result: Result) -> None:
        """A fork can invent a fault."""
        count = max(3, min(len(result.attempts) * 3, self.attempts_for(case, expected=True)))
        result.fresh_retries = self._repeat(case, environment, count, exact=False, warm=False)
        failed = sum(attempt.failed for attempt in result.fresh_retries)
        result.summary += f" warm; {failed} of {len(result.fresh_retries)} fresh"
        if not failed:
            result.verdict = "inconclusive"
            result.summary += ", so the fork may be to blame; rerun with --fresh"

    def _repeat(
        self, case: Case, environment: Environment, count: int, *, exact: bool, warm: bool
    ) -> list[Attempt]:
        header = case.target.header
        timeout = self.options.timeout or (header.timeout if header else DEFAULT_TIMEOUT)
        launch = self._launch(
            _argv(case, environment),
            self._variables(case, environment),
            timeout,
            cwd=None if header else os.getcwd(),
            warm=warm,
            finalize=header.finalizes if header else True,
        )
        attempts: list[Attempt] = []
        logged: set[object] = set()
        while len(attempts) < count and not self.is_out_of_time:
            attempt = self._supervisors.attempt(launch)
            if attempt.outcome == "exit" and attempt.exit_status == CANNOT_RUN_HERE:
                said = attempt.output.strip().rpartition("\n")[2][:200]
                raise _Skip(said or "the script cannot run here", "other" if case.gpus else "api")
            accepted = not (header and header.signatures) or any(
                matches(s, attempt) for s in header.signatures
            )
            attempt.matched = attempt.failed and accepted
            attempts.append(self._logbook.file(attempt, case.name, environment.build, logged))
            if count > 3:
                self.provider.progress.status(f"{case.name}: attempt {len(attempts)} of {count}")
            if attempt.failed and not exact:
                break
        return attempts

    def _prepare(self, case: Case, environment: Environment) -> None:
        argv = [*_argv(case, environment), "--prepare"]
        self.provider.progress.status(f"{case.name}: preparing")
        launch = self._launch(argv, self._variables(case, environment), _PREPARE_TIMEOUT)
        attempt = self._supervisors.attempt(launch)
        if attempt.failed and attempt.exit_status != CANNOT_RUN_HERE:
            filed = self._logbook.file(attempt, f"{case.name}-prepare", environment.build, set())
            raise BuildError(f"preparing failed: {filed.title}. Log: {filed.log}")

    def _variables(self, case: Case, environment: Environment) -> dict[str, str]:
        header = case.target.header
        variables = environment.variables(for_repro=header is not None)
        if header and header.prepare:
            build = environment.build
            shared = self.provider.cache.root / "compiled" / f"{build.torch}-{build.python}"
            variables["TORCH_EXTENSIONS_DIR"] = str((environment.folder or shared) / "extensions")
        return variables | (header.env if header else {})

    def _launch(
        self,
        argv: list[str],
        variables: dict[str, str],
        timeout: float,
        *,
        cwd: str | None = None,
        warm: bool = False,
        finalize: bool = True,
    ) -> Launch:
        limit, trace = self.options.memory_limit, self.options.trace
        return Launch(argv, variables, timeout, limit, cwd, trace, warm, finalize)


def _argv(case: Case, environment: Environment) -> list[str]:
    target, header = case.target, case.target.header
    if target.command is not None:
        # Without a shell in between, the program is the main process and its exit is its own.
        if re.search(
            r"[|&;<>()$`*?~\n]|^\s*\w+=", re.sub(r"'[^']*'|\"[^\"$`]*\"", "", target.command)
        ):
            return ["/bin/sh", "-c", " ".join([target.command, *map(shlex.quote, case.arguments)])]
        return [*shlex.split(target.command), *case.arguments]
    argv = [str(environment.python), str(target.path)]
    if header and case.backend and header.backends != [case.backend]:
        argv += ["--backend", case.backend]
    return [*argv, *(["--workaround"] if case.workaround else []), *case.arguments]
