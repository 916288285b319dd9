"""YAML that a tool wrote or a user typed, with every scalar as text: 3.10 stays 3.10."""

import functools
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent

from torchrepro.core.errors import InputError

_MAX_DEPTH = 100  # the parser is in C, and would overflow its stack


@functools.lru_cache(maxsize=4)  # a lock has megabytes, and is read for each Python and choice
def parse_yaml(text: str, origin: str) -> Any:
    """The result is shared, and must not be changed."""
    depth = 0
    try:
        for event in YAML(typ="base").parse(text):
            depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
            if depth > _MAX_DEPTH:
                raise InputError(f"{origin}: nested deeper than the limit of {_MAX_DEPTH}")
        return YAML(typ="base").load(text)
    except (YAMLError, TypeError) as error:
        raise InputError(f"{origin}: not valid YAML{_explain(error, text)}") from None


def _explain(error: Exception, text: str) -> str:
    """Without the lines themselves, which may hold a token."""
    for number, line in enumerate(text.splitlines(), 1):
        if line.startswith("```") or "\N{NO-BREAK SPACE}" in line.partition("#")[0]:
            what = "a Markdown fence" if line.startswith("```") else "a no-break space"
            return f": line {number} has {what}, as text from a web page may. Remove it."
    problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
    mark = getattr(error, "problem_mark", None)
    return f"{f' at line {mark.line + 1}' if mark else ''}: {problem.partition(' with value')[0]}"
