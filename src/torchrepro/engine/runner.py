"""Runs one case: gets its build, checks its needs and makes its attempts."""

import contextlib
import os
import re
import shlex
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from typing import Self

from torchrepro.catalogue.targets import Target
from torchrepro.core import verdict
from torchrepro.core.errors import BuildError, TorchreproError
from torchrepro.core.model import Attempt, Result, SkipKind
from torchrepro.core.signatures import matches
from torchrepro.core.statistics import attempts_for
from torchrepro.core.versions import allows, covered
from torchrepro.engine.cases import Case
from torchrepro.engine.logbook import Logbook
from torchrepro.engine.options import Options
from torchrepro.envs.environment import Environment
from torchrepro.envs.locks import Turns, announcing, turn
from torchrepro.envs.provider import Provider
from torchrepro.process.client import Cancelled, Supervisors
from torchrepro.process.launch import Launch

DEFAULT_TIMEOUT = 60  # seconds, for a target without a header
_PREPARE_TIMEOUT = 1200
_QUOTED = re.compile(r"'[^']*'|\"[^\"$`]*\"")
_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?~\n]|^\s*\w+=")
_RACE_RATE = 0.1  # assumed for a race with no rate on record
_CHANCE_OF_A_MISS = 0.001  # over all the expected failures of a run


class _Skip(Exception):
    def __init__(self, reason: str, kind: SkipKind = "other") -> None:
        super().__init__(reason)
        self.kind = kind


