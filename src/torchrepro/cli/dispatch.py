"""Runs one command for the command line: flags to a request, and results to their reports."""

import gc
import json
from argparse import Namespace

from torchrepro.cli.output import emit, files_to_write, finish, screen_for
from torchrepro.cli.requests import request_from
from torchrepro.commands.requests import BisectRequest
from torchrepro.commands.table import REQUESTS, bisect_each, execute
from torchrepro.core import git_bisect
from torchrepro.core.decisions.verdict import COULD_NOT_TELL, NOTHING_WRONG
from torchrepro.core.errors import BuildError, InputError
from torchrepro.core.progress import Progress
from torchrepro.core.results.model import Fleet, Results
from torchrepro.report import terminal
from torchrepro.report.screen import ScreenProgress


def dispatch(verb: str, arguments: Namespace) -> int:
    """Return the exit status."""
    progress = ScreenProgress()
    for_git = getattr(arguments, "git_bisect", False)
    if verb in ("report", "check", "rank"):
        gc.disable()  # results and syntax trees hold no cycles, and looking for some is slow
    try:
        if getattr(arguments, "unexpected", None):
            return _bisect_each(arguments, progress)
        request = request_from(REQUESTS[verb], arguments)
        results = execute(request, progress, files_to_write(arguments))
    except BuildError as error:
        if not for_git:
            raise
        progress.say(f"torchrepro: error: {error}")
        return git_bisect.UNTESTABLE
    finally:
        progress.clear()
    if verb == "plan" and results.fleet:
        _write_fleet(results.fleet, arguments)
    status = finish(results, arguments)
    return git_bisect.status_for_git(results) if for_git else status


def _write_fleet(fleet: Fleet, arguments: Namespace) -> None:
    if fleet.matrix:
        emit(arguments.write_matrix, fleet.matrix)
    if arguments.github_matrix:
        numbers = range(1, fleet.shards + 1)
        jobs = [{"shard": f"{index}/{fleet.shards}", "index": index} for index in numbers]
        emit(arguments.github_matrix, json.dumps({"include": jobs}) + "\n")


def _bisect_each(arguments: Namespace, progress: Progress) -> int:
    """Show the answers of `bisect --unexpected` as they come, and write them as one report."""
    from torchrepro.report import markdown

    if arguments.json or arguments.junit or arguments.html:
        raise InputError("--unexpected has several answers, and writes --markdown only")
    screen = screen_for(arguments)
    answers: list[Results] = []
    request = request_from(BisectRequest, arguments)
    for answer in bisect_each(request, progress, files_to_write(arguments)):
        answers.append(answer)
        terminal.show(answer, screen)
    if not answers:
        screen.line("Nothing was unexpected.")
    if arguments.markdown:
        room = markdown.COMMENT_LIMIT // max(1, len(answers)) - 1
        parts = [markdown.render(answer, room) for answer in answers]
        emit(arguments.markdown, "\n".join(parts) or "Nothing was unexpected.\n")
    return COULD_NOT_TELL if any(answer.exit_status for answer in answers) else NOTHING_WRONG
