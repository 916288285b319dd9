"""The errors that reach a user as one message and exit status 2."""

import difflib
from collections.abc import Iterable


class TorchreproError(Exception):
    """We could not tell. The message says why, and what to do about it."""


class InputError(TorchreproError):
    """A flag, name or file that the user gave is wrong."""


class BadValue(InputError):
    """The value of a flag or keyword is wrong."""


class NamesNoTorch(InputError):
    """A pin file does not name torch, though one of its packages may need it."""


class BuildError(TorchreproError):
    """A build could not be listed, installed or started."""


class BrokenInterpreter(InputError, BuildError):
    """The interpreter that was named does not run: a wrong path, or a broken build."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or nothing."""
    nearest = difflib.get_close_matches(word.lower(), list(choices), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]}?" if nearest else ""
