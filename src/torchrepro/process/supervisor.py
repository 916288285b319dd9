"""The supervisor process: takes one launch a line on standard input, answers with what it saw.

It has a session of its own, so Ctrl-C does not reach it. When its input closes, for whatever
reason the harness ended, it ends the attempt and removes what that made.
"""

import contextlib
import json
import resource
import select
import sys
from collections.abc import Iterator

from torchrepro.process import linux, signals, tree
from torchrepro.process.attempt import make_attempt
from torchrepro.process.launch import Launch
from torchrepro.process.start import Zygote, hooked_environment
from torchrepro.process.tracer import can_trace


def _launches() -> Iterator[Launch]:
    while not signals.told_to_stop:
        if select.select([0], [], [], 0.2)[0]:
            line = sys.stdin.readline()
            if not line.endswith("\n"):
                return
            yield Launch(**json.loads(line))


class _Server:
    """Keeps the warm process from one attempt to the next."""

    def __init__(self) -> None:
        self._zygote: Zygote | None = None

    def serve(self) -> None:
        try:
            for launch in _launches():
                try:
                    answer = self._attempt(launch)
                except OSError as error:
                    answer = json.dumps({"error": f"cannot run an attempt: {error}"})
                print(answer, flush=True)
        finally:
            self._drop_zygote()
            tree.end_all(spared=())

    def _drop_zygote(self) -> None:
        if self._zygote:
            self._zygote.close()
            self._zygote = None

    def _attempt(self, launch: Launch) -> str:
        traced = launch.trace and can_trace()
        env = hooked_environment(launch, traced)
        if launch.warm:
            key = (launch.argv[0], env, launch.writable)
            if self._zygote is None or self._zygote.key != key:
                self._drop_zygote()
                self._zygote = Zygote(*key)
            if answer := make_attempt(launch, env, self._zygote, traced=traced, warm=True):
                return answer
            self._drop_zygote()
        return make_attempt(launch, env, self._zygote, traced=traced, warm=False)


def _forbid_core_files() -> None:
    """With torch loaded they take hundreds of megabytes, in a place that the machine chooses."""
    # Where cores are piped to a program, the kernel ignores every limit except 1.
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (1 if most else 0, most))


if __name__ == "__main__":
    linux.become_subreaper()
    _forbid_core_files()
    signals.listen()
    with contextlib.suppress(signals.Stopped, BrokenPipeError):
        _Server().serve()
