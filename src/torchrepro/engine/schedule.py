"""Runs many cases: several at once, build by build, installing the next build meanwhile."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

from torchrepro.builds.cache.store import NoRoom
from torchrepro.builds.spec import BuildSpec
from torchrepro.core.errors import TorchreproError
from torchrepro.core.results.model import Result
from torchrepro.core.versions import covered
from torchrepro.engine.cases import Case
from torchrepro.engine.runner import Engine


def run_cases(
    engine: Engine,
    cases: Sequence[Case],
    on_result: Callable[[Case, Result], None] = lambda *_: None,
) -> list[Result]:
    """Return the results in the order of the cases. An interruption stops the engine."""
    engine.expect((case.target for case in cases), len(cases))
    groups: dict[BuildSpec | None, list[int]] = {}
    for position, case in enumerate(cases):
        groups.setdefault(case.spec, []).append(position)

    def needs_installing(spec: BuildSpec | None) -> bool:
        return spec is not None and not engine.provider.is_cached(spec)

    futures: dict[int, Future[Result]] = {}
    running: list[list[Future[Result]]] = []
    with (
        ThreadPoolExecutor(engine.options.jobs) as working,
        ThreadPoolExecutor(engine.options.waiting_jobs or 1) as waiting,
    ):
        try:
            # Cached builds first, or making room would evict what is still to be used.
            for spec in sorted(groups, key=needs_installing):
                for earlier in running[:-1]:
                    wait(earlier)
                group = _Group(_hold(engine, spec, running), len(groups[spec]))
                for position in sorted(groups[spec], key=lambda i: _order(cases[i])):
                    case = cases[position]
                    pool = waiting if engine.options.waiting_jobs and _will_wait(case) else working
                    futures[position] = pool.submit(group.run, engine, case, on_result)
                running.append([futures[position] for position in groups[spec]])
            return [futures[position].result() for position in range(len(cases))]
        except BaseException:
            for pool in (working, waiting):
                pool.shutdown(wait=False, cancel_futures=True)
            engine.stop()
            raise


def _order(case: Case) -> tuple[bool, bool]:
    """Start those that wait out a timeout first, and those that idle the others last."""
    return case.runs_alone, not _may_hang(case)


def _may_hang(case: Case) -> bool:
    header = case.target.header
    return header is not None and any(s.outcome == "hang" for s in header.signatures)


def _will_wait(case: Case) -> bool:
    """Whether it is expected to hang, and so to leave a core idle."""
    header, cell = case.target.header, case.cell
    if header is None or case.workaround or not _may_hang(case):
        return False
    return bool(covered(header.affected, cell.torch, cell.python))


def _hold(
    engine: Engine, spec: BuildSpec | None, running: list[list[Future[Result]]]
) -> contextlib.ExitStack:
    """Install and hold a build as soon as it fits. A failure is left for each case to report."""
    held = contextlib.ExitStack()
    if spec is None or engine.budget.is_over:
        return held
    with contextlib.suppress(TorchreproError, OSError):
        try:
            environment = held.enter_context(engine.provider.environment(spec))
        except NoRoom:
            wait([future for group in running for future in group])
            environment = held.enter_context(engine.provider.environment(spec))
        engine.probe(environment)
    return held


class _Group:
    """The cases of one build, which is held until the last of them ends."""

    def __init__(self, held: contextlib.ExitStack, count: int) -> None:
        self._held = held
        self._left = count
        self._lock = threading.Lock()

    def run(self, engine: Engine, case: Case, on_result: Callable[[Case, Result], None]) -> Result:
        try:
            result = engine.run_case(case)
            on_result(case, result)
            return result
        finally:
            with self._lock:
                self._left -= 1
                if not self._left:
                    self._held.close()
