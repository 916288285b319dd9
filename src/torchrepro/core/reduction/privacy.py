"""Which of the values that a run showed may be written into the script."""

import re
from collections.abc import Iterable, Mapping

_WORD = re.compile(r"\w+")
_STRING = re.compile(r"""b?'(?:[^'\\]|\\.)*'|b?"(?:[^"\\]|\\.)*\"""")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?:[eE][-+]?\d+)?(?![\w.])")
_LARGE = 1e8  # such a number may be a text in another form


class Privacy:
    """People post a reduced script, so it may gain nothing from the environment or from a file.

    Text cannot be followed through slices and encodings. So a string is allowed only if it is made
    of words that the user has written, and a number unless a variable could have given it.
    """

    def __init__(self, written: Iterable[str], environment: Mapping[str, str]) -> None:
        """`written` is the script, and those of its arguments that hold no credential."""
        text = "\n".join(written)
        self._characters = set(text) | set("/ ")
        self._words = set(_WORD.findall(text))
        self._numbers = _numbers_in(text)
        self._from_variables = _numbers_in(
            " ".join(
                value
                for name, value in environment.items()
                if name in self._words or _NUMBER.fullmatch(value.lstrip("-"))
            )
        )

    def allows(self, value: str) -> bool:
        """`value` is source code."""
        text = " ".join(string.lstrip("b")[1:-1] for string in _STRING.findall(value))
        if not (self._characters.issuperset(text) and self._words.issuperset(_WORD.findall(text))):
            return False
        gained = _numbers_in(value) - self._numbers
        return not any(number in self._from_variables or number >= _LARGE for number in gained)


def _numbers_in(text: str) -> set[float]:
    return set(map(float, _NUMBER.findall(text)))
