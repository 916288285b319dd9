"""Starting an attempt's first process, fresh or from a warm parent, held until it is traced."""

import os
import select
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from torchrepro.process import changes, linux, signals, tree
from torchrepro.process.confinement import Confinement
from torchrepro.process.launch import Launch
from torchrepro.process.scratch import Scratch
from torchrepro.process.stacks import INSIDE

IMPORT_LIMIT = 120  # seconds for one import of torch, which the timeout does not count
GO, GO_AND_SHOW_CHANGES = b"g", b"c"  # what lets a first process run


def hooked_environment(launch: Launch, traced: bool) -> dict[str, str]:
    """The launch's variables, with those that load the hook into each Python."""
    path = [str(INSIDE / "site"), *filter(None, [launch.env.get("PYTHONPATH")])]
    ours = {"TORCHREPRO_SITE": path[0], "TORCHREPRO_MODE": "trace" if traced else "hook"}
    if launch.selection:
        path.append(str(INSIDE / "suite"))
    if launch.is_trial:
        path.append(str(INSIDE / "trial"))
        ours["TORCHREPRO_TRIAL"] = "1"
    if os.path.exists("/proc/sys/kernel/yama/ptrace_scope"):
        ours["TORCHREPRO_PTRACER"] = str(os.getpid())
    inherited = {name: value for name, value in launch.env.items() if name != "TORCHREPRO_ATTEMPT"}
    return {"PYTHONUNBUFFERED": "1"} | inherited | ours | {"PYTHONPATH": os.pathsep.join(path)}


def start_fresh(scratch: Scratch, env: dict[str, str], confinement: Confinement | None) -> int:
    folder, argv = scratch.folder, scratch.argv
    pid = os.fork()
    if pid:
        return pid
    try:
        os.setsid()
        linux.die_with_parent()
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them; programs do not
            signal.signal(number, signal.SIG_DFL)
        with open(folder / "go", "rb") as go:
            word = go.read(1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(os.open(folder / "output", os.O_WRONLY), 1)
        os.dup2(1, 2)
        os.chdir(scratch.cwd)
        if confinement:
            confinement.enter()
        elif word == GO_AND_SHOW_CHANGES:
            changes.show_to_tracer()
        os.execvpe(argv[0], argv, env | scratch.variables)
    except (OSError, ValueError) as error:
        (folder / "not-started").write_text(f"cannot start {argv[0]}: {error}")
    finally:
        os._exit(127)


class Zygote:
    """A process that has imported torch and forks on request. Its forks share its confinement."""

    def __init__(self, python: str, env: dict[str, str], writable: list[str] | None) -> None:
        self.key = (python, env, writable)
        self.scratch = Path(tempfile.mkdtemp(prefix="torchrepro-"))
        self.confinement = None if writable is None else Confinement(self.scratch, writable)
        if self.confinement:
            env = self.confinement.variables(env)
        requests, self._requests = os.pipe()
        self._replies, replies = os.pipe()
        self._process = subprocess.Popen(
            [python, str(INSIDE / "zygote.py"), str(requests), str(replies)],
            env=env | {"TMPDIR": str(self.scratch)},
            cwd=self.scratch,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=(requests, replies),
            preexec_fn=self._prepare_process,
        )
        os.close(requests)
        os.close(replies)
        self.pid = self._process.pid
        self._ready: bool | None = None

    def _prepare_process(self) -> None:
        linux.die_with_parent()
        if self.confinement:
            self.confinement.enter()

    def fork(self, scratch: Scratch) -> int | None:
        """None if torch does not import; a fresh attempt then shows why."""
        if self._ready is None:
            self._ready = self._reply() == 0
        if not self._ready or not tree.is_running(self.pid):
            return None
        os.write(self._requests, (ascii(scratch.request()) + "\n").encode())
        return self._reply()

    def _reply(self) -> int | None:
        deadline = time.monotonic() + IMPORT_LIMIT
        while time.monotonic() < deadline:
            signals.check_stopped()
            asking = [self.confinement.descriptor] if self.confinement else []
            if self._replies in select.select([self._replies, *asking], [], [], 0.1)[0]:
                reply = os.read(self._replies, 32)
                return int(reply) if reply else None
            if self.confinement:
                self.confinement.answer()
        return None

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._requests)
        os.close(self._replies)
        if self.confinement:
            self.confinement.close()
        tree.remove(self.scratch)
