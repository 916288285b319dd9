"""Sees every fatal signal in a process tree through ptrace, and tells faults from crashes."""

import functools
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass

from torchrepro.process import linux

FATAL = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT}
_STOPPING = {signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
# A signal frame is larger than this, so a stack pointer this near the fault has left the handler.
_SIGNAL_FRAME = 1024
_NEARBY_STACK = 256 * 1024
_LONGEST_HOLD = 1  # seconds; a handler may be waiting for the thread that is held


@dataclass(frozen=True)
class Fault:
    """A fatal signal, as it first reached a thread."""

    pid: int
    tid: int
    signal: int
    time: float
    position: linux.Position
    command: str
    rank: str | None


class Tracer:
    """Follows a thread's system calls only while it is inside a fatal signal's handler.

    The handler then either resumes the program, which is no crash, or ends the process.
    `on_crash` gets the fault and, while the process can still be read, a function that stops it
    and hands it over to a stack reader; it says whether that was done. `on_program` and
    `on_filtered_call` get a thread that is held at the start of a new program, or before a call
    that its seccomp filter names. Each new process is added to `parents`.
    """

    def __init__(
        self,
        on_crash: Callable[[Fault, Callable[[], bool] | None], bool],
        on_program: Callable[[int], None],
        on_filtered_call: Callable[[int], None],
        parents: dict[int, int],
    ) -> None:
        self._parents = parents
        self._on_program = on_program
        self._on_filtered_call = on_filtered_call
        self._on_crash = on_crash
        self._handling: dict[int, Fault] = {}
        self._held: dict[int, tuple[int, int, float]] = {}  # by thread: process, signal, since
        self._crashed: set[int] = set()

    def on_stop(self, tid: int, status: int) -> None:
        number, event = os.WSTOPSIG(status), status >> 16
        if event == linux.EVENT_STOP and number in _STOPPING:
            linux.ptrace(linux.LISTEN, tid)
        elif event:
            if event in (linux.EVENT_FORK, linux.EVENT_VFORK):
                self._parents[linux.new_child(tid)] = int(linux.status_of(tid).get("Tgid", tid))
            elif event == linux.EVENT_EXEC:
                self._handling.pop(tid, None)
                self._on_program(tid)
            elif event == linux.EVENT_SECCOMP:
                self._on_filtered_call(tid)
            self._resume(tid)
        elif number == linux.SYSCALL_STOP:
            self._on_handler_syscall(tid)
        elif number in FATAL:
            self._on_fatal_signal(tid, number)
        else:
            self._resume(tid, number)

    def on_end(self, tid: int, status: int) -> None:
        fault = self._handling.pop(tid, None)
        if fault and status:
            self._report(fault, None)

    def let_go(self) -> None:
        """Deliver the signals that waited for another thread's handler to end."""
        for tid, (pid, number, since) in list(self._held.items()):
            is_overdue = time.monotonic() > since + _LONGEST_HOLD
            if pid in self._crashed or is_overdue or not self._is_handling(pid):
                del self._held[tid]
                self._on_fatal_signal(tid, number, may_wait=False)

    def _is_handling(self, pid: int) -> bool:
        return any(fault.pid == pid for fault in self._handling.values())

    def report_stuck_handlers(self) -> None:
        """A handler that never returns is a crash that looks like a hang."""
        for fault in list(self._handling.values()):
            self._report(fault, functools.partial(release, fault.pid))

    def _resume(self, tid: int, number: int = 0) -> None:
        linux.ptrace(linux.SYSCALL if tid in self._handling else linux.CONT, tid, number)

    def _on_fatal_signal(self, tid: int, number: int, *, may_wait: bool = True) -> None:
        status = linux.status_of(tid)
        if "Tgid" not in status:
            return
        pid, bit = int(status["Tgid"]), 1 << (number - 1)
        sender = linux.signal_sender(tid)
        on_purpose = sender != pid and sender in self._parents
        if on_purpose or int(status["SigIgn"], 16) & bit:
            self._resume(tid, number)
            return
        if may_wait and tid not in self._handling and self._is_handling(pid):
            # Its signal could come just as the handler steps aside, and kill the process unread.
            self._held[tid] = (pid, number, time.monotonic())
            return
        # Keep the first signal: a second one from inside its handler is the re-raise.
        fault = self._handling.get(tid) or _fault(pid, tid, number)
        if int(status["SigCgt"], 16) & bit:
            self._handling[tid] = fault
            self._resume(tid, number)
        elif self._report(fault, lambda: release(pid)):
            linux.signal_thread(pid, tid, number)
            linux.signal_process(pid, signal.SIGCONT)
        else:
            self._resume(tid, number)

    def _on_handler_syscall(self, tid: int) -> None:
        fault, now = self._handling.get(tid), linux.position_of(tid)
        if fault:
            risen = now.stack_pointer - fault.position.stack_pointer
            if now.syscall == linux.SYS_SIGRETURN or -_SIGNAL_FRAME < risen < _NEARBY_STACK:
                del self._handling[tid]
            elif now.syscall == linux.SYS_EXIT_GROUP and self._report(
                fault, lambda: linux.cancel_syscall(tid) and release(fault.pid)
            ):
                linux.signal_process(fault.pid, signal.SIGKILL)
                return
        self._resume(tid)

    def _report(self, fault: Fault, hand_over: Callable[[], bool] | None) -> bool:
        """Whether the process was handed over, and is now stopped and untraced."""
        self._handling.pop(fault.tid, None)
        if fault.pid in self._crashed:
            return False
        self._crashed.add(fault.pid)
        return self._on_crash(fault, hand_over)


@functools.cache
def can_trace() -> bool:
    """Whether this machine lets us trace a child."""
    pid = os.fork()
    if pid == 0:
        linux.die_with_parent()
        time.sleep(60)
        os._exit(0)
    allowed = linux.seize(pid)
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    return allowed


def _fault(pid: int, tid: int, number: int) -> Fault:
    variables = linux.read_proc(tid, "environ").split("\0")
    rank = next((entry[5:] for entry in variables if entry.startswith("RANK=")), None)
    command = linux.read_proc(tid, "cmdline")
    return Fault(pid, tid, number, time.time(), linux.position_of(tid), command, rank)


def release(pid: int) -> bool:
    """Leave a process stopped and untraced: a stack reader cannot attach beside us."""
    released: set[int] = set()
    deadline = time.monotonic() + 2
    while (waiting := set(linux.threads_of(pid)) - released) and time.monotonic() < deadline:
        for tid in waiting:
            linux.signal_thread(pid, tid, signal.SIGSTOP)
            is_ours = linux.ptrace(linux.INTERRUPT, tid)
            if not is_ours or linux.ptrace(linux.DETACH, tid, signal.SIGSTOP):
                released.add(tid)
        time.sleep(0.001)
    return True
