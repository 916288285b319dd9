"""The plugin's options. Each is `--repro-NAME`, and also `--NAME` unless a conftest has that."""

import argparse
import os
from collections.abc import Sequence

import pytest

from torchrepro.commands.run.request import RunRequest
from torchrepro.core.decisions.verdict import COULD_NOT_TELL
from torchrepro.core.errors import BadValue

_NAMES = (
    *("torch", "python", "source", "matrix", "profile", "backend", "cache_limit"),
    *("attempts", "timeout", "workaround", "fresh", "no_trace"),
)
_OPTIONS = {one.flags[0]: one for one in RunRequest.options() if one.name in _NAMES}
_SHORT = _OPTIONS.keys() - {"--timeout"}  # which is pytest-timeout's, if that is installed or not


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("torchrepro", "torchrepro: as for `torchrepro run`")
    for flag, one in _OPTIONS.items():
        short = f" {flag} works too, if that name is free." if flag in _SHORT else ""
        action = "store_true" if one.annotation is bool else "append"
        group.addoption(f"--repro{flag[1:]}", help=one.meaning + short, action=action)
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


def read_request(config: pytest.Config) -> RunRequest:
    """A bad value, or one that is given twice, ends the session."""
    given = {"strict": config.getoption("--strict-repros")}
    for flag, one in _OPTIONS.items():
        value = config.getoption(f"--repro{flag[1:]}")
        if isinstance(value, list) and not one.is_repeated:
            if len(value) > 1:
                pytest.exit(f"{flag} is given twice, and takes one value", COULD_NOT_TELL)
            value = value[0]
        given[one.keyword] = value
    try:
        return RunRequest.of(given, as_flags=True)
    except BadValue as error:
        pytest.exit(str(error), COULD_NOT_TELL)


def refuse_idle_builds(config: pytest.Config) -> None:
    """End a session without repros if its command line names a build, which nothing would use."""
    typed = {word.partition("=")[0] for word in config.invocation_params.args}
    for name in ("torch", "python", "matrix", "profile"):
        if config.getoption(f"--repro-{name}") and typed & {f"--{name}", f"--repro-{name}"}:
            pytest.exit(
                f"--{name} chooses the builds for a folder named repros, and none was collected."
                " To run your tests on a build, use `torchrepro run --pytest`",
                COULD_NOT_TELL,
            )
