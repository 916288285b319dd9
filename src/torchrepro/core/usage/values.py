"""What can be told of a value without running the code: what it may be, and what went into it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

_OFF = (None, False, 0)


@dataclass(eq=False, slots=True)
class Value:
    """A node in the graph of one file's data flow.

    Its kind is one of:
      constant   a literal
      reference  an imported name, such as torch.float16
      choice     any one of its inputs, as after an `if`
      function   one that the file defines; its inputs are what it returns
      made       the result of a call, an operator or the like, or something unknown
    """

    kind: Literal["constant", "reference", "choice", "function", "made"] = "made"
    names: tuple[str, ...] = ()  # the reference, or what made it: torch.ones, .half, <view>
    inputs: "list[Value] | tuple[Value, ...]" = ()
    constant: object = None
    entries: "dict[str, Value] | None" = None  # a dict's items, or a call's arguments
    body: "list[Value] | None" = None  # all that a function works out
    parameter_of: object = None  # the function that takes it

    def alternatives(self) -> list["Value"]:
        """All that it may be, none of which is a choice."""
        if self.kind != "choice":
            return [self]
        found = self.sources(lambda value: value.kind == "choice")
        return [value for value in found if value.kind != "choice"] or [UNKNOWN]

    def sources(self, passes: Callable[["Value"], bool] = bool) -> Iterator["Value"]:
        """Itself and all that went into it, looking behind only those that it `passes`."""
        seen, waiting = {self}, [self]
        while waiting:
            yield (value := waiting.pop())
            if passes(value):
                fresh = [one for one in value.inputs if one not in seen]
                seen.update(fresh)
                waiting += fresh

    @property
    def is_off(self) -> bool:
        return self.kind == "constant" and self.constant in _OFF


UNKNOWN = Value()
ABSENT = Value("constant")


def either(values: Iterable[Value]) -> Value:
    distinct = list(dict.fromkeys(values))
    return distinct[0] if len(distinct) == 1 else Value("choice", inputs=distinct)
