"""Runs many cases: several at once, build by build, installing the next build meanwhile."""

import contextlib
import itertools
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
    engine: Engine, cases: Sequence[Case], on_result: Callable[[Case, Result], None]
) -> None:
    """`on_result` is called as they end, one call at a time. An interruption stops the engine."""
    engine.expect((case.target for case in cases), len(cases))
    groups: dict[BuildSpec | None, list[Case]] = {}
    for case in cases:
        groups.setdefault(case.spec, []).append(case)
    left = {spec: len(group) for spec, group in groups.items()}
    lock = threading.Lock()

    def run(case: Case, spec: BuildSpec | None, held: contextlib.ExitStack) -> None:
        try:
            result = engine.run_case(case)
            with lock:
                on_result(case, result)
        finally:
            with lock:
                left[spec] -= 1
                is_last = not left[spec]
            if is_last:  # a build is held until the last of its cases ends
                held.close()

    def needs_installing(spec: BuildSpec | None) -> bool:
        return spec is not None and not engine.provider.is_cached(spec)

    running: list[list[Future[None]]] = []
    with (
        ThreadPoolExecutor(engine.options.jobs) as working,
        ThreadPoolExecutor(engine.options.waiting_jobs or 1) as waiting,
    ):
        try:
            # Cached builds first, or making room would evict what is still to be used.
            for spec in sorted(groups, key=needs_installing):
                for earlier in running[:-1]:
                    wait(earlier)
                held = _hold(engine, spec, running)
                running.append([])
                for case in sorted(groups[spec], key=_order):
                    pool = waiting if engine.options.waiting_jobs and _will_wait(case) else working
                    running[-1].append(pool.submit(run, case, spec, held))
            for future in itertools.chain(*running):
                future.result()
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
    engine: Engine, spec: BuildSpec | None, running: list[list[Future[None]]]
) -> contextlib.ExitStack:
    """Install and hold a build as soon as it fits. A failure is left for each case to report."""
    held = contextlib.ExitStack()
    if spec is None or engine.budget.is_over:
        return held
    with contextlib.suppress(TorchreproError, OSError):
        try:
            environment = held.enter_context(engine.provider.environment(spec))
        except NoRoom:
            wait(itertools.chain(*running))
            environment = held.enter_context(engine.provider.environment(spec))
        engine.probe(environment)
    return held
