"""Boils a failure down to what another program's failure could share with it."""

import itertools
import re
from collections.abc import Iterable

from torchrepro.core.failures.signatures import blamed_stack, first_line, library_frames, place_of
from torchrepro.core.results.frames import installed_name, is_users
from torchrepro.core.results.model import Attempt, PythonFrame, Trace

_MOST_FRAMES = 8
_MOST_MESSAGES = 6
# What native code prints as it fails.
NOTABLE = re.compile(
    r"terminate called.*|what\(\): .*|Fatal Python error: \w+: .*|FATAL: exception not rethrown"
    r"|(?<!\S)(?:\S+ )?INTERNAL ASSERT FAILED.*|MKL ERROR: .*|`PythonTracer::stop.*"
    r"|(?:free|malloc|realloc|munmap_chunk)\(\): .*|double free or .*|corrupted (?:size|double).*"
)


def normalised(message: str) -> str:
    """One line, with no folder, address or number."""
    line = re.sub(r"(?<![\w.~-])[\w.~-]*(?:/[\w.+-]+)*/(?=[\w.+-])", "", first_line(message)[:400])
    return " ".join(
        re.sub(r"\b(?!c10\b)(?:0x[0-9a-f]+|[0-9a-f]*\d[0-9a-f.]*)\b", "N", line).split()
    )[:200]


def notable_in(lines: Iterable[str]) -> list[str]:
    found = filter(None, (NOTABLE.search(line[:1000]) for line in lines))
    return list(dict.fromkeys(normalised(one[0]) for one in found))


def trace_of(attempt: Attempt) -> Trace:
    messages = notable_in(attempt.output.splitlines())
    if attempt.outcome == "exception":
        messages = [normalised(attempt.message)]
    blamed = blamed_stack(attempt)
    beside = next((stack.python for stack in attempt.stacks if stack.python), [])
    trace = trace_of_frames(blamed.python or beside)
    trace.outcome, trace.signal, trace.phase = attempt.outcome, attempt.signal, attempt.phase
    trace.native = (library_frames(blamed) or place_of(attempt))[:_MOST_FRAMES]
    trace.holds_gil = blamed.holds_gil and attempt.outcome == "hang"
    trace.elsewhere = bool(beside) and not blamed.python
    trace.messages = messages[:_MOST_MESSAGES]
    return trace


def trace_of_frames(frames: list[PythonFrame]) -> Trace:
    inside = itertools.takewhile(lambda frame: not is_users(frame.file), frames)
    named = [f"{name}:{f.function}" for f in inside if (name := installed_name(f.file))]
    source = next((frame.source for frame in frames if is_users(frame.file)), "")
    calls = re.findall(r"([A-Za-z_]\w*)\(", source)
    return Trace(python=list(dict.fromkeys(named))[:_MOST_FRAMES], calls=sorted(set(calls)))
