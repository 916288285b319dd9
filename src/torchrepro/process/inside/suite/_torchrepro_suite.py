"""The pytest plugin that tells the supervisor which test is running. PYTEST_DONT_REWRITE

It runs inside the build, so it uses pytest and the standard library alone. It also narrows the run
to the selection that the harness wrote; process/steps.py reads what it says.
"""

import faulthandler
import json
import os
import re
import time

import pytest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FOLDER = os.environ["TORCHREPRO_ATTEMPT"]
_MOST_OUTPUT = 20000
_PYTESTS_OWN = (os.sep + "_pytest" + os.sep, os.sep + "pluggy" + os.sep)

with open(_FOLDER + "/selection") as _file:
    _SELECTION = json.load(_file)
_ONLY = _SELECTION["only"]
_FILES = {name.partition("::")[0] for name in _ONLY or ()}

# Taken now, since tests replace such functions with mocks.
_now, _getpid, _open, _write, _close = time.time, os.getpid, os.open, os.write, os.close


class _Running:
    reports: "list[Any] | None" = None
    error: "BaseException | None" = None
    session: "Any" = None
    was_cut_short = False


def _emit(kind: str, *details: object) -> None:
    events = _open(_FOLDER + "/events", os.O_WRONLY | os.O_APPEND)
    try:
        _write(events, (ascii((_now(), _getpid(), "suite", kind, *details)) + "\n").encode())
    finally:
        _close(events)


def _dump_faults_for_the_supervisor() -> None:
    """pytest sends them to its own standard error."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    faulthandler.enable(_open(f"{_FOLDER}/dump.{_getpid()}", flags, 0o600), all_threads=True)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: "Any") -> "Any":
    option = config.option
    has_workers = bool(getattr(option, "numprocesses", 0) or getattr(option, "tx", None))
    if not hasattr(config, "workerinput"):
        _emit("started", str(config.rootdir), list(option.file_or_dir or ()), has_workers)
    if has_workers and _SELECTION["in_one_process"]:
        option.numprocesses, option.tx, option.dist = 0, [], "no"
    option.maxfail, option.continue_on_collection_errors = 0, True
    yield


@pytest.hookimpl(trylast=True)
def pytest_sessionstart() -> None:
    _dump_faults_for_the_supervisor()


@pytest.hookimpl(tryfirst=True)
def pytest_sessionfinish(session: "Any") -> None:
    _Running.session = session
    _emit("finished")


@pytest.hookimpl(hookwrapper=True)
def pytest_unconfigure(config: "Any") -> "Any":
    if _Running.session and not hasattr(config, "workerinput"):
        _emit("status", int(_Running.session.exitstatus))
    yield
    _dump_faults_for_the_supervisor()


def _path_of(collector: "Any") -> str:
    """Empty for the session and its root, inside which everything else is collected."""
    path = str(collector.nodeid).partition("::")[0]
    if not path and _is_file(collector):  # one that was named, outside the root
        return os.path.relpath(str(collector.fspath), str(collector.config.rootdir))
    return "" if path == "." else path


def _is_file(collector: "Any") -> bool:
    return isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package)


def _is_left_out(path: str) -> bool:
    is_unwanted = _ONLY is not None and path not in _FILES and not path.startswith("..")
    return is_unwanted or path in _SELECTION["without"]


def _name_of(item: "Any") -> str:
    """Without the suffix that it has only under `--dist loadgroup`."""
    is_grouped = getattr(item.config.option, "loadgroup", False) and "xdist_group" in item.keywords
    return re.sub(r"@[^\]@]*$", "", item.nodeid) if is_grouped else str(item.nodeid)


class _Narrowing:
    """Keeps what was not asked for from being imported."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: "Any") -> None:
        """pytest refuses a node id that it cannot find, as in a file that is left out."""
        config = session.config
        for word in list(config.args):
            file, is_node_id, _ = word.partition("::")
            path = os.path.relpath(file or ".", str(config.rootdir))
            if is_node_id and os.path.isfile(file) and _is_left_out(path):
                config.args.remove(word)

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: "Any") -> "Any":
        path = _path_of(collector)
        if path in _SELECTION["without"] or (_is_file(collector) and _is_left_out(path)):
            from _pytest.reports import CollectReport

            return CollectReport(collector.nodeid, "passed", None, [])
        return None


