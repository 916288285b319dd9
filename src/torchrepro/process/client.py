"""The harness's side of supervision: a pool of supervisor processes, one attempt each at a time."""

import contextlib
import dataclasses
import json
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Callable, Sequence

from torchrepro.core.errors import TorchreproError
from torchrepro.core.failures.classify import Failure, Observation, classify
from torchrepro.core.failures.steps import Step
from torchrepro.core.failures.tally import Tally
from torchrepro.core.privacy.secrets import hide
from torchrepro.core.results.model import Attempt
from torchrepro.process.launch import Launch

# The forks of one warm process share a hash seed and a memory layout.
_PARENTS_OF_A_CASE = 3
OnTally = Callable[[Tally], None]


class Cancelled(Exception):
    """The pool was closed under a running attempt."""


class _Supervisor:
    def __init__(self) -> None:
        self.warm_python: str | None = None
        self.retiring = False
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "torchrepro.process.supervisor"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        assert self.process.stdin and self.process.stdout
        self.requests = self.process.stdin
        self._answers = open(self.process.stdout.fileno(), "rb", closefd=False)  # noqa: SIM115

    def ask(self, launch: Launch, on_tally: OnTally) -> bytes:
        """Empty if the supervisor is gone."""
        if launch.warm:
            self.warm_python = launch.argv[0]
        try:
            self.requests.write(json.dumps(dataclasses.asdict(launch)).encode() + b"\n")
            while (line := self._answers.readline()).startswith(b"["):
                on_tally(Tally(*json.loads(line)))
        except (OSError, ValueError):
            return b""
        return line

    def discard(self) -> None:
        """Close its input, and wait until it has cleaned up."""
        self.process.__exit__(None, None, None)


class Parents(Counter[_Supervisor]):
    """How many of a case's warm attempts each warm process has forked."""


class Supervisors:
    """The pool. Any thread may ask it for an attempt."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Supervisor] = []
        self._busy: set[_Supervisor] = set()
        self._closed = False

    def attempt(
        self, launch: Launch, secrets: Sequence[str] = (), parents: Parents | None = None
    ) -> Attempt:
        return classify(self.observe(launch, secrets, parents))

    def observe(
        self,
        launch: Launch,
        secrets: Sequence[str] = (),
        parents: Parents | None = None,
        on_tally: OnTally = lambda _: None,
    ) -> Observation:
        """While a suite runs, `on_tally` is called each second."""
        supervisor = self._take(launch, Parents() if parents is None else parents)
        answer = b""
        try:
            answer = supervisor.ask(launch, on_tally)
        finally:
            self._put_back(supervisor, usable=answer.endswith(b"\n"))
        if not answer.endswith(b"\n"):
            raise Cancelled if self._closed else TorchreproError("the supervisor was killed")
        if answer.startswith(b'{"error"'):
            raise TorchreproError(json.loads(answer)["error"])
        if b"\\ud" in answer:  # a lone surrogate, which scripts can raise, is not valid in results
            answer = json.dumps(json.loads(answer), ensure_ascii=False).encode(errors="replace")
        observation = Observation.model_validate_json(answer)
        # Before classifying, which cuts messages short for titles and signatures.
        steps = observation.suite.steps if observation.suite else []
        parts: list[Failure | Step] = [*observation.failures, *steps]
        for part in parts:
            if part.message or part.output:
                part.message, part.output = hide(part.message, secrets), hide(part.output, secrets)
        observation.output = hide(observation.output, secrets)
        return observation

    def _take(self, launch: Launch, parents: Parents) -> _Supervisor:
        """The idle supervisor that is ready for the launch, and that its case has used least."""

        def fitness(idle: _Supervisor) -> tuple[bool, int]:
            return (idle.warm_python == launch.argv[0]) == launch.warm, -parents[idle]

        with self._lock:
            if self._closed:
                raise Cancelled
            has_enough = len(parents) >= _PARENTS_OF_A_CASE
            choice = [idle for idle in self._idle if has_enough or idle not in parents]
            supervisor = max(reversed(choice), key=fitness) if choice else _Supervisor()
            self._idle = [idle for idle in self._idle if idle is not supervisor]
            self._busy.add(supervisor)
            if launch.warm:
                parents[supervisor] += 1
            return supervisor

    def _put_back(self, supervisor: _Supervisor, usable: bool) -> None:
        with self._lock:
            self._busy.discard(supervisor)
            if usable and not (self._closed or supervisor.retiring):
                self._idle.append(supervisor)
                return
        supervisor.discard()

    def cool_down(self, python: str) -> None:
        """End the warm processes of a build, whose open files would keep it on the disk."""
        with self._lock:
            for busy in self._busy:
                busy.retiring |= busy.warm_python == python
            ending = [idle for idle in self._idle if idle.warm_python == python]
            self._idle = [idle for idle in self._idle if idle not in ending]
        for supervisor in ending:
            supervisor.discard()

    def close(self) -> None:
        """Returns once every attempt has been ended and cleaned up."""
        with self._lock:
            self._closed = True
            idle, busy, self._idle = self._idle, list(self._busy), []
        for supervisor in (*idle, *busy):
            with contextlib.suppress(OSError):
                supervisor.requests.close()
        for supervisor in busy:
            supervisor.process.wait()
        for supervisor in idle:
            supervisor.discard()
