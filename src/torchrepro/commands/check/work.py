"""`check`: which known failures affect a build, from the evidence alone."""

import datetime
import json
import platform
import sys
import sysconfig
from collections import Counter
from pathlib import Path

from packaging.version import Version

from torchrepro.builds.index.sources import flavour_of
from torchrepro.builds.interpreters import current_python, describe, source_of_torch, version_of
from torchrepro.builds.requests import BuildRequest, exact_version
from torchrepro.catalogue.code import name_table, read_code
from torchrepro.catalogue.targets import DATA, Target, find_targets, in_areas, one_target
from torchrepro.commands.check.answer import Check, CheckAnswer, CheckFinding
from torchrepro.commands.check.request import CheckRequest
from torchrepro.commands.context import Context
from torchrepro.commands.relevance import describe_code, places_by_repro
from torchrepro.commands.settings import find_project
from torchrepro.core.decisions.assessment import Assessment, assess
from torchrepro.core.decisions.releases import why_no_such_build
from torchrepro.core.errors import InputError, NamesNoTorch
from torchrepro.core.formats.matrix import torch_request
from torchrepro.core.formats.settings import Waiver, waiver_for
from torchrepro.core.privacy.secrets import redact
from torchrepro.core.results.model import Build
from torchrepro.core.versions import (
    allows,
    is_conda,
    is_python_version,
    minor,
    parse_version,
    python_order,
    release_of,
)


def carry_out(request: CheckRequest, context: Context) -> CheckAnswer:
    project = context.project
    repros = find_targets((), own=project.targets)
    targets = in_areas(repros, request.area or context.setting("area"))
    for warning in project.waiver_warnings():
        context.progress.say(warning)
    usage = read_code(request.code, project)
    build, is_seen = _build(request, targets, context)
    assert build.torch
    python = None if is_conda(build.source) else build.python  # a channel has other Pythons
    doubt = None if is_seen else why_no_such_build(known_releases(), Version(build.torch), python)
    findings = [finding_on(target, build, project.settings.waivers, doubt) for target in targets]

    def ids(state: str) -> list[str]:
        return [finding.repro for finding in findings if finding.state == state]

    answer = Check(
        affected=ids("affected"),
        unaffected=ids("unaffected"),
        unknown=ids("unknown"),
        waived=[finding.repro for finding in findings if finding.waiver],
        build=build,
        findings=findings,
    )
    results = CheckAnswer(check=answer)
    if usage:
        places, torch = places_by_repro(usage, targets), Version(build.torch)
        for finding in findings:
            finding.relevant = places[finding.repro]
        answer.relevant = {id: places[id] for id in answer.affected if places[id]}
        answer.missing_api, answer.guarded_api = usage.missing(name_table(), torch)
        describe_code(results, usage, torch, results.errors)
    return results


def check_here(id: str, start: Path | None = None) -> CheckFinding:
    """Assess one repro for the torch of this interpreter, without importing torch.

    The user's own repros are those of the project at `start`, or at the current folder.
    """
    target = one_target(id, lambda: find_project(start).targets())
    if target.header is None:
        raise InputError(f"{id} has no [tool.torchrepro] header, so it has no evidence")
    torch = _torch_here()
    if torch is None:
        explanation = "this interpreter has no torch"
        return CheckFinding(repro=id, state="unknown", basis="unknown", explanation=explanation)
    free_threaded = "t" if "t" in getattr(sys, "abiflags", "") else ""
    python = ".".join(map(str, sys.version_info[:3])) + free_threaded
    source = source_of_torch(Path(sysconfig.get_path("platlib"), "torch"))
    return finding_on(target, Build(python=python, torch=str(torch), source=source), [], None)


def _torch_here() -> Version | None:
    import importlib.metadata  # slow, and the command does not need it

    if imported := getattr(sys.modules.get("torch"), "__version__", None):
        return parse_version(str(imported))
    try:
        return parse_version(importlib.metadata.version("torch"))
    except importlib.metadata.PackageNotFoundError:
        return None


def known_releases() -> dict[str, list[str]]:
    releases: dict[str, list[str]] = json.loads((DATA / "evidence" / "releases.json").read_text())
    return releases


