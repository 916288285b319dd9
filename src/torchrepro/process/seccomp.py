"""Seccomp filters, which make the kernel stop a process before the system calls that we name."""

import ctypes
import errno
import platform
import struct
from collections.abc import Iterable
from dataclasses import dataclass

from torchrepro.process import linux

ALLOW, TELL_TRACER, TELL_LISTENER = 0x7FFF0000, 0x7FF00000, 0x7FC00000
NOT_IMPLEMENTED = 0x00050000 | errno.ENOSYS

_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_SYS_SECCOMP = 317 if linux.IS_X86 else 277
_SET_FILTER, _KEEP_SPECULATION, _NEW_LISTENER = 1, 4, 8
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # offsets in struct seccomp_data


@dataclass(frozen=True)
class Rule:
    """What happens at one system call, if one of its arguments is as described."""

    number: int
    action: int
    argument: int | None = None  # None: whatever its arguments are
    any_bit_of: int | None = None
    other_than: int = 0


def is_known_machine() -> bool:
    return platform.machine() in _ARCHITECTURES


def program(rules: Iterable[Rule], *, for_other_architectures: int) -> bytes:
    """Compile the rules. A call that none of them names is allowed."""
    steps = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 1, 0, _ARCHITECTURES[platform.machine()]),
        (_RETURN, 0, 0, for_other_architectures),
        (_LOAD, 0, 0, _NUMBER),
    ]
    for rule in rules:
        body = [(_RETURN, 0, 0, rule.action)]
        if rule.argument is not None:
            test = (
                (_IF_EQUAL, 1, 0, rule.other_than)
                if rule.any_bit_of is None
                else (_IF_ANY_BIT, 0, 1, rule.any_bit_of)
            )
            load = (_LOAD, 0, 0, _ARGUMENTS + 8 * rule.argument)
            body = [load, test, *body, (_RETURN, 0, 0, ALLOW)]
        steps += [(_IF_EQUAL, 0, len(body), rule.number), *body]
    steps.append((_RETURN, 0, 0, ALLOW))
    return b"".join(struct.pack("HBBI", *step) for step in steps)


def install(compiled: bytes, *, listen: bool = False) -> int:
    """Filter this process and all that it starts. With `listen`, return the listener."""
    code = ctypes.create_string_buffer(compiled)
    header = struct.pack("HP", len(compiled) // 8, ctypes.addressof(code))
    linux.forbid_new_privileges()
    flags = _KEEP_SPECULATION | (_NEW_LISTENER if listen else 0)
    return linux.syscall(_SYS_SECCOMP, _SET_FILTER, flags, header)
