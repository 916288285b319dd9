"""`run` and `plan`."""

import hashlib
import json
from argparse import Namespace
from collections.abc import Sequence

from torchrepro import planning
from torchrepro.cases import Case, make_cases, shard_of
from torchrepro.catalogue import find_targets, in_areas
from torchrepro.cli import GIT_BISECT_STOP
from torchrepro.cli.output import emit, finish
from torchrepro.cli.session import open_engine, open_provider, resolver_for, selection_of
from torchrepro.core.errors import BuildError, InputError
from torchrepro.core.model import Result, Results, Shard
from torchrepro.core.signatures import lacks_api
from torchrepro.core.text import format_size
from torchrepro.engine import Engine
from torchrepro.envs.resolver import Cell, Resolver
from torchrepro.schedule import run_cases
from torchrepro.selection import select_cells

_GOOD, _BAD, _UNTESTABLE = 0, 1, 125


def run(arguments: Namespace) -> int:
    targets = in_areas(find_targets(arguments.targets, arguments.command), arguments.area)
    with open_engine(arguments) as engine:
        try:
            cells = select_cells(resolver_for(engine.provider, arguments), selection_of(arguments))
        except BuildError as error:
            if not arguments.git_bisect:
                raise
            engine.provider.progress.say(f"torchrepro: error: {error}")
            return _UNTESTABLE
        cases = make_cases(
            targets, cells, arguments=arguments.script_arguments, workaround=arguments.workaround
        )
        if not cases:
            raise InputError("nothing to run: no target is left by this --backend and --area")
        results = Results(id=engine.id, strict=arguments.strict)
        engine.expect(targets, len(cases))
        if arguments.shard:
            results.shard = describe_shard(cases, *arguments.shard)
            cases = shard_of(cases, *arguments.shard)
        _run_into(results, engine, cases)
    status = finish(results, arguments)
    return _for_git_bisect(results) if arguments.git_bisect else status


def describe_shard(cases: Sequence[Case], index: int, count: int) -> Shard:
    whole = [(c.name, c.cell.python, c.cell.torch, c.workaround) for c in cases]
    return Shard(
        index=index, count=count, plan=hashlib.sha256(repr(whole).encode()).hexdigest()[:12]
    )


def _run_into(results: Results, engine: Engine, cases: list[Case]) -> None:
    finished: dict[Case, Result] = {}

    def note(case: Case, result: Result) -> None:
        finished[case] = result
        engine.provider.progress.status(f"{len(finished)} of {len(cases)} done: {case.name}")

    try:
        _announce_downloads(engine, cases)
        run_cases(engine, cases, note)
    except KeyboardInterrupt:
        results.complete = False
    results.results = [finished[case] for case in cases if case in finished]


def _announce_downloads(engine: Engine, cases: list[Case]) -> None:
    specs = [spec for spec in dict.fromkeys(case.spec for case in cases) if spec]
    if sum(not engine.provider.is_cached(spec) for spec in specs) > 1:
        sizes = planning.download_sizes(engine.provider, specs)
        total = format_size(sum(size for size in sizes.values() if isinstance(size, int)))
        cache = engine.provider.cache.root
        engine.provider.progress.say(
            f"{len(sizes)} builds to install: {total} to download into {cache}."
        )


def _for_git_bisect(results: Results) -> int:
    """Only the failure that is looked for marks a commit bad."""
    if not results.complete:
        return GIT_BISECT_STOP
    failures = [attempt for result in results.results for attempt in result.distinct_failures]
    if any(attempt.matched and not lacks_api(attempt) for attempt in failures):
        return _BAD
    clean = all(
        r.status == "clean" and r.verdict != "skipped"
        for r in results.results
        if r.skip_kind != "gpu"
    )
    tried = any(result.attempts for result in results.results)
    return _GOOD if clean and tried else _UNTESTABLE


def plan(arguments: Namespace) -> int:
    with open_provider(arguments) as provider:
        # Shards must be given a Python that they can really have.
        resolver = Resolver(provider, download_pythons=bool(arguments.write_matrix))
        cells = select_cells(resolver, selection_of(arguments))
        runnable = [cell for cell in cells if cell.spec]
        if arguments.shard:
            index, count = arguments.shard
            cells = sorted(cells, key=lambda cell: cell.spec is None)[index - 1 :: count]
        results = Results(cells=planning.plan(provider, cells))
    if arguments.write_matrix:
        emit(arguments.write_matrix, _pinned_matrix(runnable))
    if arguments.github_matrix:
        count = min(arguments.shards or len(runnable), len(runnable))
        jobs = [{"shard": f"{index}/{count}", "index": index} for index in range(1, count + 1)]
        emit(arguments.github_matrix, json.dumps({"include": jobs}) + "\n")
    return finish(results, arguments)


def _pinned_matrix(cells: list[Cell]) -> str:
    lines = ["profiles:", "  default:"]
    for cell in cells:
        if cell.spec is None or cell.spec.wheel is None:
            raise InputError(
                "--write-matrix pins versions, and an interpreter's torch has no source"
            )
        source = cell.spec.source.name.replace("***@", "")
        entry = {
            "python": cell.python,
            "torch": cell.torch,
            "backend": cell.backends,
            "source": source,
        }
        lines.append(f"    - {json.dumps(entry)}")
    return "\n".join(lines) + "\n"
