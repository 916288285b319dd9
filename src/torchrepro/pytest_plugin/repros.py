"""`pytest repros/`: one item for each repro and cell, run by the same engine."""

import functools
import os
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from torchrepro.builds.resolver import Cell
from torchrepro.catalogue.targets import load_script
from torchrepro.commands.context import Context
from torchrepro.core.decisions.verdict import is_finding
from torchrepro.core.errors import TorchreproError
from torchrepro.core.privacy.curtain import Curtain
from torchrepro.core.progress import Progress
from torchrepro.engine.cases import Case, make_cases
from torchrepro.pytest_plugin.options import read_request, refuse_idle_builds
from torchrepro.pytest_plugin.supervised import failure_report
from torchrepro.report.screen import inert

_BACKSTOP = 3600  # seconds; an item may have to install a build, and has its own timeouts


class _Session:
    """The engine and the cells, made on first use so that ordinary tests touch no cache."""

    def __init__(self, config: pytest.Config) -> None:
        self.request = read_request(config)
        self.context = Context(self.request, Progress())
        self.has_repros = False
        config.add_cleanup(self.context.close)

    @functools.cached_property
    def cells(self) -> list[Cell]:
        return self.context.cells(self.request)


_SESSION = pytest.StashKey[_Session]()


def start_session(config: pytest.Config) -> None:
    config.stash[_SESSION] = _Session(config)


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(
    file_path: Path, parent: pytest.Collector
) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
    """Replace pytest's own collector, which would import a repro that is named outright."""
    collectors = yield
    if _is_repro(file_path, parent.config.getini("python_files")):
        parent.config.stash[_SESSION].has_repros = True
        return [ReproFile.from_parent(parent, path=file_path)]
    return collectors


def _is_repro(path: Path, test_patterns: list[str]) -> bool:
    """A script in a folder named `repros` is one if it has a header, or no tests lie beside it."""
    is_script = path.suffix == ".py" and not path.name.startswith(("_", "conftest"))
    if not (is_script and path.parent.name == "repros"):
        return False
    if re.search(rb"(?im)^#\s*\[tool\.torchrepro\]", path.read_bytes()):
        return True
    return not any(file.match(one) for file in path.parent.iterdir() for one in test_patterns)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Order our items build by build, so that each build is installed and warmed once."""
    ours = [item for item in items if isinstance(item, ReproItem)]
    session = config.stash[_SESSION]
    if not session.has_repros:
        refuse_idle_builds(config)
    if ours:
        session.context.engine.expect((item.case.target for item in ours), len(ours))
        ours.sort(key=lambda item: session.cells.index(item.case.cell))
        items[:] = [item for item in items if not isinstance(item, ReproItem)] + ours


class ReproFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        session = self.config.stash[_SESSION]
        try:
            target = load_script(self.path)
            cells = session.cells
        except TorchreproError as error:
            raise self.CollectError(str(error)) from None
        for case in make_cases([target], cells, workaround=session.request.workaround):
            parts = (f"torch{case.cell.torch}", f"py{case.cell.python}", case.backend)
            name = f"{target.id}[{'-'.join(filter(None, parts))}]"
            yield ReproItem.from_parent(self, name=name, case=case)


class _Finding(Exception):
    pass


class ReproItem(pytest.Item):
    """One case. A known failure is an xfail, so that it is never counted as a pass."""

    def __init__(self, *, case: Case, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.case = case
        if self.config.pluginmanager.hasplugin("timeout"):
            self.add_marker(pytest.mark.timeout(_BACKSTOP, method="signal"))

    def runtest(self) -> None:
        session = self.config.stash[_SESSION]
        result = session.context.engine.run_case(self.case)
        Curtain(os.environ).cover(result)
        self.user_properties.append(("torchrepro", result.model_dump_json()))
        if is_finding(result, session.request.strict) or result.verdict == "inconclusive":
            raise _Finding(failure_report(result))
        if result.verdict == "skipped":
            pytest.skip(inert(result.summary))
        if result.verdict == "known":
            pytest.xfail(inert(f"{result.distinct_failures[0].title} ({result.summary})"))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, _Finding):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
