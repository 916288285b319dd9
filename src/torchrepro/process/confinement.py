"""Keeps a process tree from harming anything outside it.

Landlock forbids writes outside a few folders. It is silent, and it knows nothing of hosts, of a
file's mode, or of who made a file in /dev/shm. So a seccomp filter also has the kernel put each
such call to the supervisor, which allows it or refuses and remembers it.
"""

import contextlib
import errno
import fcntl
import os
import select
import socket
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from torchrepro.core.results.refusals import Refusal
from torchrepro.process import calls, landlock, linux, seccomp, tree
from torchrepro.process.changes import Changes
from torchrepro.process.permissions import Permissions

_RECEIVE, _ANSWER = 0xC0502100, 0xC0182101  # the listener's ioctls
_NOTICE, _REPLY, _GO_ON = "QIIiIQ6Q", "QqiI", 1
_BIND, _CONNECT, _SENDTO, _SENDMSG, _SENDMMSG, _KILL, _SIGQUEUE = (
    (49, 42, 44, 46, 307, 62, 129) if linux.IS_X86 else (200, 203, 206, 211, 269, 129, 138)
)
_PIDFD_SIGNAL, _IO_URING = 424, 425
# The one message that passes unasked: it brings the listener to the supervisor.
_HANDING_OVER = socket.MSG_DONTROUTE | socket.MSG_EOR | socket.MSG_DONTWAIT
_MESSAGE_SIZE = 64  # of struct mmsghdr
_MOST_REFUSALS = 20

_CACHE_VARIABLES = (
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "CUDA_CACHE_PATH", "TRITON_HOME", "TRITON_CACHE_DIR"),
    *("TORCH_EXTENSIONS_DIR", "PYTORCH_KERNEL_CACHE_PATH", "MPLCONFIGDIR", "NUMBA_CACHE_DIR"),
    *("HF_HOME", "HF_DATASETS_CACHE", "HF_MODULES_CACHE", "CCACHE_DIR"),
)


class Confinement:
    """Made by the supervisor. The tree's first process calls `enter` before it runs anything."""

    def __init__(self, scratch: Path, writable: Sequence[str]) -> None:
        self._scratch = scratch.resolve()
        self._writable = writable
        self._permissions = Permissions([str(self._scratch), *writable])
        self._ours, self._theirs = socket.socketpair()
        self._listener: int | None = None
        self.refusals: list[Refusal] = []

    def begin(self, changes: Changes) -> None:
        """Open the account of a new attempt. Those of one warm process share a confinement."""
        self.refusals, self._permissions.changes = [], changes

    def variables(self, inherited: dict[str, str]) -> dict[str, str]:
        """Point caches into the scratch folder. Models that are on disk can still be read."""
        caches = inherited.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        hub = inherited.get("HF_HOME") or f"{caches}/huggingface"
        models = {"HF_HUB_CACHE": f"{hub}/hub", "TORCH_HOME": f"{caches}/torch"}
        kept = {name: folder for name, folder in models.items() if os.path.isdir(folder)}
        moved = {name: str(self._scratch / name.lower()) for name in _CACHE_VARIABLES}
        for folder in moved.values():
            os.mkdir(folder)
        # Without these, torch takes TMPDIR, which each attempt has to itself.
        unset = ("TORCHINDUCTOR_CACHE_DIR", "TMP", "TEMP", "TEMPDIR")
        rest = {name: value for name, value in inherited.items() if name not in unset}
        return kept | rest | moved | {"HF_HUB_OFFLINE": "1"}

    def enter(self) -> None:
        folders = [str(self._scratch), *map(_nearest_folder_above, self._writable)]
        if tree.SHARED_MEMORY.is_dir():
            folders.append(str(tree.SHARED_MEMORY))
        landlock.restrict(folders, written_in_place=("/dev", "/proc"))
        listener = seccomp.install(_filter(), listen=True)
        passed = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", listener))]
        self._theirs.sendmsg([b"."], passed, _HANDING_OVER)
        os.close(listener)

    @property
    def descriptor(self) -> int:
        """Readable when there is something for `answer` to do."""
        return self._ours.fileno() if self._listener is None else self._listener

    def answer(self) -> None:
        """Decide the calls that are waiting, but not so many that the clock goes unread."""
        for _ in range(200):
            waiting = select.poll()
            waiting.register(self.descriptor, select.POLLIN)
            if not any(events & select.POLLIN for _, events in waiting.poll(0)):
                return
            if self._listener is None:
                self._listener = socket.recv_fds(self._ours, 1, 1)[1][0]
                os.set_inheritable(self._listener, False)
                continue
            with contextlib.suppress(FileNotFoundError, InterruptedError):  # the caller is gone
                self._answer_one(self._listener)

    def _answer_one(self, listener: int) -> None:
        notice = bytearray(struct.calcsize(_NOTICE))
        fcntl.ioctl(listener, _RECEIVE, notice)
        key, tid, _, number, _, _, *arguments = struct.unpack(_NOTICE, notice)
        try:
            refusal = self._check(tid, number, arguments)
        except (OSError, ValueError, OverflowError, struct.error):
            refusal = Refusal(kind="write", what="a place that could not be read")
        reply = (-errno.EACCES, 0) if refusal else (0, _GO_ON)
        fcntl.ioctl(listener, _ANSWER, struct.pack(_REPLY, key, 0, *reply))
        # Python goes on without its compiled files, and nobody misses them.
        is_news = refusal and refusal not in self.refusals and "/__pycache__" not in refusal.what
        if refusal and is_news and len(self.refusals) < _MOST_REFUSALS:
            self.refusals.append(refusal)

    def _check(self, tid: int, number: int, arguments: list[int]) -> Refusal | None:
        permissions = self._permissions
        if number in calls.FILE_CALLS:
            change = calls.change_by(tid, number, arguments)
            return permissions.check_change(change) if change else None
        if number in (_KILL, _SIGQUEUE):
            return permissions.check_signal(calls.signed(arguments[0]))
        if number == _PIDFD_SIGNAL:
            pid = linux.process_behind(tid, calls.signed(arguments[0]))
            return permissions.check_signal(pid) if pid > 0 else None
        check = permissions.check_bind if number == _BIND else permissions.check_peer
        refusals = (check(tid, address) for address in _addresses(tid, number, arguments))
        return next(filter(None, refusals), None)

    def close(self) -> None:
        self._ours.close()
        self._theirs.close()
        if self._listener is not None:
            os.close(self._listener)


