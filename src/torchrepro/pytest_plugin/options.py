"""The plugin's options. Each is `--repro-NAME`, and also `--NAME` unless a conftest has that."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from torchrepro.commands import values

_COULD_NOT_TELL = 2
_ONE_VALUE: dict[str, Any] = {
    **dict.fromkeys(("torch", "source", "profile"), str),
    "python": values.python,
    "matrix": Path,
    "attempts": values.count,
    "cache-limit": values.size,
    "timeout": values.seconds,
}
_SWITCHES = ("workaround", "fresh", "no-trace")
# --timeout is pytest-timeout's, whether or not that is installed.
_SHORT = {f"--{name}" for name in (*_ONE_VALUE, *_SWITCHES, "backend")} - {"--timeout"}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("torchrepro", "torchrepro: as for `torchrepro run`")

    def add(name: str, **options: Any) -> None:
        short = " That name works too, if it is free." if f"--{name}" in _SHORT else ""
        group.addoption(f"--repro-{name}", help=f"As --{name}.{short}", **options)

    for name, read in _ONE_VALUE.items():
        add(name, action="append", type=read, metavar=name.upper())
    for name in _SWITCHES:
        add(name, action="store_true")
    add("backend", action="extend", type=values.backends, metavar="BACKEND")
    group.addoption("--strict-repros", action="store_true", help="As --strict.")
    _accept_short_names(parser)


def _accept_short_names(parser: pytest.Parser) -> None:
    """Only the last parse knows every conftest's options, and pytest has no hook before it."""
    parse = parser.parse

    def parse_with_short_names(
        args: Sequence[str | os.PathLike[str]], namespace: argparse.Namespace | None = None
    ) -> argparse.Namespace:
        unknown = parser.parse_known_and_unknown_args(args)[1]
        ours = {word for word in unknown if word.partition("=")[0] in _SHORT}
        words = [os.fspath(word) for word in args]
        return parse([f"--repro{w[1:]}" if w in ours else w for w in words], namespace)

    parser.parse = parse_with_short_names  # type: ignore[method-assign]


def read_options(config: pytest.Config) -> argparse.Namespace:
    """Give the options by their short names. One that is given twice ends the session."""
    options = argparse.Namespace(strict=config.getoption("--strict-repros"))
    for name in (*_ONE_VALUE, *_SWITCHES, "backend"):
        value = config.getoption(f"--repro-{name}")
        if value and name in _ONE_VALUE:
            if len(value) > 1:
                pytest.exit(f"--{name} is given twice, and takes one value", _COULD_NOT_TELL)
            if value == [""]:
                pytest.exit(f"--{name} is empty", _COULD_NOT_TELL)
            value = value[0]
        setattr(options, name.replace("-", "_"), value)
    return options


def refuse_idle_builds(config: pytest.Config) -> None:
    """End a session without repros if its command line names a build, which nothing would use."""
    typed = {word.partition("=")[0] for word in config.invocation_params.args}
    for name in ("torch", "python", "matrix", "profile"):
        if config.getoption(f"--repro-{name}") and typed & {f"--{name}", f"--repro-{name}"}:
            pytest.exit(
                f"--{name} chooses the builds for a folder named repros, and none was collected."
                " To run your tests on a build, use `torchrepro run --pytest`",
                _COULD_NOT_TELL,
            )
