"""The supervisor process: takes one launch a line on standard input, answers with what it saw.

It has a session of its own, so Ctrl-C does not reach it. When its input closes, for whatever
reason the harness ended, it ends the attempt and removes what that made.
"""

import contextlib
import json
import os
import select
import signal
import sys
from typing import Any

from torchrepro.process import launch as launching
from torchrepro.process import linux, tree
from torchrepro.process.confinement import Confinement
from torchrepro.process.launch import Launch, Zygote
from torchrepro.process.scratch import Scratch
from torchrepro.process.stacks import RawStack
from torchrepro.process.watch import Stopped, Watch


class _Server:
    def __init__(self) -> None:
        linux.become_subreaper()
        launching.forbid_core_files()
        self._can_trace: bool | None = None
        self._zygote: Zygote | None = None
        self._known_stacks: dict[str, list[RawStack]] = {}
        self._told_to_stop = False
        self._wakeup, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._stop)

    def _stop(self, *_: object) -> None:
        self._told_to_stop = True

    def _check_cancelled(self) -> None:
        # The harness sends nothing during an attempt, so readable means closed.
        if self._told_to_stop or select.select([0], [], [], 0)[0]:
            raise Stopped

    def serve(self) -> None:
        try:
            while not self._told_to_stop:
                if not select.select([0], [], [], 0.2)[0]:
                    continue
                line = sys.stdin.readline()
                if not line.endswith("\n"):
                    return
                try:
                    answer = self._attempt(Launch(**json.loads(line)))
                except OSError as error:
                    answer = {"error": f"cannot run an attempt: {error}"}
                print(json.dumps(answer), flush=True)
        except (Stopped, BrokenPipeError):
            return
        finally:
            self._drop_zygote()
            tree.end_all(spared=())

    def _drop_zygote(self) -> None:
        if self._zygote:
            self._zygote.close()
            self._zygote = None

    def _spared(self) -> list[int]:
        return [self._zygote.pid] if self._zygote else []

    def _attempt(self, launch: Launch) -> dict[str, Any]:
        if launch.trace and self._can_trace is None:
            self._can_trace = launching.can_trace()
        traced = launch.trace and bool(self._can_trace)
        env = launching.hooked_environment(launch, traced)
        if launch.warm:
            key = (launch.argv[0], env, launch.writable)
            if self._zygote is None or self._zygote.key != key:
                self._drop_zygote()
                self._zygote = Zygote(*key)
            if seen := self._watched(launch, env, traced, self._zygote):
                return seen
            self._drop_zygote()
        seen = self._watched(launch, env, traced, None)
        assert seen
        return seen

    def _watched(
        self, launch: Launch, env: dict[str, str], traced: bool, zygote: Zygote | None
    ) -> dict[str, Any] | None:
        """Make one attempt in a scratch folder of its own. None if the zygote could not fork."""
        with contextlib.ExitStack() as cleanup:
            confinement = zygote.confinement if zygote else None
            scratch = Scratch(launch, zygote.scratch if zygote and confinement else None)
            cleanup.callback(tree.remove, scratch.folder)
            scratch.fill()
            if launch.writable is not None and not zygote:
                confinement = Confinement(scratch.folder, launch.writable)
                cleanup.callback(confinement.close)
                env = confinement.variables(env)
            watch = Watch(
                launch,
                scratch,
                confinement,
                wakeup=self._wakeup,
                known_stacks=self._known_stacks,
                check_cancelled=self._check_cancelled,
            )
            cleanup.callback(watch.clean_up, self._spared())
            if zygote:
                main = zygote.fork(scratch.request(), self._check_cancelled)
            else:
                env = env | scratch.variables
                main = launching.start_fresh(
                    scratch.argv, env, scratch.cwd, scratch.folder, confinement
                )
            if not main:
                return None
            seen = watch.follow(main, self._spared(), trace=traced, warm=zygote is not None)
            return scratch.finish(seen)


if __name__ == "__main__":
    _Server().serve()
