"""`gate`: does the candidate build bring a failure that the baseline does not have?"""

import re

from torchrepro.builds.choosing import resolve_builds
from torchrepro.builds.resolver import cell_of
from torchrepro.builds.unchanged import is_same_build, is_same_environment
from torchrepro.catalogue.code import name_table, read_code
from torchrepro.catalogue.project import Project
from torchrepro.catalogue.targets import (
    Target,
    catalogue,
    catalogue_ids,
    distinct,
    find_targets,
    hints_for,
    in_areas,
    stored_path,
)
from torchrepro.commands.context import Context
from torchrepro.commands.gate.answer import GateAnswer
from torchrepro.commands.gate.comparing import add_comparison, leaving_time, will_compare
from torchrepro.commands.gate.failed import read_failed
from torchrepro.commands.gate.findings import is_named
from torchrepro.commands.gate.model import Gate
from torchrepro.commands.gate.request import GateRequest
from torchrepro.commands.gate.rounds import run_gate
from torchrepro.commands.relevance import describe_code, places_by_repro
from torchrepro.commands.sides import sides_of
from torchrepro.core.errors import InputError, suggest
from torchrepro.core.usage.project import Usage
from torchrepro.core.versions import parse_version
from torchrepro.engine.cases import Case, describe_shard
from torchrepro.engine.pairs import pairs_of

_MOST_NAMED = 10


def carry_out(request: GateRequest, context: Context) -> GateAnswer:
    project = context.project
    names_targets = bool(request.targets or request.command or request.pytest)
    targets = _named_targets(request, project) if names_targets else _all_targets(request, context)
    for warning in project.waiver_warnings(targets):
        context.progress.say(warning)
    notes = hints_for(targets)
    failed = read_failed(request.only_failed) if request.only_failed else None
    usage = read_code(request.code, project)
    had_differences = bool(failed and failed.had_differences)
    compares = will_compare(request, context, targets, had_differences=had_differences)
    old, new = sides_of(request, context)
    engine = context.engine
    specs = resolve_builds(context.resolver(request, request.from_, request.to), [old, new])
    before, after = (context.cases(request, targets, [cell_of(s, request.backend)]) for s in specs)
    required = [*request.require, *([] if names_targets else context.setting("require"))]
    required_tests = _tests_among(required, after, request.shard)
    pairs = pairs_of(before, after)
    is_one_file = request.from_ref and new.kind == "file" and old.python == new.python
    if is_one_file and is_same_build(*specs):
        is_same_project = is_same_environment(*specs)
        pairs = [p for p in pairs if not (is_same_project or p.case.target.in_catalogue)]
        if not pairs:
            return GateAnswer(id=engine.id, gate=Gate(passed=True, unchanged=True))
        if len(pairs) < len(after):
            notes.append("torch is unchanged, so the catalogue was not run.")
            left_out = [case for case in after if case.target.in_catalogue]
            required = [n for n in required if not any(is_named(case, n) for case in left_out)]
    pairs = failed.among(pairs) if failed else pairs
    index, count = request.shard or (1, 1)
    engine.expect(targets, len(pairs))
    with leaving_time(context, compares=compares):
        answer = run_gate(
            context,
            pairs[index - 1 :: count],
            case_count=len(pairs),
            required=required,
            required_tests=required_tests,
            only_tests=failed.tests if failed else None,
            repeat_for=request.seconds_for_repeats,
        )
    if compares:
        add_comparison(answer, request, context, pairs[index - 1 :: count])
    if renamed := engine.leftovers.put_back("candidate", rename_others=not answer.gate.passed):
        names = ", ".join(map(stored_path, renamed[:_MOST_NAMED]))
        notes.append(f"So that a rerun does not meet them, files were renamed: {names}.")
    answer.notes += notes
    if usage:
        _add_relevance(answer, usage, targets)
    if failed:
        answer.notes.append(f"Only what failed in {request.only_failed} was tried.")
    if request.shard:
        answer.shard = describe_shard([*before, *after], index, count)
    return answer


def _named_targets(request: GateRequest, project: Project) -> list[Target]:
    named = find_targets(request.targets, request.command, project.targets, request.pytest)
    return in_areas(named, request.area)


def _all_targets(request: GateRequest, context: Context) -> list[Target]:
    """Take the catalogue's repros in the chosen areas, and all of the project's own targets."""
    own = context.own_targets()
    chosen = in_areas([*catalogue(), *own], request.area or context.setting("area"))
    return distinct([*(target for target in chosen if target.in_catalogue), *own])


def _add_relevance(answer: GateAnswer, usage: Usage, targets: list[Target]) -> None:
    """Put first what the code can meet. No finding changes its category."""
    gate = answer.gate
    places = places_by_repro(usage, targets, gate.candidate.python if gate.candidate else None)
    repro_of = {result.name: result.repro for result in answer.results if not result.suite}
    for finding in gate.findings:
        finding.relevant = places.get(repro_of.get(finding.case, ""))
    gate.findings.sort(key=lambda finding: finding.relevant == [])
    order = {finding.case: index for index, finding in enumerate(gate.findings)}
    gate.new.sort(key=lambda case: order.get(case, len(order)))
    torch = parse_version((gate.candidate and gate.candidate.torch) or "")
    gate.missing_api = usage.missing(name_table(), torch)[0] if torch else {}
    describe_code(answer, usage, torch, answer.notes)  # the verdict comes from what ran


def _tests_among(
    required: list[str], cases: list[Case], shard: tuple[int, int] | None
) -> list[str]:
    """Give the required names that only a run of the suites can find. Refuse other unknown ones."""
    unknown = [name for name in required if not any(is_named(case, name) for case in cases)]
    count = shard[1] if shard else 1
    with_suites = {i % count for i, case in enumerate(cases) if case.target.suite is not None}
    for name in unknown:
        if not with_suites or (shard and not re.search(r"::|\.py|[*?]", name)):
            known = [*catalogue_ids(), *(case.target.id for case in cases), "gloo", "nccl"]
            hint = "" if name in known else suggest(name, known)
            raise InputError(f"{name} is required, but nothing in this gate has that name.{hint}")
        if len(with_suites) > 1:
            raise InputError(
                f"{name} is required, and no one shard has all the tests; drop --shard"
            )
    return unknown
