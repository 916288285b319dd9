"""A terminal on which foreign text stays text."""

import contextlib
import os
import re
import sys
import threading
import time
from collections.abc import Sequence
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from torchrepro.core.progress import Progress
from torchrepro.core.text import printable

Styled = str | tuple[str, str]  # text, or text and style

_WIDTH_OF_A_LOG = 160
_SECONDS_BETWEEN_STATUS_LINES = 15


def inert(text: str) -> str:
    """CI runners obey a line that starts with `::`, or that holds `##[` or `##vso[`."""
    return re.sub(r"##(?=(vso)?\[)", "# #", re.sub(r"(?m)^(\s*):(?=:)", r"\1: ", printable(text)))


def write(stream: TextIO, text: str) -> None:
    """A reader that has left, as `head` does, is no error. After a failure, all is dropped."""
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise


class Screen:
    def __init__(self, *, stderr: bool = False) -> None:
        self._stream = sys.stderr if stderr else sys.stdout
        self._console = Console(stderr=stderr, soft_wrap=True, highlight=False)
        self.width = self._console.width if self._console.is_terminal else _WIDTH_OF_A_LOG

    def line(self, text: str = "", style: str = "", indent: int = 0) -> None:
        lines = inert(text).split("\n")
        self._print(Text("\n".join(" " * indent + line for line in lines), style))

    def table(self, rows: Sequence[Sequence[Styled]], indent: int = 0) -> None:
        cells = [[_text(cell) for cell in row] for row in rows]
        widths = [max(cell_len(c.plain) for c in column) for column in zip(*cells, strict=True)]
        for row in cells:
            for cell, width in zip(row, widths, strict=True):
                cell.pad_right(width - cell_len(cell.plain))
            line = Text(" " * indent) + Text("  ").join(row)
            line.rstrip()
            self._print(line)

    def _print(self, text: Text) -> None:
        """What happens to the screen never changes the exit status."""
        with contextlib.suppress(OSError):
            with self._console.capture() as styled:
                self._console.print(text)
            write(self._stream, styled.get())


def _text(cell: Styled) -> Text:
    text, style = (cell, "") if isinstance(cell, str) else cell
    return Text(inert(text).replace("\n", " "), style)


class ScreenProgress(Progress):
    """On standard error. Where that is a log, a status line is written only now and then."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._live = sys.stderr.isatty()
        self._width = Console(stderr=True).width
        self._last_written = time.monotonic()

    def say(self, text: str) -> None:
        self._write(inert(text) + "\n")

    def status(self, text: str) -> None:
        line = inert(text).replace("\n", " ")
        if self._live:
            self._write(line[: self._width - 1])
        elif time.monotonic() - self._last_written > _SECONDS_BETWEEN_STATUS_LINES:
            self._write(f"  {line}\n")

    def clear(self) -> None:
        self._write("")

    def _write(self, text: str) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._last_written = time.monotonic()
            write(sys.stderr, f"\r\x1b[K{text}" if self._live else text)
