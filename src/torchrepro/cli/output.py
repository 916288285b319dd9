"""Writes the reports that the flags ask for, and shows the results."""

import sys
from argparse import Namespace
from pathlib import Path

from torchrepro.core.errors import InputError
from torchrepro.core.results.model import Results
from torchrepro.report import RENDERERS, render, save, terminal
from torchrepro.report.screen import Screen, write

_STANDARD_OUTPUT = Path("-")
_OUTPUTS = (*RENDERERS, "write_matrix", "github_matrix")


def emit(path: Path, text: str) -> None:
    if path == _STANDARD_OUTPUT:
        try:
            write(sys.stdout, text)
        except OSError as error:
            raise InputError(f"cannot write to standard output: {error.strerror}") from None
    else:
        save(path, text)


def _destinations(arguments: Namespace) -> dict[str, Path]:
    paths = {name: getattr(arguments, name, None) for name in _OUTPUTS}
    return {"--" + name.replace("_", "-"): path for name, path in paths.items() if path}


def files_to_write(arguments: Namespace) -> dict[str, Path]:
    """Give the files that the flags ask for, by flag."""
    named = _destinations(arguments).items()
    return {flag: path for flag, path in named if path != _STANDARD_OUTPUT}


def screen_for(arguments: Namespace) -> Screen:
    """Choose the screen. Standard output is left to a report that is sent there."""
    return Screen(stderr=_STANDARD_OUTPUT in _destinations(arguments).values())


def finish(results: Results, arguments: Namespace) -> int:
    """Write the reports, show the results and return the exit status.

    A report that cannot be written costs neither the others nor the answer on the screen.
    """
    unwritten = []
    for kind in RENDERERS:
        if path := getattr(arguments, kind, None):
            try:
                emit(path, render(results, kind))
            except InputError as error:
                unwritten.append(str(error))
    results.errors += unwritten
    terminal.show(results, screen_for(arguments))
    return results.exit_status
