"""Landlock, with which a process gives up for itself and its children the right to write."""

import os
import struct
from collections.abc import Iterable

from torchrepro.process import linux

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_WRITE_FILE, _REMOVE_AND_MAKE, _MOVE, _TRUNCATE = 1 << 1, 0b1_1111_1111_0000, 1 << 13, 1 << 14
_MAKE_DEVICES = 1 << 6 | 1 << 11
_OWN_SOCKETS_AND_SIGNALS = 0b11


def version() -> int:
    """Raises OSError where the kernel has no Landlock, or has it turned off."""
    return linux.syscall(_CREATE_RULESET, 0, 0, _ASK_VERSION)


def restrict(folders: Iterable[str], written_in_place: Iterable[str]) -> None:
    """Allow any change in `folders`, and only writes to the files in `written_in_place`."""
    known = version()
    writes = _WRITE_FILE | (_TRUNCATE if known >= 3 else 0)
    changes = writes | _REMOVE_AND_MAKE | (_MOVE if known >= 2 else 0)
    handled = struct.pack("QQQ", changes, 0, _OWN_SOCKETS_AND_SIGNALS if known >= 6 else 0)
    ruleset = linux.syscall(_CREATE_RULESET, handled, len(handled), 0)
    allowed = dict.fromkeys(written_in_place, writes)
    allowed |= dict.fromkeys(folders, changes & ~_MAKE_DEVICES)
    for path, rights in allowed.items():
        folder = os.open(path, os.O_PATH)
        linux.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, folder), 0)
        os.close(folder)
    linux.forbid_new_privileges()
    linux.syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
