"""Whether each Python that a user's script or command starts ran, watched, to its end."""

import os
import re
import shlex
import signal
import time

from torchrepro.process import linux, tree
from torchrepro.process.events import Events
from torchrepro.process.launch import Launch

# A one-line program, which is mostly a question about the interpreter.
_QUESTION = re.compile(r"-[A-Za-z]*c|-V|--version")
_OF_THE_SYSTEM = ("/usr/bin", "/bin")
_UNHOOKED = (
    "`{}` ran unwatched, so an exception in it would be missed;"
    " pass on the environment to it, keep $PYTHONPATH in any new one, and drop -S or -I"
)


class StartedPythons:
    """Tells from the tracer's and the hooks' reports whether a pass can be believed."""

    def __init__(self, launch: Launch, events: Events) -> None:
        self._launch = launch
        self._events = events
        self._is_users_job = launch.is_users and not launch.selection  # pytest judges its own
        self._started: dict[int, tuple[float, list[str]]] = {}  # when, and with which words
        self._ends: dict[int, int] = {}

    def note_program(self, pid: int) -> None:
        """Take in a process that the tracer holds at the start of a new program."""
        words = linux.read_proc(pid, "cmdline").rstrip("\0").split("\0")
        folder, name = os.path.split(words[0])
        builds_folder = self._launch.env.get("PATH", "").partition(os.pathsep)[0]
        is_systems = folder in _OF_THE_SYSTEM and folder != builds_folder
        self._started.pop(pid, None)
        if re.fullmatch(r"python[\d.t]*", name) and not (is_systems or _is_question(words)):
            self._started[pid] = time.time(), words

    def note_end(self, pid: int, status: int) -> None:
        if pid in self._started or pid in self._events.processes:
            self._ends[pid] = status

    def gap_in_watching(self) -> str | None:
        """Why a failure could have been missed, if it could."""
        if self._events.some_were_lost:
            return (
                "a process could not report to the supervisor, so a failure may have been missed;"
                " is the temporary folder full or emptied, or is a file limit reached?"
            )
        if self._launch.is_python and not self._events.processes:
            return "this Python ignored PYTHONPATH, so exceptions in threads would be missed"
        for pid, (began, words) in self._started.items():
            hooked = self._events.processes.get(pid)
            has_ended = pid in self._ends and os.WIFEXITED(self._ends[pid])
            if self._is_users_job and has_ended and not (hooked and hooked.started >= began):
                return _UNHOOKED.format(shlex.join(words)[:200])
        return None

    def is_job_running(self) -> bool:
        """Whether a process of the user's own job that has loaded torch is still there."""
        with_torch = (pid for pid, process in self._events.processes.items() if process.has_torch)
        return self._is_users_job and any(map(tree.is_running, with_torch))

    def lost_status(self) -> int:
        """The status of a failed Python that the shell went past, as in `python job.py | tee`."""
        if not self._is_users_job:
            return 0
        self._events.read()
        hooked, parents = self._events.processes, self._events.parents
        raised = {one.pid: one.message for one in self._events.exceptions if one.excusable}
        jobs = [pid for pid in hooked if hooked.keys().isdisjoint(tree.ancestors(pid, parents))]
        scripts = [pid for pid in jobs if not _is_question(hooked[pid].command.split("\0"))]
        for pid in scripts or jobs:
            status = self._ends.get(pid)
            if raised.get(pid, "").startswith(("BrokenPipeError", "KeyboardInterrupt")):
                continue
            if pid in raised:
                return 1
            if status and os.WIFEXITED(status):
                return os.WEXITSTATUS(status)
            if status and os.WTERMSIG(status) == signal.SIGKILL:
                return 128 + signal.SIGKILL
        return 0


def _is_question(words: list[str]) -> bool:
    for word in words[1:]:
        if _QUESTION.fullmatch(word):
            return True
        if not word.startswith("-"):
            break
    return False
