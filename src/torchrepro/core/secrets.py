"""Finding credentials, and keeping them out of text that is shown or stored."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import quote

HIDDEN = "***"
_SHORTEST = 6  # a shorter value would turn up inside ordinary words

# A tokenizer's special tokens are no credentials.
_WORD = (
    r"(?<!(?:pad|eos|bos|unk|sep|cls|ask)[-_])token(?!iz|s)|secret|pass(?:w(?:or)?d|phrase)"
    r"|credential|webhook|(?:api|access|private)[-_]?key"
)
_VARIABLE = re.compile(rf"(?i){_WORD}|(^|_)(key|auth|pass|pat|cookie|dsn)($|_)|_pwd$")
_SETTING = re.compile(r"(?i)\d{1,5}|true|false|yes|no|on|off|none")
_FLAG = rf"--[\w-]{{0,30}}(?:{_WORD})(?:[-_]url)?"
# The value of `--wandb-key` is a credential and that of `--sort-key` is not; only its look tells.
_KEY_FLAG = r"--[\w-]{0,30}key"
_KEY_LOOK = r"(?=[\w.+/=-]*\d)[\w.+/=-]{16,}"
_VALUE = r"""'[^'\n]*'|"[^"\n]*"|[^\s&'"]+"""
_NAMED_VALUE = re.compile(
    rf"""(?ix)(?P<name>(?:{_FLAG}|{_KEY_FLAG}(?=(?:[= ]|['"],\ )['"]?{_KEY_LOOK}))(?:[=\ ]|['"],\ )
    |(?:{_WORD}|signature|_pwd)=)(?P<value>{_VALUE})"""
)
# Neither git's usual user name nor a placeholder in code is a credential.
_URL_CREDENTIALS = re.compile(r"(?<=://)(?!git@|[^/\s]{0,200}(?:\{|%s[:@]))[^/\s]{1,2000}@")


def secret_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that are named like credentials."""
    return {
        name: value
        for name, value in environment.items()
        if _VARIABLE.search(name) and value.strip() and not _SETTING.fullmatch(value)
    }


def secrets_in(environment: Mapping[str, str], words: Sequence[str] = ()) -> list[str]:
    """The credentials among these variables and command words, in every form that gets printed.

    The longest come first, so that a part is not hidden before the whole.
    """
    values = list(secret_variables(environment).values())
    for text in (shlex.join(words), *words):
        given = (found["value"].strip("'\"") for found in _NAMED_VALUE.finditer(text))
        values += [value for value in given if not value.startswith("$")]
    forms = {form for value in values for form in _printed_forms(value)}
    return sorted((form for form in forms if len(form) >= _SHORTEST), key=len, reverse=True)


def _printed_forms(value: str) -> set[str]:
    forms = {value}
    for _ in range(2):  # an exception's text holds a repr, and is then printed as JSON
        forms |= {escaped for form in forms for escaped in _escaped(form)}
    lines = {line.strip() for line in value.splitlines()}
    return forms | lines | {quote(value, safe="", errors="replace")}


def _escaped(text: str) -> Iterable[str]:
    yield repr(text)[1:-1]
    yield repr(text + '"')[1:-2]  # beside a double quote, repr escapes the single ones
    yield repr(text.encode(errors="replace"))[2:-1]
    yield json.dumps(text)[1:-1]
    yield json.dumps(text, ensure_ascii=False)[1:-1]


def hide(text: str, secrets: Iterable[str]) -> str:
    """Hide these values and the credentials in URLs. Code that holds neither stays as it is."""
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
        # A text that was cut to a length may end in the first part of one.
        start = text.find(secret[: _SHORTEST * 2], -len(secret))
        if start >= 0 and secret.startswith(text[start:]):
            text = text[:start] + HIDDEN
    return _URL_CREDENTIALS.sub(f"{HIDDEN}@", text)


def without_login(url: str) -> str:
    """The URL with no user or password, and no mark of where they stood."""
    return _URL_CREDENTIALS.sub("", url)


def redact(text: str, secrets: list[str] | None = None) -> str:
    """As `hide`, and also whatever follows a name like `--token`. Not for code."""
    return _NAMED_VALUE.sub(_without_value, hide(text, secrets or ()))


def _without_value(found: re.Match[str]) -> str:
    value = found["value"]
    mark = value[0] if value[0] in "'\"" else ""
    if value.removeprefix(mark).startswith("$"):
        return found[0]
    return f"{found['name']}{mark}{HIDDEN}{mark}"


def is_secret_argument(flag: str, value: str) -> bool:
    """Whether `value` is a credential, going by the word before it."""
    found = _NAMED_VALUE.match(f"{flag} {shlex.quote(value)}")
    return found is not None and found.end("name") == len(flag) + 1
