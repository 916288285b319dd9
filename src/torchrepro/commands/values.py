"""Reads the values of flags and keywords. Each function raises BadValue with the fix."""

import math
import os
import re
from collections.abc import Callable
from pathlib import Path

from torchrepro.core.errors import BadValue, InputError
from torchrepro.core.text import parse_size


def _number(text: str, accept: Callable[[float], bool], wanted: str) -> float:
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        value = math.nan
    if not (math.isfinite(value) and accept(value)):
        raise BadValue(f"{text!r} is not {wanted}")
    return value


def seconds(text: str) -> float:
    return _number(text.removesuffix("s"), lambda value: value > 0, "a number of seconds above 0")


def count(text: str) -> int:
    wanted = "a whole number from 1 to 1,000,000"
    return int(_number(text, lambda value: 1 <= value <= 1e6 and value.is_integer(), wanted))


def confidence(text: str) -> float:
    return _number(text, lambda value: 0 < value < 1, "between 0 and 1, like 0.95")


def rate(text: str) -> float:
    return _number(text, lambda value: 0.001 <= value <= 1, "a rate from 0.001 to 1, like 0.1")


def size(text: str) -> int:
    try:
        return parse_size(text)
    except ValueError as error:
        raise BadValue(str(error)) from None


def shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise BadValue(f"{text!r} is not a shard; write I/N, with I from 1 to N")
    return int(found[1]), int(found[2])


def backend(text: str) -> str:
    name = text.strip().lower()
    if name not in ("gloo", "nccl"):
        raise BadValue(f"{text!r} is not a backend; use gloo or nccl")
    return name


def backends(text: str) -> list[str]:
    return [backend(name) for name in text.split(",")]


def words(text: str) -> list[str]:
    if found := [word.strip() for word in text.split(",") if word.strip()]:
        return found
    raise BadValue("it is empty")


def python(text: str) -> str:
    from torchrepro.core.formats.matrix import python_request

    try:
        return python_request(text)
    except ValueError as error:
        if Path(text).exists():
            return f"./{text}"
        raise BadValue(str(error)) from None


def requirement(text: str) -> str:
    from packaging.requirements import InvalidRequirement, Requirement

    from torchrepro.core.privacy.secrets import redact

    place, bracket, extras = text.partition("[")
    if ("/" in place or place.startswith(".") or place.endswith(".whl")) and os.path.exists(place):
        return f"{Path(place).resolve()}{bracket}{extras}"
    try:
        name = Requirement(text).name
    except InvalidRequirement:
        raise BadValue(f"{redact(text)!r} is not a requirement like numpy<2") from None
    if name.lower() == "torch":
        raise BadValue("it cannot change torch; choose the build itself instead")
    return text


def output(text: str) -> Path:
    """Check the path now, so that a long run does not end by failing to write."""
    from torchrepro.files import check_writable

    try:
        if text != "-":
            check_writable(Path(text))
    except InputError as error:
        raise BadValue(str(error)) from None
    return Path(text)
