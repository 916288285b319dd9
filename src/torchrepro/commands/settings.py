"""Reads [tool.torchrepro]: the project's targets and waivers, and defaults for options."""

import functools
from pathlib import Path
from typing import Any

from pydantic import create_model

from torchrepro.catalogue.project import Project
from torchrepro.commands import table
from torchrepro.core.formats.settings import Settings
from torchrepro.core.validation import OneOrMore, parse_toml, subtable, validate
from torchrepro.files import read_text


@functools.cache
def settings_model() -> type[Settings]:
    """Add a key for each option that names a setting."""
    options = (one for name in table.COMMANDS for one in table.request_type(name).options())
    keys: dict[str, Any] = {
        one.setting: (OneOrMore[str], []) if one.is_repeated else (one.annotation, one.default)
        for one in options
        if one.setting
    }
    return create_model("Settings", __base__=Settings, **keys)


def parse_settings(text: str, origin: str) -> Settings:
    ours = subtable(parse_toml(text, origin), "tool", "torchrepro")
    return validate(settings_model(), ours, f"{origin}, [tool.torchrepro]") if ours else Settings()


def find_project(start: Path | None = None) -> Project:
    """Read the nearest pyproject.toml, in `start` or the current folder, or above it."""
    start = start or Path.cwd()
    for folder in (start, *start.parents):
        if (path := folder / "pyproject.toml").is_file():
            return Project(folder, parse_settings(read_text(path), str(path)))
    return Project(start, Settings())
