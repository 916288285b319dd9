"""Tab completion, through argcomplete. It knows commands and flags, and is told the values here."""

from collections.abc import Callable

import argcomplete
from argcomplete.completers import FilesCompleter

from torchrepro.cli.parser import command_parser, top_parser
from torchrepro.commands import table
from torchrepro.commands.list.request import ListRequest
from torchrepro.commands.running import execute
from torchrepro.core.errors import TorchreproError
from torchrepro.core.progress import Progress


def complete() -> None:
    """Give the shell its choices, and exit."""
    top = top_parser()
    commands = top.add_subparsers()
    for name, summary in table.COMMANDS.items():
        parser = commands.add_parser(
            name, help=summary, parents=[command_parser(name)], add_help=False
        )
        for action in parser._actions:
            if completer := _COMPLETERS.get(action.dest):
                vars(action)["completer"] = completer
    argcomplete.autocomplete(top, always_complete_options=False)


def _of_repros(field: str) -> list[str]:
    try:
        repros = execute(ListRequest(), Progress()).repros
    except TorchreproError:  # broken settings, which the command itself will report
        return []
    return sorted({getattr(repro, field) for repro in repros})


def _targets(prefix: str, **_: object) -> list[str]:
    return [*_of_repros("id"), *FilesCompleter(["py", "ipynb"])(prefix)]


_BACKENDS = ["gloo", "nccl"]
_COMPLETERS: dict[str, Callable[..., list[str]]] = {
    "targets": _targets,
    "id": _targets,
    "action": lambda **_: ["list", "prune"],
    "area": lambda **_: _of_repros("area"),
    "backend": lambda **_: _BACKENDS,
    "require": lambda **_: [*_of_repros("id"), *_BACKENDS],
}
