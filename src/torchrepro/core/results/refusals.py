"""What a confined script tried to do, and was not allowed."""

from dataclasses import dataclass
from typing import Literal

_VERBS = {"write": "write to", "connect": "connect to", "lookup": "ask", "signal": "signal"}


@dataclass(frozen=True)
class Refusal:
    kind: Literal["write", "connect", "lookup", "signal"]
    what: str

    def __str__(self) -> str:
        return f"{_VERBS[self.kind]} {self.what}"
