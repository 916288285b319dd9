"""How long work tells its caller what is going on."""


class Progress:
    """Says nothing. The command line has a subclass that does."""

    def say(self, text: str) -> None:
        """A line that stays."""

    def status(self, text: str) -> None:
        """A line that the next one replaces."""
