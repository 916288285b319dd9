"""Chooses the functions to hunt in, by --function and --code."""

import fnmatch
from collections.abc import Mapping, Sequence

from torchrepro.core.errors import InputError, suggest
from torchrepro.core.usage.project import Usage


def chosen(
    names: Mapping[str, Sequence[str]], globs: Sequence[str], usage: Usage | None
) -> dict[str, list[str]]:
    """`names` has all names of each function. Give the chosen ones, with the user's lines."""
    functions = [] if globs else list(names)
    for glob in globs:
        fitting = [one for one in names if any(_fits(name, glob) for name in names[one])]
        if not fitting:
            raise InputError(f"--function: torch has no samples of {glob}.{suggest(glob, names)}")
        functions += fitting
    if usage is None:
        return {function: [] for function in functions}
    places = {
        one: usage.places_of([" | ".join(f"{name}()" for name in names[one])]) for one in functions
    }
    if not any(places.values()):
        raise InputError("--code: it calls none of the functions that torch has samples of")
    return {function: lines for function, lines in places.items() if lines}


def _fits(name: str, glob: str) -> bool:
    name, glob = name.lower(), glob.lower()
    whole = f"torch.tensor{name}" if name.startswith(".") else name
    return fnmatch.fnmatchcase(f".{whole}", f"*.{glob}")
