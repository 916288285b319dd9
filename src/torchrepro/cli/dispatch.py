"""Runs one command for the command line: from its request to its reports and its exit status."""

import sys
from pathlib import Path

from torchrepro.commands.request import Request
from torchrepro.commands.running import execute
from torchrepro.core.errors import BuildError, InputError
from torchrepro.report import terminal
from torchrepro.report.screen import Screen, ScreenProgress, write

_STANDARD_OUTPUT = Path("-")


def dispatch(request: Request) -> int:
    """A report that cannot be written costs neither the others nor the answer on the screen."""
    progress, for_git = ScreenProgress(), getattr(request, "git_bisect", False)
    if for_git:
        from torchrepro.commands.run import git_bisect
    try:
        answer = execute(request, progress)
    except BuildError as error:
        if not for_git:
            raise
        progress.say(f"torchrepro: error: {error}")
        return git_bisect.UNTESTABLE
    finally:
        progress.clear()
    reports, unwritten = request.reports(), []
    for option, path in reports.items():
        try:
            if path == _STANDARD_OUTPUT:
                _print(answer.render(option.name))
            else:
                answer.save(option.name, path)
        except InputError as error:
            unwritten.append(str(error))
    answer.errors += unwritten
    # Standard output is left to a report that is sent there.
    terminal.show(answer.view(), Screen(stderr=_STANDARD_OUTPUT in reports.values()))
    return git_bisect.status_for_git(answer) if for_git else answer.exit_status


def _print(text: str) -> None:
    try:
        write(sys.stdout, text)
    except OSError as error:
        raise InputError(f"cannot write to standard output: {error.strerror}") from None
