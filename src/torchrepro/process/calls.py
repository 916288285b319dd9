"""The system calls that change files, and which paths a stopped thread is about to change."""

import ctypes
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from torchrepro.process import linux

_CURRENT_FOLDER = -100  # AT_FDCWD
_NO_FOLLOW = 0x100  # AT_SYMLINK_NOFOLLOW
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

# These mean another file to each process that looks them up.
_OWN_PATHS = {
    "/proc/(self|thread-self)": "",
    "/dev/fd": "/fd",
    "/dev/stdin": "/fd/0",
    "/dev/stdout": "/fd/1",
    "/dev/stderr": "/fd/2",
}

Action = Literal["write", "append", "make", "remove", "move", "link", "touch"]


@dataclass(frozen=True)
class FileChange:
    """What a call would do to a file. `touch` is a change of its mode, owner or times."""

    action: Action
    path: str
    source: str | None = None  # of a move or a link


@dataclass(frozen=True)
class FileCall:
    """Where a system call has its arguments."""

    x86: int
    arm: int | None
    action: Action
    paths: tuple[tuple[int | None, int | None], ...]  # a descriptor, and a name from there
    open_flags: int | None = None
    link_flags: int | None = None
    follows_links: bool = False

    @property
    def number(self) -> int | None:
        return self.x86 if linux.IS_X86 else self.arm


_NAME, _AT, _DESCRIPTOR = ((None, 0),), ((0, 1),), ((0, None),)
_OPENAT2 = 437  # its flags are behind a pointer
_CALLS = {
    "open": FileCall(2, None, "write", _NAME, open_flags=1, follows_links=True),
    "openat": FileCall(257, 56, "write", _AT, open_flags=2, follows_links=True),
    "openat2": FileCall(_OPENAT2, _OPENAT2, "write", _AT, follows_links=True),
    "creat": FileCall(85, None, "write", _NAME, follows_links=True),
    "truncate": FileCall(76, 45, "write", _NAME, follows_links=True),
    "mkdir": FileCall(83, None, "make", _NAME),
    "mkdirat": FileCall(258, 34, "make", _AT),
    "mknod": FileCall(133, None, "make", _NAME),
    "mknodat": FileCall(259, 33, "make", _AT),
    "symlink": FileCall(88, None, "make", ((None, 1),)),
    "symlinkat": FileCall(266, 36, "make", ((1, 2),)),
    "rmdir": FileCall(84, None, "remove", _NAME),
    "unlink": FileCall(87, None, "remove", _NAME),
    "unlinkat": FileCall(263, 35, "remove", _AT),
    "rename": FileCall(82, None, "move", ((None, 0), (None, 1))),
    "renameat": FileCall(264, 38, "move", ((0, 1), (2, 3))),
    "renameat2": FileCall(316, 276, "move", ((0, 1), (2, 3))),
    "link": FileCall(86, None, "link", ((None, 0), (None, 1))),
    "linkat": FileCall(265, 37, "link", ((0, 1), (2, 3))),
    "chmod": FileCall(90, None, "touch", _NAME, follows_links=True),
    "fchmod": FileCall(91, 52, "touch", _DESCRIPTOR),
    "fchmodat": FileCall(268, 53, "touch", _AT, follows_links=True),
    "fchmodat2": FileCall(452, 452, "touch", _AT, link_flags=3, follows_links=True),
    "chown": FileCall(92, None, "touch", _NAME, follows_links=True),
    "fchown": FileCall(93, 55, "touch", _DESCRIPTOR),
    "lchown": FileCall(94, None, "touch", _NAME),
    "fchownat": FileCall(260, 54, "touch", _AT, link_flags=4, follows_links=True),
    "utime": FileCall(132, None, "touch", _NAME, follows_links=True),
    "utimes": FileCall(235, None, "touch", _NAME, follows_links=True),
    "futimesat": FileCall(261, None, "touch", _AT, follows_links=True),
    "utimensat": FileCall(280, 88, "touch", _AT, link_flags=3, follows_links=True),
    "setxattr": FileCall(188, 5, "touch", _NAME, follows_links=True),
    "lsetxattr": FileCall(189, 6, "touch", _NAME),
    "fsetxattr": FileCall(190, 7, "touch", _DESCRIPTOR),
    "setxattrat": FileCall(463, 463, "touch", _AT, link_flags=2, follows_links=True),
    "removexattr": FileCall(197, 14, "touch", _NAME, follows_links=True),
    "lremovexattr": FileCall(198, 15, "touch", _NAME),
    "fremovexattr": FileCall(199, 16, "touch", _DESCRIPTOR),
    "removexattrat": FileCall(466, 466, "touch", _AT, link_flags=2, follows_links=True),
}
FILE_CALLS = {call.number: call for call in _CALLS.values() if call.number is not None}


def change_by(tid: int, number: int, arguments: Sequence[int]) -> FileChange | None:
    """Read a thread's call. None if it changes nothing; OSError if it cannot be read."""
    call = FILE_CALLS[number]
    flags = os.O_WRONLY if call.open_flags is None else arguments[call.open_flags]
    if number == _OPENAT2:
        flags = int.from_bytes(linux.read_memory(tid, arguments[2], 8), "little")
    if not flags & WRITING:
        return None
    follows = call.follows_links
    if call.link_flags is not None and arguments[call.link_flags] & _NO_FOLLOW:
        follows = False
    *source, path = (
        resolve(
            tid,
            "" if name is None else text_at(tid, arguments[name]),
            _CURRENT_FOLDER if folder is None else signed(arguments[folder]),
            follows_links=follows,
        )
        for folder, name in call.paths
    )
    is_new = call.action in ("make", "link") or flags & os.O_EXCL
    must_exist = call.open_flags is not None and not flags & os.O_CREAT
    exists = os.path.lexists(path)
    if (is_new and exists and not must_exist) or (must_exist and not exists):
        return None  # it will fail by itself, as os.makedirs(exist_ok=True) expects
    return FileChange("append" if flags & os.O_APPEND else call.action, path, *source)


def resolve(tid: int, name: str, folder: int = _CURRENT_FOLDER, *, follows_links: bool) -> str:
    """The real path that a name has for this thread."""
    for pattern, below in _OWN_PATHS.items():
        name = re.sub(f"^{pattern}(?=/|$)", f"/proc/{tid}{below}", name)
    start = f"/proc/{tid}/cwd" if folder == _CURRENT_FOLDER else f"/proc/{tid}/fd/{folder}"
    path = os.path.join(start, name)
    parent, last = os.path.split(path.rstrip("/") or "/")
    if follows_links or not name or last in (".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(parent), last)


def text_at(tid: int, address: int) -> str:
    """A C string in the thread's memory. A null pointer is an empty one."""
    raw = linux.read_memory(tid, address, 4096) if address else b""
    return os.fsdecode(raw.partition(b"\0")[0])


def signed(argument: int) -> int:
    """An argument whose type in C is int."""
    return ctypes.c_int(argument).value


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
