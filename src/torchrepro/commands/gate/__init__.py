"""`gate`: does the candidate build bring a failure that the baseline does not have?"""

from pathlib import Path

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
from torchrepro.commands.gate.pairs import Pair
from torchrepro.commands.gate.rounds import run_gate
from torchrepro.commands.relevance import explain_gate
from torchrepro.commands.requests import GateRequest
from torchrepro.commands.session import engine_for, resolver_for, with_passes
from torchrepro.core.errors import InputError, suggest
from torchrepro.core.model import Gate, Results
from torchrepro.core.progress import Progress
from torchrepro.engine.cases import Case, describe_shard, make_cases
from torchrepro.envs.builds import resolve_builds
from torchrepro.envs.contents import name_of
from torchrepro.envs.interpreters import pinned_python
from torchrepro.envs.requests import BuildRequest
from torchrepro.envs.resolver import cell_of
from torchrepro.envs.spec import BuildSpec
from torchrepro.envs.unchanged import is_same_build

_MIN_RATE = 0.1


def gate(request: GateRequest, progress: Progress) -> Results:
    project = find_project()
    names_targets = bool(request.targets or request.command or request.pytest)
    targets = _named_targets(request, project) if names_targets else _all_targets(request, project)
    for warning in (*project.waiver_warnings(targets), *hints_for(targets)):
        progress.say(warning)
    failed = read_failed(request.only_failed) if request.only_failed else None
    usage = read_code(request.code, project)
    old, new = _sides(request)
    with engine_for(request, progress, _MIN_RATE) as engine:
        resolver = resolver_for(request, engine.provider, request.from_, request.to)
        specs = resolve_builds(resolver, [old, new])
        is_one_file = request.from_ref and new.kind == "file" and old.python == new.python
        if is_one_file and is_same_build(*specs):
            return Results(command="gate", id=engine.id, gate=Gate(passed=True, unchanged=True))
        before, after = (_cases(request, targets, spec) for spec in specs)
        required = [*request.require, *([] if names_targets else project.settings.require)]
        has_suites = any(target.suite is not None for target in targets)
        if not has_suites:  # whose tests only a run can name
            _check_required(required, after)
        pairs = [Pair({"baseline": b, "candidate": c}) for b, c in zip(before, after, strict=True)]
        pairs = failed.among(pairs) if failed else pairs
        index, count = request.shard or (1, 1)
        engine.expect(targets, len(pairs))
        results = run_gate(
            engine,
            pairs[index - 1 :: count],
            case_count=len(pairs),
            waivers=project.settings.waivers,
            required=required,
            only_tests=failed.tests if failed else None,
        )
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


def _cases(request: GateRequest, targets: list[Target], spec: BuildSpec) -> list[Case]:
    cell = cell_of(spec, request.backend)
    cases = make_cases(targets, [cell], arguments=request.arguments, workaround=request.workaround)
    cases = with_passes(cases, request)
    if not cases:
        raise InputError("nothing to run: no target is left by this --backend and these areas")
    return cases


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


def _check_required(required: list[str], cases: list[Case]) -> None:
    for name in required:
        if not any(is_named(case, name) for case in cases):
            known = [*catalogue_ids(), *(case.target.id for case in cases), "gloo", "nccl"]
            hint = "" if name in known else suggest(name, known)
            raise InputError(f"{name} is required, but nothing in this gate has that name.{hint}")
