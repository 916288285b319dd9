"""How long work tells its caller what is going on."""

from collections.abc import Callable

from torchrepro.core.secrets import redact


class Progress:
    """Says nothing. The command line has a subclass that does."""

    def say(self, text: str) -> None:
        """A line that stays."""

    def status(self, text: str) -> None:
        """A line that the next one replaces."""


class Relay(Progress):
    """Passes every line to a function, if there is one."""

    def __init__(self, callback: Callable[[str], object] | None) -> None:
        self._callback = callback

    def say(self, text: str) -> None:
        if self._callback:
            self._callback(redact(text))

    def status(self, text: str) -> None:
        self.say(text)
