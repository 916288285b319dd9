"""`match`: which known failures a log or a results file looks like. It runs nothing."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from torchrepro.catalogue.known import known_failures, resembling
from torchrepro.commands.answer import Results
from torchrepro.commands.context import Context
from torchrepro.commands.match.answer import Match, MatchAnswer
from torchrepro.commands.match.request import MatchRequest
from torchrepro.commands.stored import largest_results, parse_results, too_large
from torchrepro.core.errors import InputError
from torchrepro.core.failures.logs import LogReader
from torchrepro.core.failures.resemblance import Known, resemblances
from torchrepro.core.results.model import Resemblance
from torchrepro.core.text import counted, format_size
from torchrepro.core.versions import is_python_version, parse_version

_LARGEST = 1 << 30
_CHUNK = 1 << 20
_BETTER_LOG = (
    "For a log that can be identified, run the job with PYTHONFAULTHANDLER=1, or take"
    " `py-spy dump --native` of a hang. Or run it with `torchrepro run --command '...'`, which"
    " gets native frames and does the matching itself: its --json file has the stack, and its log"
    " only what the job printed."
)


def carry_out(request: MatchRequest, context: Context) -> MatchAnswer:
    if request.torch and parse_version(request.torch) is None:
        raise InputError(f"--torch: {request.torch!r} is not a version like 2.4.0")
    if request.python and not is_python_version(request.python):
        raise InputError(f"--python: {request.python!r} is not a version like 3.12")
    name = "standard input" if str(request.file) == "-" else str(request.file)
    known = known_failures(context.own_targets)
    with _opened(request.file) as stream:
        start = stream.read(_CHUNK)
        _check_is_text(start, name)
        if (
            start.lstrip().startswith("{")
            and '"results"' in start[:400]
            and '"format"' in start[:400]
        ):
            request.refuse(("torch", "python"), "on results, which name their builds")
            limit = largest_results()
            text = "".join(_chunks(start, stream, limit, too_large(name, limit)))
            answer = _of_results(parse_results(text, name), known)
        else:
            answer = _of_log(_chunks(start, stream, _LARGEST, _too_large(name)), request, known)
    is_named = any(candidate.strength == "strong" for candidate in answer.candidates)
    return MatchAnswer(match=answer, notes=[] if is_named else [_BETTER_LOG])


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    is_input = str(path) == "-"
    try:
        if not is_input and path.stat().st_size > _LARGEST:
            raise _too_large(str(path))
        source = sys.stdin.fileno() if is_input else path
        with open(source, encoding="utf-8-sig", errors="replace", closefd=not is_input) as stream:
            yield stream
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _too_large(name: str) -> InputError:
    limit = format_size(_LARGEST)
    return InputError(
        f"{name} is larger than the limit of {limit}; give its end, as with `tail -c`"
    )


def _check_is_text(start: str, name: str) -> None:
    if not start.strip():
        raise InputError(f"{name} is empty")
    if start.count("\0") + start.count("\ufffd") > len(start) / 5:
        raise InputError(f"{name} is not a log in UTF-8; unpack it, or save it as UTF-8")


def _chunks(chunk: str, stream: TextIO, limit: int, refusal: InputError) -> Iterator[str]:
    size = 0
    while chunk:
        if (size := size + len(chunk)) > limit:
            raise refusal
        yield chunk
        chunk = stream.read(_CHUNK)


def _of_log(chunks: Iterator[str], request: MatchRequest, known: list[Known]) -> Match:
    reader = LogReader()
    for chunk in chunks:
        reader.feed(chunk)
    traces = reader.traces()
    torch, python = request.torch or reader.torch, request.python or reader.python
    stacks = sum(bool(trace.native or trace.python or trace.calls) for trace in traces)
    seen = [
        reader.signal or "no signal",
        counted(stacks, "usable stack"),
        f"torch {torch}" if torch else "no version of torch (give --torch)",
        *([f"Python {python}"] if python else []),
    ]
    candidates = resemblances(traces, known, torch=torch, python=python)
    return Match(candidates=candidates, seen=", ".join(seen))


def _of_results(results: Results, known: list[Known]) -> Match:
    failed = [result for result in results.results if result.failures]
    kinds = {tuple(one.signature for one in r.distinct_failures): r for r in failed}
    ranked = [pair for result in kinds.values() for pair in enumerate(resembling(result, known))]
    best: dict[str, Resemblance] = {}
    for _, one in sorted(ranked, key=lambda pair: (pair[1].strength == "weak", pair[0])):
        best.setdefault(one.repro, one)
    return Match(candidates=list(best.values()), seen=counted(len(failed), "failed case"))
