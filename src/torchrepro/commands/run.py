"""`run`: targets on the builds of a matrix, or on one build."""

from torchrepro.catalogue.project import own_targets
from torchrepro.catalogue.targets import find_targets, hints_for, in_areas
from torchrepro.commands.plan import download_sizes
from torchrepro.commands.requests import RunRequest
from torchrepro.commands.session import cells_for, engine_for, with_passes
from torchrepro.core.decisions.verdict import note_on_few_attempts
from torchrepro.core.errors import InputError
from torchrepro.core.progress import Progress
from torchrepro.core.results.model import Result, Results
from torchrepro.core.text import counted, format_size
from torchrepro.engine.cases import Case, describe_shard, make_cases, shard_of
from torchrepro.engine.runner import Engine
from torchrepro.engine.schedule import run_cases
from torchrepro.engine.suites import Suite


def run(request: RunRequest, progress: Progress) -> Results:
    named = find_targets(request.targets, request.command, own_targets, request.pytest)
    targets = in_areas(named, request.area)
    is_chosen = request.slow or request.targets or request.area
    slow = [] if is_chosen else [t for t in targets if t.header and t.header.slow]
    targets = [target for target in targets if target not in slow]
    with engine_for(request, progress) as engine:
        cells = cells_for(request, engine.provider)
        cases = make_cases(
            targets, cells, arguments=request.arguments, workaround=request.workaround
        )
        if not cases:
            raise InputError("nothing to run: no target is left by this --backend and --area")
        results = Results(command="run", id=engine.id, strict=request.strict)
        engine.expect(targets, len(cases))
        if request.shard:
            results.shard = describe_shard(cases, *request.shard)
            cases = shard_of(cases, *request.shard)
        _run_into(results, engine, with_passes(cases, request))
    results.notes = note_on_few_attempts(results.results, request.confidence) + hints_for(targets)
    if slow:
        results.notes.append(
            f"Not tried: {counted(len(slow), 'slow repro')}. --slow runs them too."
        )
    return results


def _run_into(results: Results, engine: Engine, cases: list[Case]) -> None:
    progress = engine.provider.progress
    finished: dict[Case, Result] = {}
    others = [case for case in cases if case.target.suite is None]
    suites: list[Suite] = []

    def note(case: Case, result: Result) -> None:
        finished[case] = result
        if result.verdict == "unexpected" and len(finished) < len(others):
            progress.say(
                f"{case.name} on {result.build.label}: {result.distinct_failures[0].title}"
            )
        progress.status(f"{len(finished)} of {len(others)} done: {case.name}")

    try:
        _announce_downloads(engine, cases)
        for case in cases:
            if case.target.suite is not None:
                suites.append(suite := Suite(engine, case))
                suite.run()
                suite.explain(suite.names)
        run_cases(engine, others, note)
    except KeyboardInterrupt:
        results.complete = False
    for suite in suites:
        names = [suite.name, *suite.names] if suite.is_troubled else suite.names
        results.results += map(suite.result, names)
        if not (suite.ran_a_test or suite.is_troubled):
            results.errors.append(f"{suite.name}: no test ran")
        if suite.lacks_torch and suite.case.must_load_torch:
            results.errors.append(suite.lacks_torch)
    results.results += [finished[case] for case in others if case in finished]


def _announce_downloads(engine: Engine, cases: list[Case]) -> None:
    specs = [spec for spec in dict.fromkeys(case.spec for case in cases) if spec]
    if sum(not engine.provider.is_cached(spec) for spec in specs) > 1:
        sizes = download_sizes(engine.provider, specs)
        total = format_size(sum(size for size in sizes.values() if isinstance(size, int)))
        cache = engine.provider.cache.root
        engine.provider.progress.say(
            f"{len(sizes)} builds to install: {total} to download into {cache}."
        )
