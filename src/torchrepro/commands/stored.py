"""The results file: read back, whichever release wrote it."""

from pathlib import Path

from pydantic_core import from_json

from torchrepro.commands import table
from torchrepro.commands.answer import FORMAT, Results
from torchrepro.core.errors import InputError
from torchrepro.core.text import format_size
from torchrepro.core.validation import validate
from torchrepro.files import TooLarge, read_text

_MOST_BYTES = 1_000_000_000
_MEMORY_PER_BYTE = 14  # to read results and write their page; measured at 12
# The model has defaults for these, but without them any JSON object would pass for results.
REQUIRED_KEYS = ["format", "results"]
# Files of 4fddecc do not name their command, and are told by a key.
_COMMAND_BY_KEY = {
    **{name: name for name in ("gate", "check", "bisect", "explore", "cache")},
    "cells": "plan",
    "repros": "list",
}


def read_results(path: Path) -> Results:
    limit = largest_results()
    try:
        return parse_results(read_text(path, limit), str(path))
    except TooLarge:
        raise too_large(str(path), limit) from None


def largest_results() -> int:
    """Give the size of the largest results file that fits into the memory that is left."""
    from torchrepro.commands.memory import memory_left  # psutil, which only a reader needs

    return max(1, min(_MOST_BYTES, memory_left() // _MEMORY_PER_BYTE))


def too_large(name: str, limit: int) -> InputError:
    advice = f"; results need {_MEMORY_PER_BYTE} times their size in memory"
    return InputError(
        f"{name} is larger than the limit of {format_size(limit)}"
        + (advice if limit < _MOST_BYTES else "")
    )


def parse_results(text: str, path: str) -> Results:
    data = _parse(text, path)
    if isinstance(data, dict) and "builds" in data:
        data = {"results": [], "cache": data} | data
    version = data.get("format") if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{path} has format {version}, and this torchrepro reads format {FORMAT};"
            " upgrade torchrepro"
        )
    if not isinstance(data, dict) or any(key not in data for key in REQUIRED_KEYS):
        raise InputError(f"{path} is not a results file; `torchrepro run --json FILE` writes one")
    told = (command for key, command in _COMMAND_BY_KEY.items() if data.get(key) is not None)
    command = data["command"] = data.get("command") or next(told, "run")
    if command not in table.ANSWERING:
        raise InputError(f"{path} is from a command that this torchrepro lacks; upgrade it")
    kind: type[Results] = table.answer_type(command)
    return validate(kind, data, f"{path} is not a valid results file")


def _parse(text: str, path: str) -> object:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError as error:
        if str(error).startswith("EOF"):
            raise InputError(f"{path} is truncated or empty; copy or write it again") from None
        raise InputError(f"{path} is not a results file: it is not JSON ({error})") from None
