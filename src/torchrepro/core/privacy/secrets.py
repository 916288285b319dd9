"""Finding credentials, and keeping them out of text that is shown or stored."""

import hashlib
import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import quote

from torchrepro.core.privacy.shapes import HIDDEN, hide_shapes

_SHORTEST = 6  # a shorter value would turn up inside ordinary words

# A tokenizer's special tokens are no credentials.
_WORD = (
    r"(?<!(?:pad|eos|bos|unk|sep|cls|ask)[-_])token(?!iz|s)|secret|pass(?:w(?:or)?d|phrase)"
    r"|credential|webhook|(?:api|access|private)[-_]?key"
)
_VARIABLE = re.compile(rf"(?i){_WORD}|(^|_)(key|auth|pass|pat|cookie|dsn)($|_)|_pwd$")
_SETTING = re.compile(r"(?i)\d{1,5}|true|false|yes|no|on|off|none|\d(\.\d+){1,2}(\+\w+)?")
_PLACE = re.compile(r"(?i)\w+_(path|file|dir|sock|credentials)=/")  # says where one is kept
_FLAG = rf"--[\w-]{{0,30}}(?:{_WORD}|(?<=-)(?<!no-)(?<!use-)auth)(?:[-_]url)?"
# The value of `--wandb-key` is a credential and that of `--sort-key` is not; only its look tells.
_KEY_FLAG = r"--[\w-]{0,30}key"
_KEY_LOOK = r"(?=[\w.+/=-]*\d)[\w.+/=-]{16,}"
_VALUE = r"""'[^'\n]*'|"[^"\n]*"|[^\s&'"]+"""
_NAMED_VALUE = re.compile(
    rf"""(?ix)(?P<name>(?:{_FLAG}|{_KEY_FLAG}(?=(?:[= ]|['"],\ )['"]?{_KEY_LOOK}))(?:[=\ ]|['"],\ )
    |(?:{_WORD}|signature|_pwd)=)(?P<value>{_VALUE})"""
)
# What a line of a traceback passes as `token=`.
_ARGUMENT = re.compile(r"(?:None|True|False|\d{1,5}|[a-z_.]*token|[a-z_]+[.(\[][a-z_.]*)[,)(\[:]*")
# Neither git's usual user name nor a placeholder in code is a credential.
_URL_CREDENTIALS = re.compile(r"(?<=://)(?!git@|[^/\s]{0,200}(?:\{|%s[:@]))[^/\s]{1,2000}@")


def secret_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that are named like credentials."""
    return {
        name: value
        for name, value in environment.items()
        if _VARIABLE.search(name)
        and value.strip()
        and not (_SETTING.fullmatch(value) or _PLACE.match(f"{name}={value}"))
    }


def secrets_in(environment: Mapping[str, str], words: Sequence[str] = ()) -> list[str]:
    """The credentials among these variables and command words, in every form that gets printed.

    The longest come first, so that a part is not hidden before the whole.
    """
    values = list(secret_variables(environment).values())
    for text in (shlex.join(words), *words):
        named = (found for found in _NAMED_VALUE.finditer(text) if not _is_no_value(found))
        given = (found["value"].strip("'\"") for found in named)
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
    yield text.encode("unicode_escape").decode()  # in a test's id
    yield text.replace("'", "'\"'\"'")  # quoted for a shell
    yield json.dumps(text)[1:-1]
    yield json.dumps(text, ensure_ascii=False)[1:-1]


def hide(text: str, secrets: Iterable[str]) -> str:
    """Hide these values and all that looks like a credential. Other code stays as it is."""
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
        # A text that was cut to a length may end in the first part of one.
        start = text.find(secret[: _SHORTEST * 2], -len(secret))
        if start >= 0 and secret.startswith(text[start:]):
            text = text[:start] + HIDDEN
    return hide_shapes(_URL_CREDENTIALS.sub(f"{HIDDEN}@", text) if "@" in text else text)


def hide_in_name(name: str, environment: Mapping[str, str], secrets: Iterable[str]) -> str:
    """As `hide`, but the ids of two tests stay apart, and none becomes a waiver's glob."""
    variables = sorted(secret_variables(environment).items(), key=lambda item: -len(item[1]))
    for variable, value in variables:
        if len(value) >= _SHORTEST:
            for form in (value, value.encode("unicode_escape").decode()):
                name = name.replace(form, f"${variable}")
    hidden = hide(name, secrets)
    if hidden == name:
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6]
    return hidden.replace(HIDDEN, f"<hidden-{digest}>")


def without_login(url: str) -> str:
    """The URL with no user or password, and no mark of where they stood."""
    return _URL_CREDENTIALS.sub("", url)


def redact(text: str, secrets: list[str] | None = None) -> str:
    """As `hide`, and also whatever follows a name like `--token`. Not for code."""
    return _NAMED_VALUE.sub(_without_value, hide(text, secrets or ()))


def _without_value(found: re.Match[str]) -> str:
    value = found["value"]
    mark = value[0] if value[0] in "'\"" else ""
    if _is_no_value(found) or value.removeprefix(mark).startswith(("$", "<", HIDDEN)):
        return found[0]
    return f"{found['name']}{mark}{HIDDEN}{mark}"


def _is_no_value(found: re.Match[str]) -> bool:
    """Whether code or the next flag follows the name."""
    name, value = found["name"], found["value"]
    if name.endswith(", "):  # in a list, of which only strings are values
        return value[0] not in "'\"" or value[1] == "-"
    return value.startswith("--") if name[0] == "-" else bool(_ARGUMENT.fullmatch(value))


def is_secret_argument(flag: str, value: str) -> bool:
    """Whether `value` is a credential, going by the word before it."""
    found = _NAMED_VALUE.match(f"{flag} {shlex.quote(value)}")
    return found is not None and found.end("name") == len(flag) + 1 and not _is_no_value(found)