def pytest_configure(config: "Any") -> None:
    config.pluginmanager.register(_Narrowing())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: "Any") -> "Any":
    path = _path_of(collector)
    if path:
        _begin(path, is_test=False)
    outcome = yield
    _Running.was_cut_short |= bool(outcome.excinfo)
    if path:
        reports = [] if outcome.excinfo else [outcome.get_result()]
        raised = getattr(getattr(reports and reports[0], "call", None), "excinfo", None)
        _Running.error = raised and (raised.value.__cause__ or raised.value)
        _end(reports, outcome.excinfo)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: "Any") -> None:
    if _ONLY is not None:
        place = {name: index for index, name in enumerate(_ONLY)}
        wanted = (item for item in session.items if _name_of(item) in place)
        session.items[:] = sorted(wanted, key=lambda item: place[_name_of(item)])
    if not _Running.was_cut_short:  # pytest comes here even then, with a part of the tests
        _emit("collected", [_name_of(item) for item in session.items])


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol(item: "Any") -> "Any":
    _begin(_name_of(item), is_test=True)
    reports: list[Any] = []
    _Running.reports = reports
    outcome = yield
    _Running.reports = None
    _end(reports, outcome.excinfo)


def pytest_runtest_logreport(report: "Any") -> None:
    if _Running.reports is not None:  # xdist's controller hears of tests that it does not run
        _Running.reports.append(report)


def pytest_exception_interact(call: "Any") -> None:
    if _Running.error is None and call.excinfo:
        _Running.error = call.excinfo.value


def _begin(name: str, is_test: bool) -> None:
    _Running.error = None
    _emit("began", name, is_test)


def _end(reports: "list[Any]", escaped: "Any") -> None:
    """`escaped` is an exception that ends the whole session, as pytest.exit raises."""
    error, _Running.error = escaped[1] if escaped else _Running.error, None
    failed = [report for report in reports if report.failed]
    if failed or escaped:
        printed = [f"--- {title}\n{text}" for one in failed for title, text in one.sections]
        text = "\n".join([*printed, *(report.longreprtext for report in failed)])
        _emit("ended", "failed", _message(error, text), _frames(error), text[-_MOST_OUTPUT:])
    elif any(report.passed and report.when in ("call", "collect") for report in reports):
        _emit("ended", "passed")
    else:
        _emit("ended", "skipped", _why_skipped(reports)[:200])


def _message(error: "BaseException | None", report: str) -> str:
    if error is None:
        return report.strip().rpartition("\n")[2][:4000]
    try:
        return f"{type(error).__name__}: {error}".rstrip(": ")[:4000]
    except Exception:
        return type(error).__name__


def _frames(error: "BaseException | None") -> "list[tuple[str, str, int]]":
    frames = []
    traceback = error.__traceback__ if error is not None else None
    while traceback:
        code = traceback.tb_frame.f_code
        if not any(part in code.co_filename for part in _PYTESTS_OWN):
            frames.append((code.co_name, code.co_filename, traceback.tb_lineno or 0))
        traceback = traceback.tb_next
    return frames[::-1][:500]


def _why_skipped(reports: "list[Any]") -> str:
    for report in reports:
        if hasattr(report, "wasxfail"):
            return f"expected to fail: {report.wasxfail}".rstrip(": ")
        if report.skipped and isinstance(report.longrepr, (tuple, list)):
            return str(report.longrepr[2]).replace("Skipped", "skipped", 1)
    return "pytest did not run it"
