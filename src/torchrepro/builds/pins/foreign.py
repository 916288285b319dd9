"""Formats that are not read: each is named, with the way on."""

import re
from collections.abc import Iterator

from torchrepro.builds.pins.file import PinFile, Table

_CONDA = "Give the output of `conda list --explicit` or of `conda env export`."
_PIPENV = "Give the output of `pipenv requirements`, or the environment's folder as the build."
_SETUPTOOLS = "Give a torch version as the build, and the project's folder as --project."
_DOCKER = "Give the file that it installs from, or run torchrepro inside the image."

# What each is, how its name or content tells, and what to do instead. The first that fits is named.
_FORMATS = (
    ("a list of conda's", r"^# \$ conda create(?![\s\S]*^@EXPLICIT)", _CONDA),
    ("a Pipfile.lock", r'\A\s*\{\s*"_meta"', _PIPENV),
    ("a Pipfile, not a pyproject.toml", r"^\[(dev-)?packages\]", _PIPENV),
    ("a PDM lock", r"^lock_version = ", "Give the output of `pdm export`."),
    ("a setup.cfg", r"\Asetup\.cfg$|^(install|python)_requires\s*=", _SETUPTOOLS),
    ("a setup.py", r"^(from|import) (setuptools|distutils)\b", _SETUPTOOLS),
    ("a Dockerfile", r"^FROM +\S", _DOCKER),
)

_READ_TABLES = (
    ("build-system",),
    ("dependency-groups",),
    ("project", "dependencies"),
    ("project", "optional-dependencies"),
    ("tool", "poetry"),
    ("tool", "torchrepro"),
    ("tool", "uv"),
)
_HOLDS_PINS = re.compile(r"dep(s|endenc)|require|overrid|constraint")
_TORCH = r"(?i)\s*(\S+::)?(torch|pytorch(-cpu|-gpu)?|libtorch)"  # conda's names too
_TORCH_PIN = re.compile(_TORCH + r"\s*(\[.*\])?\s*\(?([=<>~!@]|\s\d)")
_WAYS_ON = {"pixi": "Give the workspace's manifest.", "conda-lock": "Give the conda-lock.yml."}


def refuse(file: PinFile) -> None:
    """Raise if the file is in one of these formats."""
    start = file.text[:100_000]
    for name, content, way_on in _FORMATS:
        if any(re.search(content, part, re.MULTILINE) for part in (file.path.name, start)):
            raise file.error(f"this is {name}, which torchrepro does not read. {way_on}")


def unread_pin(document: Table) -> str | None:
    """Word the refusal, if another tool's table in a pyproject.toml chooses a torch."""
    for path in _torch_pins(document, ()):
        known = (way_on for tool, way_on in _WAYS_ON.items() if tool in path)
        way_on = next(known, "Give what that tool exports, or its environment's folder.")
        return f"{'.'.join(path)} pins torch, and torchrepro does not read that. {way_on}"
    return None


def _torch_pins(value: object, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    holds_pins = any(map(_HOLDS_PINS.search, path))
    if isinstance(value, dict) and path not in _READ_TABLES:
        for key, inner in value.items():
            # A list, or a bare name, is an extra that is called torch or a map of names.
            has_version = isinstance(inner, dict) or re.match(r"[\d=<>~^!*]|\S+://", str(inner))
            if holds_pins and has_version and re.fullmatch(_TORCH, key) and "dynamic" not in path:
                yield path
            yield from _torch_pins(inner, (*path, key))
    elif isinstance(value, list) and path not in _READ_TABLES:
        for inner in value:
            yield from _torch_pins(inner, path)
    elif isinstance(value, str) and holds_pins and any(map(_TORCH_PIN.match, value.splitlines())):
        yield path
