"""Keeps account of the files that an attempt makes and changes."""

import contextlib
import functools
import os
from typing import Literal

from torchrepro.process import calls, linux, seccomp
from torchrepro.process.calls import FileChange

# "made" is a file that was not there before and holds nothing that was, so nothing is lost with it.
How = Literal["made", "appended", "changed"]


class Changes:
    """How each file was first changed, which says whether something was lost with that."""

    def __init__(self) -> None:
        self.by_path: dict[str, How] = {}

    def note_traced_call(self, tid: int) -> None:
        """Take in the call at which the tracer holds this thread."""
        number, *arguments = linux.read_proc(tid, "syscall").split() or [""]
        if number.isdecimal() and int(number) in calls.FILE_CALLS:
            with contextlib.suppress(OSError):
                values = [int(argument, 16) for argument in arguments]
                if change := calls.change_by(tid, int(number), values):
                    self.note(change)

    def note(self, change: FileChange) -> None:
        """Take in a change before it happens."""
        path, source = change.path, change.source
        is_new = not os.path.lexists(path)
        if source is None:
            if change.action == "append":
                self.by_path.setdefault(path, "appended")
            elif change.action != "remove":
                self.by_path.setdefault(path, "made" if is_new else "changed")
            elif not is_new:
                self.by_path.setdefault(path, "changed")
        elif self.by_path.get(source) != "made":
            self.by_path[path] = "changed"
            if change.action == "move":
                self.by_path.setdefault(source, "changed")
        else:
            self.by_path.setdefault(path, "made" if is_new else "changed")
            for inner, how in list(self.by_path.items()) if os.path.isdir(source) else ():
                if inner != source and calls.is_within(inner, source):
                    self.by_path[path + inner.removeprefix(source)] = how


@functools.cache
def _filter() -> bytes:
    # Plain appends are let through, since the hook makes one for each event.
    opens = os.O_RDWR | os.O_CREAT | os.O_TRUNC
    rules = [
        seccomp.Rule(number, seccomp.TELL_TRACER, call.open_flags, any_bit_of=opens)
        for number, call in calls.FILE_CALLS.items()
        if call.action != "touch"
    ]
    return seccomp.program(rules, for_other_architectures=seccomp.ALLOW)


def show_to_tracer() -> None:
    """Have this process and its children stop for their tracer before they change a file."""
    if seccomp.is_known_machine():
        with contextlib.suppress(OSError):
            seccomp.install(_filter())
