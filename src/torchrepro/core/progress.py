"""How long work tells its caller what is going on."""

from collections.abc import Callable

from torchrepro.core.errors import InputError


class Progress:
    """Says nothing. The command line has a subclass that does."""

    def say(self, text: str) -> None:
        """A line that stays."""

    def status(self, text: str) -> None:
        """A line that the next one replaces."""


class Relay(Progress):
    """Passes every line to a function, if there is one."""

    def __init__(self, callback: Callable[[str], object] | None) -> None:
        if not (callback is None or callable(callback)):
            raise InputError("progress: give a function that takes a line, such as print")
        self._callback = callback
        self._status = ""

    def say(self, text: str) -> None:
        if self._callback:
            self._callback(text)

    def status(self, text: str) -> None:
        if text != self._status:
            self._status = text
            self.say(text)
