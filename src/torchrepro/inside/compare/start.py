"""Joins each Python of a job as it starts: seeds it, measures it, and brings in the recorder."""

from __future__ import annotations

import importlib._bootstrap
import os
import random
import sys
import threading
import warnings
from typing import Any, Callable

from . import run, sites
from .text import shortened
from .usage import Usage

_RANK = os.environ.get("RANK", "")
_SEED = int(_RANK) if _RANK.isdigit() else 0
_USAGE = Usage()
_AT_THE_END: list[Callable[[], None]] = []
_WARNED: set[object] = set()


def _join_torch(torch: Any) -> None:
    torch.default_generator.manual_seed(_SEED)
    torch.cuda.manual_seed_all(_SEED)
    _AT_THE_END.append(lambda: run.append("usage", _USAGE.as_entry()))
    if run.SETTINGS["role"] == "time":
        from .compiling import count_as_startup

        count_as_startup(_USAGE)
    else:
        from .boundaries import watch_boundaries
        from .recorder import Recorder

        recorder = Recorder()
        recorder.watch_all_threads()
        watch_boundaries(recorder)
        _AT_THE_END.append(recorder.tally.write)


_AFTER_IMPORT: dict[str, Callable[[Any], None]] = {
    "torch": _join_torch,
    "numpy.random": lambda module: module.seed(_SEED),
}


def _watch_imports() -> None:
    load = vars(importlib._bootstrap)["_find_and_load"]

    def timed_load(name: str, *arguments: Any) -> Any:
        if name in sys.modules:
            return load(name, *arguments)
        mark = _USAGE.mark()
        module = load(name, *arguments)
        if name in _AFTER_IMPORT:
            _AFTER_IMPORT.pop(name)(module)
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and not sites.is_users(file):
            _USAGE.was_starting_since(mark)
        return module

    # Python leaves the frames of such a file out when it says who caused a warning.
    timed_load.__code__ = timed_load.__code__.replace(co_filename="<importlib._bootstrap timer>")
    vars(importlib._bootstrap)["_find_and_load"] = timed_load


def _watch_warnings() -> None:
    show = vars(warnings)["_showwarnmsg"]

    def note_and_show(warning: Any) -> None:
        site, category = sites.site_of(sys._getframe(1)), warning.category.__name__
        if (site, category) not in _WARNED:
            _WARNED.add((site, category))
            said = {"category": category, "text": shortened(str(warning.message))}
            said["function"] = site.entry_name if site.entry else ""
            run.append("warnings", {**said, "lines": site.lines})
        show(warning)

    vars(warnings)["_showwarnmsg"] = note_and_show


def _end() -> None:
    for action in _AT_THE_END:
        action()


def _watch_the_end() -> None:
    """The job is over before the interpreter's own exit, which can take a second."""
    shutdown, leave = vars(threading)["_shutdown"], os._exit

    def shut_down_and_end() -> None:
        shutdown()
        _end()

    def end_and_leave(status: int) -> None:
        _end()
        leave(status)

    vars(threading)["_shutdown"] = shut_down_and_end
    vars(os)["_exit"] = end_and_leave


random.seed(_SEED)
_watch_imports()
_watch_the_end()
if run.SETTINGS["role"] != "time":
    _watch_warnings()
os.register_at_fork(after_in_child=_USAGE.begin_fork)
