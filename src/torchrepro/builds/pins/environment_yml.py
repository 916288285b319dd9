"""conda's environment.yml, with its pip section."""

import os
from dataclasses import replace
from typing import Any

from torchrepro.builds.conda.activation import Activation
from torchrepro.builds.conda.recipe import Recipe
from torchrepro.builds.conda.specs import Spec
from torchrepro.builds.pins import requirements
from torchrepro.builds.pins.file import PinFile, Table
from torchrepro.builds.pins.listing import Listing

_OUR_SELECTORS = ("sel(linux)", "sel(unix)")  # micromamba's
_OTHER_SELECTORS = ("sel(osx)", "sel(win)")


def parse(file: PinFile) -> Listing:
    if "dependencies" not in file.yaml:
        raise file.error("has no `dependencies:`, and is no lock of conda-lock's or pixi's.")
    specs: list[Spec] = []
    for_pip: list[str] = []
    for entry in _list(file, file.yaml, "dependencies"):
        for key, value in entry.items() if isinstance(entry, dict) else [(None, entry)]:
            if key == "pip":
                for_pip += _list(file, entry, "pip")
            elif key is None or key in _OUR_SELECTORS:
                specs += [Spec.parse(value)] if value else []
            elif key not in _OTHER_SELECTORS:
                raise file.error(
                    f"{key!r} is followed by a colon, and only `pip` may be."
                    " Write a pin like pytorch=2.4.0."
                )
    channels = [file.channel(os.path.expandvars(c)) for c in _list(file, file.yaml, "channels")]
    variables = (file.yaml.get("variables") or {}).items()
    if not all(isinstance(value, str) for _, value in variables):
        raise file.error("each of `variables` must be one value.")
    recipe = Recipe(
        channels=tuple(channel for channel in channels if channel not in ("nodefaults", "")),
        specs=tuple(specs),
        activation=Activation(tuple(variables)),
        adds_configured_channels="nodefaults" not in channels,
    )
    return replace(requirements.parse(file, _in_place(for_pip, file.text)), conda=recipe)


def _list(file: PinFile, table: Table, key: str) -> list[Any]:
    entries = table.get(key) or []
    if not isinstance(entries, list):
        raise file.error(f"`{key}` must be a list. Begin each of its lines with a dash.")
    return entries


def _in_place(entries: list[str], text: str) -> str:
    """Make a requirements file whose lines have the numbers that they have in the text."""
    lines: list[str] = []
    written = text.splitlines()
    start = next((n for n, line in enumerate(written) if "pip:" in line), 0)
    for entry in entries:
        later = range(max(start, len(lines)), len(written))
        number = next((n for n in later if entry in written[n]), len(lines))
        lines += [""] * (number - len(lines))
        lines.append(entry.replace("-r file:", "-r "))  # as old versions of conda wanted it
    return "\n".join(lines)