def finding_on(
    target: Target, build: Build, waivers: list[Waiver], doubt: str | None
) -> CheckFinding:
    assert target.header and build.torch
    header, today = target.header, datetime.date.today()
    torch = Version(build.torch)
    if not torch.local and (flavour := flavour_of(build.source)):
        torch = Version(f"{torch}+{flavour}")
    machine = platform.machine()
    assessment = assess(header, target.evidence, torch, build.python, machine, build.source)
    if doubt and assessment.basis != "measured":
        assessment = Assessment("unknown", "unknown", doubt)
    seen_with = {record.backend for record in target.evidence.plain() if record.failures}
    covering = [
        waiver_for(waivers, target.id, backend, build.torch, today) for backend in seen_with
    ]
    in_force = [waiver for waiver in covering if waiver and not waiver.has_expired(today)]
    waived = assessment.state == "affected" and len(in_force) == len(covering)
    return CheckFinding(
        repro=target.id,
        title=header.title,
        reports=header.reports,
        workaround=header.workaround,
        waiver=in_force[0].reason if waived else None,
        **vars(assessment),
    )


def _build(request: CheckRequest, targets: list[Target], context: Context) -> tuple[Build, bool]:
    """Work out the build that is meant, and whether it was seen to exist."""
    python = None if request.python in ("auto", "all") else request.python
    interpreter = python if python and not is_python_version(python) else None
    name = request.build or interpreter or current_python()
    if BuildRequest(name).kind == "environment":
        request.refuse(("source", "extra", "group"), f"on {name}, which is taken as it is")
        own = describe(name)
        if python and minor(version_of(python)) != minor(own.version):
            raise InputError(f"{own.path} is Python {own.version}; drop --python, or name a BUILD")
        if parse_version(own.torch or "") is None:
            raise InputError(
                f"{own.path} has no torch; name a BUILD, as in `torchrepro check 2.4.0`"
            )
        return Build(python=own.version, torch=own.torch, source=own.source), True
    python = python and version_of(python)
    asked = BuildRequest(name, python, request.source, extras=request.extra, groups=request.group)
    if asked.kind != "file":
        request.refuse(("extra", "group"), "without a pin file")
    asked = context.with_default_parts(asked).with_folders_python()
    recipe = asked.file.recipe() if asked.kind == "file" else None
    python = asked.python or (recipe.python if recipe else None)
    torch, source = _as_written(asked)
    if torch is None:  # latest, 2.4 or a range: only the index knows
        return _from_the_index(asked, context), True
    if python is None:
        python = likely_python(Version(torch), targets, asked)
        context.progress.say(f"Assuming Python {python}; --python chooses another.")
    return Build(python=python, torch=torch, source=source and redact(source)), False


def _as_written(request: BuildRequest) -> tuple[str | None, str | None]:
    """Give the exact torch that is named, if one is, and where it comes from."""
    if request.kind == "version":
        version = parse_version(torch_request(request.build))
        is_exact = version and (len(version.release) > 2 or version.is_prerelease)
        return str(version) if is_exact else None, request.source
    try:
        pins = request.pins(request.python)
    except NamesNoTorch:
        return None, None
    flavoured = filter(flavour_of, (*pins.indexes, *pins.find_links))
    return exact_version(pins.torch), pins.source or next(flavoured, request.source)


def _from_the_index(request: BuildRequest, context: Context) -> Build:
    # Imported here: most checks need none of it, and must be quick.
    from torchrepro.builds.choosing import resolve_builds
    from torchrepro.builds.resolver import Resolver

    spec = resolve_builds(Resolver(context.provider, download_pythons=False), [request])[0]
    return spec.as_asked()


def likely_python(torch: Version, targets: list[Target], request: BuildRequest) -> str:
    """Pick the Python on which this minor release has shown the most failures, or the newest."""
    records = [(target.id, record) for target in targets for record in target.evidence.plain()]
    lines = {record.release.release[:2] for _, record in records}
    earlier = [line for line in lines if line <= release_of(torch).release[:2]]
    nearest = max(earlier or lines, default=())
    records = [(id, record) for id, record in records if record.release.release[:2] == nearest]
    measured = [record.python for _, record in records]
    seen = {(id, record.python) for id, record in records if record.failures}
    failing = Counter(python for _, python in seen)
    allowed = request.pins(None).requires_python if request.kind == "file" else None
    with_wheels = known_releases().get(str(release_of(torch)), measured)
    for pythons in ([python for python in measured if python in with_wheels], with_wheels):
        fitting = [p for p in pythons if allows(allowed, p) and not p.endswith("t")]
        if fitting:
            return max(fitting, key=lambda python: (failing[python], python_order(python)))
    return f"3.{sys.version_info.minor}"
