"""Writes the reports that the flags ask for, and shows the results."""

import importlib
import sys
from argparse import Namespace
from pathlib import Path

from torchrepro.core.errors import InputError
from torchrepro.core.model import Results
from torchrepro.core.verdict import COULD_NOT_TELL, exit_status
from torchrepro.files import write_text
from torchrepro.report import terminal
from torchrepro.report.screen import Screen, write

_STANDARD_OUTPUT = Path("-")
_COMMAND_KEYS = ("shard", "cells", "gate", "check", "bisect", "explore")


def emit(path: Path, text: str) -> None:
    if path == _STANDARD_OUTPUT:
        try:
            write(sys.stdout, text)
        except OSError as error:
            raise InputError(f"cannot write to standard output: {error.strerror}") from None
    else:
        write_text(path, text)


def screen_for(arguments: Namespace) -> Screen:
    """Standard output is left to a report that was sent there."""
    return Screen(stderr=any(value == _STANDARD_OUTPUT for value in vars(arguments).values()))


def _render(kind: str, results: Results) -> str:
    if kind == "json":
        absent = {key for key in _COMMAND_KEYS if getattr(results, key) is None}
        text = results.model_dump_json(indent=1, exclude=absent)
        return text.replace("##", "#\\u0023") + "\n"  # a CI runner would obey a printed ##[error]
    return str(importlib.import_module(f"torchrepro.report.{kind}").render(results))


def finish(results: Results, arguments: Namespace) -> int:
    """A report that cannot be written costs neither the others nor the answer on the screen."""
    unwritten = []
    for kind in ("json", "junit", "markdown", "html"):
        if path := getattr(arguments, kind, None):
            try:
                emit(path, _render(kind, results))
            except InputError as error:
                unwritten.append(str(error))
    results.errors += unwritten
    terminal.show(results, screen_for(arguments))
    return exit_status(results) or (COULD_NOT_TELL if unwritten else 0)
