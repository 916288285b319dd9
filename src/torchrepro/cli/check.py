"""`check`: a dependency audit for crashes, from the evidence alone."""

import datetime
import json
import os
import platform
import shutil
import sys
from argparse import Namespace
from pathlib import Path

from packaging.version import Version

from torchrepro.catalogue import DATA, Target, catalogue, distinct, in_areas
from torchrepro.cli.output import finish
from torchrepro.core.assessment import Assessment, assess
from torchrepro.core.errors import InputError, NamesNoTorch
from torchrepro.core.matrix import torch_request
from torchrepro.core.model import Build, Check, CheckFinding, Results
from torchrepro.core.releases import why_no_such_build
from torchrepro.core.secrets import redact
from torchrepro.core.settings import Waiver, waiver_for
from torchrepro.core.versions import (
    allows,
    is_python_version,
    parse_version,
    python_order,
    release_of,
)
from torchrepro.envs.interpreters import describe, pinned_python
from torchrepro.envs.requests import BuildRequest, exact_version
from torchrepro.envs.sources import flavour_of
from torchrepro.project import find_project
from torchrepro.report.screen import ScreenProgress


def check(arguments: Namespace) -> int:
    project = find_project()
    own = [target for target in project.targets() if target.header]
    targets = in_areas(distinct([*catalogue(), *own]), arguments.area or project.settings.areas)
    build, is_seen = _build(arguments, targets)
    assert build.torch
    doubt = None if is_seen else why_no_such_build(_releases(), Version(build.torch), build.python)
    findings = [_finding(target, build, project.settings.waivers, doubt) for target in targets]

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
    return finish(Results(check=answer), arguments)


def _releases() -> dict[str, list[str]]:
    releases: dict[str, list[str]] = json.loads((DATA / "releases.json").read_text())
    return releases


def _finding(
    target: Target, build: Build, waivers: list[Waiver], doubt: str | None
) -> CheckFinding:
    assert target.header and build.torch
    header, today = target.header, datetime.date.today()
    torch = Version(build.torch)
    if not torch.local and (flavour := flavour_of(build.source)):
        torch = Version(f"{torch}+{flavour}")
    assessment = assess(header, target.evidence, torch, build.python, platform.machine())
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


def _build(arguments: Namespace, targets: list[Target]) -> tuple[Build, bool]:
    """The build, and whether it was seen to exist."""
    python = None if arguments.python in ("auto", "all") else arguments.python
    is_path = python is not None and not is_python_version(python)
    name = arguments.build or (python if is_path else None) or _current_python()
    if BuildRequest(name).kind == "environment":
        own = describe(name)
        if parse_version(own.torch or "") is None:
            raise InputError(
                f"{own.path} has no torch; name a BUILD, as in `torchrepro check 2.4.0`"
            )
        return Build(python=own.version, torch=own.torch), True
    python = describe(python).version if python and is_path else python or pinned_python()
    settings = find_project().settings
    extras, groups = getattr(arguments, "extra", ()), getattr(arguments, "group", ())
    if not (extras or groups):
        extras, groups = settings.extras, settings.groups
    request = BuildRequest(
        name, python, arguments.source, extras=tuple(extras), groups=tuple(groups)
    )
    torch, source = _as_written(request)
    if torch is None:  # latest, 2.4 or a range: only the index knows
        return _from_the_index(request), True
    python = python or _python_on_record(Version(torch), targets, request)
    return Build(python=python, torch=torch, source=source and redact(source)), False


def _as_written(request: BuildRequest) -> tuple[str | None, str | None]:
    """The exact torch that is named, if one is, and where it comes from."""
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


def _from_the_index(request: BuildRequest) -> Build:
    # Imported here: most checks need none of it, and must be quick.
    from torchrepro.envs import builds, cache, provider, resolver

    indexes = provider.Provider(cache.Cache(), ScreenProgress())
    spec = builds.resolve_builds(resolver.Resolver(indexes, download_pythons=False), [request])[0]
    return spec.as_asked()


def _current_python() -> str:
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    local = ".venv" if Path(".venv/bin/python").exists() else None
    candidates = [active, local, shutil.which("python") or shutil.which("python3"), sys.executable]
    return next(filter(None, candidates))


def _python_on_record(torch: Version, targets: list[Target], request: BuildRequest) -> str:
    """The newest that this minor release was measured on, which saves asking the index."""
    records = [record for target in targets for record in target.evidence.records]
    earlier = [
        r for r in records if r.release.release[:2] <= release_of(torch).release[:2]
    ] or records
    newest = max((record.release.release[:2] for record in earlier), default=())
    pythons = {r.python for r in earlier if r.release.release[:2] == newest}
    pythons = {python for python in pythons if not python.endswith("t")}
    if request.kind == "file":
        known = [
            python for python in _releases().get(str(release_of(torch)), ()) if python[-1] != "t"
        ]
        allowed = request.pins(None).requires_python
        pythons = {p for p in pythons if allows(allowed, p)} or {
            p for p in known if allows(allowed, p)
        }
    python = max(pythons, key=python_order, default=f"3.{sys.version_info.minor}")
    ScreenProgress().say(f"Assuming Python {python}; --python chooses another.")
    return python
