"""`check`: a dependency audit for crashes, from the evidence alone."""

import datetime
import os
import shutil
import sys
from argparse import Namespace
from pathlib import Path

from packaging.version import Version

from torchrepro.catalogue import Target, catalogue, distinct, in_areas
from torchrepro.cli.output import finish
from torchrepro.core.assessment import assess
from torchrepro.core.errors import InputError
from torchrepro.core.matrix import torch_request
from torchrepro.core.model import Build, Check, CheckFinding, Results
from torchrepro.core.settings import Waiver, waiver_for
from torchrepro.core.versions import is_python_version, parse_version, release_of
from torchrepro.envs.interpreters import describe, pinned_python
from torchrepro.envs.requests import BuildRequest, exact_version
from torchrepro.project import find_project
from torchrepro.report.screen import ScreenProgress


def check(arguments: Namespace) -> int:
    project = find_project()
    own = [target for target in project.targets() if target.header]
    targets = in_areas(distinct([*catalogue(), *own]), arguments.area or project.settings.areas)
    build = _build(arguments, targets)
    findings = [_finding(target, build, project.settings.waivers) for target in targets]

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


def _finding(target: Target, build: Build, waivers: list[Waiver]) -> CheckFinding:
    assert target.header and build.torch
    header, today = target.header, datetime.date.today()
    assessment = assess(header, target.evidence, Version(build.torch), build.python)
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


def _build(arguments: Namespace, targets: list[Target]) -> Build:
    python = None if arguments.python in ("auto", "all") else arguments.python
    is_path = python is not None and not is_python_version(python)
    request = BuildRequest(arguments.build or (python if is_path else None) or _current_python())
    if request.kind == "environment":
        own = describe(request.build)
        if parse_version(own.torch or "") is None:
            raise InputError(
                f"{own.path} has no torch; name a BUILD, as in `torchrepro check 2.4.0`"
            )
        return Build(python=own.version, torch=own.torch)
    python = describe(python).version if python and is_path else python or pinned_python()
    if request.kind == "file":
        torch = exact_version(request.pins(python).torch)
    else:
        version = parse_version(torch_request(request.build))
        torch = (
            str(version)
            if version and (len(version.release) > 2 or version.is_prerelease)
            else None
        )
    if torch is None:  # latest, 2.4 or a range: only the index knows
        return _from_the_index(BuildRequest(request.build, python, arguments.source))
    return Build(python=python or _python_on_record(Version(torch), targets), torch=torch)


def _from_the_index(request: BuildRequest) -> Build:
    # Imported here: most checks need none of it, and must be quick.
    from torchrepro.envs import builds, cache, provider, resolver

    indexes = provider.Provider(cache.Cache(), ScreenProgress())
    spec = builds.resolve_builds(resolver.Resolver(indexes, download_pythons=False), [request])[0]
    return Build(python=spec.python, torch=spec.torch)


def _current_python() -> str:
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    local = ".venv" if Path(".venv/bin/python").exists() else None
    candidates = [active, local, shutil.which("python") or shutil.which("python3"), sys.executable]
    return next(filter(None, candidates))


def _python_on_record(torch: Version, targets: list[Target]) -> str:
    """The newest that this minor release was measured on, which saves asking the index."""
    records = [record for target in targets for record in target.evidence.records]
    earlier = [
        r for r in records if r.release.release[:2] <= release_of(torch).release[:2]
    ] or records
    newest = max((record.release.release[:2] for record in earlier), default=())
    pythons = (r.python for r in earlier if r.release.release[:2] == newest)
    python = max(pythons, key=Version, default=f"3.{sys.version_info.minor}")
    ScreenProgress().say(f"Assuming Python {python}; --python chooses another.")
    return python
