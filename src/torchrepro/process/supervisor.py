"""The supervisor process: takes one launch a line on standard input, answers with what it saw.

It has a session of its own, so Ctrl-C does not reach it. When its input closes, for whatever
reason the harness ended, it ends the attempt and removes what that made.
"""

import json
import os
import select
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

from torchrepro.process import launch as launching
from torchrepro.process import linux, tree
from torchrepro.process.launch import Launch, Zygote
from torchrepro.process.stacks import RawStack
from torchrepro.process.watch import Watch


class _Cancelled(Exception):
    pass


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
            raise _Cancelled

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
        except (_Cancelled, BrokenPipeError):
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
        folder = Path(tempfile.mkdtemp(prefix="torchrepro-"))
        try:
            watch = Watch(
                launch,
                folder,
                wakeup=self._wakeup,
                known_stacks=self._known_stacks,
                check_cancelled=self._check_cancelled,
            )
            try:
                main, warm = self._start(launch, folder, traced)
                seen = watch.follow(main, self._spared(), trace=traced, warm=warm)
            finally:
                watch.clean_up(self._spared())
            refusal = folder / "not-started"
            return {"error": refusal.read_text()} if refusal.exists() else seen
        finally:
            tree.remove(folder)

    def _start(self, launch: Launch, folder: Path, traced: bool) -> tuple[int, bool]:
        env = launching.hooked_environment(launch, traced)
        own = {"TORCHREPRO_ATTEMPT": str(folder)}
        cwd = launch.cwd or str(folder / "work")
        if launch.cwd is None:
            os.mkdir(cwd)
            own |= {"TMPDIR": cwd, "PWD": cwd}
        if launch.selection:
            (folder / "selection").write_text(json.dumps(launch.selection))
        if launch.warm:
            if self._zygote is None or self._zygote.key != (launch.argv[0], env):
                self._drop_zygote()
                self._zygote = Zygote(launch.argv[0], env)
            request: dict[str, object] = {"folder": str(folder), "cwd": cwd, "env": own}
            request |= {"argv": launch.argv, "finalize": launch.finalize}
            if pid := self._zygote.fork(request, self._check_cancelled):
                return pid, True
            self._drop_zygote()
        return launching.start_fresh(launch.argv, env | own, cwd, folder), False


if __name__ == "__main__":
    _Server().serve()