class Interrupted(KeyboardInterrupt):
    """An interruption that came inside `run_case`, with the attempts that were made before it."""

    def __init__(self, result: Result) -> None:
        self.result = result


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
        self._turns = Turns()
        provider.on_release = lambda env: self._supervisors.cool_down(str(env.python))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.provider.release_idle()

    def stop(self) -> None:
        """End all attempts and installs.

        A thread inside `run_case` returns the attempts that it has, or gets Cancelled.
        """
        self.provider.stop()
        self._supervisors.close()

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    @property
    def is_stopping(self) -> bool:
        return self.is_out_of_time or self.provider.is_stopped

    def expect(self, targets: Iterable[Target], case_count: int) -> None:
        """Say what is coming, so that a build is probed once and the run is sized as a whole."""
        self._api = self._api.union(*(t.header.needs.names for t in targets if t.header))
        self._case_count = max(self._case_count, case_count)

    def probe(self, environment: Environment) -> None:
        def run(argv: list[str]) -> Attempt:
            variables = environment.variables(for_repro=True)
            return self._supervisors.attempt(self._launch(argv, variables, DEFAULT_TIMEOUT))

        environment.probe(self._api, run)

    def run_case(self, case: Case) -> Result:
        """Run a case. Whatever keeps it from running is in the result, and is not raised."""
        self.expect([case.target], 1)
        self._logbook.learn_secrets(case.words)
        result = case.result("clean", "")
        result.rerun = case.rerun(self.options.flags)
        try:
            self._run(case, result)
        except _Skip as skip:
            result.stopped, result.skip_kind = str(skip), skip.kind
        except (TorchreproError, OSError) as error:
            result.stopped = str(error)
        except (Cancelled, KeyboardInterrupt) as stop:
            if not result.attempts:
                raise
            result.stopped = "it was interrupted"
            if isinstance(stop, KeyboardInterrupt):
                raise Interrupted(verdict.judge(result, self.options.confidence)) from None
        result.stopped = result.stopped and self._logbook.redact(result.stopped)
        return verdict.judge(result, self.options.confidence)

    def _run(self, case: Case, result: Result) -> None:
        """Fill in `result` step by step, so that whatever ends the case loses nothing."""
        spec = case.spec
        if spec is None and case.cell.skipped:
            raise _Skip(case.cell.problem, "wheel")
        if spec is None:
            raise BuildError(case.cell.problem)
        self._check_budget()
        with self.provider.environment(spec) as environment:
            self.probe(environment)
            result.build = environment.build
            self._check_needs(case, environment)
            with self._turn(case):
                self._make_attempts(case, environment, result)

    def _check_budget(self) -> None:
        self.provider.check_stopped()
        if self.is_out_of_time:
            raise TorchreproError("the budget ended")

    @contextlib.contextmanager
    def _turn(self, case: Case) -> Iterator[None]:
        """Wait for a turn among this run's cases, and then among all that share the cache."""
        alone = case.needs_the_machine
        what = (
            f"the cases of other runs to end, since {case.name} needs the machine to itself"
            if alone
            else "a case of another run, which needs the machine to itself"
        )
        waiting = announcing(self.provider.progress, what, self._check_budget)
        with (
            self._turns.take(alone=case.runs_alone),
            turn(self.provider.cache.locks, alone=alone, waiting=waiting),
        ):
            yield

    def attempts_for(self, case: Case, expected: bool | None) -> int:
        """Count the attempts that it takes to see the failure, or to rule it out."""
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
        if python and not allows(python, build.python):
            raise _Skip(f"needs Python {python}")
        if case.workaround and not (header and header.has_workaround_flag):
            raise _Skip("has no workaround inside the script")
        if header is None:
            return
        if build.torch is None:
            raise BuildError(f"{environment.python} has no torch; add --torch to install one")
        if case.gpus > (facts.gpus if facts else 0):
            raise _Skip("needs a GPU" if case.gpus == 1 else f"needs {case.gpus} GPUs", "gpu")
        for name in header.needs.names:
            if facts and not facts.api[name]:
                raise _Skip(verdict.LACKS_API + name, "api")
        path = environment.variables(for_repro=True)["PATH"]
        for program in header.needs.programs:
            if not shutil.which(program, path=path):
                raise _Skip(f"needs the program {program}")

    def _make_attempts(self, case: Case, environment: Environment, result: Result) -> None:
        header, build = case.target.header, environment.build
        if header:
            ranges = header.workaround_fails if case.workaround else header.affected
            result.expected = covered(ranges, build.torch, build.python)
        if header and header.prepare:
            self._prepare(case, environment)
        count = case.attempts or self.options.attempts or self.attempts_for(case, result.expected)
        exact = self.options.attempts is not None or not case.stop_early
        warm = bool(header and header.warm and not self.options.fresh)
        self._repeat(case, environment, result, result.attempts, count, exact=exact, warm=warm)
        is_surprise = verdict.judge(result, self.options.confidence).verdict == "unexpected"
        if is_surprise and any(attempt.warm for attempt in result.attempts):
            # A fork can invent a fault.
            enough = self.attempts_for(case, expected=True)
            count = max(3, min(len(result.attempts) * 3, enough))
            self._repeat(case, environment, result, result.fresh_retries, count)

    def _repeat(
        self,
        case: Case,
        environment: Environment,
        result: Result,
        attempts: list[Attempt],
        count: int,
        *,
        exact: bool = False,
        warm: bool = False,
    ) -> None:
        header = case.target.header
        timeout = self.options.timeout or (header.timeout if header else DEFAULT_TIMEOUT)
        launch = self._launch(
            _argv(case, environment),
            self._variables(case, environment),
            timeout,
            cwd=None if header else os.getcwd(),
            warm=warm,
            finalize=header.finalizes if header else True,
            is_python=case.target.command is None,
        )
        logged: set[object] = set()
        while len(attempts) < count and not result.stopped:
            self._check_budget()
            attempt = self._supervisors.attempt(launch, self._logbook.secrets)
            environment.check_imports(attempt)
            signatures = header.signatures if header else []
            accepted = not signatures or any(matches(one, attempt) for one in signatures)
            attempt.matched = attempt.failed and accepted
            attempt = self._logbook.file(attempt, case.name, environment.build, logged)
            verdict.admit(result, attempts, attempt)
            if count > 3:
                self.provider.progress.status(f"{case.name}: attempt {len(attempts)} of {count}")
            if attempt.failed and not exact:
                break

    def _prepare(self, case: Case, environment: Environment) -> None:
        argv = [*_argv(case, environment), "--prepare"]
        self.provider.progress.status(f"{case.name}: preparing")
        launch = self._launch(argv, self._variables(case, environment), _PREPARE_TIMEOUT)
        attempt = self._supervisors.attempt(launch, self._logbook.secrets)
        if attempt.failed and attempt.exit_status != verdict.CANNOT_RUN_HERE:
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
        is_python: bool = False,
    ) -> Launch:
        limit, trace = self.options.memory_limit, self.options.trace
        return Launch(argv, variables, timeout, limit, cwd, trace, warm, finalize, is_python)


def _argv(case: Case, environment: Environment) -> list[str]:
    target, header = case.target, case.target.header
    if target.command is not None:
        # Without a shell in between, the program is the main process and its exit is its own.
        if _SHELL_SYNTAX.search(_QUOTED.sub("", target.command)):
            return ["/bin/sh", "-c", " ".join([target.command, *map(shlex.quote, case.arguments)])]
        return [*shlex.split(target.command), *case.arguments]
    argv = [str(environment.python), str(target.path)]
    if header and case.backend and header.backends != [case.backend]:
        argv += ["--backend", case.backend]
    return [*argv, *(["--workaround"] if case.workaround else []), *case.arguments]
