"""Formats that are not read: each is named, with the way on."""

import re

from torchrepro.envs.pins.file import PinFile

_CONDA = "Create the environment, and give its folder as the build."
_PIXI = "Run `pixi install`, and give .pixi/envs/default as the build."
_PIPENV = "Give the output of `pipenv requirements`, or the environment's folder as the build."
_SETUPTOOLS = "Give a torch version as the build, and the project's folder as --project."
_DOCKER = "Give the file that it installs from, or run inside the image with --python PATH."

# What each is, how its name or content tells, and what to do instead. The first that fits is named.
_FORMATS = (
    ("a pixi lock", r"\Aversion: \d+\s+(platforms|environments):", _PIXI),
    ("a conda lock", r"^@EXPLICIT|^\s+content_hash:|^# \$ conda create", _CONDA),
    ("a conda environment file", r"^(channels|dependencies):\s*(#.*|\[.*)?$", _CONDA),
    ("a pixi manifest", r"^\[(workspace|project)\](\n(?!\[).*)*\nchannels\s*=", _PIXI),
    ("a Pipfile.lock", r'\A\s*\{\s*"_meta"', _PIPENV),
    ("a Pipfile, not a pyproject.toml", r"^\[(dev-)?packages\]", _PIPENV),
    ("a PDM lock", r"^lock_version = ", "Give the output of `pdm export`."),
    ("a setup.cfg", r"\Asetup\.cfg$|^(install|python)_requires\s*=", _SETUPTOOLS),
    ("a setup.py", r"^(from|import) (setuptools|distutils)\b", _SETUPTOOLS),
    ("a Dockerfile", r"^FROM +\S", _DOCKER),
)


def refuse(file: PinFile, text: str) -> None:
    """Raise if the text is in one of these formats."""
    start = text[:100_000].replace("\r\n", "\n")
    for name, content, way_on in _FORMATS:
        if any(re.search(content, part, re.MULTILINE) for part in (file.path.name, start)):
            raise file.error(f"this is {name}, which torchrepro does not read. {way_on}")
