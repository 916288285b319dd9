"""`gate`."""

import dataclasses
from argparse import Namespace
from pathlib import Path

from torchrepro.cases import Case, make_cases
from torchrepro.catalogue import Target, catalogue, catalogue_ids, distinct, find_targets, in_areas
from torchrepro.cli.output import finish
from torchrepro.cli.run import describe_shard
from torchrepro.cli.session import open_engine, parts_of, resolver_for
from torchrepro.core.errors import InputError, suggest
from torchrepro.core.model import Gate, Results
from torchrepro.core.progress import Progress
from torchrepro.envs.builds import resolve_builds
from torchrepro.envs.contents import name_of
from torchrepro.envs.interpreters import pinned_python
from torchrepro.envs.requests import BuildRequest
from torchrepro.envs.resolver import cell_of
from torchrepro.envs.unchanged import is_same_build
from torchrepro.gate import Pair, is_named, run_gate
from torchrepro.project import Project, Revision, find_project

_MIN_RATE = 0.1


def gate(arguments: Namespace) -> int:
    project = find_project()
    targets = _targets(arguments, project)
    old, new = _sides(arguments)
    arguments.min_rate = arguments.min_rate or _MIN_RATE
    with open_engine(arguments) as engine:
        specs = resolve_builds(resolver_for(engine.provider, arguments), [old, new])
        is_one_file = arguments.from_ref and new.kind == "file" and old.python == new.python
        if is_one_file and is_same_build(*specs):
            return finish(Results(id=engine.id, gate=Gate(passed=True, unchanged=True)), arguments)
        _warn_of_stray_waivers(project, targets, engine.provider.progress)
        before, after = (
            make_cases(
                targets,
                [cell_of(spec, tuple(arguments.backend))],
                arguments=arguments.script_arguments,
                workaround=arguments.workaround,
            )
            for spec in specs
        )
        if not after:
            raise InputError("nothing to run: no target is left by this --backend and these areas")
        required = [
            *arguments.require,
            *([] if arguments.targets or arguments.command else project.settings.require),
        ]
        _check_required(required, after)
        pairs = [Pair({"baseline": b, "candidate": c}) for b, c in zip(before, after, strict=True)]
        index, count = arguments.shard or (1, 1)
        engine.expect(targets, len(pairs))
        results = run_gate(
            engine,
            pairs[index - 1 :: count],
            case_count=len(pairs),
            waivers=project.settings.waivers,
            required=required,
        )
        results.shard = arguments.shard and describe_shard([*before, *after], index, count)
    return finish(results, arguments)


def _targets(arguments: Namespace, project: Project) -> list[Target]:
    if arguments.targets or arguments.command:
        return in_areas(find_targets(arguments.targets, arguments.command), arguments.area)
    own, areas = project.targets(), arguments.area or project.settings.areas
    chosen = in_areas([*catalogue(), *own], areas)
    return distinct([*(target for target in chosen if target.in_catalogue), *own])


def _sides(arguments: Namespace) -> tuple[BuildRequest, BuildRequest]:
    flags = vars(arguments)
    if not (arguments.from_build or arguments.from_ref):
        raise InputError("give the baseline: --from BUILD, or --from-ref with a pin file as --to")

    def side(name: str, build: str, revision: Revision | None) -> BuildRequest:
        read = revision.read if revision else None
        python = flags[f"{name}_python"] or arguments.python or pinned_python(read)
        if python == "all":
            raise InputError("a gate compares two builds; name one Python")
        own = flags[f"{name}_with"]
        shared = [r for r in arguments.requirements if name_of(r) not in map(name_of, own)]
        request = BuildRequest(
            build,
            None if python == "auto" else python,
            arguments.source,
            (*shared, *own),
            read=read,
            changed=revision.changed_pin_files() if revision else (),
            **parts_of(arguments),
        )
        source = flags[f"{name}_source"]
        return (
            dataclasses.replace(request, source=source, source_beats_file=True)
            if source
            else request
        )

    baseline = arguments.from_build or arguments.to_build
    revision = Revision(arguments.from_ref, Path(baseline)) if arguments.from_ref else None
    old, new = side("from", baseline, revision), side("to", arguments.to_build, None)
    if revision and old.kind != "file":
        raise InputError(f"--from-ref reads a pin file from git, and {baseline} is not one")
    return old, new


def _check_required(required: list[str], cases: list[Case]) -> None:
    for name in required:
        if not any(is_named(case, name) for case in cases):
            known = [*catalogue_ids(), *(case.target.id for case in cases), "gloo", "nccl"]
            hint = "" if name in known else suggest(name, known)
            raise InputError(f"{name} is required, but nothing in this gate has that name.{hint}")


def _warn_of_stray_waivers(project: Project, targets: list[Target], progress: Progress) -> None:
    known = [*catalogue_ids(), *(id for target in targets for id in target.ids)]
    for waiver in project.settings.waivers:
        for target in targets:
            if target.former_id and waiver.names(target.former_id):
                progress.say(
                    f"The waiver for {waiver.repro} goes by the order of the commands. Rename it"
                    f" to {target.id}, which stays with: {target.command}"
                )
        if not any(map(waiver.names, known)):
            hint = suggest(waiver.repro, known)
            progress.say(f"No target is named {waiver.repro}, which a waiver is for.{hint}")
