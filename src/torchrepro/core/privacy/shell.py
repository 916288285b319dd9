"""Command lines for a user to copy: they run as printed, and hold no credential."""

import re
import shlex
from collections.abc import Mapping, Sequence

from torchrepro.core.privacy.secrets import is_secret_argument, redact, secret_variables, secrets_in
from torchrepro.core.privacy.shapes import HIDDEN

_REFERENCE = re.compile("\0(\\w+)\0")  # no argument can hold a NUL
_UNTYPABLE = re.compile("[\x01-\x1f\x7f\udc80-\udcff]")


def join(words: Sequence[str], environment: Mapping[str, str]) -> str:
    """A credential that is in a variable is written as that variable, and any other as ***."""
    variables = sorted(secret_variables(environment).items(), key=lambda item: -len(item[1]))
    secrets = secrets_in(dict(variables))
    shown = []
    for flag, word in zip(["", *words], words, strict=False):
        for name, value in variables:
            if name.isidentifier():
                word = re.sub(_occurrence(value), f"\0{name}\0", word)
        own_flag, equals, value = word.partition("=")
        if is_secret_argument(flag, word) and not _REFERENCE.fullmatch(word):
            word = HIDDEN
        elif equals and is_secret_argument(own_flag, value) and not _REFERENCE.fullmatch(value):
            word = f"{own_flag}={HIDDEN}"
        shown.append(_with_references(word, secrets))
    return " ".join(shown)


def _occurrence(value: str) -> str:
    """A short value counts only as a whole word."""
    exact = re.escape(value)
    return exact if len(value) >= 6 else rf"(?<![^\s='\"]){exact}(?![^\s'\"])"


def _with_references(word: str, secrets: list[str]) -> str:
    pieces = _REFERENCE.split(word)
    texts, names = pieces[::2], pieces[1::2]
    quoted = [_quote(redact(text, secrets)) if text or not names else "" for text in texts]
    references = [f'"${name}"' for name in names]
    return "".join(text + name for text, name in zip(quoted, [*references, ""], strict=True))


def _quote(text: str) -> str:
    if not _UNTYPABLE.search(text):
        fits_double_quotes = "'" in text and not re.search(r'["$`\\!]', text)
        return f'"{text}"' if fits_double_quotes else shlex.quote(text)
    escaped = text.replace("\\", "\\\\").replace("'", "\\'")
    return "$'" + _UNTYPABLE.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", escaped) + "'"
