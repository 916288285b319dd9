"""Released functions whose successors take other arguments. `_moved.py` leads old imports here."""

import contextlib
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence

from torchrepro.catalogue.selection import Selection
from torchrepro.catalogue.targets import Target
from torchrepro.cli.dispatch import dispatch
from torchrepro.cli.requests import request_from
from torchrepro.commands import session
from torchrepro.commands.requests import Installing, Running, RunningOn, Selecting
from torchrepro.core.model import Results
from torchrepro.engine.cases import Case
from torchrepro.engine.runner import Engine
from torchrepro.envs.provider import Provider
from torchrepro.report import catalogue
from torchrepro.report.screen import ScreenProgress


def _command(verb: str) -> Callable[[Namespace], int]:
    def command(arguments: Namespace) -> int:
        return dispatch(verb, arguments)

    return command


run, plan, list_repros, show = map(_command, ("run", "plan", "list", "show"))
new, gate, check, bisect = map(_command, ("new", "gate", "check", "bisect"))
explore, record, report, cache = map(_command, ("explore", "record", "report", "cache"))


def selection_of(arguments: Namespace) -> Selection:
    return session.selection_for(request_from(Selecting, arguments))


@contextlib.contextmanager
def open_provider(arguments: Namespace) -> Iterator[Provider]:
    progress = ScreenProgress()
    try:
        yield session.provider_for(request_from(Installing, arguments), progress)
    finally:
        progress.clear()


@contextlib.contextmanager
def open_engine(arguments: Namespace) -> Iterator[Engine]:
    progress = ScreenProgress()
    try:
        with session.engine_for(request_from(Running, arguments), progress) as engine:
            yield engine
    finally:
        progress.clear()


def one_case(engine: Engine, target: Target, arguments: Namespace) -> Case:
    return session.only_case(request_from(RunningOn, arguments), engine, target)


def workaround_text(target: Target) -> str:
    return catalogue.workaround_text(target.describe()) if target.header else "None is known."


def evidence_results(targets: Sequence[Target]) -> Results:
    return catalogue.evidence_results([target.describe() for target in targets if target.header])


def catalogue_page(targets: Sequence[Target]) -> str:
    return catalogue.catalogue_page([target.describe() for target in targets if target.header])
