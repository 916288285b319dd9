"""A site: one place at which code calls, imports or hands on something."""

from collections.abc import Sequence
from dataclasses import dataclass

from torchrepro.core.usage.values import ABSENT, Value, either

_LONGEST_QUOTE = 120


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Some lines of a file or of a notebook's cell, which are only joined when they are shown."""

    lines: Sequence[str]
    first: int
    last: int

    def __str__(self) -> str:
        parts = [line.strip() for line in self.lines[self.first : self.last + 1]]
        text = " ".join(parts).replace("( ", "(").replace(", )", ")").replace(" )", ")")
        if len(text) <= _LONGEST_QUOTE:
            return text
        # Between words, since half of a credential would not be recognised and hidden.
        return f"{text[:_LONGEST_QUOTE].rpartition(' ')[0]} ..."


@dataclass(frozen=True, slots=True)
class Surroundings:
    """Each of these is a token that stands for one function, class or loop."""

    function: object  # the top level of a file counts as one
    owner: object  # the class, or else the function
    loop: object = None  # the outermost one in the function
    is_switched: bool = False  # under a test of a repro's own --workaround flag


@dataclass(eq=False, slots=True)
class Site:
    kind: str  # call, import or reference
    line: int
    excerpt: Excerpt
    around: Surroundings
    arguments: dict[str, Value]  # by keyword and by position; `self` is a method's object

    def argument(self, key: str) -> Value:
        """`key` is a keyword, a position, both as in backend/0, or * for any argument."""
        if key == "*":
            return either(value for name, value in self.arguments.items() if name != "self")
        return next((self.arguments[k] for k in key.split("/") if k in self.arguments), ABSENT)
