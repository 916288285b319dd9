"""`run`: targets on the builds of a matrix, or on one build."""

from torchrepro.catalogue.targets import find_targets, hints_for, in_areas
from torchrepro.commands.context import Context
from torchrepro.commands.plan.work import download_sizes
from torchrepro.commands.run.answer import RunAnswer
from torchrepro.commands.run.request import RunRequest
from torchrepro.core.decisions.verdict import note_on_few_attempts
from torchrepro.core.results.model import Result
from torchrepro.core.text import counted, format_size
from torchrepro.engine.cases import Case, describe_shard, shard_of
from torchrepro.engine.schedule import run_cases
from torchrepro.engine.suites import Suite


def carry_out(request: RunRequest, context: Context) -> RunAnswer:
    named = find_targets(request.targets, request.command, context.own_targets, request.pytest)
    targets = in_areas(named, request.area)
    is_chosen = request.slow or request.targets or request.area
    slow = [] if is_chosen else [t for t in targets if t.header and t.header.slow]
    targets = [target for target in targets if target not in slow]
    engine = context.engine
    cases = context.cases(request, targets, context.cells(request))
    results = RunAnswer(id=engine.id, strict=request.strict)
    engine.expect(targets, len(cases))
    if request.shard:
        results.shard = describe_shard(cases, *request.shard)
        cases = shard_of(cases, *request.shard)
    _run_into(results, context, cases)
    context.add_resemblances(results.results)
    results.notes = note_on_few_attempts(results.results, request.confidence) + hints_for(targets)
    if slow:
        results.notes.append(
            f"Not tried: {counted(len(slow), 'slow repro')}. --slow runs them too."
        )
    return results


def _run_into(results: RunAnswer, context: Context, cases: list[Case]) -> None:
    engine, progress = context.engine, context.progress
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
        _announce_downloads(context, cases)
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


def _announce_downloads(context: Context, cases: list[Case]) -> None:
    specs = [spec for spec in dict.fromkeys(case.spec for case in cases) if spec]
    if sum(not context.provider.is_cached(spec) for spec in specs) > 1:
        sizes = download_sizes(context.provider, specs)
        total = format_size(sum(size for size in sizes.values() if isinstance(size, int)))
        cache = context.provider.cache.root
        context.progress.say(f"{len(sizes)} builds to install: {total} to download into {cache}.")
