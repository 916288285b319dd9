"""`gate`: does the candidate build bring a failure that the baseline does not have?"""

import dataclasses
import re
from pathlib import Path

from torchrepro.builds.choosing import resolve_builds
from torchrepro.builds.install.contents import name_of
from torchrepro.builds.interpreters import pinned_python
from torchrepro.builds.requests import BuildRequest
from torchrepro.builds.resolver import cell_of
from torchrepro.builds.spec import BuildSpec
from torchrepro.builds.unchanged import is_same_build, is_same_environment
from torchrepro.catalogue.code import read_code
from torchrepro.catalogue.project import Project, find_project, with_default_parts
from torchrepro.catalogue.revision import Revision
from torchrepro.catalogue.targets import (
    Target,
    catalogue,
    catalogue_ids,
    distinct,
    find_targets,
    hints_for,
    in_areas,
)
from torchrepro.commands.gate.failed import read_failed
from torchrepro.commands.gate.findings import is_named
from torchrepro.commands.gate.pairs import SIDES, Pair
from torchrepro.commands.gate.rounds import run_gate
from torchrepro.commands.relevance import explain_gate
from torchrepro.commands.requests import GateRequest
from torchrepro.commands.session import engine_for, resolver_for, with_passes
from torchrepro.core.errors import InputError, suggest
from torchrepro.core.progress import Progress
from torchrepro.core.results.model import Gate, Results
from torchrepro.engine.cases import Case, describe_shard, make_cases

_MIN_RATE = 0.1


def gate(request: GateRequest, progress: Progress) -> Results:
    project = find_project()
    names_targets = bool(request.targets or request.command or request.pytest)
    targets = _named_targets(request, project) if names_targets else _all_targets(request, project)
    for warning in project.waiver_warnings(targets):
        progress.say(warning)
    notes = hints_for(targets)
    failed = read_failed(request.only_failed) if request.only_failed else None
    usage = read_code(request.code, project)
    old, new = _sides(request)
    with engine_for(request, progress, _MIN_RATE) as engine:
        resolver = resolver_for(request, engine.provider, request.from_, request.to)
        specs = resolve_builds(resolver, [old, new])
        is_one_file = request.from_ref and new.kind == "file" and old.python == new.python
        before, after = (_cases(request, targets, *side) for side in zip(specs, SIDES, strict=True))
        required = [*request.require, *([] if names_targets else project.settings.require)]
        required_tests = _tests_among(required, after, request.shard)
        pairs = [Pair({"baseline": b, "candidate": c}) for b, c in zip(before, after, strict=True)]
        if is_one_file and is_same_build(*specs):
            is_same_project = is_same_environment(*specs)
            pairs = [p for p in pairs if not (is_same_project or p.case.target.in_catalogue)]
            if not pairs:
                return Results(command="gate", id=engine.id, gate=Gate(passed=True, unchanged=True))
            if len(pairs) < len(after):
                notes.append("torch is unchanged, so the catalogue was not run.")
                left_out = [case for case in after if case.target.in_catalogue]
                required = [n for n in required if not any(is_named(case, n) for case in left_out)]
        pairs = failed.among(pairs) if failed else pairs
        index, count = request.shard or (1, 1)
        engine.expect(targets, len(pairs))
        results = run_gate(
            engine,
            pairs[index - 1 :: count],
            case_count=len(pairs),
            waivers=project.settings.waivers,
            required=required,
            required_tests=required_tests,
            only_tests=failed.tests if failed else None,
        )
    results.notes += notes
    if usage:
        explain_gate(results, usage, targets)
    if failed:
        results.notes.append(f"Only what failed in {request.only_failed} was tried.")
    if request.shard:
        results.shard = describe_shard([*before, *after], index, count)
    return results


def _named_targets(request: GateRequest, project: Project) -> list[Target]:
    named = find_targets(request.targets, request.command, project.targets, request.pytest)
    return in_areas(named, request.area)


def _all_targets(request: GateRequest, project: Project) -> list[Target]:
    """Take the catalogue's repros in the chosen areas, and all of the project's own targets."""
    own = project.targets()
    chosen = in_areas([*catalogue(), *own], request.area or project.settings.areas)
    return distinct([*(target for target in chosen if target.in_catalogue), *own])


def _cases(request: GateRequest, targets: list[Target], spec: BuildSpec, side: str) -> list[Case]:
    cell = cell_of(spec, request.backend)
    cases = make_cases(targets, [cell], arguments=request.arguments, workaround=request.workaround)
    cases = with_passes(cases, request)
    if not cases:
        raise InputError("nothing to run: no target is left by this --backend and these areas")
    return [dataclasses.replace(case, side=side) for case in cases]


def _sides(request: GateRequest) -> tuple[BuildRequest, BuildRequest]:
    if not (request.from_ or request.from_ref):
        raise InputError("give the baseline: --from BUILD, or --from-ref with a pin file as --to")
    baseline = request.from_ or request.to
    revision = Revision(request.from_ref, Path(baseline)) if request.from_ref else None
    old = _side(
        request, baseline, request.from_python, request.from_source, request.from_with, revision
    )
    new = _side(request, request.to, request.to_python, request.to_source, request.to_with)
    if revision and old.kind != "file":
        raise InputError(f"--from-ref reads a pin file from git, and {baseline} is not one")
    return old, new


def _side(
    request: GateRequest,
    build: str,
    python: str | None,
    source: str | None,
    requirements: tuple[str, ...],
    revision: Revision | None = None,
) -> BuildRequest:
    """Describe one side. What is given for that side alone beats what is given for both."""
    read = revision.read if revision else None
    python = python or request.python or pinned_python(read)
    if python == "all":
        raise InputError("a gate compares two builds; name one Python")
    replaced = set(map(name_of, requirements))
    shared = [r for r in request.with_ if name_of(r) not in replaced]
    side = BuildRequest(
        build,
        None if python == "auto" else python,
        source or request.source,
        (*shared, *requirements),
        source_beats_file=source is not None,
        read=read,
        changed=revision.changed_pin_files() if revision else (),
        extras=request.extra,
        groups=request.group,
    )
    return with_default_parts(side)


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
