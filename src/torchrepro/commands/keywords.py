"""Checks the types of what a program passes, before it is read as a flag's text would be."""

import datetime
import numbers
import os
from collections.abc import Iterable, Mapping

from torchrepro.core.errors import BadValue


def switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise BadValue(f"give True or False, not {_kind(value)}")
    return value


def several(value: object) -> list[object]:
    """Take one value or many."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return list(value)
    return [value]


def text(value: object, *, may_be_fraction: bool) -> str:
    """Give the text that a user would have typed for this value."""
    if isinstance(value, str | os.PathLike):
        typed = os.fsdecode(value)
        if "\0" in typed:
            raise BadValue("it holds a NUL character")
        return typed
    if isinstance(value, float) and not may_be_fraction:
        raise BadValue(f"{str(value)!r} may have lost a zero; give it as a string")
    is_number = isinstance(value, numbers.Number) and not isinstance(value, bool)
    is_version = type(value).__module__.startswith("packaging.")
    if is_number or is_version or isinstance(value, datetime.date):
        return str(value)
    raise BadValue(f"give a string, a path or a number, not {_kind(value)}")


def _kind(value: object) -> str:
    return repr(value) if value is None or isinstance(value, int) else type(value).__name__
