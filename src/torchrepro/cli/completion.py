"""Tab completion, through argcomplete. It knows commands and flags, and is told the values here."""

from argparse import ArgumentParser
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import argcomplete
from argcomplete.completers import FilesCompleter

from torchrepro.commands.requests import ListRequest
from torchrepro.commands.table import execute
from torchrepro.core.errors import TorchreproError
from torchrepro.core.progress import Progress

if TYPE_CHECKING:
    from torchrepro.core.results.model import Repro


def shell_code(shell: str) -> str:
    return argcomplete.shellcode(["torchrepro"], shell=shell)


def complete(top: ArgumentParser, commands: Iterable[ArgumentParser]) -> None:
    """Give the shell its choices, and exit."""
    for command in commands:
        for action in command._actions:
            if completer := _COMPLETERS.get(action.dest):
                vars(action)["completer"] = completer
    argcomplete.autocomplete(top, always_complete_options=False)


def _repros() -> list["Repro"]:
    try:
        return execute(ListRequest(with_evidence=False), Progress()).repros or []
    except TorchreproError:  # broken settings, which the command itself will report
        return []


def _targets(prefix: str, **_: object) -> list[str]:
    scripts: list[str] = FilesCompleter(["py"])(prefix)
    return [*(repro.id for repro in _repros()), *scripts]


_BACKENDS = ["gloo", "nccl"]
_COMPLETERS: dict[str, Callable[..., list[str]]] = {
    "targets": _targets,
    "id": _targets,
    "area": lambda **_: sorted({repro.area for repro in _repros()}),
    "backend": lambda **_: _BACKENDS,
    "require": lambda **_: [*(repro.id for repro in _repros()), *_BACKENDS],
}
