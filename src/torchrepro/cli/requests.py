"""From parsed flags to a request."""

from argparse import Namespace
from typing import TypeVar

from torchrepro.commands.requests import Request
from torchrepro.core.errors import InputError

Kind = TypeVar("Kind", bound=Request)

# The fields that the parser has under another name.
_PARSED_AS = {
    "with_": "requirements",
    "arguments": "script_arguments",
    "from_": "from_build",
    "to": "to_build",
}


def request_from(kind: type[Kind], arguments: Namespace) -> Kind:
    flags = vars(arguments)
    if flags.get("script_arguments") and "arguments" not in kind.field_names():
        raise InputError("what follows -- is for scripts, and this command runs none")
    given = {name: flags.get(_PARSED_AS.get(name, name)) for name in kind.field_names()}
    derived = {
        "pin": bool(flags.get("write_matrix")),
        "prune": flags.get("action") == "prune",
        "with_evidence": bool(flags.get("markdown") or flags.get("html")),
    }
    return kind.of(**given | {name: derived[name] for name in derived.keys() & given})
