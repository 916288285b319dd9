"""An attempt's output, kept to a fixed size."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

KEPT_AT_EACH_END = 256 * 1024
_PIPE_SIZE = 1024 * 1024
_TRICKLE = 4096  # bytes; pytest writes a dot for each test


class Log:
    """Drains a named pipe and never waits for its end, which a daemon could hold open."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        with suppress(OSError):
            fcntl.fcntl(self.descriptor, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
        self._head = self._tail = b""
        self.total = 0

    def drain(self) -> bool:
        """True if there was only a trickle, which is not worth waking up for each time."""
        chunk = b""
        with suppress(BlockingIOError):
            chunk = os.read(self.descriptor, _PIPE_SIZE)
            self.total += len(chunk)
            room = KEPT_AT_EACH_END - len(self._head)
            self._head += chunk[:room]
            self._tail = (self._tail + chunk[room:][-KEPT_AT_EACH_END:])[-KEPT_AT_EACH_END:]
        return 0 < len(chunk) < _TRICKLE

    def text(self) -> str:
        self.drain()
        omitted = self.total - len(self._head) - len(self._tail)
        gap = f"\n[torchrepro left out {omitted:,} bytes]\n".encode() if omitted else b""
        return (self._head + gap + self._tail).decode(errors="replace")


def captured_by(pid: int) -> str:
    """The end of what a process wrote into files in place of its streams, as under pytest."""
    parts = []
    for stream in (Path(f"/proc/{pid}/fd/{number}") for number in (1, 2)):
        with suppress(OSError):
            if stream.is_file():
                with open(stream, "rb") as file:
                    file.seek(max(0, stream.stat().st_size - KEPT_AT_EACH_END))
                    parts.append(file.read(KEPT_AT_EACH_END).decode(errors="replace"))
    return "".join(parts)
