"""Renderers. Each reads only the results model."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from torchrepro.core.errors import InputError

if TYPE_CHECKING:
    from torchrepro.core.results.model import Results

# The module that renders each kind of file. It is imported only when it is used.
RENDERERS = {"json": "stored", "junit": "junit", "markdown": "markdown", "html": "html"}


def render(results: "Results", kind: str) -> str:
    if kind not in RENDERERS:
        raise InputError(f"{kind!r} is no kind of report; use {', '.join(RENDERERS)}")
    return str(importlib.import_module(f"{__name__}.{RENDERERS[kind]}").render(results))


def save(path: Path, text: str) -> None:
    """Write a report whole, or not at all."""
    from torchrepro.files import write_text

    write_text(path, text)
