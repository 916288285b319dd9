"""Validation of the files that users write, with errors that name the place and the fix."""

import re
from typing import Annotated, Any, TypeVar

import tomli
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from torchrepro.core.errors import InputError, suggest

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)

# The parser's time and memory grow with the square of a key's length.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100}""")


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


OneOrMore = Annotated[list[T], BeforeValidator(_as_list)]
AnyCase = Annotated[T, BeforeValidator(_lower)]


class UserTable(BaseModel):
    """A table typed by hand: keys in any case, with - or _, and no unknown ones."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _normalize_keys(cls, table: Any) -> Any:
        if isinstance(table, cls):
            return table
        if not isinstance(table, dict):
            raise ValueError(f"expected keys and values, found {str(table)[:40]!r}")
        normalized = {}
        for key, value in table.items():
            name = str(key).strip().lower().replace("-", "_")
            if name not in cls.model_fields:
                known = [field.replace("_", "-") for field in cls.model_fields]
                hint = suggest(name, known) or f" Use one of: {', '.join(known)}."
                raise ValueError(f"unknown key {key!r}.{hint}")
            if name in normalized:
                raise ValueError(f"{key!r} is given twice; keep one")
            normalized[name] = value
        return normalized


def validate(model: type[Model], data: object, origin: str) -> Model:
    """Raises an InputError that names `origin`, the file or table that the data came from."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = [_describe(dict(problem)) for problem in error.errors()[:5]]
        raise InputError(f"{origin}: " + "\n  ".join(problems)) from None


def _describe(problem: dict[str, Any]) -> str:
    place = "".join(
        f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]
    ).lstrip(".")
    if problem["type"] == "missing":
        return f"{place} is missing; add it"
    text = str(problem["msg"]).removeprefix("Value error, ")
    if problem["type"] != "value_error":
        text += f", not {str(problem['input'])[:40]!r}"
    return f"at {place}: {text}" if place else text


def parse_toml(text: str, origin: str) -> dict[str, Any]:
    if _DEEP_KEY.search(text):
        raise InputError(f"{origin}: a dotted key has more than the limit of 100 parts")
    try:
        return tomli.loads(text)
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{origin}: not valid TOML: {error}") from None
    except ValueError:
        raise InputError(f"{origin}: a number has more than the limit of 4,300 digits") from None


def subtable(table: dict[str, Any], *path: str) -> Any:
    """The value at `path`, whatever the case of its keys, or None."""
    value: Any = table
    for name in path:
        entries = value.items() if isinstance(value, dict) else ()
        value = next((entry for key, entry in entries if key.lower() == name), None)
    return value
