"""matrix.yaml: named profiles, each a list of cross products."""

import itertools
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from torchrepro.core.errors import InputError, suggest
from torchrepro.core.formats.header import Backend
from torchrepro.core.validation import OneOrMore, UserTable, validate
from torchrepro.core.versions import is_python_version, parse_version

MAX_BYTES = 1_000_000
MAX_CELLS = 10_000
_MAX_NODES = 20 * MAX_CELLS


def python_request(text: str) -> str:
    text = text.strip()
    if "/" in text:
        return text
    word = text.lower().removeprefix("python").removeprefix("py")
    if word in ("all", "auto") or is_python_version(word):
        return word
    raise ValueError(f"{text!r} is not a Python; write 3.12, all, auto or an interpreter's path")


def torch_request(text: str) -> str:
    word = text.strip().lower().removeprefix("torch").removeprefix("==")
    if word in ("latest", "nightly", "minors"):
        return word
    if parse_version(word) and "." in word:
        return word.removeprefix("v")
    raise ValueError(f"{text!r} is not a torch; write 2.4.0, 2.4, latest, nightly or minors")


@dataclass(frozen=True)
class MatrixRequest:
    """One Python and torch as they were asked for, before the index is consulted."""

    python: str
    torch: str
    source: str | None
    backends: tuple[str, ...]
    crossed: bool  # part of a cross product, where a pair without a wheel is only skipped


class CrossProduct(UserTable):
    """One item of a profile: each of its Pythons with each of its torches."""

    python: OneOrMore[Annotated[str, AfterValidator(python_request)]] = Field(
        ["auto"], min_length=1
    )
    torch: OneOrMore[Annotated[str, AfterValidator(torch_request)]] = Field(min_length=1)
    backend: OneOrMore[Backend] = Field([])
    source: OneOrMore[str] = Field([])

    @property
    def size(self) -> int:
        pairs = len(self.python) * len(self.torch)
        return pairs * max(1, len(self.backend)) * max(1, len(self.source))

    def requests(self) -> list[MatrixRequest]:
        crossed = len(self.python) * len(self.torch) > 1 or "minors" in self.torch
        sources: list[str | None] = [*self.source] or [None]
        return [
            MatrixRequest(python, torch, source, tuple(self.backend), crossed)
            for torch, python, source in itertools.product(self.torch, self.python, sources)
        ]


class Matrix(UserTable):
    profiles: dict[str, OneOrMore[CrossProduct]]

    def requests(self, profile: str, origin: str) -> list[MatrixRequest]:
        names = [name for name in self.profiles if name.lower() == profile.lower()]
        if not names:
            raise InputError(
                f"{origin} has no profile {profile!r}.{suggest(profile, self.profiles)}"
                f" It has: {', '.join(self.profiles) or 'none'}."
            )
        entries = self.profiles[profile if profile in names else names[0]]
        if not entries:
            raise InputError(f"{origin}: profile {profile!r} is empty; add a python and a torch")
        return [request for entry in entries for request in entry.requests()]


def parse_matrix(text: str, origin: str) -> Matrix:
    too_large = InputError(f"{origin}: more than {MAX_CELLS:,} cells; split it into several files")
    # The base loader keeps every scalar a string, so 3.10 is not read as 3.1.
    yaml = YAML(typ="base", pure=True)
    try:
        root = yaml.compose(text)
        if root is None:
            raise InputError(f"{origin} is empty; it needs a `profiles:` table")
        if _exceeds(root, _MAX_NODES):
            raise too_large
        data = _merge_keys(yaml.constructor.construct_document(root))
    except (YAMLError, RecursionError, TypeError) as error:
        problem = str(error).replace('in "<unicode string>", ', "at ")
        raise InputError(f"{origin}: not valid YAML: {problem}") from None
    matrix = validate(Matrix, data, origin)
    if sum(entry.size for entries in matrix.profiles.values() for entry in entries) > MAX_CELLS:
        raise too_large
    return matrix


def _exceeds(root: Node, limit: int) -> bool:
    """Count nodes as aliases would expand them, giving up at the limit."""
    nodes = [root]
    for node in nodes:
        if isinstance(node, MappingNode):
            nodes += itertools.chain.from_iterable(node.value)
        elif isinstance(node, SequenceNode):
            nodes += node.value
        if len(nodes) > limit:
            return True
    return False


def _merge_keys(data: object) -> object:
    """Apply `<<: *anchor`, which the base loader leaves as a key."""
    if isinstance(data, list):
        return [_merge_keys(item) for item in data]
    if not isinstance(data, dict):
        return data
    table = {key: _merge_keys(value) for key, value in data.items()}
    inherited = table.get("<<")
    if isinstance(inherited, dict):
        del table["<<"]
        return inherited | table
    return table
