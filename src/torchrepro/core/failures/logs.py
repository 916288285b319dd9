"""Finds the failures in a job's log, as jobs really write them, in bounded memory.

Nothing is expected at the start of a line, where launchers put times, ranks and host names.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from torchrepro.core.failures.signatures import library_frames
from torchrepro.core.failures.symbols import short_name
from torchrepro.core.failures.traces import NOTABLE, normalised, trace_of_frames
from torchrepro.core.results.model import NativeFrame, Outcome, PythonFrame, Stack, Trace

_LONGEST_LINE = 4000
_MOST_FRAMES = 100
_MOST_KEPT = 100  # stacks and messages: so many of the first, and so many of the last
_MOST_OPEN = 2000  # ranks whose stack is being read
_SIGNALS = {
    "SIGSEGV": r"Segmentation fault|segfault at|exit ?code ?:? -11\b",
    "SIGABRT": r"(?:error|signal): Aborted|Aborted +\(core|^Aborted$|exit ?code ?:? -6\b",
    "SIGBUS": r"Bus error|exit ?code ?:? -7\b",
    "SIGFPE": r"Floating[- ]point exception|exit ?code ?:? -8\b",
    "SIGILL": r"Illegal instruction|exit ?code ?:? -4\b",
}
_SIGNAL = re.compile("|".join(f"(?P<{name}>{name}|{text})" for name, text in _SIGNALS.items()))
# A line with none of these, outside a stack, is not read.
_MARKS = (
    *("most recent call", "Fatal Python", "#0", "Thread ", "SIG", "ion fault", "segfault"),
    *("Aborted", "Bus error", "point exception", "Illegal ins", "exitcode", "exit code"),
    *("terminate called", "(): ", "FATAL", "ASSERT", "MKL ERROR", "Tracer::", "double free"),
    *("corrupted ", "runtime state", "orch==", "orch v", "orch-1", "orch-2"),
    *("orch: ", "orch 1", "orch 2"),
)
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_RANK = re.compile(r"\[(?:rank|default) ?\d+\]|\[\d+,\d+\]|\bpid=\d+|^ *\d+: |^[\w.-]+ +\| ")
_BEGINS = re.compile(
    r"(?P<traceback>Traceback \(most recent call last\))"
    r"|(?P<current>Current thread 0x|Stack \(most recent call first)"
    r"|(?P<other>Thread 0x\w+.* \(most recent call first)"
    r"|(?P<sampled>Thread \w+ \((?:idle|active)(?P<gil>\+gil)?\))"
    r"|(?P<thrown>frame #0: (?!0x))|(?P<native>#0 )"
)
_PYTHON = re.compile(r'File "(?P<file>[^"]+)", line \d+,? in (?P<function>\S+)')
_SAMPLED = re.compile(r"^\s*(?P<function>\S.*) \((?P<file>[^():]+)(?::\d+)?\)$")  # py-spy's
_NATIVE = re.compile(r"#\d+ +(?:0x\w+ in )?(?P<function>.+?)(?: from (?P<library>\S+)| at \S+)?$")
_THROWN = re.compile(r"frame #\d+: (?P<function>.+) \+ 0x\w+ \(0x\w+ in (?P<library>\S+)\)$")
_RAISED = re.compile(r"(?<![\w.])(?:\w+\.)*(\w*(?:Error|Exception|Interrupt)(?:: .*|$))")
_TORCH = re.compile(r"(?i)(?<![\w-])(?:py)?torch(?:(?: version)?:? v?|==|-)([12]\.\d+\.\d+)")
_PYTHON_VERSION = re.compile(r"/python(3\.\d+t?)/")


@dataclass
class _OpenStack:
    """One stack that is being read."""

    kind: str
    holds_gil: bool
    python: list[PythonFrame] = field(default_factory=list)
    native: list[NativeFrame] = field(default_factory=list)
    raised: str = ""
    strays: int = 0  # lines in a row that were no part of it


class LogReader:
    """`feed` it a log in chunks of any size, and then ask for its `traces`."""

    def __init__(self) -> None:
        self.signal: str | None = None
        self.torch: str | None = None
        self.python: str | None = None
        self._is_at_exit = False
        self._rest = ""
        self._open: dict[str, _OpenStack] = {}
        self._traces: dict[str, tuple[str, Trace]] = {}
        self._messages: dict[str, None] = {}

    def feed(self, chunk: str) -> None:
        text, _, rest = (self._rest + chunk).replace("\r", "\n").rpartition("\n")
        self._rest = rest[-_LONGEST_LINE:]
        text += "\n"
        place = 0
        for start in sorted({0, *(start for mark in _MARKS for start in _lines_with(mark, text))}):
            while start >= place or (self._open and place < len(text)):
                place = max(place, start)
                end = text.index("\n", place)
                line, place = text[place : min(end, place + _LONGEST_LINE)], end + 1
                if line:
                    self._read(_COLOUR.sub("", line).rstrip())

    def _read(self, line: str) -> None:
        rank = found[0].strip() if (found := _RANK.search(line[:120])) else ""
        if begins := _BEGINS.search(line):
            self._close(rank)
            kind = next(name for name, text in begins.groupdict().items() if text)
            if len(self._open) >= _MOST_OPEN:
                self._close(next(iter(self._open)))
            self._open[rank] = _OpenStack(kind, bool(begins["gil"]))
        is_frame = rank in self._open and self._add(self._open[rank], line)
        if not (is_frame or begins):
            self._note(line)
            self._age(rank)
        if self.python is None and (found := _PYTHON_VERSION.search(line)):
            self.python = found[1]

    def _age(self, rank: str) -> None:
        """Other output can break into a stack, so a few strange lines do not end it."""
        for key in [rank] if rank in self._open else list(self._open)[:1]:
            block = self._open[key]
            block.strays += 1
            if block.raised or block.strays > (20 if key == rank else 2000):
                self._close(key)

    def _note(self, line: str) -> None:
        if self.signal is None and (found := _SIGNAL.search(line)):
            self.signal = found.lastgroup
        if self.torch is None and (found := _TORCH.search(line)):
            self.torch = found[1]
        if found := NOTABLE.search(line):
            self._messages[normalised(found[0])] = None
            _bound(self._messages)
        self._is_at_exit |= "Python runtime state: finalizing" in line

    def _add(self, block: _OpenStack, line: str) -> bool:
        """Whether the line is a frame of this stack."""
        native = {"native": _NATIVE, "thrown": _THROWN}.get(block.kind)
        if native and (found := native.search(line)):
            is_unknown = found["function"].startswith(("??", "<"))
            function = "" if is_unknown else short_name(_callee(found["function"]))
            block.native.append(NativeFrame(function=function, library=_library(found, function)))
        elif found := (_SAMPLED if block.kind == "sampled" else _PYTHON).search(line):
            file, function = found["file"], found["function"]
            if ".so" in file:
                block.native.append(NativeFrame(function=short_name(function), library=file))
            else:
                block.python.append(PythonFrame(function=function.split()[-1], file=file, line=0))
        elif block.kind == "traceback" and block.python:
            if not block.python[-1].source and "    " in line:
                block.python[-1].source = line.rpartition("    ")[2]
            elif raised := _RAISED.search(line):
                block.raised = raised[1]
            return False
        else:
            return False
        innermost_last = block.kind == "traceback"
        del block.native[_MOST_FRAMES:]
        del block.python[slice(-_MOST_FRAMES) if innermost_last else slice(_MOST_FRAMES, None)]
        block.strays = 0
        return True

    def _close(self, rank: str) -> None:
        block = self._open.pop(rank, None)
        if block is None:
            return
        is_raised = block.kind == "traceback"
        trace = trace_of_frames(block.python[::-1] if is_raised else block.python)
        trace.native = library_frames(Stack(native=block.native))[:8]
        trace.holds_gil = block.holds_gil
        trace.messages = [normalised(block.raised)] if block.raised else []
        if trace != Trace():
            self._traces[block.kind + trace.model_dump_json()] = (block.kind, trace)
            _bound(self._traces)

    def traces(self) -> list[Trace]:
        """End the log, and give a trace for each stack, and one for what was said outside them."""
        self.feed("\n")
        for rank in list(self._open):
            self._close(rank)
        has_crashed = bool(self.signal) or any("terminate called" in m for m in self._messages)
        outcome: Outcome = "crash" if has_crashed else "hang"
        whole = Trace(
            outcome="crash" if has_crashed else None,
            signal=self.signal,
            phase="exit" if self._is_at_exit else None,
            messages=list(self._messages),
        )
        knows_thread = any(kind == "current" for kind, _ in self._traces.values())
        traces = [whole] if whole != Trace() else []
        for kind, trace in self._traces.values():
            if kind == "traceback":
                is_stuck = trace.messages[:1] == ["KeyboardInterrupt"]
                traces.append(
                    trace.model_copy(update={"outcome": "hang" if is_stuck else "exception"})
                )
            elif not (kind == "other" and knows_thread) and (kind != "thrown" or has_crashed):
                seen = trace.model_dump(include={"native", "python", "calls", "holds_gil"})
                elsewhere = kind == "other" and has_crashed
                traces.append(
                    whole.model_copy(update={**seen, "outcome": outcome, "elsewhere": elsewhere})
                )
        return traces


def _lines_with(mark: str, text: str) -> Iterator[int]:
    """Where each begins. Searching for plain text is many times faster than any pattern."""
    place = 0
    while (found := text.find(mark, place)) >= 0:
        yield text.rfind("\n", 0, found) + 1
        place = text.index("\n", found)


def _callee(text: str) -> str:
    """Drop the values that gdb prints after a function, which may hold any bracket."""
    return re.split(r" \((?:\)|\w+=)", text)[0]


def _library(frame: re.Match[str], function: str) -> str:
    """With debug information gdb names no library, so the interpreter is told by its names."""
    if frame["library"]:
        return frame["library"].rpartition("/")[2]
    return "python" if "::" not in function and not function.startswith(("THP", "mkl_")) else ""


def _bound(kept: dict[str, None] | dict[str, tuple[str, Trace]]) -> None:
    if len(kept) > 2 * _MOST_KEPT:
        del kept[list(kept)[_MOST_KEPT]]
