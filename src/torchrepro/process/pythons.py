"""Whether each Python that a user's script or command starts ran, watched, to its end."""

import os
import re
import signal
import time
from collections.abc import Mapping
from dataclasses import dataclass

from torchrepro.process import linux, tree
from torchrepro.process.events import Events

# A one-line program, which is mostly a question about the interpreter.
_QUESTION = re.compile(r"-[A-Za-z]*c|-V|--version")
_OF_THE_SYSTEM = ("/usr/bin", "/bin")


@dataclass(frozen=True)
class _Started:
    time: float
    words: list[str]


class Pythons:
    def __init__(self, events: Events, parents: Mapping[int, int], own_folder: str) -> None:
        """`own_folder` is the one that holds the build's interpreter."""
        self._events = events
        self._parents = parents
        self._own_folder = own_folder
        self._started: dict[int, _Started] = {}
        self._ends: dict[int, int] = {}

    def note_program(self, pid: int) -> None:
        """Take in a process that the tracer holds at the start of a new program."""
        words = linux.read_proc(pid, "cmdline").rstrip("\0").split("\0")
        folder, name = os.path.split(words[0])
        is_systems = folder in _OF_THE_SYSTEM and folder != self._own_folder
        self._started.pop(pid, None)
        if re.fullmatch(r"python[\d.t]*", name) and not (is_systems or _is_question(words)):
            self._started[pid] = _Started(time.time(), words)

    def note_end(self, pid: int, status: int) -> None:
        if pid in self._started or pid in self._events.processes:
            self._ends[pid] = status

    def unhooked(self) -> list[str] | None:
        """The command line of one that ran to its end without the hook."""
        for pid, started in self._started.items():
            hooked = self._events.processes.get(pid)
            has_ended = pid in self._ends and os.WIFEXITED(self._ends[pid])
            if has_ended and not (hooked and hooked.started >= started.time):
                return started.words
        return None

    def is_torch_running(self) -> bool:
        processes = self._events.processes.items()
        return any(process.has_torch and tree.is_running(pid) for pid, process in processes)

    def lost_status(self) -> int:
        """The status of a failed Python that the shell went past, as in `python job.py | tee`."""
        raised = {one.pid: one.message for one in self._events.exceptions if one.excusable}
        jobs = {
            pid: process
            for pid, process in self._events.processes.items()
            if not self._is_started_by_python(pid)
        }
        scripts = [pid for pid, job in jobs.items() if not _is_question(job.command.split("\0"))]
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

    def _is_started_by_python(self, pid: int) -> bool:
        seen = {pid}
        while (pid := self._parents.get(pid, 0)) and pid not in seen:
            if pid in self._events.processes:
                return True
            seen.add(pid)
        return False


def _is_question(words: list[str]) -> bool:
    for word in words[1:]:
        if _QUESTION.fullmatch(word):
            return True
        if not word.startswith("-"):
            break
    return False
