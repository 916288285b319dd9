"""The values of flags. Each raises ArgumentTypeError with the fix."""

import math
import os
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

from torchrepro.core.errors import InputError
from torchrepro.core.secrets import redact
from torchrepro.core.text import parse_size


def _number(text: str, accept: Callable[[float], bool], wanted: str) -> float:
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        value = math.nan
    if not (math.isfinite(value) and accept(value)):
        raise ArgumentTypeError(f"{text!r} is not {wanted}")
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
        raise ArgumentTypeError(str(error)) from None


def shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise ArgumentTypeError(f"{text!r} is not a shard; write I/N, with I from 1 to N")
    return int(found[1]), int(found[2])


def backends(text: str) -> list[str]:
    names = [name.strip() for name in text.lower().split(",")]
    if not set(names) <= {"gloo", "nccl"}:
        raise ArgumentTypeError(f"{text!r} is not a backend; use gloo or nccl")
    return names


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def python(text: str) -> str:
    from torchrepro.core.matrix import python_request

    try:
        return python_request(text)
    except ValueError as error:
        if Path(text).exists():
            return f"./{text}"
        raise ArgumentTypeError(str(error)) from None


def requirement(text: str) -> str:
    from packaging.requirements import InvalidRequirement, Requirement

    place, bracket, extras = text.partition("[")
    if ("/" in place or place.startswith(".") or place.endswith(".whl")) and os.path.exists(place):
        return f"{Path(place).resolve()}{bracket}{extras}"
    try:
        name = Requirement(text).name
    except InvalidRequirement:
        raise ArgumentTypeError(f"{redact(text)!r} is not a requirement like numpy<2") from None
    if name.lower() == "torch":
        raise ArgumentTypeError("it cannot change torch; choose the build itself instead")
    return text


def output(text: str) -> Path:
    """Checked now, so that a long run does not end by failing to write."""
    from torchrepro.files import check_writable

    try:
        if text != "-":
            check_writable(Path(text))
    except InputError as error:
        raise ArgumentTypeError(str(error)) from None
    return Path(text)