def why_unavailable() -> str | None:
    """Confine a process as a trial, and say what stands in the way, if anything does."""
    if not seccomp.is_known_machine():
        return "its system calls are not known to torchrepro"
    try:
        landlock.version()
    except OSError as error:
        return f"it has no Landlock, which came with Linux 5.13 ({error.strerror})"
    pid = os.fork()
    if pid == 0:
        try:
            seccomp.install(_filter(), listen=True)
            os._exit(0)
        finally:
            os._exit(1)
    if os.waitpid(pid, 0)[1]:
        return "it allows no seccomp listener here"
    return None


def _filter() -> bytes:
    ask = seccomp.TELL_LISTENER
    rules = [
        *(
            seccomp.Rule(number, ask, call.open_flags, any_bit_of=calls.WRITING)
            for number, call in calls.FILE_CALLS.items()
        ),
        *(seccomp.Rule(number, ask) for number in (_BIND, _CONNECT, _SENDMMSG)),
        seccomp.Rule(_SENDTO, ask, argument=5),  # the length of an address
        seccomp.Rule(_SENDMSG, ask, argument=2, other_than=_HANDING_OVER),
        # Signal 0 only asks whether a process is there.
        *(seccomp.Rule(number, ask, argument=1) for number in (_KILL, _SIGQUEUE, _PIDFD_SIGNAL)),
        seccomp.Rule(_IO_URING, seccomp.NOT_IMPLEMENTED),  # its calls would pass unseen
    ]
    return seccomp.program(rules, for_other_architectures=seccomp.NOT_IMPLEMENTED)


def _addresses(tid: int, number: int, arguments: list[int]) -> Iterator[bytes]:
    if number in (_SENDMSG, _SENDMMSG):
        count = min(arguments[2], 1024) if number == _SENDMMSG else 1
        headers = (arguments[1] + index * _MESSAGE_SIZE for index in range(count))
        places = [struct.unpack("QI", linux.read_memory(tid, at, 12)) for at in headers]
    else:
        places = [tuple(arguments[4:6] if number == _SENDTO else arguments[1:3])]
    for pointer, length in places:
        if pointer and length:
            yield linux.read_memory(tid, pointer, min(length & 0xFFFFFFFF, 128))


def _nearest_folder_above(path: str) -> str:
    """To remove or replace something takes a right to the folder that holds it."""
    return str(next(folder for folder in Path(path).parents if folder.is_dir()))
